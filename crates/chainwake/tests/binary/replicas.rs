//! Several processes on one PostgreSQL.

use std::net::TcpStream;
use std::time::{Duration, Instant};

use chainwake_testkit::{PgBouncer, Postgres, SimChain, TestStore};
use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::tungstenite::{self, WebSocket};

use crate::support::{ERC20_QUERY, Project, Running, erc20_truth, post, wait_for};

/// Hears of the newest transfer, over one socket that is never opened again.
struct Subscriber(WebSocket<TcpStream>);

impl Subscriber {
    fn of(server: &Running) -> Self {
        let url = reqwest::Url::parse(&server.graphql_url().replace("http", "ws")).unwrap();
        let stream = TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let request = ClientRequestBuilder::new(url.as_str().parse().unwrap())
            .with_sub_protocol("graphql-transport-ws");
        let (mut socket, _) = tungstenite::client(request, stream).unwrap();
        let query = "subscription { transfers(orderBy: id_DESC, limit: 1) { transactionHash } }";
        for message in [
            json!({ "type": "connection_init" }),
            json!({ "type": "subscribe", "id": "1", "payload": { "query": query } }),
        ] {
            socket.send(message.to_string().into()).unwrap();
        }
        Self(socket)
    }

    fn hear(&mut self, chain: &SimChain) {
        let newest = chain.transfers().last().unwrap().transaction_hash;
        loop {
            let message: Json =
                serde_json::from_slice(&self.0.read().unwrap().into_data()).unwrap_or_default();
            assert_ne!(message["type"], "error", "{message}");
            if message["payload"]["data"]["transfers"][0]["transactionHash"] == newest {
                return;
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_standby_takes_over_and_subscribers_keep_hearing() {
    let (cluster, (project, chain, _node)) = (Postgres::start(), Project::on_chain_of(100));
    let project = project.on_url(&cluster.create_database());
    let stand_by = || {
        let running = project.start(&["run", "--port", "0"]);
        running.wait_for_log("standing by");
        running
    };
    let first = project.start(&["run", "--port", "0"]).ready();
    let (second, servers) = (stand_by(), [(); 2].map(|()| project.start(&["serve", "--port", "0"])));
    assert_eq!(post(&second.graphql_url(), ERC20_QUERY).1["data"], erc20_truth(&chain));
    let mut subscribers = servers.each_ref().map(Subscriber::of);
    let mut go_on = |after: &str| {
        let started = Instant::now();
        chain.reorg(3, 12);
        subscribers.iter_mut().for_each(|subscriber| subscriber.hear(&chain));
        println!("heard {:?} after {after}", started.elapsed());
        project.wait_for_head(&chain);
        project.assert_matches(&chain);
    };
    go_on("the start");
    first.stop(Signal::SIGKILL);
    go_on("a kill");

    let third = stand_by();
    // It freezes with blocks in hand that the reorg then orphans.
    chain.mine(2);
    second.signal(Signal::SIGSTOP);
    go_on("a freeze");
    third.wait_for_log("taking over");
    second.signal(Signal::SIGCONT);
    wait_for("the old leader to stand by", || {
        (second.log().matches("standing by").count() == 2).then_some(())
    });
    go_on("a thaw");

    cluster.stop();
    cluster.resume();
    go_on("a restart of the database");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_slow_leader_is_not_taken_for_a_frozen_one() {
    let (store, (project, chain, _node)) = (TestStore::postgres(), Project::on_chain_of(20));
    let project = project.on(&store);
    project.append("handlers.ts", "on('Token.Transfer', ({ block }) => { if (block.number > 20) for (globalThis.end ??= Date.now() + 6000; Date.now() < globalThis.end; ); });");
    let _leader = project.start(&["run", "--port", "0"]).ready();
    let standby = project.start(&["run", "--port", "0"]);
    standby.wait_for_log("standing by");
    chain.mine(5);
    project.wait_for_head(&chain);
    assert!(!standby.log().contains("taking over"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn serve_works_on_a_streaming_replica() {
    let (primary, (project, chain, _node)) = (Postgres::start(), Project::on_chain_of(100));
    let url = primary.create_database();
    let (project, replica) = (project.on_url(&url), primary.start_replica());
    let server = Project::empty().on_url(&replica.url_of(&url)).start(&["serve", "--port", "0"]);
    project.succeed(&["sync"]);
    let server = server.ready();
    let mut subscriber = Subscriber::of(&server);
    chain.reorg(3, 12);
    project.replace("schema.graphql", "blockNumber: Int!", "blockNumber: Float!").succeed(&["sync"]);
    subscriber.hear(&chain);
    chain.mine(5);
    project.succeed(&["sync"]);
    subscriber.hear(&chain);
    assert_eq!(post(&server.graphql_url(), ERC20_QUERY).1["data"], erc20_truth(&chain));
    assert_eq!(crate::support::get(&server.url("/status.json")).0, 200);
}

#[test]
#[ignore = "needs PostgreSQL and PgBouncer"]
fn pgbouncer_works_in_session_mode_and_is_refused_in_another() {
    let (store, (project, chain, _node)) = (TestStore::postgres(), Project::on_chain_of(100));
    let [pooler, sharing] = ["session", "transaction"].map(|mode| PgBouncer::start(&store.url(), mode));
    let project = project.on_url(&sharing.url());
    assert!(project.fail(&["sync"]).contains("a pooler in transaction mode"));
    let project = project.on_url(&pooler.url());
    let (leader, server) =
        (project.start(&["run", "--port", "0"]).ready(), project.start(&["serve", "--port", "0"]));
    let (standby, mut subscriber) = (project.start(&["run", "--port", "0"]), Subscriber::of(&server));
    standby.wait_for_log("standing by");
    leader.stop(Signal::SIGKILL);
    chain.reorg(3, 12);
    subscriber.hear(&chain);
    project.wait_for_head(&chain);
    project.assert_matches(&chain);
}
