//! Reads each recent block a second time as it becomes final, and mends what the first reading lost.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio::time::Instant;

use super::{Follower, Result, reach};
use crate::evm::node::Node;
use crate::evm::wire::Header;
use crate::{Block, BlockId};

impl Follower {
    /// Audits and finalizes the recent blocks that have become final, and gives the last final height.
    pub(super) async fn finalize(&mut self, node: &Node, head: &Header) -> Result<Option<u64>> {
        let finalized = self.feed.chain.finality.height(node, head).await?;
        while let Some(last) = self.next_to_audit(node, finalized) {
            self.audit(node, head, last).await?;
            self.feed.finalize(last).await;
        }
        self.finality_checked = Some(Instant::now());
        Ok(finalized)
    }

    /// The end of the next piece of final blocks. A piece that is done stays done if a later one fails.
    fn next_to_audit(&self, node: &Node, finalized: Option<u64>) -> Option<BlockId> {
        let finalized = finalized?;
        let first = self.feed.recent.front().map(|block| block.number).filter(|first| *first <= finalized)?;
        let reach = reach(node, first..=finalized);
        self.feed.recent.iter().rfind(|block| block.number <= reach).map(|block| block.id())
    }

    /// Reads the recent blocks up to `last` again, from another endpoint if one answers, and sends
    /// them anew if they differ. Of two readings of one block, the one with more logs is right.
    async fn audit(&mut self, node: &Node, head: &Header, last: BlockId) -> Result<()> {
        let (contracts, heights) = (&self.feed.chain.contracts, self.feed.first_open..=last.number);
        let mut readings = Vec::new();
        // Endpoints take turns at the head, so two readings make sure that one is a second opinion.
        let other = self.pool.pick(Some(node)).await;
        if !std::ptr::eq(&other.node, node) {
            match other.node.search_all(contracts, heights.clone(), last).await {
                Ok(blocks) => readings = blocks,
                Err(failure) => self.pool.failed(&other, &failure),
            }
        }
        readings.extend(node.search_all(contracts, heights, last).await?);
        let mut audited: Vec<Arc<Block>> = Vec::new();
        for block in self.feed.recent.iter().filter(|block| block.number <= last.number) {
            let is_confirmed =
                block.logs.is_empty() || readings.iter().any(|reading| reading.id() == block.id());
            if is_confirmed || node.is_canonical(block.id(), head).await? {
                audited.push(block.clone());
            }
        }
        for reading in readings {
            match audited.binary_search_by_key(&reading.number, |block| block.number) {
                Ok(at)
                    if audited[at].hash == reading.hash && audited[at].logs.len() >= reading.logs.len() => {}
                _ if !node.is_canonical(reading.id(), head).await? => {}
                Ok(at) => audited[at] = Arc::new(reading),
                Err(at) => audited.insert(at, Arc::new(reading)),
            }
        }
        audited.extend(self.feed.recent.iter().filter(|block| block.number > last.number).cloned());
        let same = audited
            .iter()
            .zip(&self.feed.recent)
            .take_while(|(audited, sent)| Arc::ptr_eq(audited, sent))
            .count();
        let differing =
            audited.get(same).into_iter().chain(self.feed.recent.get(same)).map(|block| block.number).min();
        if let Some(height) = differing {
            tracing::warn!(
                "{}: a node had given wrong logs for block {height}; it is indexed again",
                self.feed.chain.name
            );
            self.pool.health.repairs.fetch_add(1, Relaxed);
            self.feed.undo_from(height).await;
            self.feed.send_recent(audited.split_off(same)).await;
        }
        Ok(())
    }
}
