//! Applies blocks to the store, and takes them back.
//!
//! The rows are always the result of all final blocks, and then of the journal's steps in order.
//! Chains share rows, so a step can only be undone with all that came after it. Whatever has to
//! happen underneath them, a reorg or another chain's backfill, first lifts those steps off. They
//! are applied again before the next commit, so no reader sees them missing.
//!
//! A block whose handlers wait for a node is put off with all that follows it on its chain.

mod backlog;
mod submissions;

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use chainwake_source::evm::{Answer, Bounds, Question};
use chainwake_source::{Block, BlockId, Resume};
use chainwake_store::{ChainStatus, Counts, Journal, StoreError};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::runner::{Done, Runner};
use crate::submissions::Checker;
use crate::tracker::Tracker;
use crate::vitals::Stopwatch;
use crate::world::{Halt, Leg, World};

/// How many final steps may wait behind another chain's open ones before the journal is reordered.
const MAX_STUCK_STEPS: usize = 64;

pub(crate) struct Ledger {
    pub(crate) world: Rc<World>,
    pub(crate) chains: Vec<Tracker>,
    /// For each chain, if submissions are followed on it.
    checkers: Vec<Option<Checker>>,
    runner: Runner,
    journal: Journal<Step>,
    /// Steps that are not applied at the moment, oldest first.
    lifted: VecDeque<Step>,
}

/// A block with its raw logs and the answers that it needed, so that it can be applied again without its node.
#[derive(Default, Serialize, Deserialize)]
struct Step {
    chain: String,
    /// The heights from here up to the block have no logs, but timers may be due in them.
    first: u64,
    block: Arc<Block>,
    /// If it is not the block itself, but the notices at these positions after it. Then `first` is the next height.
    notices: Option<Range<u64>>,
    answers: Vec<(Question, Answer)>,
    counts: Counts,
    /// The position of `chain` in the ledger.
    #[serde(skip)]
    position: usize,
    #[serde(skip)]
    has_run_handlers: bool,
    /// Whether it may lack an answer. One that has been applied has them all, and is applied again even while its chain waits.
    #[serde(skip)]
    is_untried: bool,
    /// Whether the checker has yet to look through it.
    #[serde(skip)]
    is_unscanned: bool,
}

impl Step {
    fn leg(&self) -> Leg {
        Leg::recent(self.first.min(self.block.number), self.block.clone())
    }
}

impl Ledger {
    pub(crate) fn load(world: World, mut chains: Vec<Tracker>) -> Result<Self, Error> {
        let journal = Journal::load(&mut world.store.borrow_mut(), |step: &mut Step| {
            let position = chains.iter().position(|chain| chain.status.name == step.chain);
            step.position = position.ok_or_else(|| {
                StoreError::Refused(format!("the journal names an unknown chain `{}`", step.chain))
            })?;
            world.chains[step.position].config.contracts.decode(Arc::make_mut(&mut step.block));
            Ok(())
        })?;
        for Step { position, block, .. } in journal.iter() {
            chains[*position].next_height = chains[*position].next_height.max(block.number + 1);
        }
        let world = Rc::new(world);
        let checkers = chains.iter().map(|_| None).collect();
        Ok(Self {
            runner: Runner::main(world.clone()),
            checkers,
            world,
            chains,
            journal,
            lifted: VecDeque::new(),
        })
    }

    /// Where a chain's source goes on from.
    pub(crate) fn resume(&self, chain: usize) -> Result<Resume, Error> {
        let tracker = &self.chains[chain];
        let recent =
            self.journal.iter().filter(|step| step.position == chain && !tracker.is_final(&step.block));
        let recent = recent.filter(|step| step.notices.is_none()).map(|step| step.block.clone()).collect();
        Ok(Resume { finalized_height: tracker.status.finalized_height, anchor: tracker.anchor()?, recent })
    }

    pub(crate) fn setup(&mut self) -> Result<(), Error> {
        self.attempt(0, Runner::setup).map(|_| self.world.store.borrow_mut().keep_writes())
    }

