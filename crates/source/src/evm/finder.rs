//! Finds out what has become of transactions.

use std::collections::HashMap;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U256, keccak256};
use futures_util::future::try_join_all;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Receipt;
use super::node::{Node, header_call};
use super::wire::{Header, Quantity, hex};
use crate::BlockId;
use crate::rpc::{Call, Cause, Failure, Pool};

/// Asks the nodes of one chain.
#[derive(Clone)]
pub struct Finder(pub(crate) Arc<Pool<Node>>);

/// Who sent a transaction, and what for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sent {
    /// The sender.
    pub from: Address,
    /// No two of a sender's transactions on one fork share it. Some of the system have none.
    pub nonce: Option<u64>,
    /// The same for two transactions that differ only in their fees.
    pub intent: B256,
}

/// A transaction to find.
#[derive(Clone, Copy)]
pub struct Wanted {
    /// Its hash.
    pub hash: B256,
    /// If it has been seen before. Then another transaction with its nonce is looked for too, up to `tip`.
    pub sent: Option<Sent>,
    /// The last block of the fork that the asker is on.
    pub tip: Option<BlockId>,
}

/// What a node knows of a transaction.
#[derive(Clone, Debug, Default)]
pub struct Sighting {
    /// If it has the transaction.
    pub sent: Option<Sent>,
    /// Whether that waits to be mined.
    pub is_pending: bool,
    /// Where it was mined, or another with its nonce.
    pub inclusion: Option<Inclusion>,
    /// Whether the asker's tip is on the node's chain.
    pub has_tip: bool,
}

/// A transaction in a block.
#[derive(Clone, Debug)]
pub struct Inclusion {
    /// The block.
    pub block: BlockId,
    /// Its time in seconds.
    pub timestamp: u64,
    /// Who sent it.
    pub sent: Sent,
    /// What came of it, with its hash.
    pub receipt: Arc<Receipt>,
}

/// A block, the hash of a transaction in it, and who sent that.
type Place = (BlockId, B256, Sent);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WireTransaction {
    hash: B256,
    #[serde(default)]
    from: Address,
    nonce: Option<U256>,
    to: Option<Address>,
    value: Option<U256>,
    input: Option<Bytes>,
    block_hash: Option<B256>,
    block_number: Option<Quantity>,
}

#[derive(Deserialize)]
struct FullBlock {
    transactions: Vec<WireTransaction>,
}

impl WireTransaction {
    fn sent(&self) -> Sent {
        let (to, value) = (self.to.unwrap_or_default(), self.value.unwrap_or_default().to_be_bytes::<32>());
        // Where a chain keeps the call elsewhere, no two count as the same.
        let intent =
            self.input.as_ref().map_or(self.hash, |input| keccak256([&to[..], &value, input].concat()));
        Sent { from: self.from, nonce: self.nonce.and_then(|nonce| nonce.try_into().ok()), intent }
    }

    fn block(&self) -> Option<BlockId> {
        let hash = self.block_hash.filter(|hash| !hash.is_zero())?;
        Some(BlockId { number: self.block_number?.0, hash })
    }
}

impl Receipt {
    /// Before Byzantium, a receipt did not say.
    pub fn has_succeeded(&self) -> bool {
        self.status.is_none_or(|status| !status.is_zero())
    }
}

impl Finder {
    /// A sighting for each, in a few batches. A second endpoint is tried if the first fails.
    pub async fn find(&self, wanted: &[Wanted]) -> Result<Vec<Sighting>, String> {
        let first = self.0.pick(None).await;
        match first.node.sightings(wanted).await {
            Ok(sightings) => Ok(sightings),
            Err(_) => {
                let second = self.0.pick(Some(&first.node)).await;
                second
                    .node
                    .sightings(wanted)
                    .await
                    .map_err(|failure| format!("{}: {failure}", second.node.endpoint.url))
            }
        }
    }
}

impl Node {
    pub(super) async fn senders(&self, block: BlockId) -> Result<Vec<(B256, Sent)>, Failure> {
        let call = Call { is_slow: true, ..Call::new("eth_getBlockByHash", json!([block.hash, true])) };
        let block: FullBlock = self.require(&call).await?;
        Ok(block.transactions.iter().map(|transaction| (transaction.hash, transaction.sent())).collect())
    }

