//! What a source tells the engine.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};

use alloy_primitives::B256;
use serde::{Deserialize, Serialize};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::RpcUrl;
use crate::evm::{Event, Log};
use crate::graphene::Operation;
use crate::rpc::{Cause, Failure, lock};

/// How much of one chain may wait for the engine.
const QUEUE_BYTES: usize = 16 << 20;

/// A change of one chain. Applying them in order gives the canonical chain.
#[derive(Debug)]
pub enum Update {
    /// The next blocks, which will never be undone. No unfinalized block comes before them.
    Final {
        /// Those that have a wanted log. On a Graphene chain, all.
        blocks: Vec<Block>,
        /// The last height that was searched.
        through: u64,
        /// A final block at or above `through`, on the same fork.
        anchor: BlockId,
    },
    /// The next blocks, which may be undone: those with a wanted log, and the last one searched.
    Recent(Vec<Arc<Block>>),
    /// The recent blocks from this height up are to be undone.
    Reorg(u64),
    /// This recent block and those before it will never be undone.
    Finalized(BlockId),
    /// All up to the head or the end has been sent. It comes once.
    CaughtUp,
    /// This final block left the chain, so what was made from it cannot be mended. Nothing follows.
    Diverged(BlockId),
    /// No retry can help. Nothing follows.
    Failed(String),
}

/// Why a follower's step was cut short. What it had sent by then stands.
pub(crate) enum Interruption {
    Failure(Failure),
    /// Nothing can follow this.
    Last(Update),
}

/// A block on one fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BlockId {
    /// Its height.
    pub number: u64,
    /// Its hash.
    pub hash: B256,
}

/// A block with the logs or operations that the project wants. What is serialized is raw, and has to be decoded again.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Block {
    /// Its height.
    pub number: u64,
    /// Its hash.
    pub hash: B256,
    /// Seconds since 1970.
    pub timestamp: u64,
    /// In chain order, each once.
    pub logs: Vec<Log>,
    /// Those of a Graphene chain, in order.
    pub operations: Vec<Operation>,
    /// What the logs decode to, in their order.
    #[serde(skip)]
    pub events: Vec<Event>,
    /// Logs that have a wanted event's signature but fit no wanted event.
    #[serde(skip)]
    pub undecodable: Vec<usize>,
}

/// What the engine has already applied, for a source to go on from.
#[derive(Default)]
pub struct Resume {
    /// The last height that is applied for good.
    pub finalized_height: Option<u64>,
    /// The anchor of the last [`Update::Final`], or the last block that was finalized.
    pub anchor: Option<BlockId>,
    /// The blocks above `finalized_height`, oldest first.
    pub recent: Vec<Arc<Block>>,
}

/// An update on its way. Dropping it makes room for more.
pub struct Envelope {
    /// The number that the [`Outbox`] was given.
    pub chain: usize,
    /// What happened.
    pub update: Update,
    /// The update's share of the queue.
    pub room: OwnedSemaphorePermit,
}

/// One chain's end of the queue to the engine, bounded in bytes.
pub struct Outbox {
    chain: usize,
    sender: mpsc::Sender<Envelope>,
    room: Arc<Semaphore>,
}

/// How a source is doing, for anyone to read at any time.
#[derive(Default)]
pub struct Health {
    pub(crate) chain_id: OnceLock<u64>,
    /// One more than the head, so that zero is unknown.
    blocks: AtomicU64,
    problem: Mutex<Option<String>>,
    pub(crate) endpoints: OnceLock<Vec<(String, Arc<Traffic>)>>,
    reorgs: Mutex<Vec<RangeInclusive<u64>>>,
    pub(crate) repairs: AtomicU64,
}

/// What one endpoint has been asked.
#[derive(Default)]
pub struct Traffic {
    /// Each call of a batch counts.
    pub calls: AtomicU64,
    /// Requests and calls that failed.
    pub errors: AtomicU64,
    /// Whether the last request did.
    pub is_failing: AtomicBool,
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        if failure.cause == Cause::WrongChain {
            Self::Last(Update::Failed(failure.message))
        } else {
            Self::Failure(failure)
        }
    }
}

impl Block {
    /// Its number and hash.
    pub fn id(&self) -> BlockId {
        BlockId { number: self.number, hash: self.hash }
    }

    /// About how much memory it takes once decoded.
    pub(crate) fn size(&self) -> usize {
        let logs = self.logs.iter().map(|log| 2 * (size_of::<Log>() + log.data.len()));
        let operations =
            self.operations.iter().map(|operation| 2 * size_of::<Operation>() + operation.json.len());
        2 * size_of::<Self>() + logs.chain(operations).sum::<usize>()
    }
}

impl Outbox {
    /// Sends to `sender`, marking each update with `chain`.
    pub fn new(chain: usize, sender: mpsc::Sender<Envelope>) -> Self {
        Self { chain, sender, room: Arc::new(Semaphore::new(QUEUE_BYTES)) }
    }

    /// Waits for room. An engine that is gone also ends its sources, so that is no error.
    pub(crate) async fn send(&self, update: Update) {
        let size = match &update {
            Update::Final { blocks, .. } => blocks.iter().map(Block::size).sum(),
            Update::Recent(blocks) => blocks.iter().map(|block| block.size()).sum(),
            _ => 0,
        };
        if let Ok(room) = self.room.clone().acquire_many_owned(size.clamp(1024, QUEUE_BYTES) as u32).await {
            let _ = self.sender.send(Envelope { chain: self.chain, update, room });
        }
    }
}

impl Health {
    /// The chain's id. It is known before the first block is sent.
    pub fn chain_id(&self) -> Option<u64> {
        self.chain_id.get().copied()
    }

    /// The newest block that a node has shown.
    pub fn head(&self) -> Option<u64> {
        self.blocks.load(Ordering::Relaxed).checked_sub(1)
    }

    /// Why the last attempt to advance failed, if it did.
    pub fn problem(&self) -> Option<String> {
        self.problem.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The scheme, host and port of each endpoint, with its traffic.
    pub fn endpoints(&self) -> &[(String, Arc<Traffic>)] {
        self.endpoints.get().map_or(&[], Vec::as_slice)
    }

    /// How often blocks were sent again because a node had lost logs.
    pub fn repairs(&self) -> u64 {
        self.repairs.load(Ordering::Relaxed)
    }

    /// The heights of each reorg since the last call.
    pub fn take_reorgs(&self) -> Vec<RangeInclusive<u64>> {
        std::mem::take(&mut lock(&self.reorgs))
    }

    pub(crate) fn note_reorg(&self, chain: &str, first: u64, last: u64) {
        tracing::info!("{chain}: reorg: blocks {first} to {last} are undone");
        lock(&self.reorgs).push(first..=last);
    }

    /// Fails if this endpoint serves another chain than the others.
    pub(crate) fn check_id(&self, url: &RpcUrl, id: u64) -> Result<(), Failure> {
        match *self.chain_id.get_or_init(|| id) {
            expected if expected == id => Ok(()),
            expected => Err(Failure::new(
                Cause::WrongChain,
                format!("{url} serves the chain with id {id}, not {expected}"),
            )),
        }
    }

    pub(crate) fn set_head(&self, head: u64) {
        self.blocks.store(head.saturating_add(1), Ordering::Relaxed);
    }

    pub(crate) fn set_problem(&self, problem: Option<String>) {
        *self.problem.lock().unwrap_or_else(PoisonError::into_inner) = problem;
    }
}
