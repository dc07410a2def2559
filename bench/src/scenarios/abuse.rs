//! Requests that are too large, against a server under a memory cap, while another client goes on.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chainwake_testkit::{NodeSpec, SimNode, free_port, query_postgres};
use futures_util::future::try_join_all;
use serde_json::Value as Json;

use super::queries::Client;
use super::{busy_chain, percentile};
use crate::setup::Setup;

const CAP_MEGABYTES: u64 = 768;
const CLIENTS: usize = 20;
const PATIENCE: Duration = Duration::from_secs(60);
const FILL: &str = "INSERT INTO transfer SELECT lpad(n::text, 30, '0'), md5(n::text), md5(n::text), n, n, now(), md5(n::text)
    FROM generate_series(1, 5000000) n; ANALYZE";
const BYSTANDER: &str = "query ($id: String!) { accountById(id: $id) { balance } }";

pub(crate) fn run() -> Result<()> {
    let chain = busy_chain();
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let (setup, port) = (Setup::new(&chain, &node.url())?, free_port());
    setup.edit(
        "schema.graphql",
        "from: String! @index\n  to: String! @index",
        "from: String!\n  to: String!",
    )?;
    setup.edit("schema.graphql", "balance: BigInt!", "balance: BigInt!\n  parent: Account")?;
    setup.sync()?;
    query_postgres(&setup.url, FILL);
    let (serve, mut capped) = (setup.command("serve")?, Command::new("prlimit"));
    capped.arg(format!("--data={}", CAP_MEGABYTES << 20)).arg(serve.get_program()).args(serve.get_args());
    let mut server = setup.start(capped.args(["--port", &port.to_string()]))?;

    let aliases: String = (0..1000).map(|at| format!("a{at}: transfers {{ id }} ")).collect();
    let cases = [
        (
            "nested 5,000 deep",
            format!("{{ accounts {{ {} id {} }} }}", "parent {".repeat(5000), "}".repeat(5000)),
            true,
        ),
        ("1,000 aliases", format!("{{ {aliases} }}"), true),
        ("5 million rows", "{ transfers { id from to value timestamp transactionHash } }".to_owned(), true),
        (
            "never reads",
            "{ transfers(limit: 90000) { id from to value timestamp transactionHash } }".to_owned(),
            false,
        ),
    ];
    println!(
        "| {CLIENTS} clients, each | Last one ended after | With | Another's median | Its slowest | Peak RSS |"
    );
    println!("| --- | --: | --- | --: | --: | --: |");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    for (name, query, reads) in cases {
        let (seconds, ending, mut others) = runtime.block_on(async {
            let is_over = Arc::new(AtomicBool::new(false));
            let bystander = tokio::spawn(keep_asking(Client::connect(port).await?, is_over.clone()));
            let started = Instant::now();
            let endings = try_join_all((0..CLIENTS).map(|_| offend(port, &query, reads))).await?;
            is_over.store(true, Ordering::Relaxed);
            anyhow::Ok((started.elapsed().as_secs_f64(), endings.into_iter().max(), bystander.await??))
        })?;
        let [median, slowest] = [0.5, 1.0].map(|share| percentile(&mut others, share));
        let (ending, megabytes) = (ending.unwrap_or_default(), server.peak_megabytes()?);
        println!(
            "| {name} | {seconds:.2} s | {ending:.60} | {median:.1} ms | {slowest:.0} ms | {megabytes:.0} MB |"
        );
    }
    Ok(())
}

/// Gives how the server ended it.
async fn offend(port: u16, query: &str, reads: bool) -> Result<String> {
    let mut client = Client::connect(port).await?;
    client.send(query, "").await?;
    if !reads && !is_refused(&client).await? {
        let started = Instant::now();
        // Only a write shows that the other end has let go.
        while client.0.get_ref().try_write(b"\r\n").is_ok() {
            ensure!(started.elapsed() < PATIENCE, "a client that never reads was kept");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        return Ok("was dropped".into());
    }
    let answer: Json = serde_json::from_slice(&client.receive().await?)?;
    Ok(answer["errors"][0]["message"]
        .as_str()
        .context("a request that is too large was answered")?
        .to_owned())
}

async fn is_refused(client: &Client) -> Result<bool> {
    let mut start = [0; 12];
    client.0.get_ref().peek(&mut start).await?;
    Ok(!start.ends_with(b"200"))
}

async fn keep_asking(mut client: Client, is_over: Arc<AtomicBool>) -> Result<Vec<Duration>> {
    let mut times = Vec::new();
    while times.is_empty() || !is_over.load(Ordering::Relaxed) {
        let started = Instant::now();
        client.ask(BYSTANDER, "nobody").await?;
        times.push(started.elapsed());
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(times)
}
