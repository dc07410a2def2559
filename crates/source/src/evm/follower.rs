//! The loop that follows one chain: undo what left it, read what is new, audit what became final.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::Chain;
use super::backfill::Backfill;
use super::node::Node;
use super::wire::Header;
use crate::rpc::{Cause, Failure, Pool, lock};
use crate::{Block, BlockId, Outbox, Resume, Update};

/// Blocks this close to the head are read as recent even where they are final. A node behind a
/// load balancer may lack them without saying so, and recent blocks are read twice.
const HEAD_MARGIN: u64 = 32;
const MAX_RECENT_BLOCKS_PER_STEP: u64 = 256;
const POLLS_PER_FINALITY_CHECK: u32 = 4;

pub(super) struct Follower {
    chain: Chain,
    pool: Arc<Pool<Node>>,
    outbox: Outbox,
    /// The first height that has not been sent as final.
    first_open: u64,
    anchor: Option<BlockId>,
    /// What has been sent above that: blocks with logs, and the last block of each search.
    recent: VecDeque<Arc<Block>>,
    finality_checked: Option<Instant>,
    lower_head_since: Option<Instant>,
}

/// Why a step was cut short. What it had sent by then stands.
enum Interruption {
    Failure(Failure),
    Diverged(BlockId),
}

impl From<Failure> for Interruption {
    fn from(failure: Failure) -> Self {
        Self::Failure(failure)
    }
}

type Result<T> = std::result::Result<T, Interruption>;

impl Follower {
    pub(super) fn new(chain: Chain, pool: Arc<Pool<Node>>, resume: Resume, outbox: Outbox) -> Self {
        let first_open = resume.finalized_height.map_or(chain.start, |height| height + 1);
        let (anchor, recent) = (resume.anchor, resume.recent.into());
        Self {
            chain,
            pool,
            outbox,
            first_open,
            anchor,
            recent,
            finality_checked: None,
            lower_head_since: None,
        }
    }

    pub(super) async fn run(mut self) {
        let (pool, mut announcer, mut has_caught_up) = (self.pool.clone(), None, false);
        while self.chain.end.is_none_or(|end| self.first_open <= end) {
            let member = if let Some(member) = announcer.take() { member } else { pool.pick(None).await };
            match self.step(&member.node).await {
                Ok(is_at_head) => {
                    pool.succeeded(&member);
                    if is_at_head && !std::mem::replace(&mut has_caught_up, true) {
                        self.outbox.send(Update::CaughtUp).await;
                    }
                    if is_at_head {
                        announcer = timeout(self.chain.timing.poll, pool.notified()).await.ok();
                    }
                }
                Err(Interruption::Diverged(block)) => return self.outbox.send(Update::Diverged(block)).await,
                Err(Interruption::Failure(Failure { cause: Cause::WrongChain, message })) => {
                    return self.outbox.send(Update::Failed(message)).await;
                }
                Err(Interruption::Failure(failure)) => {
                    if failure.cause == Cause::Unavailable {
                        member.node.forget();
                    }
                    pool.failed(&member, &failure);
                }
            }
        }
        if !has_caught_up {
            self.outbox.send(Update::CaughtUp).await;
        }
    }

    /// Moves towards this node's head, and says whether it got there.
    async fn step(&mut self, node: &Node) -> Result<bool> {
        let head = node.head().await?;
        self.undo_orphans(node, &head).await?;
        self.pool.health.set_head(head.number);
        let last = head.number.min(self.chain.end.unwrap_or(u64::MAX));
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
        if self.next_height() > last
            && self.finality_checked.is_none_or(|checked| checked.elapsed() >= interval)
        {
            self.finalize(node, &head).await?;
        }
        Ok(self.next_height() > last)
    }

    fn next_height(&self) -> u64 {
        self.recent.back().map_or(self.first_open, |block| block.number + 1)
    }

