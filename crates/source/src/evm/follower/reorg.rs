//! Finds where the chain left what has been sent.

use futures_util::future::join_all;
use tokio::time::Instant;

use super::{Follower, Interruption, Result};
use crate::evm::node::Node;
use crate::evm::wire::Header;
use crate::rpc::{Cause, Failure, lock};
use crate::{BlockId, Update};

impl Follower {
    /// Afterwards, all that has been sent is on the chain that ends at `head`.
    pub(super) async fn undo_orphans(&mut self, node: &Node, head: &Header) -> Result<()> {
        let Some(tip) = self.feed.tip() else { return Ok(()) };
        let visible = self.feed.recent.partition_point(|block| block.number <= head.number);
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
            self.lower_head_since.is_some_and(|since| since.elapsed() >= self.feed.chain.timing.lower_head);
        // Only the user can tell a node that is still syncing from a chain that was started anew.
        if self.feed.anchor.is_some_and(|anchor| anchor.number > head.number) {
            let hint = "if this is a local chain that was started anew, run `chainwake reset`";
            return Err(Failure::lagging(format!("{} ({hint})", behind())).into());
        }
        if is_stuck && !waited_long {
            return Err(behind().into());
        }
        let kept = self.count_canonical(node, head, visible).await?;
        *lock(&node.last_head) = head.hash;
        if kept == visible
            && visible < self.feed.recent.len()
            && !waited_long
            && !self.has_unseen_logs(node, head, kept).await?
        {
            self.lower_head_since.get_or_insert_with(Instant::now);
            return Err(behind().into());
        }
        self.lower_head_since = None;
        if let Some(orphan) = self.feed.recent.get(kept) {
            self.pool.health.note_reorg(&self.feed.chain.name, orphan.number, tip.number);
            self.feed.undo_from(orphan.number).await;
        }
        Ok(())
    }

    /// How many of the first `visible` recent blocks are canonical.
    async fn count_canonical(&mut self, node: &Node, head: &Header, visible: usize) -> Result<usize> {
        let (mut low, mut high) = (0, visible);
        // The newest first, since it nearly always is; then by halves.
        let mut probe = visible.saturating_sub(1);
        while low < high {
            if node.is_canonical(self.feed.recent[probe].id(), head).await? {
                low = probe + 1
            } else {
                high = probe
            }
            probe = low.midpoint(high);
        }
        if let Some(anchor) = self.feed.anchor.filter(|_| low == 0)
            && self.is_lost(node, anchor, head).await?
        {
            return Err(Interruption::Last(Update::Diverged(anchor)));
        }
        Ok(low)
    }

    /// Whether a final block has left the chain. That costs a rebuild, so other endpoints are asked too.
    pub(super) async fn is_lost(&mut self, node: &Node, block: BlockId, head: &Header) -> Result<bool> {
        if node.is_canonical(block, head).await? {
            self.doubted_since = None;
            return Ok(false);
        }
        let others =
            self.pool.members().iter().map(|member| &member.node).filter(|other| !std::ptr::eq(*other, node));
        let opinions = join_all(
            others
                .map(|other| async move { other.is_canonical(block, &other.head().await?).await })
                .collect::<Vec<_>>(),
        )
        .await;
        let has_waited = self.doubted_since.get_or_insert_with(Instant::now).elapsed()
            >= self.feed.chain.timing.lower_head;
        let is_denied = opinions.iter().any(|opinion| matches!(opinion, Ok(true)));
        if is_denied || !(opinions.is_empty() || opinions.iter().any(|opinion| opinion.is_ok()) || has_waited)
        {
            let message = format!(
                "it says that the final block {} left the chain, and no other endpoint agrees",
                block.number
            );
            return Err(Failure::new(Cause::Refused, message).into());
        }
        Ok(true)
    }

    /// Whether a lower head has logs at heights where we found none, which makes it another fork.
    async fn has_unseen_logs(&self, node: &Node, head: &Header, kept: usize) -> Result<bool> {
        let first =
            kept.checked_sub(1).map_or(self.feed.first_open, |last| self.feed.recent[last].number + 1);
        Ok(!node.search_all(&self.feed.chain.contracts, first..=head.number, head.id()).await?.is_empty())
    }
}
