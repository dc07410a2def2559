//! Which tables are ours, and what they were made from.

use std::collections::HashMap;
use std::sync::Arc;

use chainwake_schema::{Kind, Row, Scalar, Schema, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::backend::{ByteBudget, Connection, Dialect, Role, Statement};
use crate::error::{Result, StoreError};
use crate::layout::{Ids, Layout, SHADOW_PREFIX, Table, quote};
use crate::{Database, StoreOptions};

/// The version of everything that is stored in the database.
pub const FORMAT_VERSION: u32 = 1;

pub(crate) const MANIFEST_KEY: &str = "manifest";

/// What a project's tables are made from.
#[derive(Clone)]
pub struct Definition {
    /// The entities.
    pub schema: Arc<Schema>,
    /// The text that `schema` was read from.
    pub schema_text: String,
    /// Changes whenever the same chains could give other rows.
    pub fingerprint: String,
}

/// The record of a [`Definition`] in the database.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    /// The text of `schema.graphql`, so that readers follow the tables and not their own files.
    pub schema: String,
    /// See [`Definition::fingerprint`].
    pub fingerprint: String,
    tables: Vec<String>,
}

impl Manifest {
    fn new(definition: &Definition, layout: &Layout) -> Self {
        Self {
            format: FORMAT_VERSION,
            schema: definition.schema_text.clone(),
            fingerprint: definition.fingerprint.clone(),
            tables: layout.tables().map(|table| table.name.clone()).collect(),
        }
    }

    pub(crate) fn check_schema(&self, definition: &Definition) -> Result<()> {
        if self.parse_schema()?.outline() == definition.schema.outline() {
            return Ok(());
        }
        let advice = "run `chainwake reset`, and they are made again from the archive";
        Err(StoreError::Refused(format!("the tables were made from another schema; {advice}")))
    }

    /// The entities that the tables hold.
    pub fn parse_schema(&self) -> Result<Schema> {
        Schema::parse(&self.schema).map_err(|cause| StoreError::damaged("the schema", cause))
    }
}

pub(crate) fn record(id: &str, data: &impl Serialize) -> Row {
    let json = serde_json::to_string(data).expect("records have string keys");
    [Value::text(id), Value::Text(json.into())].into()
}

pub(crate) fn parse_record<T: DeserializeOwned>(row: &Row) -> Result<T> {
    serde_json::from_str(row[1].as_str())
        .map_err(|cause| StoreError::damaged(&format!("`{}`", row[0].as_str()), cause))
}

/// The records whose ids start with `prefix`, in id order.
pub(crate) async fn read_records(
    connection: &mut dyn Connection,
    dialect: &'static dyn Dialect,
    table: &Table,
    prefix: &str,
) -> Result<Vec<Row>> {
    connection
        .query(&table.records(dialect, &Ids::starting(prefix), usize::MAX), &mut ByteBudget::unlimited())
        .await
}

/// What the database holds right now.
pub(crate) struct Catalog {
    /// For each name that is taken, whether by a table of ours.
    names: HashMap<String, bool>,
    pub(crate) manifest: Option<Manifest>,
    /// The manifest of a rebuild that is under way.
    pub(crate) rebuild: Option<Manifest>,
}

impl Catalog {
    pub(crate) async fn read(connection: &mut dyn Connection, dialect: &'static dyn Dialect) -> Result<Self> {
        let columns = vec![Kind::TEXT, Kind::Scalar(Scalar::Boolean)];
        let list = Statement { sql: dialect.list_tables().into(), columns, ..Statement::default() };
        let rows = connection.query(&list, &mut ByteBudget::unlimited()).await?;
        let names =
            rows.iter().map(|row| (row[0].as_str().to_owned(), row[1] == Value::Bool(true))).collect();
        let mut catalog = Self { names, manifest: None, rebuild: None };
        let state = Table::of_records("state");
        catalog.rebuild = catalog.read_manifest(connection, dialect, &state.shadow()).await?;
        catalog.manifest = catalog.read_manifest(connection, dialect, &state).await?;
        Ok(catalog)
    }

    async fn read_manifest(
        &self,
        connection: &mut dyn Connection,
        dialect: &'static dyn Dialect,
        state: &Table,
    ) -> Result<Option<Manifest>> {
        if !self.is_ours(&state.name) {
            return Ok(None);
        }
        read_records(connection, dialect, state, MANIFEST_KEY).await?.first().map(parse_manifest).transpose()
    }

    /// Whether a table of ours that no manifest lists is there. One that is not ours is refused.
    pub(crate) fn has(&self, table: &Table) -> Result<bool> {
        match self.names.get(&table.name) {
            Some(false) => Err(StoreError::Refused(format!(
                "the database has a table `{}` that chainwake did not create",
                table.name
            ))),
            known => Ok(known.is_some()),
        }
    }

