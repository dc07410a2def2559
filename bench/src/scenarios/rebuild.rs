//! A rebuild of `balances` from the archive, after a change that alters every balance.

use anyhow::Result;
use chainwake_testkit::SimNode;

use super::{log_requests, verdict};
use crate::check::{Tables, check};
use crate::setup::Setup;
use crate::workload::Workload;

pub(crate) fn run() -> Result<()> {
    let (workload, chain) = (Workload::Balances, Workload::Balances.chain());
    let node = SimNode::start(chain.clone(), workload.node());
    let setup = Setup::new(&chain, &node.url())?;
    setup.edit("chainwake.yaml", "    rpc:", &format!("    end: {}\n    rpc:", workload.last_block()))?;
    setup.edit("handlers.ts", "+= amount", "-= amount")?;
    let (first, requests) = (setup.sync()?, log_requests(&node));
    setup.edit("handlers.ts", "-= amount", "+= amount")?;
    let (rebuild, more_requests) = (setup.sync()?, log_requests(&node) - requests);
    check(&setup.database, &Tables::CHAINWAKE, chain.transfers())?;
    println!(
        "| Run | Seconds | Peak RSS | Log requests | Target | Met |\n| --- | --: | --: | --: | --- | --- |"
    );
    println!("| First index | {:.2} | {:.0} MB | {requests} | | |", first.seconds, first.peak_megabytes);
    let met = verdict(more_requests == 0);
    println!(
        "| Rebuild | {:.2} | {:.0} MB | {more_requests} | no log request | {met} |",
        rebuild.seconds, rebuild.peak_megabytes
    );
    Ok(())
}
