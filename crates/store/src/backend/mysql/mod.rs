//! The store for MySQL and MariaDB.

mod codec;
mod dialect;
mod json;
mod numbers;

use std::fmt;
use std::time::Duration;

use async_trait::async_trait;
use chainwake_schema::Row;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, DriverError, Error, IoError, Opts, OptsBuilder, UrlError};
use tokio::sync::Notify;

use super::polling::Bell;
use super::{Backend, ByteBudget, Connection, Dialect, LOCK_IS_HELD, Role, Statement};
use crate::error::{Result, StoreError};
use crate::layout::Table;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const COMMIT_POLL: Duration = Duration::from_millis(25);
/// Far below any server's `max_allowed_packet`.
const BYTES_PER_INSERT: usize = 512 << 10;

/// `/*M! … */` is read only by MariaDB, and `/*!80017 … */` only by MySQL.
const BY_BYTES: &str = "/*M! COLLATE utf8mb4_nopad_bin */ /*!80017 COLLATE utf8mb4_0900_bin */";
/// Nothing is left to the server's defaults that could change a result.
const SETTINGS: &str = "sql_mode = 'ANSI_QUOTES,STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', max_sort_length = 32768,
    sort_buffer_size = 8388608, group_concat_max_len = 1073741824, sql_safe_updates = 0, sql_select_limit = 18446744073709551615";
/// One lock for each database, held until the session that writes ends.
const TAKE_LOCK: &str = "SELECT GET_LOCK(CONCAT('chainwake ', LEFT(SHA2(DATABASE(), 256), 40)), 0)";

pub(crate) struct MySql {
    options: Opts,
    committed: Bell,
}

struct MySqlConnection {
    connection: Conn,
    /// For the writer.
    committed: Option<Bell>,
}

impl MySql {
    /// `rest` is the URL after its scheme.
    pub(crate) fn new(rest: &str) -> Result<Self> {
        let invalid = |cause: &str| StoreError::Refused(format!("the MySQL URL is not valid: {cause}"));
        let options = Opts::from_url(&format!("mysql:{rest}")).map_err(|error| match error {
            // The others may quote a password.
            UrlError::UnknownParameter { .. } => invalid("it has an unknown option"),
            _ => invalid("it is mysql://user:password@host:3306/name, with `%` escapes in the password"),
        })?;
        options.db_name().ok_or_else(|| invalid("it must end with the name of a database"))?;
        let options =
            OptsBuilder::from_opts(options).prefer_socket(false).tcp_keepalive(Some(CONNECT_TIMEOUT));
        Ok(Self { options: options.into(), committed: Bell::default() })
    }

    async fn open(&self, role: Role) -> Result<MySqlConnection> {
        let connection = Conn::new(self.options.clone()).await?;
        let version = connection.server_version();
        if version < (8, 0, 23) || version.0 == 10 && version < (10, 11, 0) {
            return Err(StoreError::Refused("it is older than MySQL 8.0.23 or MariaDB 10.11".into()));
        }
        let (own, isolation) = match role {
            Role::Reader(limit) => {
                let (seconds, millis) = (limit.as_secs_f64(), limit.as_millis());
                let limit = format!(
                    "/*M! , max_statement_time = {seconds} */ /*!80017 , max_execution_time = {millis} */"
                );
                (format!("autocommit = 1 {limit}"), "REPEATABLE READ, READ ONLY")
            }
            // Without autocommit, a transaction goes on after a statement that ends one.
            Role::Writer => (
                "autocommit = 0, innodb_lock_wait_timeout = 10, lock_wait_timeout = 10".into(),
                "READ COMMITTED",
            ),
            Role::Preview => ("autocommit = 0, innodb_lock_wait_timeout = 1".into(), "READ COMMITTED"),
            Role::Clerk => ("autocommit = 0".into(), "READ COMMITTED"),
        };
        let settings = format!(
            "SET NAMES utf8mb4 {BY_BYTES}; SET SESSION {SETTINGS}, {own}; SET SESSION TRANSACTION ISOLATION LEVEL {isolation}"
        );
        let is_writer = matches!(role, Role::Writer);
        let mut opened = MySqlConnection { connection, committed: None };
        opened.run(&settings).await?;
        if is_writer && opened.connection.query_first::<Option<u8>, _>(TAKE_LOCK).await? != Some(Some(1)) {
            return Err(StoreError::Unavailable(LOCK_IS_HELD.into()));
        }
        Ok(MySqlConnection { committed: is_writer.then(|| self.committed.clone()), ..opened })
    }
}