    fn is_ours(&self, name: &str) -> bool {
        self.names.get(name) == Some(&true)
    }

    fn shadows(&self) -> impl Iterator<Item = &String> {
        let mut shadows: Vec<_> =
            self.names.keys().filter(|name| name.starts_with(SHADOW_PREFIX) && self.is_ours(name)).collect();
        // The state first, so that a rebuild which has lost a table is never resumed.
        shadows.sort_by_key(|name| !name.contains("_chainwake_state_"));
        shadows.into_iter()
    }

    /// Gives the tables to write to, and whether they are new. Where the rows that are there cannot
    /// stay, those are the tables of a rebuild. The caller holds a transaction.
    pub(crate) async fn adopt(
        self,
        connection: &mut dyn Connection,
        live: Layout,
        definition: &Definition,
        options: StoreOptions,
    ) -> Result<(Layout, bool)> {
        let is_unlisted = |name: &String| self.manifest.is_none() && *name != live.state.name;
        let is_foreign = |name: &String| self.names.get(name).is_some_and(|ours| !ours || is_unlisted(name));
        if let Some(Table { name, .. }) = live.tables().find(|table| is_foreign(&table.name)) {
            return Err(StoreError::Refused(format!(
                "the database already has a table `{name}` that chainwake did not create; rename the entity or use another database"
            )));
        }
        self.manifest.as_ref().map(|stored| stored.check_schema(definition)).transpose()?;
        let missing: Vec<_> = live.tables().filter(|table| !self.is_ours(&table.name)).collect();
        let manifest = Manifest::new(definition, &live);
        // Where each table is a commit of its own, the manifest is there before the tables that it accounts for.
        for (position, table) in missing.iter().enumerate() {
            if table.name == live.state.name {
                connection.run(&table.create(live.dialect)).await?;
            }
            if position == 0 {
                // No code made these rows now, even if the rebuild is abandoned.
                let incomplete = Manifest {
                    fingerprint: "incomplete".into(),
                    ..self.manifest.as_ref().unwrap_or(&manifest).clone()
                };
                connection.upsert(&live.state, &[record(MANIFEST_KEY, &incomplete)]).await?;
            }
            if table.name != live.state.name {
                connection.run(&table.create(live.dialect)).await?;
            }
        }
        let is_rebuilding = !options.rebuild
            && self.rebuild.as_ref().is_some_and(|started| started.fingerprint == manifest.fingerprint);
        let are_rows_stale = |stored: &Manifest| {
            options.rebuild
                || !missing.is_empty()
                || (stored.fingerprint != manifest.fingerprint && !options.keep_data)
        };
        let starts_rebuild = !is_rebuilding && self.manifest.as_ref().is_some_and(are_rows_stale);
        let layout = if is_rebuilding || starts_rebuild { live.shadow() } else { live };
        if !is_rebuilding {
            drop_tables(connection, self.shadows()).await?;
        }
        for table in layout.tables().filter(|_| starts_rebuild) {
            connection.run(&table.create(layout.dialect)).await?;
        }
        connection.upsert(&layout.state, &[record(MANIFEST_KEY, &manifest)]).await?;
        Ok((layout, starts_rebuild || self.manifest.is_none()))
    }
}

async fn drop_tables(connection: &mut dyn Connection, names: impl Iterator<Item = &String>) -> Result<()> {
    // Never `CASCADE`: what a user has built on a table is not ours to drop.
    connection.run(&names.map(|name| format!("DROP TABLE {};", quote(name))).collect::<String>()).await
}

fn parse_manifest(row: &Row) -> Result<Manifest> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u32,
    }
    match parse_record::<Stamp>(row)?.format {
        FORMAT_VERSION => parse_record(row),
        format => Err(StoreError::Refused(format!(
            "the database has format {format}, from a newer chainwake; this one reads format {FORMAT_VERSION}"
        ))),
    }
}

/// Drops the tables that chainwake created, and returns their names.
pub async fn reset(database: &Database) -> Result<Vec<String>> {
    let mut connection = database.connect(Role::Writer).await?;
    connection.run(database.dialect().begin(Role::Writer)).await?;
    let catalog = Catalog::read(&mut *connection, database.dialect()).await?;
    let listed = catalog.manifest.iter().flat_map(|manifest| &manifest.tables);
    let tables: Vec<_> = listed.filter(|name| catalog.is_ours(name)).cloned().collect();
    drop_tables(&mut *connection, catalog.shadows().chain(tables.iter().rev())).await?;
    connection.run("COMMIT").await?;
    Ok(tables)
}
