//! The loop that follows one chain: undo what left it, read what is new, finalize what became irreversible.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::backfill::{BLOCKS_PER_SPAN, Backfill};
use super::{Node, Operations, Properties};
use crate::archive::Archive;
use crate::rpc::{Cause, Failure, Member, Pool};
use crate::update::Interruption;
use crate::{Block, BlockId, Chain, Outbox, Resume, Update};

/// Fewer final blocks than this are read as recent ones, which are committed at once.
const LEAST_BACKFILL: u64 = 32;

type Result<T> = std::result::Result<T, Interruption>;

pub(crate) struct Follower {
    chain: Chain,
    wanted: Arc<Operations>,
    pool: Arc<Pool<Node>>,
    outbox: Outbox,
    /// Opened once a node has said which chain this is.
    archive: Archive,
    /// The first height that has not been sent as final.
    first_open: u64,
    anchor: Option<BlockId>,
    /// Every block that has been sent above that.
    recent: VecDeque<Arc<Block>>,
}

impl Follower {
    pub(crate) fn new(chain: Chain, pool: Arc<Pool<Node>>, resume: Resume, outbox: Outbox) -> Self {
        let first_open = resume.finalized_height.map_or(chain.start, |height| height + 1);
        let (wanted, archive) = (chain.kind.operations().cloned().unwrap_or_default(), Archive::default());
        Self {
            chain,
            wanted,
            pool,
            outbox,
            archive,
            first_open,
            anchor: resume.anchor,
            recent: resume.recent.into(),
        }
    }

    pub(crate) async fn run(mut self) {
        let (pool, mut has_caught_up) = (self.pool.clone(), false);
        loop {
            let member = pool.pick(None).await;
            let outcome = if self.first_open > self.end() { Ok(true) } else { self.step(&member.node).await };
            match outcome {
                Err(Interruption::Last(update)) => return self.outbox.send(update).await,
                Err(Interruption::Failure(failure)) => pool.failed(&member, &failure),
                Ok(is_at_head) => {
                    pool.succeeded(&member);
                    pool.watch_head();
                    if is_at_head && !std::mem::replace(&mut has_caught_up, true) {
                        self.archive.flush();
                        self.outbox.send(Update::CaughtUp).await;
                    }
                    match is_at_head {
                        true if self.first_open > self.end() => return,
                        true => tokio::time::sleep(self.chain.timing.poll).await,
                        false => {}
                    }
                }
            }
        }
    }

    /// Moves towards this node's head, and says whether it got there.
    async fn step(&mut self, node: &Node) -> Result<bool> {
        let properties = node.properties().await?;
        if self.archive.chain_id.is_none() {
            self.archive = self
                .chain
                .open_archive(&self.pool.health)
                .map_err(Update::Failed)
                .map_err(Interruption::Last)?;
        }
        self.undo_orphans(node, &properties).await?;
        self.pool.health.set_head(properties.head);
        self.replay_archive(node, &properties).await?;
        if self.recent.is_empty()
            && self.first_open <= self.end()
            && self.first_open + LEAST_BACKFILL <= properties.settled
        {
            return self.backfill(properties.settled).await.map(|()| false);
        }
        let (first, last) = (self.next_height(), properties.head.min(self.end()));
        if first <= last {
            let span = node.span(first..=last.min(first + BLOCKS_PER_SPAN - 1), &self.wanted).await?;
            span.check_follows(self.tip())?;
            let blocks: Vec<_> = span.blocks.into_iter().map(Arc::new).collect();
            self.recent.extend(blocks.iter().cloned());
            self.outbox.send(Update::Recent(blocks)).await;
        }
        self.finalize(properties.settled).await;
        // The first endpoint to be asked may be one that lags.
        let is_ahead = |other: &Arc<Member<Node>>| {
            other.node.settled.load(Relaxed) > last && !self.pool.is_hopeless(other)
        };
        Ok(self.next_height() > last && (last == self.end() || !self.pool.members().iter().any(is_ahead)))
    }

    fn end(&self) -> u64 {
        self.chain.end.unwrap_or(u64::MAX)
    }

    fn next_height(&self) -> u64 {
        self.first_open + self.recent.len() as u64
    }

    fn tip(&self) -> Option<BlockId> {
        self.recent.back().map(|block| block.id()).or(self.anchor)
    }

    /// Afterwards, all that has been sent is on this node's chain.
    async fn undo_orphans(&mut self, node: &Node, properties: &Properties) -> Result<()> {
        let Some(tip) = self.tip() else { return Ok(()) };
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
        let theirs = match self.recent.is_empty() {
            true => Vec::new(),
            false => node.span(self.first_open..=tip.number, &Operations::default()).await?.blocks,
        };
        let kept =
            self.recent.iter().zip(&theirs).take_while(|(ours, theirs)| ours.hash == theirs.hash).count();
        if let Some(anchor) = self.anchor.filter(|_| kept == 0)
            && self.is_lost(node, anchor, properties).await?
        {
            return Err(Interruption::Last(Update::Diverged(anchor)));
        }
        if let Some(orphan) = self.recent.get(kept).map(|block| block.number) {
            self.pool.health.note_reorg(&self.chain.name, orphan, tip.number);
            self.recent.truncate(kept);
            self.outbox.send(Update::Reorg(orphan)).await;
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
        while self.recent.is_empty()
            && self.first_open <= self.end()
            && let Some((entry, blocks, anchor)) = self.chain.next_segment(&mut self.archive, self.first_open)
            && anchor.number <= properties.head
        {
            match self
                .is_lost(node, anchor, properties)
                .await
                .inspect_err(|_| self.archive.put_back(entry.clone()))?
            {
                true => entry.evict(),
                false => {
                    // A reorg since the last segment must not join two forks for good.
                    if let Some(before) = self.anchor.filter(|before| *before != anchor)
                        && self.is_lost(node, before, &node.properties().await?).await?
                    {
                        return Err(Interruption::Last(Update::Diverged(before)));
                    }
                    self.send_final(blocks, anchor.number.min(self.end()), anchor).await;
                }
            }
        }
        Ok(())
    }

    /// Fetches the blocks up to `settled`, the end or the next archived one.
    async fn backfill(&mut self, settled: u64) -> Result<()> {
        let before_archived = self.archive.next_start(self.first_open).map_or(u64::MAX, |start| start - 1);
        let heights = self.first_open..=settled.min(self.end()).min(before_archived);
        let mut backfill = Backfill::new(self.pool.clone(), self.wanted.clone(), heights);
        while let Some(span) = backfill.next().await? {
            span.check_follows(self.anchor)?;
            let last = span.last();
            self.archive.add(self.first_open..=last.number, span.blocks.iter(), last);
            self.send_final(span.blocks, last.number, last).await;
        }
        Ok(())
    }

    async fn send_final(&mut self, blocks: Vec<Block>, through: u64, anchor: BlockId) {
        (self.first_open, self.anchor) = (through + 1, Some(anchor));
        self.outbox.send(Update::Final { blocks, through, anchor }).await;
    }

    async fn finalize(&mut self, settled: u64) {
        let finals: Vec<_> =
            self.recent.drain(..self.recent.partition_point(|block| block.number <= settled)).collect();
        if let Some(last) = finals.last().map(|block| block.id()) {
            self.archive.add(self.first_open..=last.number, finals.iter().map(|block| &**block), last);
            (self.first_open, self.anchor) = (last.number + 1, Some(last));
            self.outbox.send(Update::Finalized(last)).await;
        }
    }
}
