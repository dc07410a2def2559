//! One chain's checkpoint and health, as the engine sees them.

use std::time::{Duration, Instant, SystemTime};

use chainwake_source::evm::{Bounds, Question};
use chainwake_source::{Block, BlockId, Chain};
use chainwake_store::{Anchor, ChainStatus, StoreError};

use crate::world::ChainView;

/// A problem that lasts this long is a stall.
pub(crate) const STALL: Duration = Duration::from_secs(10);
const SPEED_WINDOW: Duration = Duration::from_millis(500);

pub(crate) struct Tracker {
    pub(crate) status: ChainStatus,
    /// The first height that the source has not sent.
    pub(crate) next_height: u64,
    /// Blocks up to here go to `onBatch` one by one.
    pub(crate) failed_batch_end: Option<u64>,
    /// Whether the submissions that were there at the start have yet to be seen to.
    pub(crate) is_checking: bool,
    /// Until the history at its tip has been gone through.
    pub(crate) may_lack_notices: bool,
    pub(crate) checker_problem: Option<String>,
    /// Since when it has had a problem and has not advanced.
    pub(crate) stalled_since: Option<Instant>,
    awaited: Option<Awaited>,
    /// When the speed was last measured, with the blocks and events that were done by then.
    sample: (Instant, u64, u64),
}

/// What a block was put off for.
struct Awaited {
    question: Question,
    bounds: Bounds,
    since: Instant,
    next_warning: Instant,
}

/// How a wait for an answer stands.
pub(crate) enum Wait {
    Over,
    GoesOn,
    /// The block has left the chain, and the source has not said so.
    Hopeless,
}

impl Tracker {
    pub(crate) fn new(chain: &Chain, stored: Option<ChainStatus>) -> Self {
        let (name, start, end) = (chain.name.clone(), chain.start, chain.end);
        let status =
            ChainStatus { name, start, end, caught_up: false, problem: None, ..stored.unwrap_or_default() };
        let status = ChainStatus {
            blocks_per_second: 0.0,
            events_per_second: 0.0,
            vitals: Default::default(),
            ..status
        };
        let sample = (Instant::now(), status.blocks_done(), status.counts.events);
        let next_height = status.finalized_height.map_or(start, |height| height + 1);
        Self {
            status,
            next_height,
            failed_batch_end: None,
            is_checking: false,
            may_lack_notices: false,
            checker_problem: None,
            stalled_since: None,
            awaited: None,
            sample,
        }
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.awaited.is_some()
    }

    pub(crate) fn has_caught_up(&self) -> bool {
        self.status.caught_up && !self.is_waiting() && !self.is_checking
    }

    pub(crate) fn wait_for(&mut self, (question, bounds): (Question, Bounds)) {
        let since = Instant::now();
        self.awaited = Some(Awaited { question, bounds, since, next_warning: since });
    }

    pub(crate) fn stop_waiting(&mut self) {
        self.awaited = None;
    }

    /// Keeps asking, and shows why there is no answer.
    pub(crate) fn check_wait(&mut self, view: &ChainView) -> Wait {
        let (Some(awaited), mut inquirer) = (&mut self.awaited, view.inquirer.borrow_mut()) else {
            return Wait::Over;
        };
        if inquirer.wait_for(&awaited.question, &awaited.bounds, Duration::ZERO).is_some() {
            return Wait::Over;
        }
        match inquirer.problem() {
            (_, true) if awaited.since.elapsed() > view.patience => return Wait::Hopeless,
            (Some(problem), false) if awaited.next_warning <= Instant::now() => {
                awaited.next_warning = Instant::now() + STALL;
                tracing::warn!("{}: {problem}; trying again", self.status.name);
            }
            _ => {}
        }
        Wait::GoesOn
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

    /// The status as of now. `tip` is the chain's newest step, and `put_off` the first height of one that waits.
    pub(crate) fn report(
        &mut self,
        view: &ChainView,
        tip: Option<&Block>,
        put_off: Option<u64>,
    ) -> ChainStatus {
        let finalized = self.status.finalized_height;
        self.status.finalized_height = put_off.map_or(finalized, |first| finalized.min(first.checked_sub(1)));
        self.refresh(view, tip);
        let report = ChainStatus { caught_up: self.has_caught_up(), ..self.status.clone() };
        self.status.finalized_height = finalized;
        report
    }

    fn refresh(&mut self, view: &ChainView, tip: Option<&Block>) {
        let status = &mut self.status;
        let tip = tip.filter(|tip| Some(tip.number) > status.finalized_height);
        status.height =
            tip.map(|tip| tip.number).or(status.finalized_height).min(Some(status.end.unwrap_or(u64::MAX)));
        let anchor = status
            .anchor
            .as_ref()
            .and_then(|anchor| Some(BlockId { number: anchor.number, hash: anchor.hash.parse().ok()? }));
        let known = tip.map(Block::id).or(anchor).filter(|known| Some(known.number) == status.height);
        status.hash = known.map(|known| view.config.kind.spell(known.hash));
        status.id = view.health.chain_id();
        status.head = view.health.head().or(status.head);
        status.problem = self
            .awaited
            .as_ref()
            .and_then(|_| view.inquirer.borrow().problem().0)
            .or(view.health.problem())
            .or(self.checker_problem.clone());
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
