//! A seeded chain that knows its own truth, and nodes that serve it.

mod block;
mod chain;
mod json;

use std::collections::BTreeMap;

pub use block::TRANSFER_TOPIC;
pub use chain::{ChainSpec, SimChain, Transfer};

use crate::node::{NodeSpec, Server};

/// A JSON-RPC node over a [`SimChain`]. Several may serve one chain. It stops when dropped.
pub struct SimNode(Server);

impl SimNode {
    /// Starts serving on a free loopback port.
    pub fn start(chain: SimChain, spec: NodeSpec) -> Self {
        Self(Server::start(chain.0, spec))
    }

    /// Its HTTP endpoint. Any path and query may be added.
    pub fn url(&self) -> String {
        self.0.url("http")
    }

    /// Its WebSocket endpoint.
    pub fn ws_url(&self) -> String {
        self.0.url("ws")
    }

    /// How often each method was called, answered or not. Each call of a batch counts.
    pub fn calls(&self) -> BTreeMap<String, u64> {
        self.0.calls()
    }

    /// Lets this many more requests pass, and acts just before it answers the next.
    pub fn after_requests(&self, count: u32, action: impl FnOnce() + Send + 'static) {
        self.0.after_requests(count, Box::new(action));
    }

    /// Changes its behaviour from the next request on.
    pub fn set_spec(&self, spec: NodeSpec) {
        self.0.set_spec(spec);
    }
}
