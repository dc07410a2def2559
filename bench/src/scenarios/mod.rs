//! Measurements other than a backfill's speed. Each prints a table of its own.

pub(crate) mod abuse;
pub(crate) mod floor;
pub(crate) mod golos;
pub(crate) mod head;
pub(crate) mod queries;
pub(crate) mod rebuild;
pub(crate) mod restart;
pub(crate) mod slow_consumers;
pub(crate) mod soak;
pub(crate) mod submissions;
pub(crate) mod subscribers;
pub(crate) mod survey;

use std::time::Duration;

use chainwake_testkit::{ChainSpec, SimChain, SimNode};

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
