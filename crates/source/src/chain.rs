//! What a project says of one chain.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::B256;

use crate::evm::{Addresses, Contracts};
use crate::graphene::{self, Operations};
use crate::{RpcUrl, Timing};

/// One chain and what is wanted from it.
#[derive(Clone)]
pub struct Chain {
    /// The name in the config.
    pub name: String,
    /// What it is.
    pub kind: Kind,
    /// The id that every endpoint must report. Without it, they must agree.
    pub id: Option<u64>,
    /// The endpoints. With none, the chain is replayed from its archive.
    pub urls: Vec<RpcUrl>,
    /// The folder that keeps its final blocks.
    pub archive: Option<PathBuf>,
    /// The most calls a second to each endpoint.
    pub rate_limit: Option<f64>,
    /// Which blocks will never be undone.
    pub finality: Finality,
    /// The first block.
    pub start: u64,
    /// The last block.
    pub end: Option<u64>,
    /// Where each contract is, by its name.
    pub deployments: BTreeMap<String, Addresses>,
    /// The wanted events.
    pub contracts: Arc<Contracts>,
    /// How long to wait for things.
    pub timing: Timing,
}

/// A family of chains.
#[derive(Clone)]
pub enum Kind {
    /// What is wanted of it is in [`Chain::contracts`].
    Evm,
    /// Golos, Hive or Steem, with the wanted operations.
    Graphene(Arc<Operations>),
}

/// When a block counts as final.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Finality {
    /// When the node says so.
    #[default]
    Finalized,
    /// When this many blocks follow it.
    Depth(u64),
}

impl Kind {
    /// The hash of a block, as the chain's nodes spell it.
    pub fn spell(&self, hash: B256) -> String {
        match self {
            Self::Evm => hash.to_string(),
            Self::Graphene(_) => graphene::spell_id(hash),
        }
    }

    pub(crate) fn operations(&self) -> Option<&Arc<Operations>> {
        if let Self::Graphene(operations) = self { Some(operations) } else { None }
    }
}
