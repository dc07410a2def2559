//! HTTP and WebSocket on one loopback port.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, RwLock};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::State;
use axum::extract::ws::{Message, WebSocket, WebSocketUpgrade};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::post;
use fastrand::Rng;
use flate2::{Compression, write::GzEncoder};
use futures_util::stream::{self, FuturesUnordered, StreamExt};
use tokio::sync::watch;

use super::exchange::{Action, Node, Reply, Subscriptions};
use super::{Ledger, NodeSpec};
use crate::host::Host;

const JSON: (axum::http::HeaderName, &str) = (CONTENT_TYPE, "application/json");
const GATEWAY_PAGE: &str = "<html><head><title>502 Bad Gateway</title></head><body>Bad Gateway</body></html>";

/// A node on a thread of its own. Dropping it closes the port and every connection.
pub(crate) struct Server {
    node: Arc<Node>,
    host: Host,
}

impl Server {
    pub(crate) fn start(ledger: Arc<RwLock<dyn Ledger>>, spec: NodeSpec) -> Self {
        let rng = Mutex::new(Rng::with_seed(spec.faults.seed));
        let node = Arc::new(Node {
            ledger,
            spec: watch::Sender::new(spec),
            calls: Mutex::default(),
            rng,
            trap: Mutex::default(),
        });
        // Any path will do, as providers put keys there.
        let router = Router::new().fallback(post(answer_http).get(upgrade)).with_state(node.clone());
        Self { node, host: Host::start(router) }
    }

    pub(crate) fn url(&self, scheme: &str) -> String {
        self.host.url(scheme)
    }

    pub(crate) fn calls(&self) -> BTreeMap<String, u64> {
        self.node.calls.lock().unwrap().clone()
    }

    pub(crate) fn after_requests(&self, count: u32, action: Action) {
        *self.node.trap.lock().unwrap() = Some((count, action));
    }

    pub(crate) fn set_spec(&self, spec: NodeSpec) {
        let seed = spec.faults.seed;
        if self.node.spec.send_replace(spec).faults.seed != seed {
            self.node.rng.lock().unwrap().seed(seed);
        }
    }
}

async fn answer_http(State(node): State<Arc<Node>>, headers: HeaderMap, request: Bytes) -> Response {
    let accepted = headers.get(ACCEPT_ENCODING).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let compress = node.spec.borrow().gzip && accepted.contains("gzip");
    match node.exchange(&request, None).await {
        Reply::Json(body) if compress => ([JSON, (CONTENT_ENCODING, "gzip")], gzip(&body)).into_response(),
        Reply::Json(body) => ([JSON], body).into_response(),
        Reply::TooManyRequests { body, retry_after } => {
            (StatusCode::TOO_MANY_REQUESTS, [JSON], [(RETRY_AFTER, retry_after)], body).into_response()
        }
        Reply::GatewayError => (StatusCode::BAD_GATEWAY, Html(GATEWAY_PAGE)).into_response(),
        Reply::Down => StatusCode::SERVICE_UNAVAILABLE.into_response(),
        // A body that fails makes the server abort the connection.
        Reply::Disconnect => {
            Body::from_stream(stream::iter([Err::<Bytes, _>(io::Error::other("dropped"))])).into_response()
        }
    }
}

fn gzip(body: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(body).and_then(|()| encoder.finish()).expect("compress in memory")
}

async fn upgrade(State(node): State<Arc<Node>>, upgrade: WebSocketUpgrade) -> Response {
    if node.spec.borrow().down {
        return StatusCode::SERVICE_UNAVAILABLE.into_response();
    }
    upgrade.on_upgrade(async move |socket| converse(&node, socket).await)
}

/// Serves one socket until either side ends it. Blocks mined in one go are announced once, by the last.
async fn converse(node: &Node, mut socket: WebSocket) {
    let subscriptions = Subscriptions::default();
    let mut head_changes = node.ledger.read().unwrap().changes();
    let mut spec = node.spec.subscribe();
    let mut exchanges = FuturesUnordered::new();
    let exchange = async |request: Bytes| node.exchange(&request, Some(&subscriptions)).await;
    while !spec.borrow().down {
        let mut outgoing = Vec::new();
        tokio::select! {
            message = socket.recv() => match message {
                Some(Ok(data @ (Message::Text(_) | Message::Binary(_)))) => {
                    exchanges.push(exchange(data.into_data()));
                }
                Some(Ok(_)) => {}
                Some(Err(_)) | None => return,
            },
            Some(reply) = exchanges.next() => match reply {
                Reply::Json(body) | Reply::TooManyRequests { body, .. } => outgoing.push(body),
                Reply::GatewayError => outgoing.push(GATEWAY_PAGE.into()),
                Reply::Down | Reply::Disconnect => return,
            },
            Ok(()) = head_changes.changed() => if !spec.borrow().silent_socket {
                outgoing.extend(subscriptions.lock().unwrap().iter().map(|id| node.announcement(id)));
            },
            _ = spec.changed() => {}
        }
        for body in outgoing {
            if socket.send(Message::text(String::from_utf8(body).expect("replies are text"))).await.is_err() {
                return;
            }
        }
    }
}
