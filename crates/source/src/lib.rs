//! Reads chains through unreliable nodes, and yields what happened on each as ordered [`Update`]s.
//!
//! `rpc` gets answers out of endpoints and knows no chain. [`evm`] and [`graphene`] know what to ask,
//! and keep the answers that are final in the `archive`.

mod archive;
mod chain;
pub mod evm;
pub mod graphene;
mod offline;
mod rpc;
mod source;
mod update;

pub use archive::{ARCHIVE_FORMAT_VERSION, replace_archive};
pub use chain::{Chain, Finality, Kind};
pub use rpc::{RpcUrl, Timing};
pub use source::Source;
pub use update::{Block, BlockId, Envelope, Health, Outbox, Resume, Traffic, Update};
