//! JSON-RPC over HTTP and WebSocket, as each of the three chains speaks it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::routing::post;
use futures_util::StreamExt;
use serde_json::{Value as Json, json};

use super::chain::{GrapheneChain, Network, spell_time};
use crate::host::Host;

/// How a node behaves. The default is flawless.
#[derive(Clone, Copy, Debug, Default)]
pub struct GrapheneSpec {
    /// The wait before each reply.
    pub latency: Duration,
    /// A batch of more calls is refused.
    pub max_batch: Option<usize>,
    /// Hive's `get_block_range` is switched off.
    pub lacks_ranges: bool,
    /// The node is this many blocks behind.
    pub lag: u64,
    /// The probability that a call finds the node busy, and that a block which is there comes as null.
    pub faults: f64,
    /// A proxy passes each transaction on, and then reports a timeout.
    pub loses_receipts: bool,
    /// Words that become other bytes in a reply over HTTP, so that it can hold what JSON should not.
    pub replacements: &'static [(&'static str, &'static [u8])],
}

/// A node over a [`GrapheneChain`]. It stops when dropped.
pub struct GrapheneNode {
    host: Host,
    node: Arc<Node>,
}

struct Node {
    chain: GrapheneChain,
    spec: Mutex<GrapheneSpec>,
    blocks_served: Mutex<u64>,
}

impl GrapheneNode {
    /// Starts serving on a free loopback port.
    pub fn start(chain: &GrapheneChain, spec: GrapheneSpec) -> Self {
        let node =
            Arc::new(Node { chain: chain.clone(), spec: spec.into(), blocks_served: Mutex::default() });
        let over_http = async |State(node): State<Arc<Node>>, request: Bytes| {
            let reply = node.exchange(&request).await.into_bytes();
            node.spec.lock().unwrap().replacements.iter().fold(reply, |mut reply, (word, bytes)| {
                let found = reply.windows(word.len()).position(|window| window == word.as_bytes());
                found.map(|at| reply.splice(at..at + word.len(), bytes.iter().copied()).count());
                reply
            })
        };
        let upgrade = async |State(node): State<Arc<Node>>, upgrade: WebSocketUpgrade| {
            upgrade.on_upgrade(|socket| converse(node, socket))
        };
        Self {
            host: Host::start(Router::new().fallback(post(over_http).get(upgrade)).with_state(node.clone())),
            node,
        }
    }

    /// Its endpoint, for the scheme `http` or `ws`.
    pub fn url(&self, scheme: &str) -> String {
        self.host.url(scheme)
    }

    /// Changes its behaviour from the next request on.
    pub fn set_spec(&self, spec: GrapheneSpec) {
        *self.node.spec.lock().unwrap() = spec;
    }

    /// How many blocks it has given.
    pub fn blocks_served(&self) -> u64 {
        *self.node.blocks_served.lock().unwrap()
    }
}

async fn converse(node: Arc<Node>, socket: WebSocket) {
    let (replies, requests) = socket.split();
    let node = &node;
    let answer = |request: Result<Message, _>| async move {
        Ok(Message::text(node.exchange(&request?.into_data()).await))
    };
    let _ = requests.map(answer).buffer_unordered(64).forward(replies).await;
}

impl Node {
    async fn exchange(&self, request: &[u8]) -> String {
        let spec = *self.spec.lock().unwrap();
        if !spec.latency.is_zero() {
            tokio::time::sleep(spec.latency).await;
        }
        let reply = |call: &Json, outcome: Result<String, String>| match outcome {
            Ok(_) if spec.loses_receipts && call.to_string().contains("broadcast_transaction") => {
                json!({ "id": call["id"], "error": { "code": -32603, "message": "upstream timed out" } })
                    .to_string()
            }
            Ok(result) => format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, call["id"]),
            Err(message) => {
                json!({ "jsonrpc": "2.0", "id": call["id"], "error": { "code": -32003, "message": message } })
                    .to_string()
            }
        };
        match serde_json::from_slice(request).unwrap_or_default() {
            Json::Array(calls) if calls.len() > spec.max_batch.unwrap_or(usize::MAX) => {
                reply(&Json::Null, Err("the batch is too large".into()))
            }
            Json::Array(calls) => format!(
                "[{}]",
                calls.iter().map(|call| reply(call, self.answer(call, spec))).collect::<Vec<_>>().join(",")
            ),
            call => reply(&call, self.answer(&call, spec)),
        }
    }

    fn answer(&self, call: &Json, spec: GrapheneSpec) -> Result<String, String> {
        if fastrand::f64() < spec.faults {
            return Err("Unable to acquire READ lock".into());
        }
        let (state, params) = (self.chain.0.read().unwrap(), &call["params"]);
        let text = |json: &Json| json.as_str().unwrap_or_default().to_owned();
        let (method, arguments) = match (state.network, &*text(&call["method"])) {
            (Network::Golos, "call") => (format!("{}.{}", text(&params[0]), text(&params[1])), &params[2]),
            (Network::Golos, _) => return Err("Invalid request".into()),
            (_, method) if method.starts_with("database_api") || method.starts_with("network") => {
                return Err("Bad Cast".into());
            }
            (_, method) => (method.to_owned(), params),
        };
        let (head, is_golos) = (state.head().saturating_sub(spec.lag), state.network == Network::Golos);
        let block = |height: Option<u64>, is_typed| {
            *self.blocks_served.lock().unwrap() += 1;
            state.block(height.filter(|height| *height <= head && fastrand::f64() >= spec.faults)?, is_typed)
        };
        Ok(match (&*method, is_golos) {
            ("database_api.get_dynamic_global_properties", true)
            | ("condenser_api.get_dynamic_global_properties", false) => {
                let header = state.header(head).ok_or("the node is starting")?;
                json!({
                    "head_block_number": head,
                    "head_block_id": const_hex::encode(header.id),
                    "time": spell_time(header.time).to_string(),
                    "last_irreversible_block_num": state.irreversible.saturating_sub(spec.lag),
                    "current_supply": format!("1.000 {:?}", state.network).to_uppercase(),
                })
                .to_string()
            }
            ("database_api.get_block", true) | ("condenser_api.get_block", false) => {
                block(arguments[0].as_u64(), false).unwrap_or("null".into())
            }
            ("block_api.get_block", false) => block(arguments["block_num"].as_u64(), true)
                .map_or("{}".into(), |block| format!(r#"{{"block":{block}}}"#)),
            ("block_api.get_block_range", false) if state.network == Network::Hive && !spec.lacks_ranges => {
                let [first, count] =
                    ["starting_block_num", "count"].map(|key| arguments[key].as_u64().unwrap_or(0));
                let blocks: Vec<_> =
                    (first..first + count.min(1000)).map_while(|height| block(Some(height), true)).collect();
                format!(r#"{{"blocks":[{}]}}"#, blocks.join(","))
            }
            ("database_api.get_accounts", true) | ("condenser_api.get_accounts", false) => arguments[0]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|name| state.accounts.describe(name))
                .collect::<Json>()
                .to_string(),
            ("network_broadcast_api.broadcast_transaction", true)
            | ("condenser_api.broadcast_transaction", false) => {
                drop(state);
                self.chain.0.write().unwrap().broadcast(&arguments[0]).map(|()| "{}".into())?
            }
            _ => return Err(format!("Could not find method {method}")),
        })
    }
}
