//! The loop that follows one chain: undo what left it, read what is new, finalize what became irreversible.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::backfill::{BLOCKS_PER_SPAN, Backfill};
use super::{Node, Operations, Properties};
use crate::feed::Feed;
use crate::rpc::{Cause, Failure, Member, Pool};
use crate::update::Interruption;
use crate::{BlockId, Update};

/// Fewer final blocks than this are read as recent ones, which are committed at once.
const LEAST_BACKFILL: u64 = 32;

type Result<T> = std::result::Result<T, Interruption>;

pub(crate) struct Follower {
    wanted: Arc<Operations>,
    pool: Arc<Pool<Node>>,
    /// Every block above the final ones is among its recent blocks.
    feed: Feed,
}

impl Follower {
    pub(crate) fn new(pool: Arc<Pool<Node>>, feed: Feed) -> Self {
        Self { wanted: feed.chain.kind.operations().cloned().unwrap_or_default(), pool, feed }
    }

    pub(crate) async fn run(mut self) {
        let pool = self.pool.clone();
        loop {
            let member = pool.pick(None).await;
            let outcome = if self.feed.has_ended() { Ok(true) } else { self.step(&member.node).await };
            match outcome {
                Err(Interruption::Last(update)) => return self.feed.close(update).await,
                Err(Interruption::Failure(failure)) => pool.failed(&member, &failure),
                Ok(is_at_head) => {
                    pool.succeeded(&member);
                    pool.watch_head();
                    if is_at_head {
                        self.feed.report_caught_up().await;
                    }
                    match is_at_head {
                        true if self.feed.has_ended() => return,
                        true => tokio::time::sleep(self.feed.chain.timing.poll).await,
                        false => {}
                    }
                }
            }
        }
    }

    /// Moves towards this node's head, and says whether it got there.
    async fn step(&mut self, node: &Node) -> Result<bool> {
        let properties = node.properties().await?;
        self.feed.open_archive(&self.pool.health)?;
        self.undo_orphans(node, &properties).await?;
        self.pool.health.set_head(properties.head);
        self.replay_archive(node, &properties).await?;
        if self.feed.recent.is_empty()
            && !self.feed.has_ended()
            && self.feed.first_open + LEAST_BACKFILL <= properties.settled
        {
            return self.backfill(properties.settled).await.map(|()| false);
        }
        let (first, last) = (self.feed.next_height(), properties.head.min(self.feed.end()));
        if first <= last {
            let span = node.span(first..=last.min(first + BLOCKS_PER_SPAN - 1), &self.wanted).await?;
            span.check_follows(self.feed.tip())?;
            self.feed.send_recent(span.blocks.into_iter().map(Arc::new).collect()).await;
        }
        if let Some(last) = self.feed.recent.iter().rfind(|block| block.number <= properties.settled) {
            self.feed.finalize(last.id()).await;
        }
        // The first endpoint to be asked may be one that lags.
        let is_ahead = |other: &Arc<Member<Node>>| {
            other.node.settled.load(Relaxed) > last && !self.pool.is_hopeless(other)
        };
        Ok(self.feed.next_height() > last
            && (last == self.feed.end() || !self.pool.members().iter().any(is_ahead)))
    }

    /// Afterwards, all that has been sent is on this node's chain.
    async fn undo_orphans(&mut self, node: &Node, properties: &Properties) -> Result<()> {
        let Some(tip) = self.feed.tip() else { return Ok(()) };
        let behind = || {
            Failure::lagging(format!(
                "it is at block {}, and the index is at {}",
                properties.head, tip.number
            ))
        };
        if properties.head >= tip.number && node.has(tip, properties).await? {
            return Ok(());
        }
        // The longest fork wins, so a node that is stuck on another cannot pull the index back.
        if properties.head < tip.number + u64::from(self.pool.members().len() > 1) {
            return Err(behind().into());
        }
        let theirs = match self.feed.recent.is_empty() {
            true => Vec::new(),
            false => node.span(self.feed.first_open..=tip.number, &Operations::default()).await?.blocks,
        };
        let kept = self
            .feed
            .recent
            .iter()
            .zip(&theirs)
            .take_while(|(ours, theirs)| ours.hash == theirs.hash)
            .count();
        if let Some(anchor) = self.feed.anchor.filter(|_| kept == 0)
            && self.is_lost(node, anchor, properties).await?
        {
            return Err(Interruption::Last(Update::Diverged(anchor)));
        }
        if let Some(orphan) = self.feed.recent.get(kept).map(|block| block.number) {
            self.pool.health.note_reorg(&self.feed.chain.name, orphan, tip.number);
            self.feed.undo_from(orphan).await;
        }
        Ok(())
    }

    /// Whether a final block has left the chain. That costs a rebuild, so any other endpoint can deny it.
    async fn is_lost(&self, node: &Node, block: BlockId, properties: &Properties) -> Result<bool> {
        if node.has(block, properties).await? {
            return Ok(false);
        }
        for other in self.pool.members().iter().filter(|other| !std::ptr::eq(&other.node, node)) {
            if other.node.block(block.number).await.is_ok_and(|found| found.hash == block.hash) {
                let message = format!(
                    "it says that the final block {} left the chain, and another endpoint has it",
                    block.number
                );
                return Err(Failure::new(Cause::Refused, message).into());
            }
        }
        Ok(true)
    }

    async fn replay_archive(&mut self, node: &Node, properties: &Properties) -> Result<()> {
        while let Some((entry, blocks, anchor)) = self.feed.next_segment()
            && anchor.number <= properties.head
        {
            match self
                .is_lost(node, anchor, properties)
                .await
                .inspect_err(|_| self.feed.archive.put_back(entry.clone()))?
            {
                true => entry.evict(),
                false => {
                    // A reorg since the last segment must not join two forks for good.
                    if let Some(before) = self.feed.anchor.filter(|before| *before != anchor)
                        && self.is_lost(node, before, &node.properties().await?).await?
                    {
                        return Err(Interruption::Last(Update::Diverged(before)));
                    }
                    self.feed.send_final(blocks, anchor.number.min(self.feed.end()), anchor).await;
                }
            }
        }
        Ok(())
    }

    /// Fetches the blocks up to `settled`, the end or the next archived one.
    async fn backfill(&mut self, settled: u64) -> Result<()> {
        let heights = self.feed.first_open..=self.feed.last_to_fetch(settled);
        let mut backfill = Backfill::new(self.pool.clone(), self.wanted.clone(), heights);
        while let Some(span) = backfill.next().await? {
            span.check_follows(self.feed.anchor)?;
            let last = span.last();
            self.feed.send_fetched(span.blocks, last.number, last).await;
        }
        Ok(())
    }
}
