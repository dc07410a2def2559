//! The PostgreSQL store.

mod codec;
mod dialect;
mod numeric;
mod tls;

use std::collections::HashMap;
use std::error::Error as _;
use std::fmt;
use std::future::poll_fn;
use std::path::Path;
use std::pin::pin;
use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use chainwake_schema::Row;
use futures_util::{FutureExt, SinkExt, TryStreamExt};
use tokio::sync::{Notify, OnceCell};
use tokio_postgres::config::Host;
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::codec::{Bound, Raw, Records};
use super::{Backend, ByteBudget, Connection, Dialect, LOCK_IS_HELD, Role, Statement};
use crate::error::{Result, StoreError};
use crate::layout::Table;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const STANDBY_POLL: Duration = Duration::from_millis(25);
const MAX_PREPARED_STATEMENTS: usize = 256;
/// Small enough that the server loads one piece while the next is encoded.
const ROWS_PER_COPY_MESSAGE: usize = 512;
/// `COPY` takes one more round trip.
const MIN_ROWS_TO_COPY: usize = 32;

/// The server must notice soon that a writer died, even in mid-statement, to release its lock.
/// Servers that lack a setting skip it.
const WRITER_SETTINGS: &str = "SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
    ('client_connection_check_interval', '500'), ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'),
    ('tcp_keepalives_count', '3'), ('statement_timeout', '0'), ('idle_in_transaction_session_timeout', '0'),
    ('lock_timeout', '10000'), ('jit', 'off')) AS ours (name, wanted) USING (name)";
/// An answer promises that the data is on disk, and a process that freezes must not keep its turn.
/// A plan that was made for the empty table must still use its key.
const CLERK_SETTINGS: &str = "SET jit = off; SET enable_seqscan = off; SET enable_bitmapscan = off;
    SET statement_timeout = 20000; SET idle_in_transaction_session_timeout = 10000;
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
/// One lock for each schema, held until the session that writes ends.
const TAKE_LOCK: &str =
    "SELECT pg_try_advisory_lock(hashtext('chainwake'), hashtext(coalesce(current_schema(), '')))";

/// A writer that lives is heard from twice a second. One that is frozen in the middle of a statement may only
/// be on a slow link, and gets longer. With its session go its lock and its open transaction.
const EVICT_FROZEN_WRITER: &str = "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database() AND classid = hashtext('chainwake')::oid
      AND objid = hashtext(coalesce(current_schema(), ''))::oid AND wait_event IN ('ClientRead', 'ClientWrite')
      AND clock_timestamp() - state_change > CASE state WHEN 'active' THEN interval '30 s' ELSE interval '3 s' END";
const HEARTBEAT: Duration = Duration::from_millis(500);

pub(crate) struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    has_own_sessions: OnceCell<()>,
}

struct PostgresConnection {
    client: Arc<Client>,
    prepared: HashMap<String, tokio_postgres::Statement>,
}

impl Postgres {
    pub(crate) fn new(url: &str, base: &Path) -> Result<Self> {
        let invalid = |cause| StoreError::Refused(format!("the PostgreSQL URL is not valid: {cause}"));
        // The driver would take the rest of such a password for the host, and messages name the host.
        if url
            .split_once('@')
            .is_some_and(|(_, rest)| rest.split('?').next().is_some_and(|address| address.contains('@')))
        {
            return Err(invalid("write `@` in a user or password as `%40`".into()));
        }
        let (url, tls) = tls::split_options(url, base).map_err(invalid)?;
        let mut config: Config = url.parse().map_err(|error| invalid(describe(&error)))?;
        if config.get_application_name().is_none() {
            config.application_name("chainwake");
        }
        let probe = Duration::from_secs(10);
        config.keepalives_idle(probe).keepalives_interval(probe).keepalives_retries(3);
        Ok(Self { config, tls, has_own_sessions: OnceCell::new() })
    }

    async fn client(&self) -> Result<Client> {
        let (client, socket) = self.config.connect(self.tls.clone()).await?;
        if let Some(encoding) = socket.parameter("server_encoding").filter(|encoding| *encoding != "UTF8") {
            return Err(StoreError::Refused(format!(
                "its encoding is {encoding}; create it with ENCODING 'UTF8'"
            )));
        }
        // A failure of the socket reaches the client's next call.
        tokio::spawn(socket);
        Ok(client)
    }

