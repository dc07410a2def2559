//! Throw-away PostgreSQL clusters and databases.

use std::fs;
use std::os::unix::{fs::chown, process::CommandExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::unistd::{Uid, User};
use tempfile::TempDir;

use crate::client::{query_postgres, try_query_postgres};
use crate::process::{free_port, run, try_run};

/// A cluster with default settings, on loopback. Dropping it stops and deletes it.
pub struct Postgres {
    dir: TempDir,
    /// PostgreSQL refuses to run as root, so root hands it to this user.
    owner: Option<User>,
    port: u16,
    tls: bool,
}

impl Postgres {
    /// Starts a cluster without TLS.
    pub fn start() -> Self {
        Self::create(false)
    }

    /// Starts a cluster that takes TCP connections only over TLS. Its certificate names `localhost`
    /// alone and is signed by [`Self::ca_file`].
    pub fn start_with_tls() -> Self {
        Self::create(true)
    }

    /// Creates an empty database and returns its URL, which has no query.
    pub fn create_database(&self) -> String {
        create_database(&self.url(), &self.socket_url(&self.url()), "")
    }

    /// Starts a read-only copy that streams from this one.
    pub fn start_replica(&self) -> Self {
        let replica = Self::unborn(false);
        let options = [
            "--pgdata=data",
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--dbname",
            &self.url(),
        ];
        run(replica.command(&find_program("pg_basebackup")).args(options));
        replica.launched()
    }

    /// The database of `url` on this cluster.
    pub fn url_of(&self, url: &str) -> String {
        format!("postgres://postgres@127.0.0.1:{}/{}", self.port, database_name(url))
    }

    /// The database of `url` by way of the Unix socket, where [`query_postgres`] needs no TLS.
    pub fn socket_url(&self, url: &str) -> String {
        let database = database_name(url);
        format!("postgres:///{database}?user=postgres&host={}&port={}", self.dir.path().display(), self.port)
    }

    /// The PEM certificate of the authority that signed the server's.
    pub fn ca_file(&self) -> PathBuf {
        assert!(self.tls, "this cluster was started without TLS");
        self.dir.path().join("ca.crt")
    }

    /// Shuts the server down, cutting its connections.
    pub fn stop(&self) {
        run(self.pg_ctl("stop").arg("--mode=fast"));
    }

    /// Starts the server again on the same port.
    pub fn resume(&self) {
        self.launch().unwrap_or_else(|error| panic!("{error}"));
    }

    /// Its folder, with nothing in it.
    fn unborn(tls: bool) -> Self {
        let dir = TempDir::with_prefix("chainwake-pg-").expect("create a temporary directory");
        let owner = Uid::effective().is_root().then(|| {
            let user = User::from_name("postgres").ok().flatten().expect("a user named postgres exists");
            chown(&dir, Some(user.uid.as_raw()), Some(user.gid.as_raw())).expect("hand over the directory");
            user
        });
        Self { dir, owner, port: free_port(), tls }
    }

    fn create(tls: bool) -> Self {
        let cluster = Self::unborn(tls);
        let options = "--pgdata=data --username=postgres --auth=trust --encoding=UTF8 --locale=C --no-sync";
        run(cluster.command(&find_program("initdb")).args(options.split(' ')));
        if tls {
            cluster.require_tls();
        }
        cluster.launched()
    }

    fn launched(mut self) -> Self {
        // Another process may take the port before the server binds it.
        if self.launch().is_err() {
            self.port = free_port();
            self.resume();
        }
        self
    }

    fn require_tls(&self) {
        let openssl = |options: &str| {
            let common = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
            run(self.command(Path::new("openssl")).args(common.split(' ')).args(options.split(' ')));
        };
        openssl("-subj /CN=chainwake-test-ca -keyout ca.key -out ca.crt");
        openssl(
            "-subj /CN=localhost -keyout data/server.key -out data/server.crt -CA ca.crt -CAkey ca.key \
             -addext subjectAltName=DNS:localhost -addext basicConstraints=critical,CA:FALSE",
        );
        let rules = "local all all trust\nhostssl all all 127.0.0.1/32 trust\n";
        fs::write(self.dir.path().join("data/pg_hba.conf"), rules).expect("write pg_hba.conf");
    }

    fn launch(&self) -> Result<(), String> {
        let dir = self.dir.path();
        let options = format!("-h 127.0.0.1 -p {} -k '{}' -c ssl={}", self.port, dir.display(), self.tls);
        try_run(self.pg_ctl("start").args(["--log=log", "-o", &options]))
            .map_err(|error| error + &fs::read_to_string(dir.join("log")).unwrap_or_default())
    }

    fn url(&self) -> String {
        let host = if self.tls { "localhost" } else { "127.0.0.1" };
        format!("postgres://postgres@{host}:{}/postgres", self.port)
    }

    fn pg_ctl(&self, action: &str) -> Command {
        let mut command = self.command(&find_program("pg_ctl"));
        command.args([action, "--pgdata=data", "--wait"]);
        command
    }

    fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.dir);
        if let Some(owner) = &self.owner {
            command.uid(owner.uid.as_raw()).gid(owner.gid.as_raw());
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // It may be stopped already.
        let _ = try_run(self.pg_ctl("stop").arg("--mode=immediate"));
    }
}

