//! The embedded store.

mod codec;
mod dialect;
mod functions;

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use async_trait::async_trait;
use chainwake_schema::Row;
use rusqlite::{ErrorCode, OpenFlags, params_from_iter};
use tokio::sync::Notify;
use tokio::task::block_in_place;

use self::codec::{Bound, decode};
use super::polling::Bell;
use super::{Backend, ByteBudget, Connection, Dialect, LOCK_IS_HELD, Role, Statement};
use crate::error::{Result, StoreError};
use crate::layout::Table;

/// A crash of the machine can lose the last commits but never half of one, and they are indexed again.
const WRITER_SETTINGS: &str =
    "PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
    PRAGMA cache_size = -24000; PRAGMA journal_size_limit = 67108864; PRAGMA threads = 1";
/// What is kept cannot be indexed again.
const CLERK_SETTINGS: &str = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL";

/// SQLite tells no other process of a commit, and looking takes microseconds.
const COMMIT_POLL: Duration = Duration::from_millis(10);

pub(crate) struct Sqlite {
    path: PathBuf,
    committed: Bell,
}

struct SqliteConnection {
    connection: rusqlite::Connection,
    /// When a reader's current statement started.
    clock: Option<Arc<Mutex<Instant>>>,
    /// The writer's lock, and whom it tells of its commits.
    writer: Option<(File, Bell)>,
}

impl Sqlite {
    pub(crate) fn new(path: &str, base: &Path) -> Result<Self> {
        if path.is_empty() || path == ":memory:" {
            return Err(StoreError::Refused("`sqlite:` needs the path of a file after it".into()));
        }
        Ok(Self { path: base.join(path), committed: Bell::default() })
    }

    fn lock(&self) -> Result<File> {
        let open = || -> io::Result<File> {
            // Through any link, so that two names of one file share a lock.
            File::create(
                fs::canonicalize(&self.path).as_ref().unwrap_or(&self.path).with_added_extension("lock"),
            )
        };
        let file = open().map_err(|error| StoreError::Refused(error.to_string()))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(StoreError::Unavailable(LOCK_IS_HELD.into())),
            Err(TryLockError::Error(error)) => Err(StoreError::Refused(error.to_string())),
        }
    }

    fn open(&self, role: Role) -> Result<SqliteConnection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let flags = match role {
            Role::Writer | Role::Clerk => {
                let folder = self.path.parent().unwrap_or(&self.path);
                fs::create_dir_all(folder).map_err(|error| StoreError::Refused(error.to_string()))?;
                flags | OpenFlags::SQLITE_OPEN_CREATE
            }
            _ if self.path.exists() => flags,
            _ => return Err(StoreError::NotIndexed),
        };
        let lock = matches!(role, Role::Writer).then(|| self.lock()).transpose()?;
        let mut connection = rusqlite::Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(Duration::from_secs(10))?;
        connection.set_prepared_statement_cache_capacity(256);
        functions::register(&connection)?;
        let Role::Reader(limit) = role else {
            connection.execute_batch(if matches!(role, Role::Clerk) {
                CLERK_SETTINGS
            } else {
                WRITER_SETTINGS
            })?;
            return Ok(SqliteConnection {
                connection,
                clock: None,
                writer: lock.map(|lock| (lock, self.committed.clone())),
            });
        };
        connection.execute_batch("PRAGMA query_only = ON")?;
        let clock = Arc::new(Mutex::new(Instant::now()));
        let started = clock.clone();
        connection
            .progress_handler(10_000, Some(move || started.lock().is_ok_and(|at| at.elapsed() > limit)))?;
        Ok(SqliteConnection { connection, clock: Some(clock), writer: None })
    }
}

impl fmt::Display for Sqlite {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the SQLite database {}", self.path.display())
    }
}

#[async_trait]
impl Backend for Sqlite {
    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::SqliteDialect
    }

    async fn connect(&self, role: Role) -> Result<Box<dyn Connection>> {
        Ok(Box::new(block_in_place(|| self.open(role))?))
    }

    fn exists(&self) -> bool {
        self.path.exists()
    }

    fn for_kept_data(&self) -> Option<Arc<dyn Backend>> {
        Some(Arc::new(Self { path: self.path.with_added_extension("offchain"), committed: Bell::default() }))
    }

    async fn listen(&self, wake: &Notify) {
        self.committed.relay(wake, COMMIT_POLL).await;
    }
}

impl SqliteConnection {
    fn blocking<T>(&mut self, work: impl FnOnce(&rusqlite::Connection) -> Result<T>) -> Result<T> {
        if let Some(Ok(mut started)) = self.clock.as_deref().map(Mutex::lock) {
            *started = Instant::now();
        }
        block_in_place(|| work(&self.connection))
    }

    fn write(&mut self, table: &Table, rows: &[Row], clause: &str) -> Result<()> {
        let marks = vec!["?"; table.fields.len()].join(", ");
        let sql =
            format!("INSERT INTO {} ({}) VALUES ({marks}) {clause}", table.quoted(), table.column_list());
        self.blocking(|connection| {
            let mut statement = connection.prepare_cached(&sql)?;
            for row in rows {
                statement.execute(params_from_iter(row.iter().map(Bound)))?;
            }
            Ok(())
        })
    }
}

#[async_trait]
impl Connection for SqliteConnection {
    async fn run(&mut self, sql: &str) -> Result<()> {
        self.blocking(|connection| Ok(connection.execute_batch(sql)?))?;
        self.writer
            .iter()
            .filter(|_| self.connection.is_autocommit())
            .for_each(|(_, committed)| committed.ring());
        Ok(())
    }

    async fn query(&mut self, statement: &Statement, budget: &mut ByteBudget) -> Result<Vec<Row>> {
        self.blocking(|connection| {
            let mut prepared = connection.prepare_cached(&statement.sql)?;
            let mut cursor = prepared.query(params_from_iter(statement.parameters.iter().map(Bound)))?;
            let mut rows = Vec::new();
            while let Some(row) = cursor.next()? {
                let values = statement.columns.iter().enumerate().map(|(at, kind)| {
                    decode(row.get_ref(at)?, kind).map_err(|cause| StoreError::damaged("a value", cause))
                });
                rows.push(budget.spend(values.collect::<Result<_>>()?)?);
            }
            Ok(rows)
        })
    }

    async fn insert(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        self.write(table, rows, "")
    }

    async fn upsert(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        self.write(table, rows, &table.on_conflict())
    }

    fn is_closed(&self) -> bool {
        false
    }
}

impl From<rusqlite::Error> for StoreError {
    fn from(error: rusqlite::Error) -> Self {
        let message = match &error {
            rusqlite::Error::SqlInputError { msg, .. } => format!("SQLite: {msg}"),
            other => format!("SQLite: {other}"),
        };
        match error.sqlite_error_code() {
            Some(ErrorCode::OperationInterrupted) => Self::too_slow(),
            Some(ErrorCode::DatabaseBusy | ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => {
                Self::Unavailable(message)
            }
            _ => Self::Refused(message),
        }
    }
}
