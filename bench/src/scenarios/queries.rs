//! Queries a second beside Subsquid's server, on the same rows, with random keys and no response cache.

use std::process::Command;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use chainwake_testkit::{SimNode, free_port, query_postgres, repo_root};
use serde_json::{Value as Json, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use super::verdict;
use crate::indexer::node_js;
use crate::setup::Setup;
use crate::workload::Workload;

const CONNECTIONS: u64 = 16;
const WARM_UP: Duration = Duration::from_secs(3);
const ROUNDS: u32 = 3;
const ROUND: Duration = Duration::from_secs(3);
const COMPARED_KEYS: usize = 200;

const QUERIES: [(&str, &str); 3] = [
    ("by id", "query ($id: String!) { accountById(id: $id) { id balance } }"),
    (
        "filtered",
        "query ($id: String!) { transfers(where: {to_eq: $id}, orderBy: id_DESC, limit: 20) { id value blockNumber timestamp } }",
    ),
    (
        "nested",
        "query ($id: String!) { accountById(id: $id) { balance sent(orderBy: id_DESC, limit: 10) { id value to from { balance } } } }",
    ),
];

/// One connection. It is raw, since the client shares its cores with both servers.
pub(super) struct Client(pub(super) BufReader<TcpStream>);

pub(crate) fn run() -> Result<()> {
    let chain = Workload::Balances.chain();
    let node = SimNode::start(chain.clone(), Workload::Balances.node());
    let setup = Setup::new(&chain, &node.url())?;
    relate(&setup)?;
    setup.sync()?;
    query_postgres(&setup.url, "VACUUM ANALYZE");

    let ports = [free_port(), free_port()];
    let _ours = setup.start(setup.command("serve")?.args(["--port", &ports[0].to_string()]))?;
    let _theirs = setup.start(&mut subsquid(&setup, ports[1]))?;
    let keys: Arc<[String]> = chain.balances().into_keys().collect();
    println!(
        "| Query | chainwake | Subsquid | Ratio | Target | Met |\n| --- | --: | --: | --: | --- | --- |"
    );
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        for (name, query) in QUERIES {
            let (mut ours, mut theirs) = (Client::connect(ports[0]).await?, Client::connect(ports[1]).await?);
            for key in keys.iter().step_by(keys.len() / COMPARED_KEYS) {
                let ours: Json = serde_json::from_slice(&ours.ask(query, key).await?)?;
                ensure!(
                    ours == serde_json::from_slice::<Json>(&theirs.ask(query, key).await?)?,
                    "the answers differ for {key}"
                );
            }
            let mut rates = [0.0; 2];
            // They take turns, so that a slow spell of the machine falls on both.
            for round in 0..=ROUNDS {
                for (rate, port) in rates.iter_mut().zip(ports) {
                    let measured = load(port, query, &keys, if round == 0 { WARM_UP } else { ROUND }).await?;
                    *rate += if round == 0 { 0.0 } else { measured / f64::from(ROUNDS) };
                }
            }
            let ratio = rates[0] / rates[1];
            println!(
                "| {name} | {:.0}/s | {:.0}/s | {ratio:.1}x | at least 5x | {} |",
                rates[0],
                rates[1],
                verdict(ratio >= 5.0)
            );
        }
        Ok(())
    })
}

/// Makes a transfer's sender a relation.
pub(super) fn relate(setup: &Setup) -> Result<()> {
    setup.edit("schema.graphql", "from: String! @index", "from: Account!")?;
    setup.edit(
        "schema.graphql",
        "balance: BigInt!",
        "balance: BigInt!\n  sent: [Transfer!]! @derivedFrom(field: \"from\")",
    )?;
    setup.edit("handlers.ts", "  store.insert(", "  addToBalance(store, from, 0n);\n  store.insert(")
}

fn subsquid(setup: &Setup, port: u16) -> Command {
    let server = repo_root().join("bench/subsquid/node_modules/@subsquid/graphql-server/bin/run.js");
    let mut command = node_js(&setup.project(), server);
    command.envs([
        ("NODE_ENV", "production"),
        ("DB_URL", &setup.url),
        ("GQL_PORT", &port.to_string()),
        ("GQL_DB_CONNECTION_POOL_SIZE", "8"),
    ]);
    command
}

async fn load(port: u16, query: &'static str, keys: &Arc<[String]>, time: Duration) -> Result<f64> {
    let (started, mut clients) = (Instant::now(), JoinSet::new());
    for _ in 0..CONNECTIONS {
        let keys = keys.clone();
        clients.spawn(async move {
            let (mut client, mut answers) = (Client::connect(port).await?, 0);
            while started.elapsed() < time {
                client.ask(query, &keys[fastrand::usize(..keys.len())]).await?;
                answers += 1;
            }
            Ok(answers)
        });
    }
    Ok(f64::from(clients.join_all().await.into_iter().sum::<Result<u32>>()?)
        / started.elapsed().as_secs_f64())
}

pub(super) async fn connect_when_up(port: u16) -> Result<TcpStream> {
    let started = Instant::now();
    loop {
        match TcpStream::connect(("127.0.0.1", port)).await {
            Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
            Err(_) if started.elapsed() < Duration::from_secs(30) => {
                tokio::time::sleep(Duration::from_millis(50)).await
            }
            Err(error) => return Err(error).context("a server did not start"),
        }
    }
}

impl Client {
    pub(super) async fn connect(port: u16) -> Result<Self> {
        Ok(Self(BufReader::new(connect_when_up(port).await?)))
    }

    pub(super) async fn ask(&mut self, query: &str, key: &str) -> Result<Vec<u8>> {
        self.send(query, key).await?;
        let answer = self.receive().await?;
        ensure!(answer.starts_with(b"{\"data\":{"), "a query failed: {}", String::from_utf8_lossy(&answer));
        Ok(answer)
    }

    pub(super) async fn send(&mut self, query: &str, key: &str) -> Result<()> {
        let body = json!({ "query": query, "variables": { "id": key } }).to_string();
        self.request("POST /graphql", "", &body).await
    }

    /// Each of `headers` ends with CRLF.
    pub(super) async fn request(&mut self, line: &str, headers: &str, body: &str) -> Result<()> {
        let head = "HTTP/1.1\r\nhost: localhost\r\ncontent-type: application/json\r\n";
        Ok(self
            .0
            .write_all(
                format!("{line} {head}{headers}content-length: {}\r\n\r\n{body}", body.len()).as_bytes(),
            )
            .await?)
    }

    pub(super) async fn receive(&mut self) -> Result<Vec<u8>> {
        let (mut line, mut length) = (String::new(), 0);
        while self.0.read_line(&mut line).await? > 2 {
            if let Some((_, value)) =
                line.split_once(':').filter(|(name, _)| name.eq_ignore_ascii_case("content-length"))
            {
                length = value.trim().parse()?;
            }
            line.clear();
        }
        let mut answer = vec![0; length];
        self.0.read_exact(&mut answer).await?;
        Ok(answer)
    }
}
