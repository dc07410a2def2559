//! Which tables are ours, and what they were made from.

use std::collections::HashMap;
use std::sync::Arc;

use chainwake_schema::{Kind, Row, Scalar, Schema, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Database;
use crate::backend::{ByteBudget, Connection, Dialect, Role, Statement};
use crate::error::{Result, StoreError};
use crate::layout::{Ids, Layout, SHADOW_PREFIX, Table, quote};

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
    pub(crate) fn new(definition: &Definition, layout: &Layout) -> Self {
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
        let advice = "`chainwake sync` rebuilds them";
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
    pub(crate) names: HashMap<String, bool>,
    pub(crate) manifest: Option<Manifest>,
    /// The manifest of a rebuild that is under way.
    pub(crate) rebuild: Option<Manifest>,
}

impl Catalog {
    pub(crate) async fn read(connection: &mut dyn Connection, dialect: &'static dyn Dialect) -> Result<Self> {
        let catalog = Self::read_live(connection, dialect).await?;
        let rebuild =
            catalog.read_manifest(connection, dialect, &Table::of_records("state").shadow()).await?;
        Ok(Self { rebuild, ..catalog })
    }

    /// Without the rebuild, whose tables the indexer may have locked while it waits for the caller.
    pub(crate) async fn read_live(
        connection: &mut dyn Connection,
        dialect: &'static dyn Dialect,
    ) -> Result<Self> {
        let columns = vec![Kind::TEXT, Kind::Scalar(Scalar::Boolean)];
        let list = Statement { sql: dialect.list_tables().into(), columns, ..Statement::default() };
        let rows = connection.query(&list, &mut ByteBudget::unlimited()).await?;
        let names =
            rows.iter().map(|row| (row[0].as_str().to_owned(), row[1] == Value::Bool(true))).collect();
        let mut catalog = Self { names, manifest: None, rebuild: None };
        catalog.manifest = catalog.read_manifest(connection, dialect, &Table::of_records("state")).await?;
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

    pub(crate) fn is_ours(&self, name: &str) -> bool {
        self.names.get(name) == Some(&true)
    }

    pub(crate) fn shadows(&self) -> impl Iterator<Item = &String> {
        let mut shadows: Vec<_> =
            self.names.keys().filter(|name| name.starts_with(SHADOW_PREFIX) && self.is_ours(name)).collect();
        // The state first, so that a rebuild which has lost a table is never resumed.
        shadows.sort_by_key(|name| !name.contains("_chainwake_state_"));
        shadows.into_iter()
    }
}

pub(crate) async fn drop_tables(
    connection: &mut dyn Connection,
    names: impl Iterator<Item = &String>,
) -> Result<()> {
    // Never `CASCADE`: what a user has built on a table is not ours to drop.
    connection.run(&names.map(|name| format!("DROP TABLE {};", quote(name))).collect::<String>()).await
}

pub(crate) fn check_format(stamped: &Row) -> Result<()> {
    #[derive(Deserialize)]
    struct Stamp {
        format: u32,
    }
    match parse_record::<Stamp>(stamped)?.format {
        FORMAT_VERSION => Ok(()),
        format => Err(StoreError::Refused(format!(
            "the database has format {format}, from a newer chainwake; this one reads format {FORMAT_VERSION}"
        ))),
    }
}

fn parse_manifest(row: &Row) -> Result<Manifest> {
    check_format(row).and_then(|()| parse_record(row))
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
