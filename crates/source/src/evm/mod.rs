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
mod inquiry;
mod logs;
mod node;
mod offline;
mod scope;
mod width;
mod wire;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use tokio::runtime::Handle;
use tokio::time::timeout;

pub use self::abi::{
    Abi, AbiType, Arg, EventType, FunctionType, Param, cause_of, decode, encode, parse_params,
};
pub use self::contracts::{Addresses, Contracts, Subscription, Topics};
pub use self::finality::Finality;
pub use self::finder::{Finder, Inclusion, Sent, Sighting, Wanted};
use self::follower::Follower;
pub use self::inquiry::{Answer, Bounds, Inquirer, Question, Receipt, ReceiptLog, Transaction};
use self::node::Node;
pub(crate) use self::scope::Scope;
use crate::rpc::{Cause, Failure, Member, Pool};
use crate::{Block, Health, Outbox, Resume, RpcUrl, Timing, Update};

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

/// One chain and what is wanted from it.
#[derive(Clone)]
pub struct Chain {
    /// The name in the config.
    pub name: String,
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

/// A chain's endpoints, ready to be read.
pub struct Source {
    chain: Chain,
    pool: Arc<Pool<Node>>,
}

impl Source {
    /// Connects to nothing yet.
    pub fn new(chain: Chain) -> Result<Self, String> {
        let health = Arc::new(Health::default());
        if let Some(id) = chain.id {
            health.chain_id.get_or_init(|| id);
        }
        let nodes = chain.urls.iter().map(|url| Node::new(url.clone(), &chain, health.clone()));
        let nodes = nodes.collect::<Result<_, _>>().map_err(|failure| failure.message)?;
        Ok(Self { pool: Arc::new(Pool::new(chain.name.clone(), nodes, chain.timing, health)), chain })
    }

    /// How it is doing.
    pub fn health(&self) -> Arc<Health> {
        self.pool.health.clone()
    }

    /// For what handlers ask of this chain. It works on `runtime`.
    pub fn inquirer(&self, runtime: &Handle) -> Inquirer {
        Inquirer::new(&self.chain, self.pool.clone(), runtime.clone())
    }

    /// For finding transactions on this chain, unless it has no node.
    pub fn finder(&self) -> Option<Finder> {
        (!self.chain.urls.is_empty()).then(|| Finder(self.pool.clone()))
    }

    /// Asks each endpoint for its chain's id, and fails if one has another. An endpoint that does
    /// not answer soon is checked before its first use.
    pub async fn check_endpoints(&self) -> Result<(), String> {
        let patience = self.chain.timing.request / 15;
        let silent = Failure::new(Cause::TimedOut, format!("no answer within {patience:?}"));
        let check = async |member: &Arc<Member<Node>>| {
            match timeout(patience, member.node.check_chain_id()).await.unwrap_or(Err(silent.clone())) {
                Err(failure) if failure.cause == Cause::WrongChain => return Err(failure.message),
                Err(failure) => self.pool.failed(member, &failure),
                Ok(()) => {}
            }
            Ok(())
        };
        try_join_all(self.pool.members().iter().map(check)).await.map(drop)
    }

    /// Holds the endpoints to the id of the chain that was indexed before.
    pub fn expect_id(&self, stored: u64) -> Result<(), String> {
        match *self.pool.health.chain_id.get_or_init(|| stored) {
            id if id == stored => Ok(()),
            id => Err(format!("the database holds the chain with id {stored}, not {id}")),
        }
    }

    /// Sends updates until the end is final, or for ever.
    pub async fn run(self, resume: Resume, outbox: Outbox) {
        if !self.chain.urls.is_empty() {
            return Follower::new(self.chain, self.pool, resume, outbox).run().await;
        }
        let outcome = self.chain.replay(&self.pool.health, resume, &outbox).await;
        outbox.send(outcome.map_or_else(Update::Failed, |()| Update::CaughtUp)).await;
    }

    /// One decoded block, from the first endpoint that has it. The archive has no block without wanted logs.
    pub async fn block(&self, number: u64) -> Result<Option<Block>, String> {
        let mut outcome = Ok(None);
        for Member { node, .. } in self.pool.members().iter().map(|member| &**member) {
            let search = async {
                let head = node.head().await?.number;
                if head < number {
                    return Err(Failure::lagging(format!("it is at block {head}")));
                }
                node.search_block(&self.chain.contracts, &node.first_header([number].into_iter()).await?)
                    .await
            };
            match search.await {
                Ok(block) => return Ok(Some(block)),
                Err(failure) => outcome = Err(format!("{}: {failure}", node.endpoint.url)),
            }
        }
        outcome.and_then(|_: Option<Block>| {
            let (blocks, ..) =
                self.chain.read_offline(&mut self.chain.open_archive(&self.pool.health)?, number)?;
            Ok(blocks.into_iter().find(|block| block.number == number))
        })
    }
}
