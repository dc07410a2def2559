//! Reads the wanted logs from one node, and believes as little as it can.

use std::ops::RangeInclusive;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::future::try_join_all;
use serde_json::{Value as Json, json};

use super::contracts::Contracts;
use super::filter::LogFilter;
use super::node::{Node, header_call};
use super::wire::{Header, HeaderOrLogs, Receipt, WireLog, hex};
use crate::rpc::{Call, Cause, Failure, MAX_REPLY_BYTES, lock};
use crate::{Block, BlockId};

/// A larger reply for several blocks is dropped unread, and fewer are asked for.
const MAX_RANGE_REPLY_BYTES: usize = 8 << 20;
/// No node is known to cut replies shorter than this.
const LEAST_HIDDEN_CAP: usize = 16;
/// Below this, two blocks often have the same number of logs by chance.
const LEAST_LIKELY_CAP: usize = 250;

/// Which blocks to search.
#[derive(Clone)]
pub(super) enum Search {
    /// By hash, so a node that lacks the block has to say so.
    Block(Header),
    /// By height. A `witness` at or above the range is asked for in the same
    /// batch: it shows that whichever node answered had those blocks, on that fork.
    Range { heights: RangeInclusive<u64>, witness: BlockId },
}

/// What a search of a range came to.
pub(super) enum Found {
    /// The decoded blocks that have wanted logs, and whether wider searches are to come.
    Blocks(Vec<Block>, bool),
    /// The node's width has been narrowed: cut the range again.
    TooWide,
}

impl Search {
    fn heights(&self) -> RangeInclusive<u64> {
        match self {
            Self::Block(header) => header.number..=header.number,
            Self::Range { heights, .. } => heights.clone(),
        }
    }

    fn call(&self, filter: &LogFilter) -> Call {
        let mut query = match self {
            Self::Block(header) => json!({ "blockHash": header.hash }),
            Self::Range { heights, .. } => {
                json!({ "fromBlock": hex(*heights.start()), "toBlock": hex(*heights.end()) })
            }
        };
        filter.add_to(&mut query);
        let is_one_block = self.heights().start() == self.heights().end();
        let max_reply_bytes = if is_one_block { MAX_REPLY_BYTES } else { MAX_RANGE_REPLY_BYTES };
        Call { is_slow: true, max_reply_bytes, ..Call::new("eth_getLogs", Json::Array(vec![query])) }
    }
}

impl Node {
    /// Searches heights that the node's width allows, and adapts that width.
    pub(super) async fn search_range(
        &self,
        contracts: &Contracts,
        heights: RangeInclusive<u64>,
        witness: BlockId,
    ) -> Result<Found, Failure> {
        self.check_chain_id().await?;
        let logs = match self.logs(contracts, &Search::Range { heights: heights.clone(), witness }).await {
            Ok(logs) => logs,
            Err(failure) if heights.start() == heights.end() => return Err(failure),
            Err(failure) => {
                // Gateways also answer a heavy search with an error page, or not at all.
                if matches!(failure.cause, Cause::Refused | Cause::TimedOut | Cause::Unavailable) {
                    let hint = if failure.cause == Cause::Refused { &failure.message } else { "" };
                    lock(&self.width).refused(&heights, hint);
                } else if failure.cause == Cause::RateLimited(None) {
                    lock(&self.width).throttled(&heights);
                }
                return if failure.cause == Cause::Refused { Ok(Found::TooWide) } else { Err(failure) };
            }
        };
        let is_growing = lock(&self.width).succeeded(&heights, logs.len());
        let mut blocks = group(logs, contracts, &heights)?;
        self.add_timestamps(&mut blocks).await?;
        blocks.iter_mut().for_each(|block| contracts.decode(block));
        Ok(Found::Blocks(blocks, is_growing))
    }

