//! The source for Golos, Hive and Steem.
//!
//! `follower` is its one loop. It reads every block from a `node`, irreversible ones in parallel by
//! `backfill`. Each block names the one before it, so a fork cannot go unseen.

mod backfill;
mod client;
mod follower;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod node;
mod wire;

use std::collections::BTreeSet;

use alloy_primitives::{B256, FixedBytes, hex};
use serde::{Deserialize, Serialize};

pub use self::client::{CallError, Client};
pub(crate) use self::follower::Follower;
pub(crate) use self::node::Node;
pub use self::node::Properties;

/// The 20 bytes that name a block or a transaction. Where a block has a hash, this is its start.
pub type Id = FixedBytes<20>;

/// Which of the three chains it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Network {
    Golos,
    Hive,
    Steem,
}

/// An operation in a transaction. Virtual ones are in no block.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operation {
    /// Such as `vote`, without `_operation`.
    pub name: Box<str>,
    /// Its fields, as the node gives them.
    pub json: Box<str>,
    /// The position of its transaction in the block.
    pub transaction_index: u32,
    /// Its own position in that.
    pub index: u32,
    /// Golos does not give it.
    pub transaction_id: Option<Id>,
}

/// Names of operations. `*` is any.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Operations(pub BTreeSet<String>);

impl Network {
    /// What is signed with each transaction.
    pub fn chain_id(self) -> B256 {
        match self {
            Self::Golos => {
                B256::new(hex!("782a3039b478c839e4cb0c941ff4eaeb7df40bdd68bd441afd444b9da763de12"))
            }
            Self::Hive => B256::right_padding_from(&hex!("beeab0de")),
            Self::Steem => B256::ZERO,
        }
    }

    /// The start of that as a number, which stands where an EVM chain has its id.
    pub fn id(self) -> u64 {
        u32::from_be_bytes(self.chain_id().0.as_chunks().0[0]).into()
    }

    /// The reverse.
    pub fn with_id(id: u64) -> Option<Self> {
        [Self::Golos, Self::Hive, Self::Steem].into_iter().find(|network| network.id() == id)
    }
}

impl Operations {
    /// Every operation.
    pub fn all() -> Self {
        Self(["*".into()].into())
    }

    pub(crate) fn include(&self, name: &str) -> bool {
        self.0.contains(name) || self.0.contains("*")
    }

    pub(crate) fn cover(&self, other: &Self) -> bool {
        other.0.iter().all(|name| self.include(name))
    }
}

pub(crate) fn spell_id(hash: B256) -> String {
    hex::encode(&hash[..20])
}
