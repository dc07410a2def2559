//! `/submissions` with the token, its limits, and waiting for any transaction.

use chainwake_testkit::{SimChain, SimNode, TestStore, on_every_store};
use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::support::{Project, Running, get, post, run_node_script, send, wait_for};

const SECRET: &str = "secret@example.org";

fn project_with(handler: &str, token: &str) -> (Project, SimChain, SimNode) {
    let (project, chain, node) = Project::on_chain_of(30);
    project.with_notes(handler).append("chainwake.yaml", "submissions:\n  order: { auth: token }\n");
    project.append(".env", &format!("CHAINWAKE_TOKEN={token}\n"));
    (project, chain, node)
}

fn ready(project: &Project, arguments: &[&str]) -> Running {
    project.start(&[arguments, &["--port", "0"]].concat()).ready()
}

fn order(hash: &str) -> Json {
    json!({ "chain": "mainnet", "hash": hash, "kind": "order", "data": { "email": SECRET } })
}

fn submit(server: &Running, token: &str, body: impl ToString) -> (u16, Json) {
    send(|client| client.post(server.url("/submissions")).bearer_auth(token).body(body.to_string()))
}

#[test]
fn an_empty_token_matches_nothing() {
    let (project, chain, _node) = project_with(r#"onSubmission("order", () => {});"#, "");
    let (server, hash) = (ready(&project, &["run"]), chain.transfers().last().unwrap().transaction_hash);
    assert_eq!(["", " ", "undefined"].map(|token| submit(&server, token, order(&hash)).0), [401; 3]);
    server.wait_for_log("CHAINWAKE_TOKEN is not set");
}

#[test]
fn bad_submissions_are_refused_and_their_data_is_never_shown() {
    let handler =
        r#"onSubmission("order", ({ data }) => { throw new Error("cannot mail " + data.email); });"#;
    let (project, chain, _node) = project_with(handler, "t");
    let (server, hash) = (
        ready(&project, &["run", "--max-token-rate", "1"]),
        chain.transfers().last().unwrap().transaction_hash,
    );
    let with = |key: &str, value: Json| {
        let mut order = order(&hash);
        order[key] = value;
        order.to_string()
    };
    for (body, status, part) in [
        (with("kind", json!("ordre")), 400, "order"),
        (with("chain", json!("mainet")), 400, "mainnet"),
        (with("hash", json!(SECRET)), 400, "64 hex digits"),
        (with("extra", json!(SECRET)), 400, "extra"),
        (with("data", json!(SECRET.repeat(1000))), 413, "16384"),
        (with("data", json!("@")).replace("\"@\"", &("[".repeat(999) + &"]".repeat(999))), 400, "recursion"),
        (json!(SECRET).to_string(), 400, "chain, hash"),
    ] {
        let (found, answer) = submit(&server, "t", &body);
        let answer = answer.to_string();
        assert!(
            found == status && answer.contains(part) && !answer.contains(SECRET),
            "{body:.200}: {found} {answer}"
        );
    }
    assert_eq!(submit(&server, "wrong", order(&hash)).0, 401);
    assert_eq!(submit(&server, "t", order(&hash)).0, 202);
    wait_for("the limit", || (submit(&server, "t", order(&hash)).0 == 429).then_some(()));
    server.wait_for_log("cannot mail");
    let shown = [
        server.log(),
        project.status().to_string(),
        get(&server.url(&format!("/transactions/mainnet/{hash}"))).1.to_string(),
    ];
    assert!(!shown.concat().contains(SECRET), "{shown:?}");
}

on_every_store!(
    a_replica_takes_submissions_while_no_indexer_runs,
    a_replica_answers_once_any_transactions_rows_can_be_read
);

fn a_replica_takes_submissions_while_no_indexer_runs(store: &TestStore) {
    let (project, chain, _node) = project_with(
        r#"onSubmission("order", (it, ctx) => note(ctx, [it.status, it.final, it.data.email, it.events[0]?.name]));"#,
        "t",
    );
    let (project, hash) = (project.on(store), chain.transfers().last().unwrap().transaction_hash);
    project.succeed(&["sync"]);
    let replica = ready(&project, &["serve"]);
    assert_eq!(submit(&replica, "t", order(&hash)).0, 202);
    let progress = get(&replica.url(&format!("/transactions/mainnet/{hash}?wait=indexed&timeout=0.1"))).1;
    assert_eq!((&progress["status"], &progress["indexed"]), (&json!("succeeded"), &json!(false)));
    replica.stop(Signal::SIGKILL);

    project.succeed(&["sync"]);
    let heard =
        [json!(["pending", false, SECRET, null]), json!(["succeeded", false, SECRET, "Token.Transfer"])];
    assert_eq!(project.notes(), heard);
    let number = chain.head().to_string();
    assert!(!project.succeed(&["block", "--number", &number]).stdout.contains(SECRET));
}

fn a_replica_answers_once_any_transactions_rows_can_be_read(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(30);
    let project = project.on(store);
    project.succeed(&["sync"]);
    let replica = ready(&project, &["serve"]);
    chain.mine(5);
    let last = chain.transfers().last().unwrap();
    let url = replica.url(&format!("/transactions/mainnet/{}", last.transaction_hash));
    assert_eq!(get(&url).1["indexed"], false);
    let waiting = std::thread::spawn(move || get(&format!("{url}?wait=indexed&timeout=100")).1);
    let _indexer = project.start(&["run", "--port", "0"]);
    let progress = waiting.join().unwrap();
    let query = format!(
        r#"{{ transferById(id: "{}") {{ id }} chainTransaction(chain: "mainnet", hash: "{}") {{ status indexed final block }} }}"#,
        last.event_id(),
        last.transaction_hash
    );
    let wanted =
        json!({ "status": "succeeded", "indexed": true, "final": false, "block": last.block_number });
    assert_eq!(
        post(&replica.graphql_url(), &query).1["data"],
        json!({ "transferById": { "id": last.event_id() }, "chainTransaction": wanted })
    );
    assert!(wanted.as_object().unwrap().iter().all(|(key, value)| progress[key] == *value), "{progress}");
    assert_eq!(
        get(&replica.url(&format!("/transactions/mainnet/0x{}", "1".repeat(64)))).1["status"],
        "unknown"
    );
    assert_eq!(get(&replica.url("/transactions/mainnet/0x1")).0, 400);
}

#[test]
#[ignore = "needs Node.js"]
fn a_subscriber_hears_when_a_transaction_is_final() {
    let (project, chain, node) = Project::on_chain_of(30);
    let (server, hash) = (ready(&project, &["run"]), chain.transfers().last().unwrap().transaction_hash);
    std::thread::scope(|scope| {
        scope.spawn(|| run_node_script("transaction.test.js", &[&server.graphql_url(), &hash]));
        wait_for("the subscription", || node.calls().contains_key("eth_getTransactionReceipt").then_some(()));
        chain.mine(30);
    });
}
