//! The connection that writes. Writes run in the background while handlers go on, and a read
//! waits for them, so it sees everything that was handed over, committed or not.

use std::sync::Arc;
use std::time::{Duration, Instant};

use chainwake_schema::{EntityId, Row, Value};
use tokio::runtime::Handle;
use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::backend::{ByteBudget, Connection, Role, Statement};
use crate::bypass::Bypass;
use crate::cache::id_of;
use crate::catalog::record;
use crate::commits::{STAMPS_KEY, Stamps};
use crate::error::{Result, StoreError};
use crate::history::History;
use crate::layout::{Layout, Table};

/// Building an index may take this long many times over, so it is shown and not cut short.
const LONG_WAIT: Duration = Duration::from_secs(15);

/// Changes to one table. An id is in at most one list, or is both deleted and inserted.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) deletes: Vec<Value>,
    pub(crate) upserts: Vec<Row>,
    pub(crate) inserts: Vec<Row>,
}

/// Work for the open transaction, in the order of the fields.
#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) entities: Vec<(EntityId, Changes)>,
    pub(crate) journal: Changes,
    pub(crate) history: Vec<Row>,
    pub(crate) state: Changes,
    pub(crate) statements: Vec<String>,
    /// Changes of tables and indexes. Where they would end the transaction, they wait for its commit.
    pub(crate) definitions: Vec<String>,
    pub(crate) commit: bool,
}

pub(crate) struct Writer {
    runtime: Handle,
    session: Arc<Mutex<Session>>,
    pub(crate) bypass: Bypass,
    /// The first failure. Nothing is read or written after it.
    failure: Option<StoreError>,
    waited: Duration,
}

struct Session {
    connection: Box<dyn Connection>,
    layout: Arc<Layout>,
    in_transaction: bool,
    definitions: Vec<String>,
    stamps: Stamps,
    failure: Option<StoreError>,
}

impl Writer {
    /// `connection` is inside a transaction.
    pub(crate) fn new(runtime: Handle, connection: Box<dyn Connection>, layout: Arc<Layout>) -> Self {
        let session = Session {
            connection,
            layout,
            in_transaction: true,
            definitions: Vec::new(),
            stamps: Stamps::of_new_session(),
            failure: None,
        };
        Self {
            runtime,
            session: Arc::new(Mutex::new(session)),
            bypass: Bypass::default(),
            failure: None,
            waited: Duration::ZERO,
        }
    }

    /// Starts on a batch once the one before it is done.
    pub(crate) fn send(&mut self, batch: Batch) -> Result<()> {
        let mut session = self.idle_session()?;
        self.bypass.note(&batch, !session.in_transaction);
        self.runtime.spawn(async move { session.failure = session.write(batch).await.err() });
        Ok(())
    }

    pub(crate) fn query(&mut self, statement: &Statement) -> Result<Vec<Row>> {
        let mut session = self.idle_session()?;
        let rows = self.wait_for(session.connection.query(statement, &mut ByteBudget::unlimited()));
        rows.map_err(|error| self.fail(error))
    }

    /// Whether the second connection would spare a wait for the writes, and is right about this row.
    pub(crate) fn can_bypass(&self, entity: EntityId, id: &str) -> bool {
        self.is_busy() && self.bypass.serves(entity, id)
    }

    /// Runs a statement on the second connection. Its answer counts only for rows that it serves.
    pub(crate) fn query_meanwhile(&mut self, statement: &Statement) -> Option<Vec<Row>> {
        let started = Instant::now();
        let rows = self.runtime.block_on(self.bypass.query(statement));
        self.waited += started.elapsed();
        rows
    }

    /// Waits until all that was sent is done.
    pub(crate) fn wait(&mut self) -> Result<()> {
        self.idle_session().map(drop)
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.session.try_lock().is_err()
    }

    /// The failure that has been seen, without waiting for one.
    pub(crate) fn failure(&self) -> Option<&StoreError> {
        self.failure.as_ref()
    }

    pub(crate) fn waited(&self) -> Duration {
        self.waited
    }

