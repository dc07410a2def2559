//! What a follower has told the engine about its chain. Every kind of chain sends through this.

use std::collections::VecDeque;
use std::sync::Arc;

use crate::archive::{Archive, Entry};
use crate::update::Interruption;
use crate::{Block, BlockId, Chain, Health, Outbox, Resume, Update};

pub(crate) struct Feed {
    pub(crate) chain: Chain,
    outbox: Outbox,
    /// Opened once a node has said which chain this is.
    pub(crate) archive: Archive,
    pub(crate) has_caught_up: bool,
    /// The first height that has not been sent as final.
    pub(crate) first_open: u64,
    pub(crate) anchor: Option<BlockId>,
    /// The blocks that have been sent above that.
    pub(crate) recent: VecDeque<Arc<Block>>,
}

impl Feed {
    pub(crate) fn new(chain: Chain, resume: Resume, outbox: Outbox) -> Self {
        let first_open = resume.finalized_height.map_or(chain.start, |height| height + 1);
        let (anchor, recent) = (resume.anchor, resume.recent.into());
        Self { chain, outbox, archive: Archive::default(), has_caught_up: false, first_open, anchor, recent }
    }

    pub(crate) fn end(&self) -> u64 {
        self.chain.end.unwrap_or(u64::MAX)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.first_open > self.end()
    }

    pub(crate) fn next_height(&self) -> u64 {
        self.recent.back().map_or(self.first_open, |block| block.number + 1)
    }

    pub(crate) fn tip(&self) -> Option<BlockId> {
        self.recent.back().map(|block| block.id()).or(self.anchor)
    }

    pub(crate) fn open_archive(&mut self, health: &Health) -> Result<(), Interruption> {
        if self.archive.chain_id.is_none() {
            self.archive =
                self.chain.open_archive(health).map_err(|cause| Interruption::Last(Update::Failed(cause)))?;
        }
        Ok(())
    }

    /// The archived segment that would come next, with its wanted blocks and its anchor. A damaged one is evicted.
    pub(crate) fn next_segment(&mut self) -> Option<(Entry, Vec<Block>, BlockId)> {
        while self.recent.is_empty() && !self.has_ended() {
            let entry = self.archive.take(self.first_open)?;
            match self.chain.read_segment(&entry, self.first_open) {
                Ok((blocks, anchor)) => return Some((entry, blocks, anchor)),
                Err(cause) => tracing::warn!("{}: {cause}; its blocks are fetched again", self.chain.name),
            }
            entry.evict();
        }
        None
    }

    /// How far to fetch: up to `settled`, the end or the next archived block.
    pub(crate) fn last_to_fetch(&self, settled: u64) -> u64 {
        let before_archived = self.archive.next_start(self.first_open).map_or(u64::MAX, |start| start - 1);
        settled.min(self.end()).min(before_archived)
    }

    /// Archives final blocks that a node gave, and sends them.
    pub(crate) async fn send_fetched(&mut self, blocks: Vec<Block>, through: u64, anchor: BlockId) {
        self.archive.add(self.first_open..=through, blocks.iter(), anchor);
        self.send_final(blocks, through, anchor).await;
    }

    pub(crate) async fn send_final(&mut self, blocks: Vec<Block>, through: u64, anchor: BlockId) {
        (self.first_open, self.anchor) = (through + 1, Some(anchor));
        self.outbox.send(Update::Final { blocks, through, anchor }).await;
    }

    pub(crate) async fn send_recent(&mut self, blocks: Vec<Arc<Block>>) {
        self.recent.extend(blocks.iter().cloned());
        self.outbox.send(Update::Recent(blocks)).await;
    }

    pub(crate) async fn undo_from(&mut self, height: u64) {
        self.recent.retain(|block| block.number < height);
        self.outbox.send(Update::Reorg(height)).await;
    }

    /// Archives the recent blocks up to this one, and says that they are final.
    pub(crate) async fn finalize(&mut self, last: BlockId) {
        let heights = self.first_open..=last.number.min(self.end());
        let finals: Vec<_> =
            self.recent.drain(..self.recent.partition_point(|block| block.number <= last.number)).collect();
        self.archive.add(
            heights,
            finals.iter().map(|block| &**block).filter(|block| self.chain.is_worth_keeping(block)),
            last,
        );
        (self.first_open, self.anchor) = (last.number + 1, Some(last));
        self.outbox.send(Update::Finalized(last)).await;
    }

    pub(crate) async fn report_caught_up(&mut self) {
        if !std::mem::replace(&mut self.has_caught_up, true) {
            self.archive.flush();
            self.outbox.send(Update::CaughtUp).await;
        }
    }

    /// Nothing can follow this update.
    pub(crate) async fn close(self, last: Update) {
        self.outbox.send(last).await;
    }
}