    /// Searches all of `heights`, one request after another.
    pub(super) async fn search_all(
        &self,
        contracts: &Contracts,
        mut heights: RangeInclusive<u64>,
        witness: BlockId,
    ) -> Result<Vec<Block>, Failure> {
        let (mut all, mut misses) = (Vec::new(), 0);
        while !heights.is_empty() {
            let part = lock(&self.width).cut(&heights);
            match self.search_range(contracts, part.clone(), witness).await {
                Ok(Found::Blocks(blocks, _)) => {
                    all.extend(blocks);
                    (heights, misses) = (part.end() + 1..=*heights.end(), 0);
                }
                Ok(Found::TooWide) => {}
                // One backend that lags, or one rate limit in unknown words, must not cost all that has been read.
                Err(failure) if matches!(failure.cause, Cause::Lagging | Cause::Refused) && misses < 2 => {
                    misses += 1
                }
                Err(failure) => return Err(failure),
            }
        }
        Ok(all)
    }

    /// The decoded block at a height.
    pub(crate) async fn block(&self, contracts: &Contracts, number: u64) -> Result<Block, Failure> {
        let head = self.head().await?.number;
        if head < number {
            return Err(Failure::lagging(format!("it is at block {head}")));
        }
        self.search_block(contracts, &self.first_header([number].into_iter()).await?).await
    }

    /// One decoded block, with or without logs.
    pub(super) async fn search_block(
        &self,
        contracts: &Contracts,
        header: &Header,
    ) -> Result<Block, Failure> {
        let search = Search::Block(*header);
        let found = group(self.logs(contracts, &search).await?, contracts, &search.heights())?.pop();
        if found.as_ref().is_some_and(|block| block.hash != header.hash) {
            return Err(Failure::lagging(format!(
                "the logs of block {} are from another fork",
                header.number
            )));
        }
        let mut block = Block { logs: found.map(|block| block.logs).unwrap_or_default(), ..header.into() };
        contracts.decode(&mut block);
        Ok(block)
    }

    async fn logs(&self, contracts: &Contracts, search: &Search) -> Result<Vec<WireLog>, Failure> {
        let heights = search.heights();
        let replies =
            try_join_all(contracts.filters(&heights).map(|filter| self.all_logs(filter, search))).await;
        match replies {
            Ok(mut replies) if replies.len() == 1 => Ok(replies.swap_remove(0)),
            Ok(replies) => Ok(replies.into_iter().flatten().collect()),
            // One block cannot be narrowed, but its receipts hold the same logs.
            Err(failure) if failure.cause == Cause::Refused && heights.start() == heights.end() => {
                let logs =
                    self.logs_of_receipts(search).await.ok().flatten().ok_or_else(|| failure.clone())?;
                self.warn_once(
                    "it refused the logs of a single block, so receipts are read, which is slow",
                    failure,
                );
                Ok(logs)
            }
            Err(failure) => Err(failure),
        }
    }

    /// Some nodes cut a reply short without a word. Only the longest reply so far can have met such a cap.
    async fn all_logs(&self, filter: &LogFilter, search: &Search) -> Result<Vec<WireLog>, Failure> {
        let most_logs = &self.most_logs[usize::from(matches!(search, Search::Block(_)))];
        let reply = self.request_logs(filter, search).await?;
        // Duplicates may count towards a cap, but they do not show that it is higher.
        let (length, logs) = (reply.len(), tidy(reply));
        if length < most_logs.load(Relaxed).max(LEAST_HIDDEN_CAP) {
            return Ok(logs);
        }
        let (first, last) = search.heights().into_inner();
        let last_found = logs.iter().map(|log| log.block_number).max().unwrap_or(last).clamp(first, last);
        let in_last_found = logs.iter().filter(|log| log.block_number >= last_found).count();
        let is_as_long_as_before = most_logs.fetch_max(logs.len(), Relaxed) == logs.len();
        let (Search::Range { witness, .. }, true) = (search, first < last) else {
            let mut all = match self.logs_of_receipts(search).await {
                Ok(all) => all.unwrap_or_default(),
                // Many endpoints do not offer receipts, and they say so in many ways.
                Err(failure) if failure.cause == Cause::Refused || !self.has_receipts.load(Relaxed) => {
                    Vec::new()
                }
                Err(failure) => return Err(failure),
            };
            if all.is_empty() && is_as_long_as_before && logs.len() >= LEAST_LIKELY_CAP {
                self.warn_once(
                    "it may cut replies short, and gives no receipts to check",
                    format!("block {first} has {} logs", logs.len()),
                );
            }
            all.retain(|log| filter.matches(&log.address, &log.topics));
            let all = tidy(all);
            return Ok(if all.len() > logs.len() { all } else { logs });
        };
        let tail = Search::Range { heights: last_found..=last, witness: *witness };
        if in_last_found == logs.len() || tidy(self.request_logs(filter, &tail).await?).len() > in_last_found
        {
            return Err(Failure::new(Cause::Refused, "eth_getLogs: the reply may be cut short"));
        }
        Ok(logs)
    }

