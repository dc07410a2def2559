//! The loop that follows one chain: undo what left it, read what is new, audit what became final.

mod history;
mod reorg;
mod watcher;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::{Instant, timeout};

use super::node::Node;
use super::width::span;
use super::wire::Header;
use crate::Block;
use crate::feed::Feed;
use crate::rpc::{Cause, Member, Pool, lock};
use crate::update::Interruption;

/// Blocks this close to the head are read as recent even where they are final. A node behind a
/// load balancer may lack them without saying so, and recent blocks are read twice.
const HEAD_MARGIN: u64 = 32;
const MAX_RECENT_BLOCKS_PER_STEP: u64 = 256;
/// A step that fails is lost whole, so a node that allows only narrow searches gets short steps.
const MAX_SEARCHES_PER_STEP: u64 = 8;
const POLLS_PER_FINALITY_CHECK: u32 = 4;

type Result<T> = std::result::Result<T, Interruption>;

pub(crate) struct Follower {
    pool: Arc<Pool<Node>>,
    /// Its recent blocks are those with logs, and the last of each search.
    feed: Feed,
    finality_checked: Option<Instant>,
    lower_head_since: Option<Instant>,
    /// Since when one endpoint alone says that a final block is gone.
    doubted_since: Option<Instant>,
}

/// How far into these heights one step gets on this node.
fn reach(node: &Node, heights: RangeInclusive<u64>) -> u64 {
    let width = span(&lock(&node.width).cut(&heights));
    (*heights.end()).min(heights.start() + width * MAX_SEARCHES_PER_STEP)
}

impl Follower {
    pub(crate) fn new(pool: Arc<Pool<Node>>, feed: Feed) -> Self {
        Self { pool, feed, finality_checked: None, lower_head_since: None, doubted_since: None }
    }

    pub(crate) async fn run(mut self) {
        let (pool, mut announcer) = (self.pool.clone(), None);
        while !self.feed.has_ended() {
            let member = if let Some(member) = announcer.take() { member } else { pool.pick(None).await };
            match self.step(&member.node).await {
                Ok(is_at_head) => {
                    pool.succeeded(&member);
                    pool.watch_head();
                    if is_at_head {
                        member.node.was_reached.store(true, Relaxed);
                        announcer = self.wait_at_head().await;
                    }
                }
                Err(Interruption::Last(update)) => return self.feed.close(update).await,
                Err(Interruption::Failure(failure)) => {
                    if failure.cause == Cause::Unavailable {
                        member.node.forget();
                    }
                    pool.failed(&member, &failure);
                }
            }
        }
        pool.health.set_problem(None);
        self.feed.report_caught_up().await;
    }

    /// Gives the endpoint that announced a block, if one did.
    async fn wait_at_head(&mut self) -> Option<Arc<Member<Node>>> {
        // The first endpoint to be asked may be the one that lags.
        let is_heard = |member: &Arc<Member<Node>>| {
            member.node.was_reached.load(Relaxed) || self.pool.is_hopeless(member)
        };
        if self.pool.members().iter().all(is_heard) {
            self.feed.report_caught_up().await;
        }
        let pause = if self.feed.has_caught_up {
            self.feed.chain.timing.poll
        } else {
            self.feed.chain.timing.backoff
        };
        timeout(pause, self.pool.notified()).await.ok().flatten()
    }

    /// Moves towards this node's head, and says whether it got there.
    async fn step(&mut self, node: &Node) -> Result<bool> {
        let head = node.head().await?;
        self.feed.open_archive(&self.pool.health)?;
        self.undo_orphans(node, &head).await?;
        self.pool.health.set_head(head.number);
        self.replay_archive(node, &head).await?;
        let last = head.number.min(self.feed.end());
        if self.feed.next_height() + HEAD_MARGIN <= head.number {
            let finalized = self.finalize(node, &head).await?;
            let settled = finalized.map(|height| height.min(head.number - HEAD_MARGIN));
            if let Some(settled) = settled
                .filter(|settled| self.feed.recent.is_empty() && self.feed.first_open <= last.min(*settled))
                && self.backfill(node, settled).await?
            {
                return Ok(false);
            }
        }
        if self.feed.next_height() <= last {
            self.read_recent(node, &head, last).await?;
        }
        let interval = self.feed.chain.timing.poll * POLLS_PER_FINALITY_CHECK;
        let is_due = !self.feed.has_caught_up
            || self.finality_checked.is_none_or(|checked| checked.elapsed() >= interval);
        if self.feed.next_height() > last && is_due {
            self.finalize(node, &head).await?;
        }
        Ok(self.feed.next_height() > last)
    }

    /// Reads up to `last`. However many blocks have passed, that takes the same few requests.
    async fn read_recent(&mut self, node: &Node, head: &Header, last: u64) -> Result<()> {
        let (first, contracts) = (self.feed.next_height(), &self.feed.chain.contracts);
        let target = match reach(node, first..=last).min(first + MAX_RECENT_BLOCKS_PER_STEP) {
            height if height == head.number => *head,
            height => node.first_header(height..=head.number).await?,
        };
        let tip = self.feed.tip();
        let follows_tip = tip.is_some_and(|tip| tip.hash == target.parent_hash && tip.number < first);
        if follows_tip || (tip.is_none() && target.number == first) {
            let block = node.search_block(contracts, &target).await?;
            self.feed.send_recent(vec![Arc::new(block)]).await;
            return Ok(());
        }
        let mut blocks = node.search_all(contracts, first..=target.number, target.id()).await?;
        // The chain may have changed between two requests. If what came before and what was read
        // are both there with the target still in place, they are one fork.
        let ends: Vec<_> = tip.into_iter().chain(blocks.last().map(Block::id)).chain([target.id()]).collect();
        node.check_together(&ends).await?;
        if blocks.last().is_none_or(|block| block.number < target.number) {
            blocks.push((&target).into());
        }
        self.feed.send_recent(blocks.into_iter().map(Arc::new).collect()).await;
        Ok(())
    }
}
