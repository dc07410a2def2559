//! Reads chains through unreliable nodes, and yields what happened on each as ordered [`Update`]s.
//!
//! `rpc` gets answers out of endpoints and knows no chain. [`evm`] knows what to ask, and
//! keeps the answers that are final in the `archive`.

mod archive;
pub mod evm;
mod rpc;
mod update;

pub use archive::{ARCHIVE_FORMAT_VERSION, replace_archive};
pub use rpc::{RpcUrl, Timing};
pub use update::{Block, BlockId, Envelope, Health, Outbox, Resume, Update};
