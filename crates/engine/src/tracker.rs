//! One chain's checkpoint and health, as the engine sees them.

use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use chainwake_source::evm::{Chain, Contracts};
use chainwake_source::{Block, BlockId, Health};
use chainwake_store::{Anchor, ChainStatus, Counts, StoreError};

/// A problem that lasts this long is a stall.
pub(crate) const STALL: Duration = Duration::from_secs(10);
const SPEED_WINDOW: Duration = Duration::from_millis(500);

pub(crate) struct Tracker {
    pub(crate) status: ChainStatus,
    pub(crate) contracts: Arc<Contracts>,
    pub(crate) health: Arc<Health>,
    /// Since when the source has had a problem and sent nothing.
    pub(crate) stalled_since: Option<Instant>,
    /// When the speed was last measured, with the blocks and events that were done by then.
    sample: (Instant, u64, u64),
    has_warned: bool,
}

pub(crate) fn counts_of(block: &Block) -> Counts {
    let (logs, events, undecodable) = (block.logs.len(), block.events.len(), block.undecodable.len());
    Counts { logs: logs as u64, events: events as u64, undecodable: undecodable as u64 }
}

impl Tracker {
    pub(crate) fn new(chain: &Chain, stored: Option<ChainStatus>, health: Arc<Health>) -> Self {
        let (name, start, end) = (chain.name.clone(), chain.start, chain.end);
        let status =
            ChainStatus { name, start, end, caught_up: false, problem: None, ..stored.unwrap_or_default() };
        let status = ChainStatus { blocks_per_second: 0.0, events_per_second: 0.0, ..status };
        let sample = (Instant::now(), status.blocks_done(), status.counts.events);
        Self {
            status,
            contracts: chain.contracts.clone(),
            health,
            stalled_since: None,
            sample,
            has_warned: false,
        }
    }

    pub(crate) fn is_final(&self, block: &Block) -> bool {
        Some(block.number) <= self.status.finalized_height
    }

    pub(crate) fn finalize(&mut self, height: u64, anchor: BlockId) {
        self.status.finalized_height = Some(height);
        if self.status.anchor.as_ref().is_none_or(|known| known.number != anchor.number) {
            self.status.anchor = Some(Anchor { number: anchor.number, hash: anchor.hash.to_string() });
        }
    }

    pub(crate) fn anchor(&self) -> Result<Option<BlockId>, StoreError> {
        let parse =
            |Anchor { number, hash }: &Anchor| hash.parse().map(|hash| BlockId { number: *number, hash });
        let anchor = self.status.anchor.as_ref().map(parse).transpose();
        anchor.map_err(|cause| {
            StoreError::Refused(format!("the checkpoint of {} is damaged: {cause}", self.status.name))
        })
    }

    /// Counts an applied block, and shows the first log of this run that fits no event.
    pub(crate) fn count(&mut self, block: &Block) {
        self.status.counts += counts_of(block);
        if let Some(log) = block.undecodable.first().filter(|_| !self.has_warned).map(|at| &block.logs[*at]) {
            self.has_warned = true;
            tracing::warn!(
                "{}: log {} of transaction {} in block {} does not fit its event: {:#x} emitted {} topics and {} bytes of data. Such logs are skipped and counted as undecodable",
                self.status.name,
                log.log_index,
                log.transaction_hash,
                block.number,
                log.address,
                log.topics.len(),
                log.data.len(),
            );
        }
    }

    /// Brings the status up to date. `tip` is the chain's newest block in the journal.
    pub(crate) fn refresh(&mut self, tip: Option<&Block>) {
        let status = &mut self.status;
        let tip = tip.filter(|tip| Some(tip.number) > status.finalized_height);
        status.height =
            tip.map(|tip| tip.number).or(status.finalized_height).min(Some(status.end.unwrap_or(u64::MAX)));
        let known = tip
            .map(|tip| Anchor { number: tip.number, hash: tip.hash.to_string() })
            .or(status.anchor.clone());
        status.hash = known.filter(|known| Some(known.number) == status.height).map(|known| known.hash);
        status.id = self.health.chain_id();
        status.head = self.health.head().or(status.head);
        status.problem = self.health.problem();
        status.updated_at = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64);
        self.stalled_since = status.problem.as_ref().map(|_| self.stalled_since.unwrap_or_else(Instant::now));

        status.stalled = self.stalled_since.is_some_and(|since| since.elapsed() >= STALL);

        let (at, blocks, events) = self.sample;
        let elapsed = at.elapsed();
        if elapsed >= SPEED_WINDOW {
            // The last few seconds count most, since blocks come in bursts.
            let weight = if status.blocks_per_second == 0.0 {
                1.0
            } else {
                1.0 - (-elapsed.as_secs_f64() / 5.0).exp()
            };
            let blend =
                |speed: f64, done: u64| speed + weight * (done as f64 / elapsed.as_secs_f64() - speed);
            status.blocks_per_second =
                blend(status.blocks_per_second, status.blocks_done().saturating_sub(blocks));
            status.events_per_second =
                blend(status.events_per_second, status.counts.events.saturating_sub(events));
            self.sample = (Instant::now(), status.blocks_done(), status.counts.events);
        }
    }

    pub(crate) fn has_stalled_for(&self, duration: Duration) -> bool {
        self.stalled_since.is_some_and(|since| since.elapsed() >= duration)
    }
}