    /// Behind a pooler in transaction mode, two indexers could hold one lock. There, two clients that
    /// take turns meet the same server process, or one client meets several.
    async fn check_own_sessions(&self, client: &Client) -> Result<()> {
        let (other, mut seen) = (self.client().await?, Vec::new());
        for client in [client, &other, client, &other] {
            for message in client.simple_query("SELECT pg_backend_pid()").await? {
                if let SimpleQueryMessage::Row(row) = message {
                    seen.extend(row.get(0).map(String::from));
                }
            }
        }
        match &seen[..] {
            [ours, theirs, again @ ..] if ours != theirs && *again == seen[..2] => Ok(()),
            _ => Err(StoreError::Refused(
                "it is behind a pooler in transaction mode; use its direct address, or a pooler in session mode".into(),
            )),
        }
    }

    async fn open(&self, role: Role) -> Result<PostgresConnection> {
        let client = self.client().await?;
        self.has_own_sessions.get_or_try_init(|| self.check_own_sessions(&client)).await?;
        let settings = match role {
            Role::Writer => WRITER_SETTINGS.into(),
            // It must give way before the indexer could be chosen to end a deadlock.
            Role::Preview => "SET lock_timeout = 500".into(),
            Role::Clerk => CLERK_SETTINGS.into(),
            Role::Reader(limit) => {
                format!(
                    "SET jit = off; SET default_transaction_read_only = on; SET statement_timeout = {}",
                    limit.as_millis()
                )
            }
        };
        client.batch_execute(&settings).await?;
        let client = Arc::new(client);
        if matches!(role, Role::Writer) {
            if !client.query_one_scalar::<bool, _>(TAKE_LOCK, &[]).await? {
                // That takes the same role, or the rights to see and signal it.
                if client.execute(EVICT_FROZEN_WRITER, &[]).await.is_ok_and(|ended| ended > 0) {
                    tracing::warn!(
                        "the indexer that holds the database has gone silent, so its connection is ended"
                    );
                }
                return Err(StoreError::Unavailable(LOCK_IS_HELD.into()));
            }
            tokio::spawn(beat(Arc::downgrade(&client)));
        }
        Ok(PostgresConnection { client, prepared: HashMap::new() })
    }
}

impl fmt::Display for Postgres {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.config.get_ports().first().unwrap_or(&5432);
        match self.config.get_hosts().first() {
            Some(Host::Tcp(host)) => write!(formatter, "the PostgreSQL database at {host}:{port}"),
            _ => write!(formatter, "the local PostgreSQL database"),
        }
    }
}

