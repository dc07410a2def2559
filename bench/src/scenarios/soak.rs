//! A long time at the head, with reorgs, a faulty node and subscribers that come and go.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chainwake_testkit::{ChainSpec, Faults, NodeSpec, SimChain, SimNode, free_port, wait_for};
use futures_util::StreamExt;

use super::subscribers::subscribe;
use crate::check::{Tables, check};
use crate::measure::memory;
use crate::setup::Setup;

const BLOCK_TIME: Duration = Duration::from_millis(100);
const SUBSCRIBERS: usize = 100;
const SAMPLES: u32 = 10;

pub(crate) fn run(minutes: u32) -> Result<()> {
    let chain = SimChain::new(ChainSpec {
        accounts: 5000,
        transfers_per_block: 1..=55,
        finality_depth: 64,
        ..ChainSpec::default()
    });
    chain.mine(100);
    let node = SimNode::start(
        chain.clone(),
        NodeSpec { faults: Faults { hang: 0.0002, ..Faults::all(1, 0.005) }, ..NodeSpec::default() },
    );
    let (setup, port) = (Setup::new(&chain, &node.ws_url())?, free_port());
    let server = setup.start(setup.command("run")?.args(["--port", &port.to_string()]))?;
    let (runtime, heard) = (tokio::runtime::Runtime::new()?, Arc::new(AtomicU64::new(0)));
    for subscriber in 0..SUBSCRIBERS {
        runtime.spawn(listen(port, subscriber % 10, heard.clone()));
    }

    println!(
        "| Minute | Blocks | Reorgs | Results heard | Resident | Journal rows | Journal on disk | Database connections | Open files |"
    );
    println!("|{}", " --: |".repeat(9));
    let (started, mut rng, mut reorgs) = (Instant::now(), fastrand::Rng::with_seed(1), 0);
    for sample in 1..=SAMPLES {
        while started.elapsed() < Duration::from_mins(minutes.into()) * sample / SAMPLES {
            let depth = if rng.u8(..20) == 0 { rng.u64(1..=10) } else { 0 };
            chain.reorg(depth, depth + 1);
            reorgs += u32::from(depth > 0);
            std::thread::sleep(BLOCK_TIME);
        }
        let results = heard.swap(0, Ordering::Relaxed);
        ensure!(results > 0, "the subscribers have heard nothing");
        println!(
            "| {:.0} | {} | {reorgs} | {results} | {:.0} MB | {} | {} | {} | {} |",
            started.elapsed().as_secs_f64() / 60.0,
            chain.head(),
            memory(server.0.id(), "VmRSS:") as f64 / 1e6,
            setup.count("_chainwake_journal")?,
            setup.database.column("SELECT pg_size_pretty(pg_total_relation_size('_chainwake_journal'))")[0],
            setup.count("pg_stat_activity WHERE application_name = 'chainwake'")?,
            std::fs::read_dir(format!("/proc/{}/fd", server.0.id()))?.count(),
        );
    }
    let events = wait_for("the tables to equal the chain", || {
        check(&setup.database, &Tables::CHAINWAKE, chain.transfers()).ok()
    });
    println!("\nAll {events} transfers and their balances are right.");
    Ok(())
}

/// Hangs up without a word after some results, and comes back.
async fn listen(port: u16, least_block: usize, heard: Arc<AtomicU64>) {
    loop {
        let Ok(results) = subscribe(port, least_block).await else { return };
        let is_result = |message: &Result<_, _>| {
            std::future::ready(
                message.as_ref().is_ok_and(|message| format!("{message}").contains("transfers")),
            )
        };
        let count = results.take_while(is_result).take(fastrand::usize(1..200)).count().await;
        heard.fetch_add(count as u64, Ordering::Relaxed);
        tokio::time::sleep(BLOCK_TIME).await;
    }
}
