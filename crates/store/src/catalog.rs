//! Which tables are ours, and what they were made from.

use std::collections::HashMap;
use std::sync::Arc;

use chainwake_schema::{Kind, Row, Scalar, Schema, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Database;
use crate::backend::{ByteBudget, Connection, Dialect, Role, Statement};
use crate::error::{Result, StoreError};
use crate::layout::{Layout, Table, quote};

/// The version of everything that is stored in the database.
pub const FORMAT_VERSION: u32 = 1;

pub(crate) const NOT_INDEXED: &str = "nothing has been indexed yet; run `chainwake sync` or `chainwake run`";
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
    fingerprint: String,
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

    pub(crate) fn parse_schema(&self) -> Result<Schema> {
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
    let scan = table.scan(dialect, prefix, 2, i32::MAX as usize);
    let mut rows = connection.query(&scan, &mut ByteBudget::unlimited()).await?;
    rows.retain(|row| row[0].as_str().starts_with(prefix));
    Ok(rows)
}

/// What the database holds right now.
pub(crate) struct Catalog {
    /// For each name that is taken, whether by a table of ours.
    names: HashMap<String, bool>,
    pub(crate) manifest: Option<Manifest>,
}

impl Catalog {
    pub(crate) async fn read(connection: &mut dyn Connection, dialect: &'static dyn Dialect) -> Result<Self> {
        let columns = vec![Kind::TEXT, Kind::Scalar(Scalar::Boolean)];
        let list = Statement { sql: dialect.list_tables().into(), columns, ..Statement::default() };
        let rows = connection.query(&list, &mut ByteBudget::unlimited()).await?;
        let names =
            rows.iter().map(|row| (row[0].as_str().to_owned(), row[1] == Value::Bool(true))).collect();
        let mut catalog = Self { names, manifest: None };
        let state = Table::of_records("state");
        if catalog.is_ours(&state.name) {
            let rows = read_records(connection, dialect, &state, MANIFEST_KEY).await?;
            catalog.manifest = rows.first().map(parse_manifest).transpose()?;
        }
        Ok(catalog)
    }

    fn is_ours(&self, name: &str) -> bool {
        self.names.get(name) == Some(&true)
    }

    /// Creates the tables, or checks that those there were made from the same definition.
    /// With `keep_data`, only the schema has to be the same. The caller holds a transaction.
    pub(crate) async fn adopt(
        self,
        connection: &mut dyn Connection,
        layout: &Layout,
        definition: &Definition,
        keep_data: bool,
    ) -> Result<()> {
        let refuse = |message: String| Err(StoreError::Refused(message));
        let is_foreign =
            |name: &String| self.names.get(name).is_some_and(|ours| !ours || self.manifest.is_none());
        if let Some(table) = layout.tables().find(|table| is_foreign(&table.name)) {
            return refuse(format!(
                "the database already has a table `{}` that chainwake did not create; rename the entity or use another database",
                table.name
            ));
        }
        let manifest = Manifest::new(definition, layout);
        let Some(stored) = &self.manifest else {
            for table in layout.tables() {
                connection.run(&table.create(layout.dialect)).await?;
            }
            return connection.insert(&layout.state, &[record(MANIFEST_KEY, &manifest)]).await;
        };
        let again = "run `chainwake reset` to index again from the start";
        if stored.parse_schema()?.outline() != definition.schema.outline() {
            return refuse(format!("the tables were made from another schema; {again}"));
        }
        if let Some(table) = layout.tables().find(|table| !self.is_ours(&table.name)) {
            return refuse(format!("the table `{}` is gone; {again}", table.name));
        }
        if stored.fingerprint != manifest.fingerprint && !keep_data {
            return refuse(format!(
                "the rows were made by other handlers or contracts; {again}, or pass `--keep-data` to go on from the checkpoint"
            ));
        }
        connection.upsert(&layout.state, &[record(MANIFEST_KEY, &manifest)]).await
    }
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
    for name in &tables {
        connection.run(&format!("DROP TABLE {}", quote(name))).await?;
    }
    connection.run("COMMIT").await?;
    Ok(tables)
}