#[async_trait]
impl Backend for Postgres {
    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::PostgresDialect
    }

    async fn connect(&self, role: Role) -> Result<Box<dyn Connection>> {
        let silent = |_| StoreError::Unavailable(format!("no answer within {CONNECT_TIMEOUT:?}"));
        Ok(Box::new(tokio::time::timeout(CONNECT_TIMEOUT, self.open(role)).await.map_err(silent)??))
    }

    async fn listen(&self, wake: &Notify) {
        loop {
            if let Ok(Ok((client, mut socket))) =
                tokio::time::timeout(CONNECT_TIMEOUT, self.config.connect(self.tls.clone())).await
            {
                let subscribe = async {
                    // A standby server refuses that, and is polled instead.
                    let is_standby = client.batch_execute("LISTEN chainwake").await.is_err();
                    wake.notify_one();
                    while is_standby && !client.is_closed() {
                        tokio::time::sleep(STANDBY_POLL).await;
                        wake.notify_one();
                    }
                };
                let relay = async move {
                    while let Some(Ok(_)) = poll_fn(|task| socket.poll_message(task)).await {
                        wake.notify_one();
                    }
                };
                tokio::join!(subscribe, relay);
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }
}

impl PostgresConnection {
    async fn prepare(&mut self, sql: &str) -> Result<tokio_postgres::Statement> {
        if let Some(statement) = self.prepared.get(sql) {
            return Ok(statement.clone());
        }
        if self.prepared.len() == MAX_PREPARED_STATEMENTS {
            self.prepared.clear();
        }
        let statement = self.client.prepare(sql).await?;
        self.prepared.insert(sql.to_owned(), statement.clone());
        Ok(statement)
    }

    async fn write(&mut self, table: &Table, rows: &[Row], clause: &str) -> Result<()> {
        let (name, columns) = (table.quoted(), table.column_list());
        // The row type is named through a value, since a table may share its name with a built-in type.
        let records = format!("coalesce($1, ARRAY(SELECT _row FROM {name} _row LIMIT 0))");
        let sql = format!("INSERT INTO {name} ({columns}) SELECT {columns} FROM unnest({records}) {clause}");
        let statement = self.prepare(&sql).await?;
        self.client.execute(&statement, &[&Records { fields: &table.fields, rows }]).await?;
        Ok(())
    }
}

#[async_trait]
impl Connection for PostgresConnection {
    async fn run(&mut self, sql: &str) -> Result<()> {
        Ok(self.client.batch_execute(sql).await?)
    }

    /// The first poll queues the request, in order before any later one.
    async fn send(&mut self, sql: &str) -> Result<()> {
        Ok(self.client.batch_execute(sql).now_or_never().unwrap_or(Ok(()))?)
    }

    async fn query(&mut self, statement: &Statement, budget: &mut ByteBudget) -> Result<Vec<Row>> {
        let prepared = self.prepare(&statement.sql).await?;
        let mut stream =
            pin!(self.client.query_raw(&prepared, statement.parameters.iter().map(Bound)).await?);
        let mut rows = Vec::new();
        while let Some(row) = stream.try_next().await? {
            let values =
                statement.columns.iter().zip(row.columns()).enumerate().map(|(at, (kind, column))| {
                    let Raw(bytes) = row.try_get(at)?;
                    codec::decode(bytes, column.type_(), kind)
                        .map_err(|cause| StoreError::damaged("a value", cause))
                });
            rows.push(budget.spend(values.collect::<Result<_>>()?)?);
        }
        Ok(rows)
    }

    async fn insert(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        if rows.len() < MIN_ROWS_TO_COPY {
            return self.write(table, rows, "").await;
        }
        let (name, columns) = (table.quoted(), table.column_list());
        let shape = self.prepare(&format!("SELECT {columns} FROM {name}")).await?;
        let copy = self.prepare(&format!("COPY {name} ({columns}) FROM STDIN (FORMAT binary)")).await?;
        let mut sink = pin!(self.client.copy_in(&copy).await?);
        sink.feed(codec::COPY_HEADER).await?;
        for rows in rows.chunks(ROWS_PER_COPY_MESSAGE) {
            let encoded = codec::copy_rows(rows, shape.columns());
            sink.send(encoded.map_err(|cause| StoreError::Refused(format!("{name}: {cause}")))?).await?;
        }
        sink.feed(codec::COPY_TRAILER).await?;
        sink.finish().await?;
        Ok(())
    }

    /// One statement, which always goes through the primary key whatever the statistics say.
    async fn upsert(&mut self, table: &Table, rows: &[Row]) -> Result<()> {
        self.write(table, rows, &table.on_conflict()).await
    }

    fn is_closed(&self) -> bool {
        self.client.is_closed()
    }
}

async fn beat(client: Weak<Client>) {
    loop {
        tokio::time::sleep(HEARTBEAT).await;
        // The first poll queues it. To wait for the answer would keep the lock after the store has let go.
        let Some(client) = client.upgrade() else { return };
        client.batch_execute("SELECT").now_or_never();
    }
}

fn describe(error: &tokio_postgres::Error) -> String {
    error.source().map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))
}

impl From<tokio_postgres::Error> for StoreError {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(report) = error.as_db_error() else {
            let is_io = |cause: &(dyn std::error::Error + 'static)| {
                // A refused certificate arrives as invalid data.
                cause
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|io| io.kind() != std::io::ErrorKind::InvalidData)
            };
            let may_pass = error.is_closed() || error.source().is_some_and(is_io);
            let message = format!("PostgreSQL: {}", describe(&error));
            return if may_pass { Self::Unavailable(message) } else { Self::Refused(message) };
        };
        // Other details may quote rows.
        let dependants =
            report.detail().filter(|_| *report.code() == SqlState::DEPENDENT_OBJECTS_STILL_EXIST);
        let message = format!(
            "PostgreSQL: {}",
            [report.message()].into_iter().chain(dependants).collect::<Vec<_>>().join(": ")
        );
        match &report.code().code()[..2] {
            _ if *report.code() == SqlState::QUERY_CANCELED => Self::too_slow(),
            // Connection, rollback, resources, operator and system; a lock that stays held; and a standby that is not yet promoted.
            "08" | "40" | "53" | "57" | "58" => Self::Unavailable(message),
            _ if [SqlState::LOCK_NOT_AVAILABLE, SqlState::READ_ONLY_SQL_TRANSACTION]
                .contains(report.code()) =>
            {
                Self::Unavailable(message)
            }
            _ => Self::Refused(message),
        }
    }
}