    async fn request_logs(&self, filter: &LogFilter, search: &Search) -> Result<Vec<WireLog>, Failure> {
        let Search::Range { witness, .. } = search else {
            return self.require(&search.call(filter)).await;
        };
        let calls = [header_call(&hex(witness.number)), search.call(filter)];
        match self.endpoint.together(&calls).await? {
            [Some(HeaderOrLogs::Header(header)), Some(HeaderOrLogs::Logs(logs))]
                if header.id() == *witness =>
            {
                Ok(logs)
            }
            [Some(_), Some(_)] => {
                Err(Failure::lagging(format!("block {} changed while it was read", witness.number)))
            }
            _ => Err(Failure::lagging(format!("it has no block {}", witness.number))),
        }
    }

    async fn logs_of_receipts(&self, search: &Search) -> Result<Option<Vec<WireLog>>, Failure> {
        let block = if let Search::Block(header) = search {
            json!(header.hash)
        } else {
            json!(hex(*search.heights().start()))
        };
        let call = Call { is_slow: true, ..Call::new("eth_getBlockReceipts", json!([block])) };
        let receipts: Option<Vec<Receipt>> = self.endpoint.call(&call).await?;
        self.has_receipts.fetch_or(receipts.is_some(), Relaxed);
        Ok(receipts.map(|receipts| receipts.into_iter().flat_map(|receipt| receipt.logs).collect()))
    }

    /// Fetches headers only for blocks whose logs did not say when they were made.
    async fn add_timestamps(&self, blocks: &mut [Block]) -> Result<(), Failure> {
        let undated: Vec<_> = blocks.iter_mut().filter(|block| block.timestamp == 0).collect();
        let calls: Vec<_> = undated.iter().map(|block| header_call(&hex(block.number))).collect();
        for (block, header) in undated.into_iter().zip(self.endpoint.batch::<Header>(&calls).await?) {
            let header = header.filter(|header| header.id() == block.id());
            let mismatch =
                || Failure::lagging(format!("the header of block {} does not match its logs", block.number));
            block.timestamp = header.ok_or_else(mismatch)?.timestamp;
        }
        Ok(())
    }
}

impl From<&Header> for Block {
    fn from(header: &Header) -> Self {
        Self { number: header.number, hash: header.hash, timestamp: header.timestamp, ..Self::default() }
    }
}

/// The logs that stand, in chain order, each once.
fn tidy(mut logs: Vec<WireLog>) -> Vec<WireLog> {
    logs.retain(|log| log.removed != Some(true));
    if !logs.is_sorted_by_key(WireLog::position) {
        logs.sort_by_key(WireLog::position);
    }
    logs.dedup_by_key(|log| (log.position(), log.block_hash));
    logs
}

/// Puts the wanted logs into their blocks.
pub(super) fn group(
    logs: Vec<WireLog>,
    contracts: &Contracts,
    heights: &RangeInclusive<u64>,
) -> Result<Vec<Block>, Failure> {
    let mut logs = tidy(logs);
    logs.retain(|log| {
        heights.contains(&log.block_number) && contracts.wants(log.block_number, &log.address, &log.topics)
    });
    let mut blocks = Vec::new();
    for same_height in logs.chunk_by(|left, right| left.block_number == right.block_number) {
        let WireLog { block_number: number, block_hash: hash, .. } = same_height[0];
        if same_height.iter().any(|log| log.block_hash != hash) {
            return Err(Failure::lagging(format!("the logs of block {number} are from two forks")));
        }
        let timestamp =
            same_height.iter().map(|log| log.block_timestamp.unwrap_or_default().0).max().unwrap_or(0);
        blocks.push((same_height.len(), Block { number, hash, timestamp, ..Block::default() }));
    }
    let mut logs = logs.into_iter().map(Into::into);
    Ok(blocks
        .into_iter()
        .map(|(count, block)| Block { logs: logs.by_ref().take(count).collect(), ..block })
        .collect())
}