    async fn sightings(&self, wanted: &[Wanted]) -> Result<Vec<Sighting>, Failure> {
        self.check_chain_id().await?;
        let calls: Vec<_> =
            wanted.iter().map(|it| Call::new("eth_getTransactionByHash", json!([it.hash]))).collect();
        let found = self.endpoint.batch::<WireTransaction>(&calls).await?;
        let place = async |(wanted, found): (&Wanted, &Option<WireTransaction>)| match found {
            Some(found) => Ok(found.block().map(|block| (block, wanted.hash, found.sent()))),
            None => self.replacement(wanted).await,
        };
        let places = try_join_all(wanted.iter().zip(&found).map(place).collect::<Vec<_>>()).await?;

        let receipts: Vec<_> = places
            .iter()
            .flatten()
            .map(|(_, hash, _)| Call::new("eth_getTransactionReceipt", json!([hash])))
            .collect();
        let blocks =
            places.iter().flatten().map(|(block, ..)| *block).chain(wanted.iter().filter_map(|it| it.tip));
        let mut heights: Vec<_> = blocks.map(|block| block.number).collect();
        heights.sort_unstable();
        heights.dedup();
        let headers: Vec<_> = heights.iter().map(|height| header_call(&hex(*height))).collect();
        let (receipts, headers) = tokio::try_join!(
            self.endpoint.batch::<Arc<Receipt>>(&receipts),
            self.endpoint.batch::<Header>(&headers)
        )?;
        let canonical: HashMap<_, _> =
            headers.into_iter().flatten().map(|header| (header.id(), header.timestamp)).collect();

        let mut receipts = receipts.into_iter();
        let sighting = |((wanted, found), place): ((&Wanted, Option<WireTransaction>), Option<Place>)| {
            let inclusion = place.and_then(|(block, _, sent)| {
                let receipt = receipts.next()?.filter(|receipt| receipt.block_hash == Some(block.hash))?;
                Some(Inclusion { block, timestamp: *canonical.get(&block)?, sent, receipt })
            });
            Sighting {
                sent: found.as_ref().map(WireTransaction::sent),
                // One that is in a block and has no receipt yet is on its way.
                is_pending: inclusion.is_none()
                    && found.is_some_and(|it| it.block().is_none_or(|block| canonical.contains_key(&block))),
                inclusion,
                has_tip: wanted.tip.is_none_or(|tip| canonical.contains_key(&tip)),
            }
        };
        Ok(wanted.iter().zip(found).zip(places).map(sighting).collect())
    }

    /// Finds the block that used its nonce: back from the tip in ever longer steps, and then by halves.
    async fn replacement(&self, wanted: &Wanted) -> Result<Option<Place>, Failure> {
        let (Some(Sent { from, nonce: Some(nonce), .. }), Some(tip)) = (wanted.sent, wanted.tip) else {
            return Ok(None);
        };
        let is_used_at = async |height: u64| {
            let count = self
                .require::<Quantity>(&Call::new("eth_getTransactionCount", json!([from, hex(height)])))
                .await;
            count.map(|Quantity(count)| count > nonce)
        };
        let search = async {
            if !is_used_at(tip.number).await? {
                return Ok(None);
            }
            let (mut free, mut used, mut step) = (0, tip.number, 1);
            while used - free > 1 {
                let probe = used.saturating_sub(step).max(free.midpoint(used));
                (free, used, step) = if is_used_at(probe).await? {
                    (free, probe, 2 * step)
                } else {
                    (probe, used, u64::MAX / 4)
                };
                step = step.min(u64::MAX / 4);
            }
            let block = self.first_header(used..=tip.number).await?.id();
            let mut senders = self.senders(block).await?.into_iter();
            Ok(senders
                .find(|(_, it)| (it.from, it.nonce) == (from, Some(nonce)))
                .map(|(hash, sent)| (block, hash, sent)))
        };
        match search.await {
            // Without the old state it cannot be known, and the transaction counts as unseen.
            Err(Failure { cause: Cause::Pruned | Cause::Refused, .. }) => Ok(None),
            outcome => outcome,
        }
    }
}
