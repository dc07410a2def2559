//! Reads final blocks: many ranges at once from all endpoints, yielded in order.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tokio::task::JoinSet;

use super::Contracts;
use super::logs::Found;
use super::node::Node;
use super::width::{TARGET_LOGS, span};
use crate::rpc::{Cause, Failure, Member, Pool, lock};
use crate::{Block, BlockId};

const MAX_PARALLEL: usize = 32;
/// How many logs may be read ahead of the engine, in requests under way and in replies that wait their turn.
const MAX_LOGS_AHEAD: f64 = 12.0 * TARGET_LOGS as f64;
const MAX_MISSES: u32 = 6;
const MAX_BYTES_AHEAD: usize = 32 << 20;

pub(super) struct Backfill {
    pool: Arc<Pool<Node>>,
    contracts: Arc<Contracts>,
    /// Every reply must come from a node that has this block.
    anchor: BlockId,
    /// Searches in a row whose node did not.
    misses: u32,
    next: u64,
    last: u64,
    /// Heights that nobody is reading, as first and last.
    unread: BTreeMap<u64, u64>,
    reading: JoinSet<Outcome>,
    heights_in_flight: u64,
    /// Ranges that came early, by first height.
    ready: BTreeMap<u64, Ready>,
    /// Starts at one, and doubles once the width has settled.
    parallel: usize,
    logs_per_block: f64,
}

struct Ready {
    last: u64,
    blocks: Vec<Block>,
    bytes: usize,
}

type Outcome = (Arc<Member<Node>>, RangeInclusive<u64>, Result<Found, Failure>);

impl Backfill {
    pub(super) fn new(
        pool: Arc<Pool<Node>>,
        contracts: Arc<Contracts>,
        heights: RangeInclusive<u64>,
        anchor: BlockId,
    ) -> Self {
        let (next, last) = heights.into_inner();
        Self {
            pool,
            contracts,
            anchor,
            misses: 0,
            next,
            last,
            unread: BTreeMap::from([(next, last)]),
            reading: JoinSet::new(),
            heights_in_flight: 0,
            ready: BTreeMap::new(),
            parallel: 1,
            logs_per_block: 0.0,
        }
    }

    /// The next blocks and the last height searched for them. It tries for as long as trying can help.
    pub(super) async fn next(&mut self) -> Result<Option<(Vec<Block>, u64)>, Failure> {
        while self.next <= self.last {
            while let Some(outcome) = self.reading.try_join_next() {
                self.accept(outcome.expect("a search does not panic"))?;
            }
            if self.has_room() {
                self.start_search().await;
            } else if let Some(Ready { last, blocks, .. }) = self.ready.remove(&self.next) {
                self.next = last + 1;
                return Ok(Some((blocks, last)));
            } else if let Some(outcome) = self.reading.join_next().await {
                self.accept(outcome.expect("a search does not panic"))?;
            }
        }
        Ok(None)
    }

    fn ready_bytes(&self) -> usize {
        self.ready.values().map(|ready| ready.bytes).sum()
    }

    fn has_room(&self) -> bool {
        let Some((&first, _)) = self.unread.first_key_value() else { return false };
        let logs_in_flight = self.heights_in_flight as f64 * self.logs_per_block;
        let share = self.ready_bytes() as f64 / MAX_BYTES_AHEAD as f64 + logs_in_flight / MAX_LOGS_AHEAD;
        // What all else waits for is never held back.
        first == self.next || (self.reading.len() < self.parallel && share < 1.0)
    }

    async fn start_search(&mut self) {
        let member = self.pool.pick(None).await;
        let Some((first, last)) = self.unread.pop_first() else { return };
        let heights = lock(&member.node.width).cut(&(first..=last));
        if *heights.end() < last {
            self.unread.insert(heights.end() + 1, last);
        }
        self.heights_in_flight += span(&heights);
        let (contracts, anchor) = (self.contracts.clone(), self.anchor);
        self.reading.spawn(async move {
            let found = member.node.search_range(&contracts, heights.clone(), anchor).await;
            (member, heights, found)
        });
    }

    fn accept(&mut self, (member, heights, found): Outcome) -> Result<(), Failure> {
        self.heights_in_flight -= span(&heights);
        let (first, last) = (*heights.start(), *heights.end());
        match found {
            Ok(Found::Blocks(blocks, is_growing)) => {
                self.pool.succeeded(&member);
                self.pool.health.set_problem(None);
                self.misses = 0;
                self.logs_per_block =
                    blocks.iter().map(|block| block.logs.len()).sum::<usize>() as f64 / span(&heights) as f64;
                self.parallel =
                    if is_growing { self.parallel } else { (2 * self.parallel).min(MAX_PARALLEL) };
                let bytes = 4096 + blocks.iter().map(Block::size).sum::<usize>();
                // Where the chain turns dense, far more arrives than was expected. That is read again later.
                if first == self.next || self.ready_bytes() < 2 * MAX_BYTES_AHEAD {
                    self.ready.insert(first, Ready { last, blocks, bytes });
                    return Ok(());
                }
            }
            Ok(Found::TooWide) => {}
            Err(failure) if failure.cause == Cause::WrongChain => return Err(failure),
            // The anchor may have left the chain, which is for the follower to find out.
            Err(failure) if failure.cause == Cause::Lagging && self.misses > MAX_MISSES => {
                return Err(failure);
            }
            Err(failure) => {
                self.misses += u32::from(failure.cause == Cause::Lagging);
                self.pool.failed(
                    &member,
                    &Failure::new(failure.cause, format!("blocks {first} to {last}: {failure}")),
                );
                self.parallel = (self.parallel / 2).max(1);
            }
        }
        // Joined with what follows, so that narrowing leaves no crumbs.
        let last = self.unread.remove(&(last + 1)).unwrap_or(last);
        self.unread.insert(first, last);
        Ok(())
    }
}