    /// Queues a block that may be undone. [`Ledger::settle`] applies it.
    pub(crate) fn add_recent(&mut self, position: usize, block: Arc<Block>) {
        let tracker = &mut self.chains[position];
        let (chain, first) =
            (tracker.status.name.clone(), std::mem::replace(&mut tracker.next_height, block.number + 1));
        self.lifted.push_back(Step {
            chain,
            first,
            block,
            position,
            is_untried: true,
            is_unscanned: true,
            ..Step::default()
        });
    }

    /// Undoes a chain's blocks from this height up.
    pub(crate) fn undo(&mut self, chain: usize, height: u64) -> Result<(), Error> {
        let is_orphan = |step: &Step| step.position == chain && step.block.number >= height;
        let first = self.journal.iter().position(is_orphan);
        if let Some(first) = first {
            self.lift(first)?;
        }
        if let Some(orphan) = self.lifted.iter().find(|step| is_orphan(step)) {
            self.chains[chain].next_height = orphan.first;
            self.checkers[chain].iter_mut().for_each(|checker| checker.undo(orphan.first));
        }
        self.lifted.retain(|step| !is_orphan(step));
        self.world.chains[chain].inquirer.borrow_mut().start_over();
        Ok(())
    }

    /// Notes that a chain is final up to this height, and drops the steps that can never be undone.
    pub(crate) fn finalize(&mut self, chain: usize, height: u64, anchor: BlockId) -> Result<(), Error> {
        self.chains[chain].finalize(height, anchor);
        let is_final = |step: &Step| self.chains[step.position].is_final(&step.block);
        for step in self.journal.prune(&mut self.world.store.borrow_mut(), is_final) {
            let bounds = step.leg().bounds;
            self.world.chains[step.position].keep(step.answers, &bounds);
        }
        // A dead chain's open steps must not make the journal grow for ever.
        let stuck = self.journal.iter().filter(|step| is_final(step)).count();
        if stuck > MAX_STUCK_STEPS.max(self.journal.iter().len() - stuck) {
            self.lift(0)?;
        }
        Ok(())
    }

    /// Applies all that is lifted or queued, except on chains that wait.
    pub(crate) fn settle(&mut self) -> Result<(), Error> {
        self.apply_lifted(true)?;
        self.apply_lifted(false)?;
        if self.review_submissions()? {
            self.apply_lifted(true)?;
            self.apply_lifted(false)?;
        }
        Ok(())
    }

    /// After a handler failed: gives up the steps that are not applied, which the source will send again.
    pub(crate) fn drop_lifted(&mut self) {
        for step in self.lifted.drain(..) {
            let status = &mut self.chains[step.position].status;
            status.finalized_height = status.finalized_height.min(step.first.checked_sub(1));
        }
    }

    /// The status of each chain, as of the rows that are applied or will be before the next commit.
    pub(crate) fn statuses(&mut self) -> Vec<ChainStatus> {
        let status = |(position, chain): (usize, &mut Tracker)| {
            let is_here = |step: &&Step| step.position == position;
            let is_put_off = |step: &&Step| chain.is_waiting() && step.is_untried;
            let put_off = self.lifted.iter().filter(is_here).find(is_put_off);
            let tip =
                self.journal.iter().chain(&self.lifted).rfind(|step| is_here(step) && !is_put_off(step));
            chain.report(
                &self.world.chains[position],
                tip.map(|step| &*step.block),
                put_off.map(|step| step.first),
            )
        };
        self.chains.iter_mut().enumerate().map(status).collect()
    }

    /// Brings each chain's vitals up to date.
    pub(crate) fn note_vitals(&mut self, stopwatch: &mut Stopwatch) {
        let (waited, database) = (self.runner.context.waited(), self.world.store.borrow().waited());
        let chains = self
            .chains
            .iter_mut()
            .zip(&self.world.chains)
            .map(|(tracker, view)| (&mut tracker.status, &*view.health));
        stopwatch.note(waited - database, database, chains);
    }

