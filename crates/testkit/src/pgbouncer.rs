//! A real PgBouncer.

use std::fs;
use std::process::Command;

use nix::unistd::Uid;
use reqwest::Url;
use tempfile::NamedTempFile;

use crate::{Running, free_port};

/// A pooler in front of one database.
pub struct PgBouncer {
    port: u16,
    _process: Running,
    _config: NamedTempFile,
}

impl PgBouncer {
    /// Starts it for the database at this URL, with `mode` as its `pool_mode`.
    pub fn start(database: &str, mode: &str) -> Self {
        let (server, port) = (Url::parse(database).expect("a URL"), free_port());
        let config = NamedTempFile::new().expect("create a file");
        let text = format!(
            "[databases]\npooled = host=127.0.0.1 port={} dbname={} user=postgres\n\
             [pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n\
             pool_mode = {mode}\ndefault_pool_size = 50\n",
            server.port().expect("a port"),
            &server.path()[1..]
        );
        fs::write(&config, text).expect("write the config");
        // It refuses to run as root.
        let user = Uid::effective().is_root().then_some("--user=postgres");
        let process = Running::start(Command::new("pgbouncer").args(user).arg(config.path()));
        process.wait_for_log("process up");
        Self { port, _process: process, _config: config }
    }

    /// Where to connect.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/pooled", self.port)
    }
}
