//! The simulated node's answers agree with its chain's truth, and depart from it as asked.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use chainwake_testkit::{
    ChainSpec, Faults, I256, NodeSpec, SimChain, SimNode, TRANSFER_TOPIC, Transfer, U256, http_client, rpc,
};
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::time::timeout;

fn start(chain: ChainSpec, node: NodeSpec) -> (SimChain, SimNode) {
    let chain = SimChain::new(chain);
    chain.mine(60);
    (chain.clone(), SimNode::start(chain, node))
}

fn logs(node: &SimNode, filter: Value) -> Result<Vec<Value>, Value> {
    rpc(&node.url(), "eth_getLogs", json!([filter])).map(|logs| logs.as_array().unwrap().clone())
}

fn range(from: u64, to: u64) -> Value {
    json!({ "fromBlock": format!("{from:#x}"), "toBlock": format!("{to:#x}") })
}

fn block(node: &SimNode, id: &str) -> Result<Value, Value> {
    rpc(&node.url(), "eth_getBlockByNumber", json!([id, true]))
}

fn decode(logs: Vec<Value>) -> Vec<Transfer> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let word = |value: &Value| text(value).parse::<U256>().unwrap();
    let transfer = |log: Value| Transfer {
        chain_id: 31337,
        block_number: word(&log["blockNumber"]).to(),
        block_hash: text(&log["blockHash"]),
        timestamp: word(&log["blockTimestamp"]).to(),
        transaction_index: word(&log["transactionIndex"]).to(),
        log_index: word(&log["logIndex"]).to(),
        transaction_hash: text(&log["transactionHash"]),
        token: text(&log["address"]),
        from: format!("0x{}", &text(&log["topics"][1])[26..]),
        to: format!("0x{}", &text(&log["topics"][2])[26..]),
        value: word(&log["data"]),
    };
    logs.into_iter().map(transfer).collect()
}

#[test]
fn logs_receipts_and_balances_equal_the_truth_after_a_reorg() {
    let (chain, node) = start(ChainSpec::default(), NodeSpec { gzip: true, ..NodeSpec::default() });
    let orphan = chain.block_hash(58).unwrap();
    chain.reorg(5, 3);
    assert_eq!((chain.head(), chain.finalized()), (58, 50));
    assert!(logs(&node, json!({ "blockHash": orphan })).is_err());

    let served = decode(logs(&node, range(0, 58)).unwrap());
    assert_eq!(served, chain.transfers().collect::<Vec<_>>());
    assert!(served.iter().any(|transfer| transfer.value > U256::from(u64::MAX)));
    let mut balances = BTreeMap::<String, I256>::new();
    for transfer in &served {
        *balances.entry(transfer.from.clone()).or_default() -= I256::from_raw(transfer.value);
        *balances.entry(transfer.to.clone()).or_default() += I256::from_raw(transfer.value);
    }
    assert_eq!(balances, chain.balances());

    let mut in_receipts = Vec::new();
    for number in 0..=58 {
        let receipts = rpc(&node.url(), "eth_getBlockReceipts", json!([chain.block_hash(number)])).unwrap();
        for receipt in receipts.as_array().unwrap() {
            in_receipts.extend(decode(receipt["logs"].as_array().unwrap().clone()));
        }
    }
    assert_eq!(in_receipts, served);

    chain.reorg(20, 1);
    assert_eq!((chain.head(), chain.finalized()), (39, 38));
}

#[test]
fn filters_select_by_address_and_topic() {
    let (chain, node) = start(ChainSpec { tokens: 3, ..ChainSpec::default() }, NodeSpec::default());
    let sample = chain.transfers().next().unwrap();
    let receiver = format!("0x{:0>64}", &sample.to[2..]);
    let topics = json!([TRANSFER_TOPIC, null, [receiver, TRANSFER_TOPIC]]);
    let served = logs(&node, json!({ "fromBlock": "earliest", "address": [sample.token], "topics": topics }));
    let wanted = chain.transfers().filter(|other| other.token == sample.token && other.to == sample.to);
    assert_eq!(decode(served.unwrap()), wanted.collect::<Vec<_>>());
}

#[test]
fn parent_hashes_skip_null_rounds() {
    let (chain, node) = start(ChainSpec { null_rounds: 0.3, ..ChainSpec::default() }, NodeSpec::default());
    let heights = (0..=chain.head()).map(|number| block(&node, &format!("{number:#x}")).unwrap());
    let blocks: Vec<_> = heights.filter(|block| !block.is_null()).collect();
    assert!(chain.head() > 60);
    assert_eq!(blocks.len(), 61);
    assert!(blocks.windows(2).all(|pair| pair[1]["parentHash"] == pair[0]["hash"]));
    assert_eq!(block(&node, "finalized").unwrap(), blocks[50]);
}

