//! Reads chains through unreliable nodes, and yields what happened on each as ordered [`Update`]s.
//!
//! `rpc` gets answers out of endpoints and knows no chain. [`evm`] and [`graphene`] know what to ask,
//! and tell the engine through a `feed`, which keeps what is final in the `archive`.

mod archive;
mod chain;
pub mod evm;
mod feed;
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

/// The private parsers. Each takes any bytes, and panics only if it breaks a promise.
#[cfg(feature = "fuzzing")]
pub mod fuzzing {
    pub use crate::archive::fuzzing::read_archive;
    pub use crate::evm::fuzzing::read_evm_reply;
    pub use crate::graphene::fuzzing::read_graphene_reply;
}
