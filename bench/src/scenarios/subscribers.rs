//! The time from a new block to each subscriber, and what subscribers cost the indexer.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chainwake_testkit::{NodeSpec, SimChain, SimNode, free_port, query_postgres};
use futures_util::{SinkExt, Stream, StreamExt};
use serde_json::json;
use tokio::sync::mpsc;
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error, Message};

use super::queries::connect_when_up;
use super::{busy_chain, percentile, verdict};
use crate::setup::Setup;

const BLOCKS: usize = 50;
const PAUSE: Duration = Duration::from_millis(100);
const BURST_BLOCKS: u64 = 4000;
const PATIENCE: Duration = Duration::from_secs(120);

/// In milliseconds and megabytes.
type Targets = Option<(f64, f64)>;
/// How many subscribers, and whether each asks something else.
const CASES: [(usize, bool, Targets); 4] = [
    (1, false, None),
    (1000, false, Some((100.0, 120.0))),
    (10_000, false, Some((500.0, 300.0))),
    (1000, true, None),
];

pub(crate) fn run() -> Result<()> {
    rlimit::increase_nofile_limit(u64::MAX)?;
    println!(
        "| Subscribers | Median | p99 | Peak RSS | Catching up | Target | Met |\n| --- | --: | --: | --: | --: | --- | --- |"
    );
    for (count, all_differ, target) in CASES {
        let chain = busy_chain();
        let node = SimNode::start(chain.clone(), NodeSpec::default());
        let (setup, port) = (Setup::new(&chain, &node.ws_url())?, free_port());
        setup.sync()?;
        let mut server = setup.start(setup.command("run")?.args(["--port", &port.to_string()]))?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let mut times = runtime.block_on(time_blocks(&chain, port, count, all_differ))?;
        let (megabytes, pace) = (server.peak_megabytes()?, catch_up(&chain, &setup)?);
        let [median, p99] = [0.5, 0.99].map(|share| percentile(&mut times, share));
        let (target, met) = target.map_or(("none".into(), ""), |(time, memory)| {
            (format!("p99 under {time} ms, at most {memory} MB"), verdict(p99 < time && megabytes <= memory))
        });
        let kind = if all_differ { ", each with its own query" } else { "" };
        println!(
            "| {count}{kind} | {median:.0} ms | {p99:.0} ms | {megabytes:.0} MB | {pace:.0} events/s | {target} | {met} |"
        );
    }
    Ok(())
}

/// The messages of a subscription to the latest transfers above a block.
pub(super) async fn subscribe(port: u16, least: usize) -> Result<impl Stream<Item = Result<Message, Error>>> {
    let query = format!(
        "subscription {{ transfers(where: {{blockNumber_gt: {least}}}, orderBy: id_DESC, limit: 5) {{ blockNumber id value }} }}"
    );
    let request = ClientRequestBuilder::new(format!("ws://127.0.0.1:{port}/graphql").parse()?)
        .with_sub_protocol("graphql-transport-ws");
    let config = WebSocketConfig::default().read_buffer_size(2048);
    let (mut socket, _) =
        tokio_tungstenite::client_async_with_config(request, connect_when_up(port).await?, Some(config))
            .await?;
    for message in [
        json!({ "type": "connection_init" }),
        json!({ "id": "1", "type": "subscribe", "payload": { "query": query } }),
    ] {
        socket.send(Message::text(message.to_string())).await?;
    }
    Ok(socket.skip(1))
}

/// The subscribers stay connected afterwards.
async fn time_blocks(chain: &SimChain, port: u16, count: usize, all_differ: bool) -> Result<Vec<Duration>> {
    let (arrivals, mut arrived) = mpsc::unbounded_channel();
    for subscriber in 0..count {
        let least = if all_differ { subscriber } else { 0 };
        let mut results = subscribe(port, least).await?;
        let arrivals = arrivals.clone();
        tokio::spawn(async move {
            while let Some(Ok(message)) = results.next().await {
                let _ = arrivals.send((Instant::now(), message));
            }
        });
    }
    let mut times = Vec::new();
    // The first round is the result that each gets at once.
    for round in 0..=BLOCKS {
        let mined = Instant::now();
        chain.mine(u64::from(round > 0));
        let newest = format!("\"transfers\":[{{\"blockNumber\":{},", chain.head());
        for _ in 0..count {
            let (at, message) =
                tokio::time::timeout(PATIENCE, arrived.recv()).await?.context("the subscribers are gone")?;
            ensure!(message.to_text()?.contains(&newest), "a subscriber got {message}");
            times.extend((round > 0).then(|| at - mined));
        }
        tokio::time::sleep(PAUSE).await;
    }
    Ok(times)
}

/// Events a second, when many blocks come at once.
fn catch_up(chain: &SimChain, setup: &Setup) -> Result<f64> {
    let (before, started) = (chain.transfers().count(), Instant::now());
    chain.mine(BURST_BLOCKS);
    let has_head =
        format!("SELECT id FROM transfer WHERE id >= '{}-{:012}' LIMIT 1", chain.chain_id(), chain.head());
    while query_postgres(&setup.url, &has_head).is_empty() {
        ensure!(started.elapsed() < PATIENCE, "the indexer did not catch up");
        std::thread::sleep(Duration::from_millis(50));
    }
    let seconds = started.elapsed().as_secs_f64();
    Ok((chain.transfers().count() - before) as f64 / seconds)
}
