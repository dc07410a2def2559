//! What comes from no chain, and so is never dropped. Any process may write it, beside the indexer.

use chainwake_schema::{Kind, Row, Value};
use serde_json::json;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::Database;
use crate::backend::{ByteBudget, Connection, Parameters, Role, Statement};
use crate::catalog::{Catalog, FORMAT_VERSION, check_format, read_records, record};
use crate::error::Result;
use crate::layout::{Ids, Record, Table, to_records};

const FORMAT_KEY: &str = "format";

/// Texts by id, on one connection, which is made when first needed.
pub struct Kept {
    database: Database,
    link: Mutex<Option<Link>>,
}

struct Link {
    connection: Box<dyn Connection>,
    has_table: bool,
    /// Cleared when a transaction ends well, so that a connection in any other state is not used again.
    is_busy: bool,
}

/// Reads and writes. Transactions that may write take turns, across all processes.
pub struct KeptTransaction<'a> {
    database: &'a Database,
    link: MappedMutexGuard<'a, Link>,
}

fn table() -> Table {
    Table::of_records("offchain")
}

impl Kept {
    /// Connects to nothing yet.
    pub fn new(database: &Database) -> Self {
        Self { database: database.for_kept_data(), link: Mutex::default() }
    }

    /// Whether there can be anything to read. Unlike a transaction, it creates no file.
    pub fn exists(&self) -> bool {
        self.database.exists()
    }

    /// Starts a transaction that may write. It is durable once [`KeptTransaction::commit`] returns.
    pub async fn write(&self) -> Result<KeptTransaction<'_>> {
        self.begin(Role::Clerk).await
    }

    /// Starts one that only reads, which a standby server can do too.
    pub async fn read(&self) -> Result<KeptTransaction<'_>> {
        self.begin(Role::Reader(Default::default())).await
    }

    async fn begin(&self, role: Role) -> Result<KeptTransaction<'_>> {
        let (mut slot, dialect) = (self.link.lock().await, self.database.dialect());
        let link = match slot.take().filter(|link| !link.is_busy && !link.connection.is_closed()) {
            Some(link) => link,
            None => Link {
                connection: self.database.connect(Role::Clerk).await?,
                has_table: false,
                is_busy: false,
            },
        };
        let mut link = MutexGuard::map(slot, |slot| slot.insert(Link { is_busy: true, ..link }));
        link.connection.run(dialect.begin(role)).await?;
        if !link.has_table && Catalog::read_live(&mut *link.connection, dialect).await?.has(&table())? {
            // It outlives the manifest, so it has a stamp of its own.
            read_records(&mut *link.connection, dialect, &table(), FORMAT_KEY)
                .await?
                .iter()
                .try_for_each(check_format)?;
            link.has_table = true;
        }
        if !link.has_table && matches!(role, Role::Clerk) {
            link.connection.run(&table().create(dialect)).await?;
            link.connection
                .insert(&table(), &[record(FORMAT_KEY, &json!({ "format": FORMAT_VERSION }))])
                .await?;
            link.has_table = true;
        }
        Ok(KeptTransaction { database: &self.database, link })
    }
}

impl KeptTransaction<'_> {
    /// Up to `limit` records, in id order.
    pub async fn records(&mut self, ids: &Ids, limit: usize) -> Result<Vec<Record>> {
        self.query(table().records(self.database.dialect(), ids, limit)).await.map(to_records)
    }

    /// The records that have these ids, in id order.
    pub async fn get(&mut self, ids: impl Iterator<Item = String>) -> Result<Vec<Record>> {
        let mut parameters = Parameters::new(self.database.dialect());
        let is_wanted = parameters.is_in_list("id", ids.map(|id| Value::text(&id)).collect(), &Kind::TEXT);
        let sql = format!("SELECT id, data FROM {} WHERE {is_wanted} ORDER BY id", table().quoted());
        self.query(Statement { sql, parameters: parameters.values, columns: vec![Kind::TEXT; 2] })
            .await
            .map(to_records)
    }

    /// How many records have these ids.
    pub async fn count(&mut self, ids: &Ids) -> Result<u64> {
        let rows = self.query(table().count(self.database.dialect(), ids)).await?;
        Ok(rows.first().and_then(|row| row[0].as_int()).unwrap_or(0) as u64)
    }

    /// Sets the text of each id or removes it, the last word counting, and ends the transaction.
    pub async fn commit(mut self, changes: impl IntoIterator<Item = (String, Option<String>)>) -> Result<()> {
        let (mut rows, mut removed) = (Vec::<Row>::new(), Vec::new());
        for (id, text) in changes.into_iter().collect::<std::collections::BTreeMap<_, _>>() {
            match text {
                Some(text) => rows.push([Value::text(&id), Value::text(&text)].into()),
                None => removed.push(Value::text(&id)),
            }
        }
        if !removed.is_empty() {
            self.query(table().delete(self.database.dialect(), removed)).await?;
        }
        if !rows.is_empty() {
            self.link.connection.upsert(&table(), &rows).await?;
        }
        self.link.connection.run(self.database.dialect().commit(Role::Clerk)).await?;
        self.link.is_busy = false;
        Ok(())
    }

    /// Ends a transaction that has only read.
    pub async fn end(self) -> Result<()> {
        self.commit([]).await
    }

    async fn query(&mut self, statement: Statement) -> Result<Vec<Row>> {
        if !self.link.has_table {
            return Ok(Vec::new());
        }
        self.link.connection.query(&statement, &mut ByteBudget::unlimited()).await
    }
}