    fn tip(&self) -> Option<BlockId> {
        self.recent.back().map(|block| block.id()).or(self.anchor)
    }

    /// Afterwards, all that has been sent is on the chain that ends at `head`.
    async fn undo_orphans(&mut self, node: &Node, head: &Header) -> Result<()> {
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
    async fn check_anchor(&self, node: &Node, anchor: BlockId, head: &Header) -> Result<()> {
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

    async fn undo_from(&mut self, height: u64) {
        self.recent.retain(|block| block.number < height);
        self.outbox.send(Update::Reorg(height)).await;
    }

    async fn send_recent(&mut self, blocks: Vec<Arc<Block>>) {
        self.recent.extend(blocks.iter().cloned());
        self.outbox.send(Update::Recent(blocks)).await;
    }

    /// Sends the blocks up to `settled`, or up to the end, as final. Says whether there were any.
    async fn backfill(&mut self, node: &Node, settled: u64) -> Result<bool> {
        let anchor = match self.chain.end.filter(|end| *end < settled) {
            Some(end) => node.first_header(end..=settled).await?,
            None => node.first_header((0..=settled).rev()).await?,
        };
        let last = anchor.number.min(self.chain.end.unwrap_or(u64::MAX));
        if last < self.first_open {
            return Ok(false);
        }
        let anchor = anchor.id();
        let mut backfill =
            Backfill::new(self.pool.clone(), self.chain.contracts.clone(), self.first_open..=last);
        while let Some((blocks, through)) = backfill.next().await? {
            if through == last {
                // The anchor was read first, so if it still stands, all that was read since is on its fork.
                self.check_anchor(node, anchor, &node.head().await?).await?;
            }
            (self.first_open, self.anchor) = (through + 1, Some(anchor));
            self.outbox.send(Update::Final { blocks, through, anchor }).await;
        }
        Ok(true)
    }

    /// Reads up to `last`. However many blocks have passed, that takes the same few requests.
    async fn read_recent(&mut self, node: &Node, head: &Header, last: u64) -> Result<()> {
        let (first, contracts) = (self.next_height(), &self.chain.contracts);
        let target = match last.min(first + MAX_RECENT_BLOCKS_PER_STEP) {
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

    /// Audits and finalizes the recent blocks that have become final, and gives the last final height.
    async fn finalize(&mut self, node: &Node, head: &Header) -> Result<Option<u64>> {
        let finalized = self.chain.finality.height(node, head).await?;
        if let Some(last) =
            self.recent.iter().rfind(|block| Some(block.number) <= finalized).map(|block| block.id())
        {
            self.audit(node, head, last).await?;
            self.recent.retain(|block| block.number > last.number);
            (self.first_open, self.anchor) = (last.number + 1, Some(last));
            self.outbox.send(Update::Finalized(last)).await;
        }
        self.finality_checked = Some(Instant::now());
        Ok(finalized)
    }

    /// Reads the recent blocks up to `last` again, from another endpoint if one answers, and sends
    /// them anew if they differ. Of two readings of one block, the one with more logs is right.
    async fn audit(&mut self, node: &Node, head: &Header, last: BlockId) -> Result<()> {
        let (contracts, heights) = (&self.chain.contracts, self.first_open..=last.number);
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
        for block in self.recent.iter().filter(|block| block.number <= last.number) {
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
        audited.extend(self.recent.iter().filter(|block| block.number > last.number).cloned());
        let same =
            audited.iter().zip(&self.recent).take_while(|(audited, sent)| Arc::ptr_eq(audited, sent)).count();
        let differing =
            audited.get(same).into_iter().chain(self.recent.get(same)).map(|block| block.number).min();
        if let Some(height) = differing {
            tracing::warn!(
                "{}: a node had given wrong logs for block {height}; it is indexed again",
                self.chain.name
            );
            self.undo_from(height).await;
            self.send_recent(audited.split_off(same)).await;
        }
        Ok(())
    }
}