/// An empty database, deleted when dropped.
pub struct TestDatabase {
    url: String,
    cluster_url: String,
    _private_cluster: Option<Postgres>,
}

impl TestDatabase {
    /// Where to connect.
    pub fn url(&self) -> String {
        self.url.clone()
    }
}

impl Drop for TestDatabase {
    fn drop(&mut self) {
        let name = database_name(&self.url);
        let _ = try_query_postgres(&self.cluster_url, &format!("DROP DATABASE {name} WITH (FORCE)"));
    }
}

/// Creates a database on the cluster at `CHAINWAKE_TEST_POSTGRES` (a URL that ends in a database name), or
/// on a private one if that is unset.
///
/// Its collation is English, as on most servers, so that SQL which relies on byte order fails in tests too.
pub fn postgres_database() -> TestDatabase {
    let (cluster_url, private_cluster) = match std::env::var("CHAINWAKE_TEST_POSTGRES") {
        Ok(url) => (url, None),
        Err(_) => {
            let cluster = Postgres::start();
            (cluster.url(), Some(cluster))
        }
    };
    let english = "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en-US'";
    let url = create_database(&cluster_url, &cluster_url, english);
    TestDatabase { url, cluster_url, _private_cluster: private_cluster }
}

/// Creates a database with the cluster's own defaults, which keeps the cluster.
pub fn postgres_database_on(cluster: Postgres) -> TestDatabase {
    TestDatabase {
        url: cluster.create_database(),
        cluster_url: cluster.url(),
        _private_cluster: Some(cluster),
    }
}

/// Creates a database through `admin_url`, and returns `cluster_url` pointed at it.
fn create_database(cluster_url: &str, admin_url: &str, options: &str) -> String {
    let name = format!("test_{:016x}", fastrand::u64(..));
    query_postgres(admin_url, &format!("CREATE DATABASE {name} {options}"));
    let (server, _) = cluster_url.rsplit_once('/').expect("the URL names a database");
    format!("{server}/{name}")
}

fn database_name(url: &str) -> &str {
    url.rsplit('/').next().unwrap_or_default()
}

/// Looks on `PATH`, then where Debian keeps the server's programs, newest version first.
fn find_program(name: &str) -> PathBuf {
    let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let mut debian: Vec<_> = versions.map(|version| version.path().join("bin")).collect();
    debian.sort();
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default())
        .chain(debian.into_iter().rev())
        .map(|dir| dir.join(name))
        .find(|path| path.is_file())
        .unwrap_or_else(|| panic!("{name} was not found: install PostgreSQL, or run scripts/test-all"))
}