    /// Undoes the journal's steps until `kept` are left.
    fn lift(&mut self, kept: usize) -> Result<(), StoreError> {
        while self.journal.iter().len() > kept {
            let Some(step) = self.journal.undo_last(&mut self.world.store.borrow_mut())? else { break };
            self.chains[step.position].status.counts -= step.counts;
            if step.has_run_handlers {
                self.runner.handlers = None;
            }
            self.lifted.push_front(step);
        }
        Ok(())
    }

    /// With nothing open beneath them, lifted steps that are final need no journal. The others go into it.
    fn apply_lifted(&mut self, for_good: bool) -> Result<(), Error> {
        let (mut at, mut is_shown) = (0, false);
        while let Some(step) = self.lifted.get(at).filter(|_| !for_good || self.journal.iter().len() == 0) {
            let (chain, leg, tracker) = (step.position, step.leg(), &self.chains[step.position]);
            if tracker.is_waiting() && step.is_untried || for_good && !tracker.is_final(&step.block) {
                at += 1;
                continue;
            }
            self.world.chains[chain].inquirer.borrow_mut().remember(step.answers.clone(), &leg.bounds);
            if !std::mem::replace(&mut is_shown, true) {
                self.lifted
                    .iter()
                    .for_each(|step| self.world.chains[step.position].open.borrow_mut().push(step.leg()));
            }
            let bounds = leg.bounds;
            let Some(((), done)) = self.apply_step(at)? else {
                self.lifted
                    .iter_mut()
                    .skip(at)
                    .filter(|step| step.position == chain)
                    .for_each(|step| step.is_untried = true);
                continue;
            };
            let Some(step) = self.lifted.remove(at) else { break };
            if for_good {
                self.keep(chain, bounds, done);
            } else {
                let Done { counts, answers, has_run_handlers } = done;
                let step = Step { answers, counts, has_run_handlers, is_untried: false, ..step };
                self.journal.push(&mut self.world.store.borrow_mut(), step);
            }
        }
        self.world.chains.iter().for_each(|chain| chain.open.borrow_mut().clear());
        Ok(())
    }

    fn apply_step(&mut self, at: usize) -> Result<Option<((), Done)>, Error> {
        let step = &mut self.lifted[at];
        let (chain, leg, block, notices) =
            (step.position, step.leg(), step.block.clone(), step.notices.clone());
        let scanned = self.checkers[chain]
            .as_mut()
            .filter(|_| step.is_unscanned)
            .map_or(Ok(()), |checker| checker.scan(&leg));
        step.is_unscanned = scanned.is_err();
        self.attempt(chain, |runner| {
            scanned?;
            if notices.is_none() {
                return runner.leg(chain, leg);
            }
            runner.context.enter(chain, leg.bounds, Some(&block));
            runner.deliver_notices(chain, &block, notices)
        })
    }

    /// Accepts for good what the handlers have just done.
    fn keep(&mut self, chain: usize, bounds: Bounds, done: Done) {
        self.world.store.borrow_mut().keep_writes();
        if !done.answers.is_empty() || !self.world.offchain.kinds.is_empty() {
            self.world.chains[chain].keep(done.answers, &bounds);
        }
    }

    /// `None` if the chain now waits for a node. Then, as after an error, nothing was written.
    fn attempt<T>(
        &mut self,
        chain: usize,
        work: impl FnOnce(&mut Runner) -> Result<T, Halt>,
    ) -> Result<Option<(T, Done)>, Error> {
        match self.runner.attempt(work) {
            Ok((outcome, done)) => {
                self.chains[chain].status.counts += done.counts;
                return Ok(Some((outcome, done)));
            }
            Err(Halt::Waiting(awaited)) => self.chains[chain].wait_for(*awaited),
            Err(Halt::Failed(error)) => return Err(error),
        }
        Ok(None)
    }
}
