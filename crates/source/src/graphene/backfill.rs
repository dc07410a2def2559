//! Reads final blocks: many spans at once from all endpoints, yielded in order.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use tokio_util::task::AbortOnDropHandle;

use super::node::Span;
use super::{Node, Operations};
use crate::Block;
use crate::rpc::{Cause, Failure, Pool};

pub(super) const BLOCKS_PER_SPAN: u64 = 100;
const MAX_PARALLEL: usize = 32;
const MAX_BYTES_AHEAD: usize = 16 << 20;
/// After this many, the follower looks at the chain again.
const ATTEMPTS: u32 = 8;

pub(super) struct Backfill {
    pool: Arc<Pool<Node>>,
    wanted: Arc<Operations>,
    unread: RangeInclusive<u64>,
    reading: VecDeque<AbortOnDropHandle<Result<Span, Failure>>>,
    parallel: usize,
}

impl Backfill {
    pub(super) fn new(pool: Arc<Pool<Node>>, wanted: Arc<Operations>, heights: RangeInclusive<u64>) -> Self {
        Self { pool, wanted, unread: heights, reading: VecDeque::new(), parallel: 2 }
    }

    pub(super) async fn next(&mut self) -> Result<Option<Span>, Failure> {
        while self.reading.len() < self.parallel && !self.unread.is_empty() {
            let (first, end) = (*self.unread.start(), *self.unread.end());
            let last = end.min(first + BLOCKS_PER_SPAN - 1);
            self.unread = last + 1..=end;
            let task = tokio::spawn(read(self.pool.clone(), self.wanted.clone(), first..=last));
            self.reading.push_back(AbortOnDropHandle::new(task));
        }
        let Some(first) = self.reading.pop_front() else { return Ok(None) };
        let span = first.await.expect("reading does not panic")?;
        let fitting = MAX_BYTES_AHEAD / span.blocks.iter().map(Block::size).sum::<usize>();
        self.parallel = fitting.min(2 * self.parallel).clamp(2, MAX_PARALLEL);
        Ok(Some(span))
    }
}

async fn read(
    pool: Arc<Pool<Node>>,
    wanted: Arc<Operations>,
    heights: RangeInclusive<u64>,
) -> Result<Span, Failure> {
    let mut attempt = 0;
    loop {
        let member = pool.pick(None).await;
        attempt += 1;
        match read_settled(&member.node, &wanted, heights.clone()).await {
            Ok(span) => {
                pool.succeeded(&member);
                pool.health.set_problem(None);
                return Ok(span);
            }
            Err(failure) if attempt == ATTEMPTS || failure.cause == Cause::WrongChain => return Err(failure),
            Err(failure) => pool.failed(&member, &failure),
        }
    }
}

/// A node that lags may be on a dead fork, so it is asked only for what is final to it.
async fn read_settled(
    node: &Node,
    wanted: &Operations,
    heights: RangeInclusive<u64>,
) -> Result<Span, Failure> {
    let last = *heights.end();
    if node.settled.load(Relaxed) < last && node.properties().await?.settled < last {
        return Err(Failure::lagging(format!("block {last} is not final there")));
    }
    node.span(heights, wanted).await
}