#[test]
fn limits_refuse_and_defects_stay_silent() {
    let (chain, node) = start(ChainSpec::default(), NodeSpec::default());
    let flawless = NodeSpec::default;
    let count = |spec, from, to| {
        node.set_spec(spec);
        logs(&node, range(from, to)).ok().map(|logs| logs.len())
    };
    let up_to = |last| chain.transfers().filter(|transfer| transfer.block_number <= last).count();
    assert_eq!(count(flawless(), 0, 61), None);
    assert_eq!(count(NodeSpec { max_range: Some(10), ..flawless() }, 0, 9), Some(up_to(9)));
    assert_eq!(count(NodeSpec { max_range: Some(10), ..flawless() }, 0, 10), None);
    assert_eq!(count(NodeSpec { max_results: Some(up_to(60)), ..flawless() }, 0, 60), Some(up_to(60)));
    assert_eq!(count(NodeSpec { max_results: Some(up_to(60) - 1), ..flawless() }, 0, 60), None);
    assert_eq!(count(NodeSpec { pruned_below: 5, ..flawless() }, 4, 60), None);
    assert_eq!(count(NodeSpec { truncate_at: Some(25), ..flawless() }, 0, 60), Some(25));
    assert_eq!(count(NodeSpec { lag: 7, ..flawless() }, 0, 60), Some(up_to(53)));
    assert_eq!(count(NodeSpec { lose_logs_in: Some(31..=60), ..flawless() }, 0, 60), Some(up_to(30)));
    assert_eq!(node.calls()["eth_getLogs"], 9);
}

#[tokio::test]
async fn every_passing_fault_shows() {
    let (chain, node) =
        start(ChainSpec::default(), NodeSpec { faults: Faults::all(1, 0.1), ..NodeSpec::default() });
    let client = http_client();
    let call = |id| json!({ "id": id, "method": "eth_getLogs", "params": [range(55, 60)] });
    let batch = json!([call(0), call(1), call(2)]);
    let truth = chain.transfers().filter(|transfer| transfer.block_number >= 55).count();
    let mut seen = BTreeSet::new();
    for _ in 0..200 {
        let replies =
            match client.post(node.url()).json(&batch).timeout(Duration::from_millis(200)).send().await {
                Ok(response) if response.status() == 200 => response.json::<Vec<Value>>().await,
                Ok(response) => {
                    seen.insert(if response.headers().contains_key("retry-after") {
                        "429"
                    } else {
                        "gateway"
                    });
                    continue;
                }
                Err(error) => Err(error),
            };
        seen.insert(match &replies {
            Err(error) if error.is_timeout() => "hang",
            Err(_) => "dropped",
            Ok(replies) if replies.len() < 3 => "short",
            Ok(replies) if replies[0]["id"] != 0 => "reordered",
            Ok(replies) => match replies[0]["result"].as_array() {
                None => "rate error",
                Some(logs) if logs.iter().any(|log| log["removed"] == true) => "removed",
                Some(logs) if logs.len() > truth => "duplicates",
                Some(logs) if logs.len() < truth => "lagging",
                Some(_) => "sound",
            },
        });
    }
    assert_eq!(seen.len(), 11, "{seen:?}");
}

#[tokio::test]
async fn a_socket_announces_heads_until_it_is_silent_or_down() {
    let (chain, node) = start(ChainSpec::default(), NodeSpec::default());
    let (mut socket, _) = tokio_tungstenite::connect_async(node.ws_url()).await.unwrap();
    let subscribe = json!({ "id": 1, "method": "eth_subscribe", "params": ["newHeads"] });
    socket.send(subscribe.to_string().into()).await.unwrap();
    let mut receive = async || {
        let message = socket.next().await?.ok()?;
        serde_json::from_slice::<Value>(&message.into_data()).ok()
    };
    let subscription = receive().await.unwrap()["result"].take();

    chain.reorg(1, 1);
    let notice = receive().await.unwrap()["params"].take();
    assert_eq!(notice["subscription"], subscription);
    assert_eq!(notice["result"]["hash"], chain.block_hash(60).unwrap());

    node.set_spec(NodeSpec { silent_socket: true, ..NodeSpec::default() });
    chain.mine(1);
    assert!(timeout(Duration::from_millis(100), receive()).await.is_err());

    node.set_spec(NodeSpec { down: true, ..NodeSpec::default() });
    assert_eq!(receive().await, None);
}
