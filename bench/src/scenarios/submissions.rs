//! How fast submissions are taken, and what it costs a new block that many are pending.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chainwake_testkit::{NodeSpec, SimChain, SimNode, free_port};
use futures_util::future::try_join_all;
use serde_json::{Value as Json, json};
use tokio::time::sleep;
use tokio_postgres::NoTls;

use super::queries::Client;
use super::{busy_chain, percentile, verdict};
use crate::setup::Setup;

const CONNECTIONS: usize = 64;
const BLOCKS: usize = 100;
const PAUSE: Duration = Duration::from_millis(100);
const PATIENCE: Duration = Duration::from_secs(300);
const HANDLER: &str = r#"import { onSubmission } from "chainwake";
import { Order } from "chainwake/model";
onSubmission("order", ({ hash, status }, { store }) => store.upsert(new Order({ id: hash, status })));
import "#;

pub(crate) fn run() -> Result<()> {
    let chain = busy_chain();
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let (setup, port) = (Setup::new(&chain, &node.ws_url())?, free_port());
    setup.edit("handlers.ts", "import ", HANDLER)?;
    setup.edit("schema.graphql", "type Transfer", "type Order @entity { status: String! }\ntype Transfer")?;
    setup.edit("chainwake.yaml", "contracts:", "submissions:\n  order: { auth: token }\ncontracts:")?;
    setup.sync()?;
    let mut indexer =
        setup.start(setup.command("run")?.env("CHAINWAKE_TOKEN", "t").args(["--port", &port.to_string()]))?;
    println!(
        "| Pending | Taken | All handled after | RPC calls a block | Block to rows, median and p99 | Rows to `wait=indexed`, median and p99 | Peak RSS | Met |"
    );
    println!("| --: | --: | --: | --: | --: | --: | --: | --- |");
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let (database, connection) = tokio_postgres::connect(&setup.url, NoTls).await?;
        tokio::spawn(connection);
        for (first, pending) in [(0, 1000), (1000, 100_000)] {
            let started = Instant::now();
            try_join_all((0..CONNECTIONS).map(|own| submit(port, (first + own..pending).step_by(CONNECTIONS)))).await?;
            let rate = (pending - first) as f64 / started.elapsed().as_secs_f64();
            while database.query_one_scalar::<i64, _>(r#"SELECT count(*) FROM "order""#, &[]).await? < pending as i64 {
                ensure!(started.elapsed() < PATIENCE, "not every submission reached its handler");
                sleep(PAUSE).await;
            }
            let handled = started.elapsed().as_secs_f64();
            sleep(20 * PAUSE).await;
            let (calls, mut blocks, mut waits) = (node.calls().values().sum::<u64>(), Vec::new(), Vec::new());
            for _ in 0..BLOCKS {
                sleep(PAUSE).await;
                let (block, wait) = time_a_block(&chain, &database, port).await?;
                blocks.push(block);
                waits.push(wait);
            }
            let calls = (node.calls().values().sum::<u64>() - calls) as f64 / BLOCKS as f64;
            let [block, wait] = [blocks, waits].map(|mut times| [0.5, 0.99].map(|share| percentile(&mut times, share)));
            println!(
                "| {pending} | {rate:.0}/s | {handled:.1} s | {calls:.1} | {:.1} and {:.1} ms | {:.1} and {:.1} ms | {:.0} MB | {} |",
                block[0], block[1], wait[0], wait[1], indexer.peak_megabytes()?,
                verdict(rate >= 2000.0 && block[1] <= 100.0 && wait[1] <= 20.0)
            );
        }
        Ok(())
    })
}

/// No block will have these transactions.
async fn submit(port: u16, numbers: impl Iterator<Item = usize>) -> Result<()> {
    let mut client = Client::connect(port).await?;
    for number in numbers {
        let data = json!({ "email": format!("buyer{number}@example.org") });
        let body =
            json!({ "chain": "mainnet", "hash": format!("{number:#066x}"), "kind": "order", "data": data });
        client.request("POST /submissions", "authorization: Bearer t\r\n", &body.to_string()).await?;
        let answer = client.receive().await?;
        ensure!(answer == br#"{"new":true}"#, "{}", String::from_utf8_lossy(&answer));
    }
    Ok(())
}

/// From mining to its rows, and from those to the answer of a wait for one of its transactions.
async fn time_a_block(
    chain: &SimChain,
    database: &tokio_postgres::Client,
    port: u16,
) -> Result<(Duration, Duration)> {
    let (mut client, started) = (Client::connect(port).await?, Instant::now());
    chain.mine(1);
    let transfer = chain.transfers_from(chain.head()).next().context("every block has a transfer")?;
    client
        .request(&format!("GET /transactions/mainnet/{}?wait=indexed", transfer.transaction_hash), "", "")
        .await?;
    let rows = async {
        while database
            .query_opt("SELECT 1 FROM transfer WHERE id = $1", &[&transfer.event_id()])
            .await?
            .is_none()
        {
            ensure!(started.elapsed() < PATIENCE, "a block was never indexed");
            sleep(Duration::from_micros(300)).await;
        }
        Ok(started.elapsed())
    };
    let answer = async {
        let answer: Json = serde_json::from_slice(&client.receive().await?)?;
        ensure!(answer["indexed"] == true, "{answer}");
        Ok(started.elapsed())
    };
    let (rows, answer) = tokio::try_join!(rows, answer)?;
    Ok((rows, answer.saturating_sub(rows)))
}