    fn idle_session(&mut self) -> Result<OwnedMutexGuard<Session>> {
        if let Some(failure) = &self.failure {
            return Err(failure.clone());
        }
        let mut session = self.wait_for(self.session.clone().lock_owned());
        session.failure.take().map_or(Ok(session), |error| Err(self.fail(error)))
    }

    fn fail(&mut self, error: StoreError) -> StoreError {
        // The writer has no limits of its own: someone cancelled the statement.
        let error =
            if let StoreError::OverLimit(cause) = error { StoreError::Unavailable(cause) } else { error };
        self.failure.insert(error).clone()
    }

    fn wait_for<T>(&mut self, work: impl Future<Output = T>) -> T {
        let started = Instant::now();
        let outcome = self.runtime.block_on(async {
            let mut work = std::pin::pin!(work);
            loop {
                match tokio::time::timeout(LONG_WAIT, &mut work).await {
                    Ok(outcome) => return outcome,
                    Err(_) => tracing::info!(
                        "the database has been at work for {:.0?}; waiting for it",
                        started.elapsed()
                    ),
                }
            }
        });
        self.waited += started.elapsed();
        outcome
    }
}

/// The lock is released only once the write under way has ended.
impl Drop for Writer {
    fn drop(&mut self) {
        drop(self.session.blocking_lock());
        // That task lets go of the connection a moment after it unlocks it.
        while Arc::strong_count(&self.session) > 1 {
            std::thread::yield_now();
        }
    }
}

impl Session {
    async fn write(&mut self, mut batch: Batch) -> Result<()> {
        let layout = self.layout.clone();
        if !self.in_transaction {
            self.connection.run(layout.dialect.begin(Role::Writer)).await?;
        }
        self.in_transaction = !batch.commit;
        for (entity, changes) in batch.entities {
            // The rows of a rebuild end up in the live table, which must be able to take them too.
            let live = layout
                .live
                .iter()
                .filter(|live| live.keeps(live.table(entity)))
                .map(|live| live.table(entity));
            for table in live.chain([layout.table(entity)]) {
                for statement in [&changes.upserts, &changes.inserts]
                    .into_iter()
                    .flat_map(|rows| layout.dialect.make_room(table, rows))
                {
                    self.connection.run(&statement).await?;
                }
            }
            if !(changes.deletes.is_empty() && changes.upserts.is_empty() && changes.inserts.is_empty()) {
                self.stamps.entities.insert(layout.schema[entity].name.clone(), self.stamps.commit);
            }
            self.apply(layout.table(entity), changes).await?;
        }
        self.apply(&layout.journal, batch.journal).await?;
        if !batch.history.is_empty() {
            self.connection.insert(&History::table(), &batch.history).await?;
        }
        if batch.commit {
            batch.state.upserts.push(record(STAMPS_KEY, &self.stamps));
            self.stamps.commit += 1;
        }
        self.apply(&layout.state, batch.state).await?;
        self.definitions.append(&mut batch.definitions);
        if layout.dialect.has_transactional_ddl() {
            batch.statements.append(&mut self.definitions);
        }
        if batch.commit {
            batch.statements.push(layout.dialect.commit(Role::Writer).into());
            batch.statements.append(&mut self.definitions);
        }
        for statement in &batch.statements {
            self.connection.run(statement).await?;
        }
        Ok(())
    }

    async fn apply(&mut self, table: &Table, changes: Changes) -> Result<()> {
        let (dialect, Changes { deletes, mut upserts, mut inserts }) = (self.layout.dialect, changes);
        // In the order of the key, each page of it is visited once.
        for rows in [&mut upserts, &mut inserts] {
            rows.sort_unstable_by(|left, right| id_of(left).cmp(id_of(right)));
        }
        if !deletes.is_empty() {
            self.connection.query(&table.delete(dialect, deletes), &mut ByteBudget::unlimited()).await?;
        }
        if !upserts.is_empty() {
            self.connection.upsert(table, &upserts).await?;
        }
        if !inserts.is_empty() {
            self.connection.insert(table, &inserts).await?;
        }
        Ok(())
    }
}
