//! One run of one indexer: a new node, project and database, then the timing, then the check.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use chainwake_testkit::{SimChain, SimNode, repo_root};
use clap::ValueEnum;

use crate::check::{Tables, check, check_snapshots};
use crate::measure::{Usage, measure, succeed};
use crate::setup::{Setup, Store};
use crate::workload::Workload;

/// Ponder does not exit at its end block. It logs this once its indexes are built.
const PONDER_IS_DONE: &str = "Created database indexes";

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Indexer {
    Chainwake,
    Envio,
    Subsquid,
    Ponder,
}

/// The figures of a run whose tables were correct.
pub(crate) struct Run {
    pub(crate) events: usize,
    pub(crate) seconds: f64,
    pub(crate) peak_megabytes: f64,
    pub(crate) rpc_calls: u64,
}

impl Indexer {
    pub(crate) fn name(self) -> &'static str {
        ["chainwake", "Envio", "Subsquid", "Ponder"][self as usize]
    }

    pub(crate) fn run(self, workload: Workload, store: Store) -> Result<Run> {
        let chain = workload.chain();
        let node = SimNode::start(chain.clone(), workload.node());
        let setup = Setup::on(store, &chain, &node.url())?;
        let (folder, settings) = (setup.project().with_file_name("peer"), settings(workload, &chain, &node));
        let (mut command, tables) = match self {
            Self::Chainwake => {
                (workload.adapt(&setup).and_then(|()| setup.command("sync"))?, Tables::CHAINWAKE)
            }
            Self::Envio => (envio(&folder, &setup, &settings)?, Tables::ENVIO),
            Self::Subsquid => (subsquid(&setup, &settings), Tables::OTHER_PEERS),
            Self::Ponder => (ponder(&folder, &setup, &settings)?, Tables::OTHER_PEERS),
        };
        succeed(&mut Command::new("sync"))?;

        let count_calls = || node.calls().values().sum::<u64>();
        let (calls_before, last_words) = (count_calls(), (self == Self::Ponder).then_some(PONDER_IS_DONE));
        let Usage { seconds, peak_megabytes } = measure(&mut command, &setup.log(), last_words)?;
        let rpc_calls = count_calls() - calls_before;

        if workload == Workload::Snapshots {
            check_snapshots(&setup.database, &tables, &chain, workload.last_block())?;
        }
        let events = check(&setup.database, &tables, workload.truth(&chain))?;
        Ok(Run { events, seconds, peak_megabytes, rpc_calls })
    }
}

type Settings = Vec<(&'static str, String)>;

/// What the peers' projects read from the environment.
fn settings(workload: Workload, chain: &SimChain, node: &SimNode) -> Settings {
    vec![
        ("BENCH_WORKLOAD", workload.name()),
        ("BENCH_RPC", node.url()),
        (if workload == Workload::Factory { "BENCH_FACTORY" } else { "BENCH_TOKEN" }, chain.token(0)),
        ("BENCH_END", workload.last_block().to_string()),
        ("BENCH_RANGE", workload.best_range().to_string()),
    ]
}

/// Node.js, with its servers on loopback.
pub(crate) fn node_js(folder: &Path, script: impl AsRef<Path>) -> Command {
    let mut command = Command::new("node");
    command.current_dir(folder).env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.arg("--import").arg(repo_root().join("bench/loopback.ts")).arg(script.as_ref());
    command
}

/// Outside the repository a peer finds no TypeScript compiler, so no type check counts against it.
fn copy_project(peer: &str, files: &[&str], folder: &Path) -> Result<()> {
    let source = repo_root().join("bench").join(peer);
    std::fs::create_dir(folder)?;
    succeed(Command::new("cp").arg("-R").args(files.iter().map(|file| source.join(file))).arg(folder))?;
    Ok(std::os::unix::fs::symlink(source.join("node_modules"), folder.join("node_modules"))?)
}

fn envio(folder: &Path, setup: &Setup, settings: &Settings) -> Result<Command> {
    copy_project("envio", &["package.json", "config.yaml", "schema.graphql", "src"], folder)?;
    let (port, database) =
        setup.url.rsplit(':').next().and_then(|end| end.split_once('/')).context("a port and a database")?;
    let envio = |action: &str| {
        let mut command = node_js(folder, "node_modules/envio/bin.mjs");
        command.arg(action).envs(settings.iter().map(|(name, value)| (format!("ENVIO_{name}"), value)));
        command.envs([
            ("ENVIO_HASURA", "false"),
            ("ENVIO_TUI", "false"),
            ("ENVIO_PG_HOST", "127.0.0.1"),
            ("ENVIO_PG_PORT", port),
            ("ENVIO_PG_USER", "postgres"),
            ("ENVIO_PG_DATABASE", database),
        ]);
        command
    };
    succeed(&mut envio("codegen"))?;
    Ok(envio("start"))
}

fn subsquid(setup: &Setup, settings: &Settings) -> Command {
    setup.database.load(include_str!("../subsquid/tables.sql"));
    let mut command = node_js(&repo_root().join("bench/subsquid"), "main.ts");
    command.envs(settings.clone()).env("DB_URL", &setup.url);
    command
}

fn ponder(folder: &Path, setup: &Setup, settings: &Settings) -> Result<Command> {
    copy_project("ponder", &["package.json", "ponder.config.ts", "ponder.schema.ts", "src"], folder)?;
    let mut command = node_js(folder, "node_modules/ponder/dist/esm/bin/ponder.js");
    command.args(["start", "--schema", "public", "--hostname", "127.0.0.1"]).envs(settings.clone());
    command.envs([("DATABASE_URL", &*setup.url), ("PONDER_TELEMETRY_DISABLED", "true")]);
    Ok(command)
}
