//! A chainwake project on a database of its own.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use anyhow::{Result, ensure};
use chainwake_testkit::{MySqlDatabase, Postgres, SimChain, TestStore, postgres_database_on};
use clap::ValueEnum;
use tempfile::TempDir;

use crate::measure::{Usage, measure, succeed, tree_peak_bytes};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Store {
    Postgres,
    Sqlite,
    Mariadb,
}

/// The `erc20` template, made as a user would.
pub(crate) struct Setup {
    scratch: TempDir,
    pub(crate) database: TestStore,
    /// How chainwake reaches the database.
    pub(crate) url: String,
}

/// A process that is killed when dropped.
pub(crate) struct Background(pub(crate) Child);

impl Store {
    pub(crate) fn name(self) -> &'static str {
        ["PostgreSQL", "SQLite", "MariaDB"][self as usize]
    }

    /// On a server of its own, so that no run pays for another's checkpoint or vacuum.
    pub(crate) fn start(self) -> TestStore {
        match self {
            Self::Sqlite => TestStore::sqlite(),
            Self::Postgres => TestStore::Postgres(postgres_database_on(Postgres::start())),
            Self::Mariadb => TestStore::MySql(MySqlDatabase::private()),
        }
    }

    pub(crate) fn or_all(chosen: &[Self]) -> &[Self] {
        if chosen.is_empty() { Self::value_variants() } else { chosen }
    }
}

/// A binary that was built beside this one.
pub(crate) fn program(name: &str) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name(name));
    command.env_clear();
    Ok(command)
}

impl Setup {
    pub(crate) fn new(chain: &SimChain, rpc: &str) -> Result<Self> {
        Self::on(Store::Postgres, chain, rpc)
    }

    pub(crate) fn on(store: Store, chain: &SimChain, rpc: &str) -> Result<Self> {
        let (scratch, database) = (tempfile::tempdir()?, store.start());
        let setup = Self { scratch, url: database.url(), database };
        let options = ["--rpc", rpc, "--address", &chain.token(0), "--start", "0"];
        succeed(program("chainwake")?.arg("init").arg(setup.project()).args(options))?;
        Ok(setup)
    }

    pub(crate) fn project(&self) -> PathBuf {
        self.scratch.path().join("project")
    }

    pub(crate) fn log(&self) -> PathBuf {
        self.scratch.path().join("log")
    }

    pub(crate) fn edit(&self, file: &str, old: &str, new: &str) -> Result<()> {
        let text = fs::read_to_string(self.project().join(file))?;
        ensure!(text.contains(old), "{file} has no {old:?}");
        Ok(fs::write(self.project().join(file), text.replacen(old, new, 1))?)
    }

    pub(crate) fn append(&self, file: &str, more: &str) -> Result<()> {
        let path = self.project().join(file);
        Ok(fs::write(&path, fs::read_to_string(&path)? + more)?)
    }

    /// Makes it a project without code.
    pub(crate) fn remove_code(&self) -> Result<()> {
        Ok(["handlers.ts", "schema.graphql"]
            .iter()
            .try_for_each(|file| fs::remove_file(self.project().join(file)))?)
    }

    pub(crate) fn command(&self, action: &str) -> Result<Command> {
        let mut command = program("chainwake")?;
        command.arg(action).arg(self.project()).args(["--database", &self.url]);
        Ok(command)
    }

    pub(crate) fn sync(&self) -> Result<Usage> {
        measure(&mut self.command("sync")?, &self.log(), None)
    }

    pub(crate) fn start(&self, command: &mut Command) -> Result<Background> {
        let log = File::options().create(true).append(true).open(self.log())?;
        Ok(Background(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }

    /// `rows` is a table, and perhaps a condition.
    pub(crate) fn count(&self, rows: &str) -> Result<usize> {
        Ok(self.database.column(&format!("SELECT count(*) FROM {rows}"))[0].parse()?)
    }
}

impl Background {
    pub(crate) fn peak_megabytes(&mut self) -> Result<f64> {
        ensure!(self.0.try_wait()?.is_none(), "the process has ended");
        Ok(tree_peak_bytes(self.0.id()) as f64 / 1e6)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
