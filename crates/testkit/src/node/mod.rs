//! A JSON-RPC node over any [`Ledger`], as well or as badly behaved as its [`NodeSpec`] says.

mod exchange;
mod logs;
mod methods;
mod refusals;
mod server;
mod spec;

use alloy_primitives::B256;
use tokio::sync::watch;

pub(crate) use logs::{LogFilter, LogList};
pub use methods::{REVERTING, call_result};
pub(crate) use server::Server;
pub use spec::{Faults, NodeSpec};

/// The canonical chain from which a node answers calls.
///
/// The `write_` methods append JSON, and are called only for heights that have a [`Self::hash`].
pub(crate) trait Ledger: Send + Sync {
    fn chain_id(&self) -> u64;
    fn first(&self) -> u64;
    fn head(&self) -> u64;
    fn finalized(&self) -> u64;
    /// Signals each change of the head.
    fn changes(&self) -> watch::Receiver<()>;
    fn hash(&self, number: u64) -> Option<B256>;
    fn number(&self, hash: B256) -> Option<u64>;
    /// Whether there is any state to call. Without it, every call reverts.
    fn has_state(&self) -> bool {
        true
    }
    /// The height of a transaction that is in the node's index.
    fn transaction(&self, hash: B256) -> Option<u64>;
    fn write_block(&self, number: u64, full_transactions: bool, out: &mut Vec<u8>);
    fn write_receipts(&self, number: u64, log_timestamps: bool, out: &mut Vec<u8>);
    fn write_logs(&self, number: u64, filter: &LogFilter, log_timestamps: bool, list: &mut LogList);
}

/// Ends a JSON array whose items were each written with a comma after them.
pub(crate) fn close_array(out: &mut Vec<u8>) {
    out.pop_if(|last| *last == b',');
    out.push(b']');
}
