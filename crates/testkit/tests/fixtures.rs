//! The fixtures that need recorded data or other programs. `scripts/test-all` runs these.

use std::net::TcpStream;
use std::process::Command;

use chainwake_testkit::{
    Anvil, Postgres, ReplayNode, U256, postgres_database, query_postgres, recorded, rpc, shared_dir,
};
use serde_json::{Value, json};

#[test]
#[ignore = "needs the recorded blocks"]
fn replays_hold_every_recorded_log() {
    let expected = std::fs::read(shared_dir().join("evm-blocks/expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    let mut total = 0;
    for run in recorded::runs() {
        let node = ReplayNode::start(&run);
        let logs = rpc(&node.url(), "eth_getLogs", json!([{ "fromBlock": "0x0" }])).unwrap();
        let wanted: u64 =
            run.files.iter().map(|file| expected["files"][file]["logs"].as_u64().unwrap()).sum();
        assert_eq!(logs.as_array().unwrap().len() as u64, wanted, "{:?}", run.files);
        let head = rpc(&node.url(), "eth_getBlockByNumber", json!(["finalized", false])).unwrap();
        assert_eq!(head["number"], format!("{:#x}", run.last));
        assert!(head["transactions"].as_array().unwrap().iter().all(Value::is_string));
        total += wanted;
    }
    assert_eq!(total, expected["total"]["logs"]);
}

#[test]
#[ignore = "needs the recorded blocks"]
fn polygon_reorgs_replace_their_orphans() {
    let mut depths = Vec::new();
    for (orphaned, canonical) in recorded::polygon_reorgs() {
        assert_eq!(orphaned.first, canonical.first);
        depths.push(orphaned.files.iter().filter(|file| !canonical.files.contains(file)).count());
        let node = ReplayNode::start(&orphaned);
        let tip = rpc(&node.url(), "eth_getBlockByNumber", json!(["latest", false])).unwrap();
        let by_hash = || rpc(&node.url(), "eth_getLogs", json!([{ "blockHash": tip["hash"] }]));
        assert!(by_hash().is_ok());
        node.switch_to(&canonical);
        assert!(by_hash().is_err());
    }
    // The second was two deep, but the logs of its second orphan were not recorded.
    assert_eq!(depths, [1, 1, 3, 3, 1]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_test_database_does_not_sort_by_bytes() {
    let database = postgres_database();
    let rows = query_postgres(&database.url(), "SELECT 'a' < 'B', NULL");
    assert_eq!(rows, [[Some("t".into()), None]]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_tls_cluster_demands_tls_and_survives_an_outage() {
    let cluster = Postgres::start_with_tls();
    let url = cluster.create_database();
    let connects = |options: &str| {
        let url = format!("{url}?{options}");
        Command::new("psql").args([&url, "-c", "SELECT 1"]).output().unwrap().status.success()
    };
    let verified = format!("sslmode=verify-full&sslrootcert={}", cluster.ca_file().display());
    assert!(connects(&verified));
    assert!(!connects("sslmode=disable"));

    query_postgres(&cluster.socket_url(&url), "CREATE TABLE kept AS SELECT 7");
    cluster.stop();
    assert!(!connects(&verified));
    cluster.resume();
    assert_eq!(query_postgres(&cluster.socket_url(&url), "TABLE kept"), [[Some("7".into())]]);
}

#[test]
#[ignore = "needs Anvil and solc"]
fn anvil_moves_real_tokens_and_ends_when_dropped() {
    let anvil = Anvil::start(5);
    assert_eq!(anvil.rpc("eth_chainId", json!([])), "0x5");
    let (token, accounts) = (anvil.deploy_erc20(), anvil.accounts());
    let amount = U256::from(1) << 70;
    anvil.transfer(&token, &accounts[0], &accounts[1], amount);
    assert_eq!(anvil.balance_of(&token, &accounts[1]), amount);
    assert_eq!(anvil.balance_of(&token, &accounts[0]), U256::from(10_u128.pow(27)) - amount);

    let address = anvil.url().replace("http://", "");
    drop(anvil);
    assert!(TcpStream::connect(address).is_err());
}
