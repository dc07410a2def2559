//! Measurements on PostgreSQL other than a backfill's speed. Each prints a table of its own.

pub(crate) mod abuse;
pub(crate) mod floor;
pub(crate) mod golos;
pub(crate) mod handlers;
pub(crate) mod head;
pub(crate) mod queries;
pub(crate) mod rebuild;
pub(crate) mod slow_consumers;
pub(crate) mod submissions;
pub(crate) mod subscribers;

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Result, ensure};
use chainwake_testkit::{ChainSpec, Postgres, SimChain, SimNode};
use tempfile::TempDir;

use crate::indexer::{chainwake, init_chainwake};
use crate::measure::{Usage, measure, tree_peak_bytes};

/// The `erc20` template on a cluster of its own.
struct Setup {
    scratch: TempDir,
    url: String,
    _cluster: Postgres,
}

/// A process that is killed when dropped.
struct Background(Child);

impl Setup {
    fn new(chain: &SimChain, rpc: &str) -> Result<Self> {
        let (scratch, cluster) = (tempfile::tempdir()?, Postgres::start());
        let setup = Self { scratch, url: cluster.create_database(), _cluster: cluster };
        init_chainwake(&setup.project(), chain, rpc)?;
        Ok(setup)
    }

    fn project(&self) -> PathBuf {
        self.scratch.path().join("project")
    }

    fn edit(&self, file: &str, old: &str, new: &str) -> Result<()> {
        let text = fs::read_to_string(self.project().join(file))?;
        ensure!(text.contains(old), "{file} has no {old:?}");
        Ok(fs::write(self.project().join(file), text.replacen(old, new, 1))?)
    }

    fn command(&self, action: &str) -> Result<Command> {
        let mut command = chainwake(action, &self.project())?;
        command.args(["--database", &self.url]);
        Ok(command)
    }

    fn sync(&self) -> Result<Usage> {
        measure(&mut self.command("sync")?, &self.scratch.path().join("log"))
    }

    fn start(&self, command: &mut Command) -> Result<Background> {
        let log = File::options().create(true).append(true).open(self.scratch.path().join("log"))?;
        Ok(Background(command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()?))
    }
}

impl Background {
    fn peak_megabytes(&mut self) -> Result<f64> {
        ensure!(self.0.try_wait()?.is_none(), "the process has ended");
        Ok(tree_peak_bytes(self.0.id()) as f64 / 1e6)
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// Like that of `balances`, but short, and with a transfer in every block.
fn busy_chain() -> SimChain {
    let spec = ChainSpec {
        accounts: 50_000,
        transfers_per_block: 1..=55,
        empty_blocks: 0.0,
        finality_depth: 64,
        indexed_blocks: 4,
        ..ChainSpec::default()
    };
    let chain = SimChain::new(spec);
    chain.mine(2000);
    chain
}

fn log_requests(node: &SimNode) -> u64 {
    node.calls().get("eth_getLogs").copied().unwrap_or(0)
}

/// In milliseconds.
fn percentile(times: &mut [Duration], share: f64) -> f64 {
    times.sort();
    times[((times.len() as f64 * share).ceil() as usize).max(1) - 1].as_secs_f64() * 1000.0
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "yes" } else { "**no**" }
}
