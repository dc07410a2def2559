//! One run of one indexer: a new node, project and database, then the timing, then the check.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use chainwake_testkit::{Postgres, SimChain, SimNode, repo_root};
use clap::ValueEnum;

use crate::check::{Database, Tables, check};
use crate::measure::{Usage, measure};
use crate::workload::Workload;

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Indexer {
    Chainwake,
    Envio,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Store {
    Postgres,
    Sqlite,
    Mariadb,
}

/// The figures of a run whose tables were correct.
pub(crate) struct Run {
    pub(crate) events: usize,
    pub(crate) seconds: f64,
    pub(crate) peak_megabytes: f64,
    pub(crate) rpc_calls: u64,
}

impl Store {
    pub(crate) fn name(self) -> &'static str {
        ["PostgreSQL", "SQLite", "MariaDB"][self as usize]
    }
}

impl Indexer {
    pub(crate) fn run(self, workload: Workload, store: Store) -> Result<Run> {
        let chain = workload.chain();
        let node = SimNode::start(chain.clone(), workload.node());
        // A cluster of its own, so that no run pays for another's checkpoint or vacuum.
        let cluster = (store == Store::Postgres).then(Postgres::start);
        let url = cluster.as_ref().map(Postgres::create_database);
        let scratch = tempfile::tempdir()?;
        let project = scratch.path().join("project");
        let (mut command, tables) = match self {
            Self::Chainwake => {
                (prepare_chainwake(&project, &chain, &node, url.as_deref())?, Tables::CHAINWAKE)
            }
            Self::Envio => {
                let url = url.as_deref().context("Envio needs PostgreSQL")?;
                (prepare_envio(&project, &chain, &node, url, workload)?, Tables::ENVIO)
            }
        };
        succeed(&mut Command::new("sync"))?;

        let count_calls = || node.calls().values().sum::<u64>();
        let calls_before = count_calls();
        let Usage { seconds, peak_megabytes } = measure(&mut command, &scratch.path().join("log"))?;
        let rpc_calls = count_calls() - calls_before;

        let database = match url {
            Some(url) => Database::Postgres(url),
            None => Database::open_sqlite(&project.join("data/chainwake.sqlite"))?,
        };
        Ok(Run { events: check(&database, &tables, &chain)?, seconds, peak_megabytes, rpc_calls })
    }
}

pub(crate) fn chainwake(action: &str, project: &Path) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("chainwake"));
    command.env_clear().arg(action).arg(project);
    Ok(command)
}

pub(crate) fn init_chainwake(project: &Path, chain: &SimChain, rpc: &str) -> Result<()> {
    succeed(chainwake("init", project)?.args(["--rpc", rpc, "--address", &chain.token(0), "--start", "0"]))
}

/// Makes the project as a user would, and returns the command to time.
fn prepare_chainwake(project: &Path, chain: &SimChain, node: &SimNode, url: Option<&str>) -> Result<Command> {
    init_chainwake(project, chain, &node.url())?;
    let mut sync = chainwake("sync", project)?;
    sync.args(url.iter().flat_map(|url| ["--database", url]));
    Ok(sync)
}

/// Copies the project and generates its code, and returns the command to time. Outside the repository Envio
/// finds no TypeScript compiler, so no type check counts against it.
fn prepare_envio(
    project: &Path,
    chain: &SimChain,
    node: &SimNode,
    url: &str,
    workload: Workload,
) -> Result<Command> {
    let source = repo_root().join("bench/envio");
    std::fs::create_dir(project)?;
    let files = ["package.json", "config.yaml", "schema.graphql", "src"].map(|file| source.join(file));
    succeed(Command::new("cp").arg("-R").args(files).arg(project))?;
    std::os::unix::fs::symlink(source.join("node_modules"), project.join("node_modules"))?;

    let (port, database) =
        url.rsplit(':').next().and_then(|end| end.split_once('/')).context("a port and a database")?;
    let envio = |action: &str| {
        let mut command = Command::new("node");
        command.current_dir(project).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
        command
            .arg("--import")
            .arg(repo_root().join("bench/loopback.ts"))
            .args(["node_modules/envio/bin.mjs", action]);
        command.envs([
            ("ENVIO_HASURA", "false"),
            ("ENVIO_TUI", "false"),
            ("ENVIO_PG_HOST", "127.0.0.1"),
            ("ENVIO_PG_PORT", port),
            ("ENVIO_PG_USER", "postgres"),
            ("ENVIO_PG_DATABASE", database),
            ("ENVIO_BENCH_RPC", &node.url()),
            ("ENVIO_BENCH_TOKEN", &chain.token(0)),
            ("ENVIO_BENCH_RANGE", if workload == Workload::Sparse { "10000000" } else { "300" }),
            ("ENVIO_BENCH_END", &workload.last_block().to_string()),
        ]);
        command
    };
    succeed(&mut envio("codegen"))?;
    Ok(envio("start"))
}

fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&printed));
    Ok(())
}
