//! The source for EVM chains.
//!
//! `follower` is its one loop. It reads final blocks through `backfill`, in parallel, and recent
//! ones itself. Both ask a `node` for `logs`, and `contracts` says which logs and what they mean.
//! What handlers want to know besides, such as the result of a call, is an `inquiry`.

mod abi;
mod backfill;
mod contracts;
mod filter;
mod finality;
mod finder;
mod follower;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod inquiry;
mod logs;
mod node;
mod scope;
mod width;
mod wire;

use alloy_primitives::{Address, B256, Bytes};
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

pub use self::abi::{
    Abi, AbiType, Arg, EventType, FunctionType, Param, cause_of, decode, encode, parse_params,
};
pub use self::contracts::{Addresses, Contracts, Subscription, Topics};
pub use self::finder::{Finder, Inclusion, Sent, Sighting, Wanted};
pub(crate) use self::follower::Follower;
pub use self::inquiry::{Answer, Bounds, Inquirer, Question, Receipt, ReceiptLog, Transaction};
pub(crate) use self::node::Node;
pub(crate) use self::scope::Scope;

/// A log as the chain has it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Log {
    /// The contract that emitted it.
    pub address: Address,
    /// The event's signature, unless it is anonymous, and its indexed arguments.
    pub topics: SmallVec<[B256; 4]>,
    /// The other arguments.
    pub data: Bytes,
    /// All zeros for a log of the system.
    pub transaction_hash: B256,
    /// With `log_index`, its place in the block. Neither is unique alone on every chain.
    pub transaction_index: u64,
    /// See `transaction_index`.
    pub log_index: u64,
}

/// A log that fits a [`Subscription`].
#[derive(Clone, Debug)]
pub struct Event {
    /// The log's position in its block.
    pub log: usize,
    /// The subscription's `handler`.
    pub handler: usize,
    /// One for each parameter.
    pub args: Vec<Arg>,
}
