//! Reads a chain from its archive, which is all there is to a chain without a node.

use crate::archive::{Archive, Entry};
use crate::{Block, BlockId, Chain, Health, Outbox, Resume, Update};

impl Chain {
    /// The wanted blocks of a segment from this height on, decoded, and its anchor.
    pub(crate) fn read_segment(&self, entry: &Entry, first: u64) -> Result<(Vec<Block>, BlockId), String> {
        let ((mut blocks, anchor), operations) = (entry.read()?, self.kind.operations());
        blocks.retain_mut(|block| {
            self.contracts.pick_and_decode(block);
            block
                .operations
                .retain(|operation| operations.is_some_and(|wanted| wanted.include(&operation.name)));
            block.number >= first && self.is_worth_keeping(block)
        });
        Ok((blocks, anchor))
    }

    /// Of an EVM chain, only blocks with wanted logs are archived.
    pub(crate) fn is_worth_keeping(&self, block: &Block) -> bool {
        self.kind.operations().is_some() || !block.logs.is_empty()
    }

    /// The archive, which gives the chain its id if nothing else has.
    pub(crate) fn open_archive(&self, health: &Health) -> Result<Archive, String> {
        let archive = Archive::open(self, health.chain_id())?;
        archive.chain_id.map(|id| health.chain_id.get_or_init(|| id));
        Ok(archive)
    }

    /// The next archived blocks, their anchor and the last height that they stand for.
    pub(crate) fn read_offline(
        &self,
        archive: &mut Archive,
        first: u64,
    ) -> Result<(Vec<Block>, BlockId, u64), String> {
        let lacking = || format!("there is no `rpc`, and the archive lacks the wanted logs of block {first}");
        let entry = archive.take(first).ok_or_else(lacking)?;
        let (blocks, anchor) = self.read_segment(&entry, first)?;
        Ok((blocks, anchor, (*entry.heights.end()).min(self.end.unwrap_or(u64::MAX))))
    }

    /// Sends all up to the end, or else all that the archive has.
    pub(crate) async fn replay(
        &self,
        health: &Health,
        resume: Resume,
        outbox: &Outbox,
    ) -> Result<(), String> {
        let mut archive = self.open_archive(health)?;
        let mut first = resume.finalized_height.map_or(self.start, |height| height + 1);
        let last =
            self.end.or(archive.last_height().max(resume.finalized_height)).unwrap_or(first).max(self.start);
        health.set_head(last);
        if first <= last && !resume.recent.is_empty() {
            outbox.send(Update::Reorg(first)).await;
        }
        while first <= last {
            let (blocks, anchor, through) = self.read_offline(&mut archive, first)?;
            outbox.send(Update::Final { blocks, through, anchor }).await;
            first = through + 1;
        }
        Ok(())
    }
}
