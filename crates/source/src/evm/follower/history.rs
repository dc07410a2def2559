//! Sends final blocks: from the archive where it has them, and else from the nodes.

use super::{Follower, Result};
use crate::BlockId;
use crate::evm::backfill::Backfill;
use crate::evm::node::Node;
use crate::evm::wire::Header;

impl Follower {
    /// Goes on for as long as the archive has the next block, on the chain that ends at `head`.
    pub(super) async fn replay_archive(&mut self, node: &Node, head: &Header) -> Result<()> {
        while let Some((entry, blocks, anchor)) = self.feed.next_segment() {
            // The node is behind, or it is a new chain with the old id. Either way it decides.
            if anchor.number > head.number {
                continue;
            }
            let is_lost = match self.feed.anchor == Some(anchor) {
                true => Ok(false),
                false => self.is_segment_lost(node, anchor, head).await,
            };
            if !is_lost.inspect_err(|_| self.feed.archive.put_back(entry.clone()))? {
                self.feed.send_final(blocks, (*entry.heights.end()).min(self.feed.end()), anchor).await;
            } else {
                entry.evict();
            }
        }
        Ok(())
    }

    async fn is_segment_lost(&mut self, node: &Node, anchor: BlockId, head: &Header) -> Result<bool> {
        if self.is_lost(node, anchor, head).await? {
            return Ok(true);
        }
        self.check_same_fork(node, anchor).await.map(|()| false)
    }

    /// A reorg since the last look at the chain must not join two forks for good.
    async fn check_same_fork(&self, node: &Node, anchor: BlockId) -> Result<()> {
        match self.feed.anchor.filter(|before| *before != anchor) {
            Some(before) => Ok(node.check_together(&[before, anchor]).await?),
            None => Ok(()),
        }
    }

    /// Fetches the blocks up to `settled`, the end or the next archived one. Says whether there were any.
    pub(super) async fn backfill(&mut self, node: &Node, settled: u64) -> Result<bool> {
        let anchor = match self.feed.end() {
            end if end < settled => node.first_header(end..=settled).await?.id(),
            _ => node.first_header((0..=settled).rev()).await?.id(),
        };
        let last = self.feed.last_to_fetch(anchor.number);
        if last < self.feed.first_open {
            return Ok(false);
        }
        self.check_same_fork(node, anchor).await?;
        let mut backfill = Backfill::new(
            self.pool.clone(),
            self.feed.chain.contracts.clone(),
            self.feed.first_open..=last,
            anchor,
        );
        while let Some((blocks, through)) = backfill.next().await? {
            self.feed.send_fetched(blocks, through, anchor).await;
        }
        Ok(true)
    }
}
