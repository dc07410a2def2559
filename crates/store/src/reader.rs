//! Reads for the API and the commands, on a small pool of connections.

use std::sync::Arc;
use std::time::Duration;

use chainwake_schema::{EntityId, Filter, Row, Schema};
use deadpool::managed::{Manager, Metrics, Object, Pool, PoolError, RecycleError, RecycleResult};

use crate::backend::{ByteBudget, Connection, Role, Statement};
use crate::catalog::{Catalog, Manifest, parse_record, read_records};
use crate::error::{Result, StoreError};
use crate::layout::{Ids, Layout, Record, Table, to_records};
use crate::planner::{Planner, Select};
use crate::status::CHAIN_KEY;
use crate::{Book, ChainStatus, Database};

/// How a [`Reader`] uses its database.
#[derive(Clone, Copy, Debug)]
pub struct ReaderOptions {
    /// A statement is cancelled after this long.
    pub statement_time: Duration,
    /// The most connections at once.
    pub connections: usize,
}

impl Default for ReaderOptions {
    fn default() -> Self {
        Self { statement_time: Duration::from_secs(10), connections: 8 }
    }
}

/// Reads what has been committed. It needs no project files: the schema comes from the database.
#[derive(Clone)]
pub struct Reader {
    pool: Pool<Connector>,
    layout: Arc<Layout>,
    manifest: Arc<Manifest>,
}

/// Statements on one connection.
pub struct Snapshot {
    pooled: Object<Connector>,
    pub(crate) layout: Arc<Layout>,
    budget: ByteBudget,
    /// The entities whose tables its statements have read, some more than once.
    pub entities_read: Vec<EntityId>,
}

struct Connector {
    database: Database,
    role: Role,
}

struct Pooled {
    connection: Box<dyn Connection>,
    /// Set while it is in a transaction or a statement, so that one that was abandoned is not reused.
    is_busy: bool,
    in_transaction: bool,
}

impl Manager for Connector {
    type Type = Pooled;
    type Error = StoreError;

    async fn create(&self) -> Result<Pooled> {
        Ok(Pooled {
            connection: self.database.connect(self.role).await?,
            is_busy: false,
            in_transaction: false,
        })
    }

    async fn recycle(&self, pooled: &mut Pooled, _: &Metrics) -> RecycleResult<StoreError> {
        let is_unfit = pooled.is_busy || pooled.in_transaction || pooled.connection.is_closed();
        if is_unfit { Err(RecycleError::message("unfit for reuse")) } else { Ok(()) }
    }
}

async fn borrow(pool: &Pool<Connector>) -> Result<Object<Connector>> {
    pool.get().await.map_err(|error| match error {
        PoolError::Backend(error) => error,
        other => StoreError::Unavailable(other.to_string()),
    })
}

impl Reader {
    /// Connects and reads the schema.
    pub async fn open(database: &Database, options: ReaderOptions) -> Result<Self> {
        let connector = Connector { database: database.clone(), role: Role::Reader(options.statement_time) };
        let pool = Pool::builder(connector)
            .max_size(options.connections)
            .build()
            .expect("a pool without timeouts needs no runtime");
        let catalog = Catalog::read(&mut *borrow(&pool).await?.connection, database.dialect()).await?;
        let manifest = catalog.manifest.ok_or(StoreError::NotIndexed)?;
        Ok(Self {
            pool,
            layout: Arc::new(Layout::new(&manifest.parse_schema()?, database.dialect())),
            manifest: Arc::new(manifest),
        })
    }

    /// The entities that the tables hold: the project's, and then the books.
    pub fn schema(&self) -> &Arc<Schema> {
        &self.layout.schema
    }

    /// What the tables were made from when it was opened.
    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// Borrows a connection, which reads at most `max_bytes` of rows.
    pub async fn snapshot(&self, max_bytes: usize) -> Result<Snapshot> {
        Ok(Snapshot {
            pooled: borrow(&self.pool).await?,
            layout: self.layout.clone(),
            budget: ByteBudget::new(max_bytes),
            entities_read: Vec::new(),
        })
    }
}

