//! Throw-away MariaDB servers, and databases on one.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, from_value};
use tempfile::TempDir;

use crate::client::block_on;
use crate::process::{free_port, run};

/// A server with default settings, on loopback. Dropping it stops and deletes it.
pub struct MariaDb {
    process: Child,
    port: u16,
    _folder: TempDir,
}

/// An empty database, deleted when dropped.
pub struct MySqlDatabase {
    url: String,
    _private_server: Option<MariaDb>,
}

impl MariaDb {
    /// Starts Debian's `mariadbd`.
    pub fn start() -> Self {
        let (folder, port) =
            (TempDir::with_prefix("chainwake-mariadb-").expect("create a folder"), free_port());
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap_or_default());
        let command = |program: &str| {
            let mut command = Command::new(program);
            command
                .env("PATH", &path)
                .arg("--no-defaults")
                .arg(format!("--datadir={}/data", folder.path().display()));
            command.args(nix::unistd::Uid::effective().is_root().then_some("--user=root"));
            command
        };
        run(command("mariadb-install-db")
            .args(["--auth-root-authentication-method=normal", "--skip-test-db"]));
        let options = [
            "--bind-address=127.0.0.1".into(),
            format!("--port={port}"),
            format!("--socket={}/socket", folder.path().display()),
        ];
        let process =
            command("mariadbd").args(options).stderr(Stdio::null()).spawn().expect("start mariadbd");
        let (server, started) = (Self { process, port, _folder: folder }, Instant::now());
        while let Err(error) = try_query_mysql(&server.url(), "DO 0") {
            assert!(started.elapsed() < Duration::from_secs(60), "MariaDB did not start: {error}");
            std::thread::sleep(Duration::from_millis(50));
        }
        server
    }

    fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}", self.port)
    }
}

impl Drop for MariaDb {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

impl MySqlDatabase {
    /// On the server at `CHAINWAKE_TEST_MYSQL` (a URL without a database), or on a private one if that is unset.
    pub fn new() -> Self {
        match std::env::var("CHAINWAKE_TEST_MYSQL") {
            Ok(url) => Self::on(&url, None),
            Err(_) => Self::private(),
        }
    }

    /// On a server of its own.
    pub fn private() -> Self {
        let server = MariaDb::start();
        Self::on(&server.url(), Some(server))
    }

    /// Its defaults are Latin-1 in any letter case, so that SQL which relies on them fails in tests too.
    fn on(server_url: &str, private_server: Option<MariaDb>) -> Self {
        let name = format!("test_{:016x}", fastrand::u64(..));
        query_mysql(server_url, &format!("CREATE DATABASE {name} CHARACTER SET latin1"));
        Self { url: format!("{server_url}/{name}"), _private_server: private_server }
    }

    /// Where to connect.
    pub fn url(&self) -> String {
        self.url.clone()
    }
}

impl Default for MySqlDatabase {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for MySqlDatabase {
    fn drop(&mut self) {
        let name = self.url.rsplit('/').next().unwrap_or_default();
        let _ = try_query_mysql(&self.url, &format!("SET lock_wait_timeout = 1; DROP DATABASE {name}"));
    }
}

/// Runs standard SQL on a new connection, and returns the rows as text.
pub fn query_mysql(url: &str, sql: &str) -> Vec<Vec<Option<String>>> {
    try_query_mysql(url, sql).unwrap_or_else(|error| panic!("{sql}: {error}"))
}

pub(crate) fn try_query_mysql(url: &str, sql: &str) -> mysql_async::Result<Vec<Vec<Option<String>>>> {
    block_on(async {
        let mut connection = Conn::from_url(format!("{url}?prefer_socket=false")).await?;
        connection.query_drop("SET NAMES utf8mb4, sql_mode = 'ANSI_QUOTES,PIPES_AS_CONCAT'").await?;
        let rows: Vec<Row> = connection.query(sql).await?;
        connection.disconnect().await?;
        let text = |value| {
            from_value::<Option<Vec<u8>>>(value).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        Ok(rows.into_iter().map(|row| row.unwrap().into_iter().map(text).collect()).collect())
    })
}
