//! Finds where the chain left what has been sent.

use tokio::time::Instant;

use super::{Follower, Interruption, Result};
use crate::BlockId;
use crate::evm::node::Node;
use crate::evm::wire::Header;
use crate::rpc::{Cause, Failure, lock};

impl Follower {
    /// Afterwards, all that has been sent is on the chain that ends at `head`.
    pub(super) async fn undo_orphans(&mut self, node: &Node, head: &Header) -> Result<()> {
        let Some(tip) = self.tip() else { return Ok(()) };
        let visible = self.recent.partition_point(|block| block.number <= head.number);
        let is_old_news = *lock(&node.last_head) == head.hash;
        let behind = || {
            Failure::lagging(format!("it is at block {}, and the index is at {}", head.number, tip.number))
        };
        // A node that is stuck on a dead fork must not pull the index back again and again.
        let is_stuck = is_old_news
            && head.hash != tip.hash
            && head.number <= tip.number
            && self.pool.members().len() > 1;
        let waited_long =
            self.lower_head_since.is_some_and(|since| since.elapsed() >= self.chain.timing.lower_head);
        if self.anchor.is_some_and(|anchor| anchor.number > head.number) || (is_stuck && !waited_long) {
            return Err(behind().into());
        }
        let kept = self.count_canonical(node, head, visible).await?;
        *lock(&node.last_head) = head.hash;
        if kept == visible
            && visible < self.recent.len()
            && !waited_long
            && !self.has_unseen_logs(node, head, kept).await?
        {
            self.lower_head_since.get_or_insert_with(Instant::now);
            return Err(behind().into());
        }
        self.lower_head_since = None;
        if let Some(orphan) = self.recent.get(kept) {
            tracing::info!(
                "{}: reorg: blocks {} to {} are undone",
                self.chain.name,
                orphan.number,
                tip.number
            );
            self.undo_from(orphan.number).await;
        }
        Ok(())
    }

    /// How many of the first `visible` recent blocks are canonical.
    async fn count_canonical(&self, node: &Node, head: &Header, visible: usize) -> Result<usize> {
        let (mut low, mut high) = (0, visible);
        // The newest first, since it nearly always is; then by halves.
        let mut probe = visible.saturating_sub(1);
        while low < high {
            if node.is_canonical(self.recent[probe].id(), head).await? {
                low = probe + 1
            } else {
                high = probe
            }
            probe = low.midpoint(high);
        }
        match self.anchor {
            Some(anchor) if low == 0 => self.check_anchor(node, anchor, head).await.map(|()| 0),
            _ => Ok(low),
        }
    }

    /// Losing a final block costs a rebuild, so a second endpoint has to agree where there is one.
    pub(super) async fn check_anchor(&self, node: &Node, anchor: BlockId, head: &Header) -> Result<()> {
        if node.is_canonical(anchor, head).await? {
            return Ok(());
        }
        let other = self.pool.pick(Some(node)).await;
        let second_opinion = async { other.node.is_canonical(anchor, &other.node.head().await?).await };
        if second_opinion.await.unwrap_or(false) {
            return Err(Failure::new(
                Cause::Refused,
                format!("it disagrees about the final block {}", anchor.number),
            )
            .into());
        }
        Err(Interruption::Diverged(anchor))
    }

    /// Whether a lower head has logs at heights where we found none, which makes it another fork.
    async fn has_unseen_logs(&self, node: &Node, head: &Header, kept: usize) -> Result<bool> {
        let first = kept.checked_sub(1).map_or(self.first_open, |last| self.recent[last].number + 1);
        Ok(!node.search_all(&self.chain.contracts, first..=head.number, head.id()).await?.is_empty())
    }
}
