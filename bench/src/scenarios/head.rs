//! The time from a new block to its committed rows, over a WebSocket.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chainwake_testkit::{NodeSpec, SimNode};
use tokio_postgres::NoTls;

use super::{busy_chain, percentile, verdict};
use crate::check::{Tables, check};
use crate::setup::Setup;

const BLOCKS: usize = 1000;
const WARM_UP_BLOCKS: usize = 10;
const PAUSE: Duration = Duration::from_millis(20);
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) fn run() -> Result<()> {
    let chain = busy_chain();
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let setup = Setup::new(&chain, &node.ws_url())?;
    setup.sync()?;
    let _indexer = setup.start(setup.command("run")?.args(["--port", "0"]))?;

    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (client, connection) = runtime.block_on(tokio_postgres::connect(&setup.url, NoTls))?;
    runtime.spawn(connection);
    let has_rows = runtime.block_on(client.prepare("SELECT coalesce(max(id) >= $1, false) FROM transfer"))?;
    let mut times = Vec::new();
    for _ in 0..WARM_UP_BLOCKS + BLOCKS {
        std::thread::sleep(PAUSE);
        let (first_id, started) = (format!("{}-{:012}", chain.chain_id(), chain.head() + 1), Instant::now());
        chain.mine(1);
        while !runtime.block_on(client.query_one_scalar::<bool, _>(&has_rows, &[&first_id]))? {
            ensure!(started.elapsed() < PATIENCE, "block {} was never indexed", chain.head());
            std::thread::sleep(Duration::from_micros(300));
        }
        times.push(started.elapsed());
    }
    check(&setup.database, &Tables::CHAINWAKE, chain.transfers())?;
    let [median, p99] = [0.5, 0.99].map(|share| percentile(&mut times[WARM_UP_BLOCKS..], share));
    println!("| Blocks | Median | p99 | Target | Met |\n| --: | --: | --: | --- | --- |");
    println!("| {BLOCKS} | {median:.1} ms | {p99:.1} ms | p99 under 20 ms | {} |", verdict(p99 < 20.0));
    Ok(())
}
