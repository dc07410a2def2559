//! The scan of a simulated Golos on each store, and the ratings page over its rows.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chainwake_testkit::graphene::{GrapheneChain, GrapheneNode, GrapheneSpec, Network, Tally};
use chainwake_testkit::{Running, TestStore, free_port, get, wait_for};

use super::{percentile, verdict};
use crate::measure::{Usage, measure, tree_peak_bytes};
use crate::setup::{Store, program};

const REQUESTS: usize = 200;

pub(crate) fn run(blocks: u64, latency: u64, buffer_pool: u64, stores: &[Store]) -> Result<()> {
    let chain = GrapheneChain::new(Network::Golos, 3 * blocks);
    chain.mine_made_up(blocks);
    let (truth, spec) =
        (chain.tally(), GrapheneSpec { latency: Duration::from_millis(latency), ..GrapheneSpec::default() });
    println!("{blocks} blocks, {} operations\n", truth.operations);
    println!(
        "| Store | Seconds | Blocks/s | Peak RSS | Met | Ratings, median and slowest | An account | RSS of `run` | Connections |"
    );
    println!("| --- | --: | --: | --: | --- | --: | --: | --: | --: |");
    for store in Store::or_all(stores) {
        let (node, folder) = (GrapheneNode::start(&chain, spec), tempfile::tempdir()?);
        let database = store.start();
        if *store == Store::Mariadb {
            database.sql(&format!("SET GLOBAL innodb_buffer_pool_size = {}", buffer_pool << 20));
        }
        let golos = |action: &str| {
            let mut command = program("chainwake-golos")?;
            command.arg(action).arg(folder.path()).args([
                "--rpc",
                &node.url("http"),
                "--database",
                &database.url(),
            ]);
            anyhow::Ok(command)
        };
        let Usage { seconds, peak_megabytes } =
            measure(&mut golos("sync")?, &folder.path().join("log"), None)?;
        let rate = blocks as f64 / seconds;
        print!(
            "| {} | {seconds:.0} | {rate:.0} | {peak_megabytes:.0} MB | {} ",
            store.name(),
            verdict(rate >= if latency > 0 { 2000.0 } else { 10_000.0 })
        );

        let server = Running::start(golos("run")?.args(["--port", &free_port().to_string()]));
        let count = |rows: &str| database.column(&format!("SELECT count(*) FROM {rows}"))[0].parse::<u64>();
        let (creations, votes) =
            (count("account WHERE origin = 'Created'")?, count("vote")? + count("revote")?);
        let found = Tally {
            creations,
            comments: count("revision")?,
            votes,
            follows: count("follow_change")?,
            ..truth
        };
        ensure!(found == truth, "the tables have {found:?}, and the chain {truth:?}");
        wait_for("the ratings", || {
            (get(&server.url("/app/api/ratings")).1["height"] == blocks).then_some(())
        });
        let list = time(|at| {
            server.url(&format!(
                "/app/api/ratings?days={}&page={}&search={}",
                1 + 3 * at,
                at % 5,
                ["", "1"][at % 2]
            ))
        })?;
        let account = time(|at| server.url(&format!("/app/api/accounts/user-{at}")))?;
        let connections = match database {
            TestStore::MySql(_) => database.sql("SHOW GLOBAL STATUS LIKE 'Max_used_connections'")[0][1]
                .clone()
                .unwrap_or_default(),
            _ => String::new(),
        };
        println!(
            "| {list} | {account} | {:.0} MB | {connections} |",
            tree_peak_bytes(server.id()) as f64 / 1e6
        );
    }
    Ok(())
}

fn time(url: impl Fn(usize) -> String + Sync) -> Result<String> {
    let ask = |at: usize| {
        let (url, started) = (url(at), Instant::now());
        ensure!(get(&url).0 == 200, "{url} failed");
        Ok(started.elapsed())
    };
    let mut times = (0..REQUESTS).map(ask).collect::<Result<Vec<_>>>()?;
    Ok(format!("{:.0} and {:.0} ms", percentile(&mut times, 0.5), percentile(&mut times, 1.0)))
}
