//! One request and its reply, on either transport: batches, counting and passing faults.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, RwLock};

use fastrand::Rng;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use super::methods::View;
use super::refusals::Refusal;
use super::{Ledger, NodeSpec, close_array};

/// What all connections to a node share.
pub(super) struct Node {
    pub(super) ledger: Arc<RwLock<dyn Ledger>>,
    pub(super) spec: watch::Sender<NodeSpec>,
    pub(super) calls: Mutex<BTreeMap<String, u64>>,
    pub(super) rng: Mutex<Rng>,
    /// How many requests are to pass first, and what happens then.
    pub(super) trap: Mutex<Option<(u32, Action)>>,
}

pub(super) type Action = Box<dyn FnOnce() + Send>;

/// The ids of one socket's `newHeads` subscriptions.
pub(super) type Subscriptions = Mutex<Vec<String>>;

pub(super) enum Reply {
    Json(Vec<u8>),
    TooManyRequests { body: Vec<u8>, retry_after: u64 },
    GatewayError,
    Down,
    Disconnect,
}

#[derive(Deserialize)]
struct Call {
    #[serde(default)]
    id: Value,
    method: String,
    #[serde(default)]
    params: Value,
}

impl Node {
    /// Answers a request. When the node hangs, this never returns.
    pub(super) async fn exchange(&self, request: &[u8], subscriptions: Option<&Subscriptions>) -> Reply {
        let is_batch = request.trim_ascii_start().starts_with(b"[");
        let parsed = match is_batch {
            true => serde_json::from_slice(request),
            false => serde_json::from_slice(request).map(|call| vec![call]),
        };
        let mut calls: Vec<Call> = match parsed {
            Ok(calls) => calls,
            Err(error) => return Reply::Json(refuse(&Value::Null, Refusal::new(-32700, error.to_string()))),
        };
        for call in &calls {
            *self.calls.lock().unwrap().entry(call.method.clone()).or_default() += 1;
        }

        let is_sprung = |(left, _): &mut (u32, Action)| std::mem::replace(left, left.saturating_sub(1)) == 0;
        self.trap.lock().unwrap().take_if(is_sprung).into_iter().for_each(|(_, action)| action());

        let spec = self.spec.borrow().clone();
        let faults = &spec.faults;
        let mut rng = self.rng.lock().unwrap().fork();
        if spec.down {
            return Reply::Down;
        }
        let latency =
            spec.latency + spec.call_latency * calls.iter().any(|call| call.method == "eth_call").into();
        if !latency.is_zero() {
            tokio::time::sleep(latency).await;
        }
        if rng.f64() < faults.hang {
            return std::future::pending().await;
        }
        if rng.f64() < faults.drop_connection {
            return Reply::Disconnect;
        }
        if rng.f64() < faults.html_error {
            return Reply::GatewayError;
        }
        if rng.f64() < faults.rate_limit {
            let body = reply_to_each(&calls, is_batch, |_, _| Err(Refusal::rate_limited(faults.seed)));
            let retry_after = faults.retry_after;
            return if rng.bool() { Reply::TooManyRequests { body, retry_after } } else { Reply::Json(body) };
        }
        if let Some(max) = spec.max_batch.filter(|&max| is_batch && calls.len() > max) {
            let refusal = || Refusal::batch_too_large(faults.seed, calls.len(), max);
            // geth answers under the first id, in an array; Erigon with one object that has no id.
            return Reply::Json(match faults.seed % 2 {
                0 => reply_to_each(&calls[..1], true, |_, _| Err(refusal())),
                _ => refuse(&Value::Null, refusal()),
            });
        }
        if rng.f64() < faults.reorder_batch {
            rng.shuffle(&mut calls);
        }
        if calls.len() > 1 && rng.f64() < faults.short_batch {
            calls.truncate(rng.usize(1..calls.len()));
        }

        let ledger = self.ledger.read().unwrap();
        let view = View::new(&*ledger, &spec).with_faults(&mut rng);
        Reply::Json(reply_to_each(&calls, is_batch, |call, out| {
            match (call.method.as_str(), subscriptions) {
                ("eth_subscribe", Some(ids)) if call.params[0] == "newHeads" => {
                    let id = format!("{:#x}", rng.u128(..));
                    out.extend(format!("\"{id}\"").bytes());
                    ids.lock().unwrap().push(id);
                    Ok(())
                }
                ("eth_unsubscribe", Some(ids)) => {
                    let ended = ids.lock().unwrap().extract_if(.., |id| call.params[0] == **id).count();
                    out.extend((ended > 0).to_string().bytes());
                    Ok(())
                }
                (method, _) => view.answer(method, &call.params, out),
            }
        }))
    }

    /// The notification that tells a subscription of the present head.
    pub(super) fn announcement(&self, subscription: &str) -> Vec<u8> {
        let mut out = br#"{"jsonrpc":"2.0","method":"eth_subscription","params":{"subscription":"#.to_vec();
        out.extend(format!(r#""{subscription}","result":"#).bytes());
        View::new(&*self.ledger.read().unwrap(), &self.spec.borrow()).write_head(&mut out);
        out.extend_from_slice(b"}}");
        out
    }
}

fn reply_to_each(
    calls: &[Call],
    is_batch: bool,
    mut answer: impl FnMut(&Call, &mut Vec<u8>) -> Result<(), Refusal>,
) -> Vec<u8> {
    let mut out = Vec::with_capacity(8192);
    out.extend(is_batch.then_some(b'['));
    for call in calls {
        let start = out.len();
        out.extend_from_slice(format!(r#"{{"jsonrpc":"2.0","id":{},"result":"#, call.id).as_bytes());
        match answer(call, &mut out) {
            Ok(()) => out.push(b'}'),
            Err(refusal) => {
                out.truncate(start);
                out.extend(refuse(&call.id, refusal));
            }
        }
        out.extend(is_batch.then_some(b','));
    }
    if is_batch {
        close_array(&mut out);
    }
    out
}

fn refuse(id: &Value, refusal: Refusal) -> Vec<u8> {
    serde_json::json!({ "jsonrpc": "2.0", "id": id, "error": refusal }).to_string().into_bytes()
}
