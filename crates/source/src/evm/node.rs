//! One EVM endpoint: its headers, and what has been learned about it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use alloy_primitives::B256;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::width::Width;
use super::wire::{Header, Quantity, hex};
use crate::rpc::{Call, Cause, Endpoint, Failure, lock};
use crate::{BlockId, Chain, Health, RpcUrl};

const SUBSCRIBE: &str = r#"{"jsonrpc":"2.0","id":0,"method":"eth_subscribe","params":["newHeads"]}"#;
/// More heights in a row without a block than this are taken for a node that lags.
const MAX_NULL_ROUNDS: u64 = 64;

pub(crate) struct Node {
    pub(super) endpoint: Endpoint,
    pub(super) width: Mutex<Width>,
    /// The most logs in one reply so far, by range and by hash. A hidden cap cannot be lower.
    pub(super) most_logs: [AtomicUsize; 2],
    /// Whether it has ever given a block's receipts.
    pub(super) has_receipts: AtomicBool,
    /// Whether it has ever known the tag `finalized`.
    pub(super) has_finalized_tag: AtomicBool,
    /// Whether `eth_call` takes a block's hash, once a call has worked.
    pub(super) calls_by_hash: OnceLock<bool>,
    /// Whether it has ever shown a head that was then reached.
    pub(super) was_reached: AtomicBool,
    warnings: Mutex<HashSet<&'static str>>,
    /// The last head of this node that was acted on.
    pub(super) last_head: Mutex<B256>,
    health: Arc<Health>,
    is_checked: AtomicBool,
}

impl AsRef<Endpoint> for Node {
    fn as_ref(&self) -> &Endpoint {
        &self.endpoint
    }
}

pub(super) fn header_call(tag: &str) -> Call {
    Call::new("eth_getBlockByNumber", json!([tag, false]))
}

impl Node {
    pub(crate) fn new(url: RpcUrl, chain: &Chain, health: Arc<Health>) -> Result<Self, Failure> {
        Ok(Self {
            endpoint: Endpoint::new(url, Some(SUBSCRIBE), chain.rate_limit, chain.timing)?,
            width: Mutex::default(),
            most_logs: Default::default(),
            has_receipts: AtomicBool::default(),
            has_finalized_tag: AtomicBool::default(),
            calls_by_hash: OnceLock::new(),
            was_reached: AtomicBool::default(),
            warnings: Mutex::default(),
            last_head: Mutex::default(),
            health,
            is_checked: AtomicBool::default(),
        })
    }

    /// Shows a lasting trait of this node the first time that it matters.
    pub(super) fn warn_once(&self, topic: &'static str, details: impl std::fmt::Display) {
        if lock(&self.warnings).insert(topic) {
            tracing::warn!("{}: {topic}: {details}", self.endpoint.url);
        }
    }

    /// A call whose result is never null on a node that has the block.
    pub(super) async fn require<T: DeserializeOwned>(&self, call: &Call) -> Result<T, Failure> {
        let result = self.endpoint.call(call).await?;
        result.ok_or_else(|| Failure::lagging(format!("{}: the result is null", call.method)))
    }

    pub(crate) async fn check_chain_id(&self) -> Result<(), Failure> {
        if !self.is_checked.load(Relaxed) {
            let Quantity(id) = self.require(&Call::new("eth_chainId", json!([]))).await?;
            self.health.check_id(&self.endpoint.url, id)?;
            self.is_checked.store(true, Relaxed);
        }
        Ok(())
    }

    /// The URL may lead to another node once it is back.
    pub(super) fn forget(&self) {
        self.is_checked.store(false, Relaxed);
    }

    pub(super) async fn head(&self) -> Result<Header, Failure> {
        self.check_chain_id().await?;
        self.require(&header_call("latest")).await
    }

    /// `None` if the node lacks the block, or if the height has none, as happens on Filecoin.
    pub(super) async fn header(&self, number: u64) -> Result<Option<Header>, Failure> {
        match self.endpoint.call::<Header>(&header_call(&hex(number))).await {
            Err(failure) if failure.message.contains("null round") => Ok(None),
            outcome => Ok(outcome?.filter(|header| header.number == number)),
        }
    }

    /// The first block at any of these heights.
    pub(super) async fn first_header(&self, heights: impl Iterator<Item = u64>) -> Result<Header, Failure> {
        let mut first = None;
        for number in heights.take(MAX_NULL_ROUNDS as usize) {
            first.get_or_insert(number);
            if let Some(header) = self.header(number).await? {
                return Ok(header);
            }
        }
        Err(Failure::lagging(format!("it has no block {}", first.unwrap_or_default())))
    }

    /// Fails unless all these blocks are canonical at one moment.
    pub(super) async fn check_together(&self, blocks: &[BlockId]) -> Result<(), Failure> {
        let calls: Vec<_> = blocks.iter().map(|block| header_call(&hex(block.number))).collect();
        let headers = self.endpoint.batch::<Header>(&calls).await?;
        match blocks
            .iter()
            .zip(headers)
            .find(|(block, header)| header.map(|header| header.id()) != Some(**block))
        {
            Some((block, _)) => {
                Err(Failure::lagging(format!("block {} changed while it was read", block.number)))
            }
            None => Ok(()),
        }
    }

    /// Whether the block is on the chain that ends at `head`.
    pub(super) async fn is_canonical(&self, block: BlockId, head: &Header) -> Result<bool, Failure> {
        let mut header = match block {
            block if block.number > head.number => {
                return Err(Failure::lagging(format!("it has no block {}", block.number)));
            }
            block if block.hash == head.parent_hash => return Ok(true),
            block if block.number == head.number => *head,
            block => self.first_header(block.number..=head.number).await?,
        };
        // A null answer may be lag or a height without a block. Only the parents can tell.
        while header.number > block.number {
            header = self.parent(&header).await?;
        }
        Ok(header.hash == block.hash)
    }

    pub(super) async fn parent(&self, child: &Header) -> Result<Header, Failure> {
        let parent: Header =
            self.require(&Call::new("eth_getBlockByHash", json!([child.parent_hash, false]))).await?;
        if parent.number >= child.number {
            return Err(Failure::new(Cause::Unavailable, "a block's parent is not below it"));
        }
        Ok(parent)
    }
}
