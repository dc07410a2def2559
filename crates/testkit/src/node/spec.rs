//! How a simulated node behaves.

use std::ops::RangeInclusive;
use std::time::Duration;

/// A node's features, limits and defects. The default is a flawless geth.
#[derive(Clone, Debug)]
pub struct NodeSpec {
    /// Logs carry `blockTimestamp`.
    pub log_timestamps: bool,
    /// The tags `finalized` and `safe` are known.
    pub finalized_tag: bool,
    /// HTTP replies are compressed for a client that accepts gzip.
    pub gzip: bool,
    /// The wait before each reply. Requests wait side by side.
    pub latency: Duration,
    /// A further wait before the reply to a request that has an `eth_call`.
    pub call_latency: Duration,
    /// `eth_call` takes a block's hash, as in EIP-1898.
    pub calls_by_hash: bool,
    /// `eth_call` at a lower block is an error.
    pub state_pruned_below: u64,
    /// A range of more blocks is refused.
    pub max_range: Option<u64>,
    /// A range with more logs is refused, even one of a single block. Asking by hash still works.
    pub max_results: Option<usize>,
    /// A batch of more calls is refused.
    pub max_batch: Option<usize>,
    /// The reply for a range silently ends after this many logs.
    pub truncate_at: Option<usize>,
    /// The node is this many blocks behind, and silently has no logs for the rest of a range. Without lag,
    /// a range that passes the head is an error.
    pub lag: u64,
    /// Asking for a lower block, its logs or its receipts is an error.
    pub pruned_below: u64,
    /// `eth_getLogs` silently omits these blocks, by range and by hash. Receipts still have their logs.
    pub lose_logs_in: Option<RangeInclusive<u64>>,
    /// HTTP answers 503, and sockets are closed.
    pub down: bool,
    /// Subscriptions are accepted and never notified.
    pub silent_socket: bool,
    /// What goes wrong at random.
    pub faults: Faults,
}

impl Default for NodeSpec {
    fn default() -> Self {
        Self {
            log_timestamps: true,
            finalized_tag: true,
            gzip: false,
            latency: Duration::ZERO,
            call_latency: Duration::ZERO,
            calls_by_hash: true,
            state_pruned_below: 0,
            max_range: None,
            max_results: None,
            max_batch: None,
            truncate_at: None,
            lag: 0,
            pruned_below: 0,
            lose_logs_in: None,
            down: false,
            silent_socket: false,
            faults: Faults::default(),
        }
    }
}

/// The probability of each passing fault, for one HTTP request or WebSocket message.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    /// Decides when faults strike, and how the node words its refusals. Seed 0 words them as Infura does.
    pub seed: u64,
    /// HTTP 429 with `Retry-After`, or a JSON-RPC error for each call.
    pub rate_limit: f64,
    /// The seconds that `Retry-After` asks for.
    pub retry_after: u64,
    /// A gateway's HTML page in place of JSON.
    pub html_error: f64,
    /// No reply, ever.
    pub hang: f64,
    /// The connection is cut.
    pub drop_connection: f64,
    /// A batch lacks some of its replies.
    pub short_batch: f64,
    /// A batch is answered out of order.
    pub reorder_batch: f64,
    /// Some logs come twice.
    pub duplicate_logs: f64,
    /// The whole request is served by a backend that is 1 to 3 blocks behind.
    pub lagging_backend: f64,
    /// A reply that has logs also has one that never happened, marked `removed`.
    pub removed_logs: f64,
}

impl Faults {
    /// Every fault, each with the same probability. `Retry-After` is 0.
    pub fn all(seed: u64, probability: f64) -> Self {
        Self {
            seed,
            rate_limit: probability,
            retry_after: 0,
            html_error: probability,
            hang: probability,
            drop_connection: probability,
            short_batch: probability,
            reorder_batch: probability,
            duplicate_logs: probability,
            lagging_backend: probability,
            removed_logs: probability,
        }
    }
}