impl fmt::Display for MySql {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "the MySQL database at {}:{}",
            self.options.ip_or_hostname(),
            self.options.tcp_port()
        )
    }
}

#[async_trait]
impl Backend for MySql {
    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::MySqlDialect
    }

    async fn connect(&self, role: Role) -> Result<Box<dyn Connection>> {
        let silent = |_| StoreError::Unavailable(format!("no answer within {CONNECT_TIMEOUT:?}"));
        Ok(Box::new(tokio::time::timeout(CONNECT_TIMEOUT, self.open(role)).await.map_err(silent)??))
    }

    /// Shared servers allow a user few connections.
    fn readers(&self) -> usize {
        4
    }

    async fn listen(&self, wake: &Notify) {
        self.committed.relay(wake, COMMIT_POLL).await;
    }
}

impl MySqlConnection {
    async fn write(&mut self, table: &Table, rows: &[Row], clause: &str) -> Result<()> {
        let mut rows = rows.iter().peekable();
        while rows.peek().is_some() {
            let mut sql = format!("INSERT INTO {} ({}) VALUES ", table.quoted(), table.column_list());
            while let Some(row) = rows.next_if(|_| sql.len() < BYTES_PER_INSERT) {
                codec::write_list(&mut sql, row);
                sql.push(',');
            }
            sql.pop();
            self.connection.query_drop(sql + clause).await?;
        }
        Ok(())
    }
}

#[async_trait]
impl Connection for MySqlConnection {
    async fn run(&mut self, sql: &str) -> Result<()> {
        if !sql.is_empty() {
            self.connection.query_drop(sql).await?;
        }
        self.committed.iter().filter(|_| sql == "COMMIT").for_each(Bell::ring);
        Ok(())
    }

    async fn query(&mut self, statement: &Statement, budget: &mut ByteBudget) -> Result<Vec<Row>> {
        let (mut result, mut rows) = (self.connection.query_iter(codec::fill(statement)).await?, Vec::new());
        while let Some(row) = result.next().await? {
            let values = row
                .unwrap()
                .into_iter()
                .zip(&statement.columns)
                .map(|(stored, kind)| codec::decode(stored, kind));
            rows.push(budget.spend(values.collect::<Result<_>>()?)?);
        }
        Ok(rows)
    }

    async fn insert(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        self.write(table, rows, "").await
    }

    async fn upsert(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        // The id is left alone, unless there is nothing else.
        let columns =
            (usize::from(table.fields.len() > 1)..table.fields.len()).map(|position| table.column(position));
        let set: Vec<_> = columns.map(|column| format!("{column} = VALUES({column})")).collect();
        self.write(table, rows, &format!(" ON DUPLICATE KEY UPDATE {}", set.join(", "))).await
    }

    fn is_closed(&self) -> bool {
        self.connection.is_disconnected()
    }
}

impl From<Error> for StoreError {
    fn from(error: Error) -> Self {
        // Too many connections, a full disk, shutdown, lock waits, a deadlock, a read-only server, a kill,
        // a table that changed under a snapshot, and a clerk that did not get its turn.
        const PASSING: [u16; 15] =
            [1021, 1040, 1053, 1114, 1203, 1205, 1213, 1226, 1242, 1290, 1317, 1412, 1836, 1927, 4031];
        match error {
            Error::Server(error) if [1969, 3024].contains(&error.code) => Self::too_slow(),
            Error::Server(error) if PASSING.contains(&error.code) => {
                Self::Unavailable(format!("MySQL: {}", error.message))
            }
            // Its message quotes the statement, and so its values.
            Error::Server(error) if error.code == 1064 => {
                Self::Refused("MySQL does not understand a statement".into())
            }
            Error::Server(error) => Self::Refused(format!("MySQL: {}", error.message)),
            Error::Driver(DriverError::PacketTooLarge) => {
                Self::Refused("a row is larger than the server's max_allowed_packet".into())
            }
            // A refused certificate arrives as invalid data.
            Error::Io(IoError::Io(error)) if error.kind() != std::io::ErrorKind::InvalidData => {
                Self::Unavailable(format!("MySQL: {error}"))
            }
            Error::Driver(DriverError::ConnectionClosed) => {
                Self::Unavailable("MySQL closed the connection".into())
            }
            other => Self::Refused(format!("MySQL: {other}")),
        }
    }
}