impl Snapshot {
    /// Makes all later statements see the same commit. One statement alone does so anyway.
    pub async fn hold(&mut self) -> Result<()> {
        self.pooled.in_transaction = true;
        self.pooled.connection.send(self.layout.dialect.hold()).await
    }

    /// Ends what [`Snapshot::hold`] began, and returns the connection.
    pub async fn release(mut self) {
        if self.pooled.in_transaction {
            self.pooled.in_transaction = self.pooled.connection.send("ROLLBACK").await.is_err();
        }
    }

    /// The selected columns of at most `max_rows` rows.
    pub async fn select(&mut self, select: Select<'_>, max_rows: u64) -> Result<Vec<Row>> {
        let plan = Planner::new(&self.layout).select(select, Some(max_rows))?;
        self.entities_read.extend(&plan.entities);
        let rows = self.query(&plan.statement).await?;
        Ok(if let Some(sorting) = plan.sorting { sorting.apply(rows) } else { rows })
    }

    /// How many rows pass a filter.
    pub async fn count(&mut self, entity: EntityId, filter: &Filter) -> Result<u64> {
        let plan = Planner::new(&self.layout).count(entity, filter)?;
        self.entities_read.extend(&plan.entities);
        Ok(self.query(&plan.statement).await?.first().and_then(|row| row[0].as_int()).unwrap_or(0) as u64)
    }

    /// Up to `limit` whole rows, in id order from `first_id` on.
    pub async fn page(&mut self, entity: EntityId, first_id: &str, limit: usize) -> Result<Vec<Row>> {
        let table = self.layout.table(entity);
        self.query(&table.scan(self.layout.dialect, first_id, table.fields.len(), limit)).await
    }

    /// Up to `limit` records of a book.
    pub async fn records(&mut self, book: Book, ids: &Ids, limit: usize) -> Result<Vec<Record>> {
        let statement = self.layout.table(self.layout.book(book)).records(self.layout.dialect, ids, limit);
        self.query(&statement).await.map(to_records)
    }

    /// How many records a book has with these ids.
    pub async fn count_records(&mut self, book: Book, ids: &Ids) -> Result<u64> {
        let statement = self.layout.table(self.layout.book(book)).count(self.layout.dialect, ids);
        Ok(self.query(&statement).await?.first().and_then(|row| row[0].as_int()).unwrap_or(0) as u64)
    }

    /// What the tables were made from.
    pub async fn manifest(&mut self) -> Result<Manifest> {
        self.catalog().await?.manifest.ok_or(StoreError::NotIndexed)
    }

    pub(crate) async fn catalog(&mut self) -> Result<Catalog> {
        Catalog::read(&mut *self.pooled.connection, self.layout.dialect).await
    }

    /// The status of each chain, by name.
    pub async fn chains(&mut self) -> Result<Vec<ChainStatus>> {
        self.chains_in(&self.layout.clone().state).await
    }

    /// The status of each chain in the rebuild that is under way. Without one, there is none.
    pub async fn rebuilding_chains(&mut self) -> Result<Vec<ChainStatus>> {
        match self.catalog().await?.rebuild {
            Some(_) => self.chains_in(&self.layout.state.shadow()).await,
            None => Ok(Vec::new()),
        }
    }

    async fn chains_in(&mut self, state: &Table) -> Result<Vec<ChainStatus>> {
        read_records(&mut *self.pooled.connection, self.layout.dialect, state, CHAIN_KEY)
            .await?
            .iter()
            .map(parse_record)
            .collect()
    }

    pub(crate) async fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        self.pooled.is_busy = true;
        let rows = self.pooled.connection.query(statement, &mut self.budget).await?;
        self.pooled.is_busy = false;
        Ok(rows)
    }
}
