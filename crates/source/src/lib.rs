//! Reads chains through unreliable nodes, and yields what happened on each as ordered [`Update`]s.
//!
//! `rpc` gets answers out of endpoints and knows no chain. [`evm`] knows what to ask.

pub mod evm;
mod rpc;
mod update;

pub use rpc::{RpcUrl, Timing};
pub use update::{Block, BlockId, Envelope, Health, Outbox, Resume, Update};
