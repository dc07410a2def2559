//! The loop that follows one chain: undo what left it, read what is new, audit what became final.

mod history;
mod reorg;
mod watcher;

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::{Instant, timeout};

use super::node::Node;
use super::width::span;
use super::wire::Header;
use crate::archive::Archive;
use crate::rpc::{Cause, Member, Pool, lock};
use crate::update::Interruption;
use crate::{Block, BlockId, Chain, Outbox, Resume, Update};

/// Blocks this close to the head are read as recent even where they are final. A node behind a
/// load balancer may lack them without saying so, and recent blocks are read twice.
const HEAD_MARGIN: u64 = 32;
const MAX_RECENT_BLOCKS_PER_STEP: u64 = 256;
/// A step that fails is lost whole, so a node that allows only narrow searches gets short steps.
const MAX_SEARCHES_PER_STEP: u64 = 8;
const POLLS_PER_FINALITY_CHECK: u32 = 4;

type Result<T> = std::result::Result<T, Interruption>;

pub(crate) struct Follower {
    chain: Chain,
    pool: Arc<Pool<Node>>,
    outbox: Outbox,
    /// Opened once a node has said which chain this is.
    archive: Archive,
    has_caught_up: bool,
    /// The first height that has not been sent as final.
    first_open: u64,
    anchor: Option<BlockId>,
    /// What has been sent above that: blocks with logs, and the last block of each search.
    recent: VecDeque<Arc<Block>>,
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
    pub(crate) fn new(chain: Chain, pool: Arc<Pool<Node>>, resume: Resume, outbox: Outbox) -> Self {
        let first_open = resume.finalized_height.map_or(chain.start, |height| height + 1);
        let (anchor, recent) = (resume.anchor, resume.recent.into());
        Self {
            chain,
            pool,
            outbox,
            archive: Archive::default(),
            has_caught_up: false,
            first_open,
            anchor,
            recent,
            finality_checked: None,
            lower_head_since: None,
            doubted_since: None,
        }
    }

    pub(crate) async fn run(mut self) {
        let (pool, mut announcer) = (self.pool.clone(), None);
        while self.first_open <= self.end() {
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
                Err(Interruption::Last(update)) => return self.outbox.send(update).await,
                Err(Interruption::Failure(failure)) => {
                    if failure.cause == Cause::Unavailable {
                        member.node.forget();
                    }
                    pool.failed(&member, &failure);
                }
            }
        }
        pool.health.set_problem(None);
        self.report_caught_up().await;
    }

    /// Gives the endpoint that announced a block, if one did.
    async fn wait_at_head(&mut self) -> Option<Arc<Member<Node>>> {
        // The first endpoint to be asked may be the one that lags.
        let is_heard = |member: &Arc<Member<Node>>| {
            member.node.was_reached.load(Relaxed) || self.pool.is_hopeless(member)
        };
        if self.pool.members().iter().all(is_heard) {
            self.report_caught_up().await;
        }
        let pause = if self.has_caught_up { self.chain.timing.poll } else { self.chain.timing.backoff };
        timeout(pause, self.pool.notified()).await.ok().flatten()
    }

    async fn report_caught_up(&mut self) {
        if !std::mem::replace(&mut self.has_caught_up, true) {
            self.archive.flush();
            self.outbox.send(Update::CaughtUp).await;
        }
    }

    /// Moves towards this node's head, and says whether it got there.
    async fn step(&mut self, node: &Node) -> Result<bool> {
        let head = node.head().await?;
        if self.archive.chain_id.is_none() {
            self.archive = self
                .chain
                .open_archive(&self.pool.health)
                .map_err(Update::Failed)
                .map_err(Interruption::Last)?;
        }
        self.undo_orphans(node, &head).await?;
        self.pool.health.set_head(head.number);
        self.replay_archive(node, &head).await?;
        let last = head.number.min(self.end());
        if self.next_height() + HEAD_MARGIN <= head.number {
            let finalized = self.finalize(node, &head).await?;
            let settled = finalized.map(|height| height.min(head.number - HEAD_MARGIN));
            if let Some(settled) =
                settled.filter(|settled| self.recent.is_empty() && self.first_open <= last.min(*settled))
                && self.backfill(node, settled).await?
            {
                return Ok(false);
            }
        }
        if self.next_height() <= last {
            self.read_recent(node, &head, last).await?;
        }
        let interval = self.chain.timing.poll * POLLS_PER_FINALITY_CHECK;
        let is_due =
            !self.has_caught_up || self.finality_checked.is_none_or(|checked| checked.elapsed() >= interval);
        if self.next_height() > last && is_due {
            self.finalize(node, &head).await?;
        }
        Ok(self.next_height() > last)
    }

    fn end(&self) -> u64 {
        self.chain.end.unwrap_or(u64::MAX)
    }

    fn next_height(&self) -> u64 {
        self.recent.back().map_or(self.first_open, |block| block.number + 1)
    }

    fn tip(&self) -> Option<BlockId> {
        self.recent.back().map(|block| block.id()).or(self.anchor)
    }

    async fn undo_from(&mut self, height: u64) {
        self.recent.retain(|block| block.number < height);
        self.outbox.send(Update::Reorg(height)).await;
    }

    async fn send_recent(&mut self, blocks: Vec<Arc<Block>>) {
        self.recent.extend(blocks.iter().cloned());
        self.outbox.send(Update::Recent(blocks)).await;
    }

    /// Reads up to `last`. However many blocks have passed, that takes the same few requests.
    async fn read_recent(&mut self, node: &Node, head: &Header, last: u64) -> Result<()> {
        let (first, contracts) = (self.next_height(), &self.chain.contracts);
        let target = match reach(node, first..=last).min(first + MAX_RECENT_BLOCKS_PER_STEP) {
            height if height == head.number => *head,
            height => node.first_header(height..=head.number).await?,
        };
        let tip = self.tip();
        let follows_tip = tip.is_some_and(|tip| tip.hash == target.parent_hash && tip.number < first);
        if follows_tip || (tip.is_none() && target.number == first) {
            let block = node.search_block(contracts, &target).await?;
            self.send_recent(vec![Arc::new(block)]).await;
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
        self.send_recent(blocks.into_iter().map(Arc::new).collect()).await;
        Ok(())
    }
}
