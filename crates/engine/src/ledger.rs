//! Applies blocks to the store, and takes them back.
//!
//! The rows are always the result of all final blocks, and then of the journal's steps in order.
//! Chains share rows, so a step can only be undone with all that came after it. Whatever has to
//! happen underneath them, a reorg or another chain's backfill, first lifts those steps off. They
//! are applied again before the next commit, so no reader sees them missing.
//!
//! A block whose handlers wait for a node is put off with all that follows it on its chain.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;

use chainwake_source::evm::{Answer, Bounds, Question};
use chainwake_source::{Block, BlockId, Resume};
use chainwake_store::{ChainStatus, Counts, Journal, StoreError};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedSemaphorePermit;

use crate::Error;
use crate::runner::{Done, Runner};
use crate::tracker::Tracker;
use crate::world::{Halt, Leg, World};

/// How many final steps may wait behind another chain's open ones before the journal is reordered.
const MAX_STUCK_STEPS: usize = 64;
const MAX_LOGS_PER_BATCH: usize = 5000;

pub(crate) struct Ledger {
    pub(crate) world: Rc<World>,
    pub(crate) chains: Vec<Tracker>,
    runner: Runner,
    journal: Journal<Step>,
    /// Steps that are not applied at the moment, oldest first.
    lifted: VecDeque<Step>,
}

/// A block with its raw logs and the answers that it needed, so that it can be applied again without its node.
#[derive(Serialize, Deserialize)]
struct Step {
    chain: String,
    /// The heights from here up to the block have no logs, but timers may be due in them.
    first: u64,
    block: Arc<Block>,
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
}

impl Step {
    fn leg(&self) -> Leg {
        Leg::recent(self.first, self.block.clone())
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
        Ok(Self { runner: Runner::main(world.clone()), world, chains, journal, lifted: VecDeque::new() })
    }

    /// Where a chain's source goes on from.
    pub(crate) fn resume(&self, chain: usize) -> Result<Resume, Error> {
        let tracker = &self.chains[chain];
        let recent =
            self.journal.iter().filter(|step| step.position == chain && !tracker.is_final(&step.block));
        let recent = recent.map(|step| step.block.clone()).collect();
        Ok(Resume { finalized_height: tracker.status.finalized_height, anchor: tracker.anchor()?, recent })
    }

    pub(crate) fn setup(&mut self) -> Result<(), Error> {
        self.attempt(0, Runner::setup).map(|_| self.world.store.borrow_mut().keep_writes())
    }

    /// Queues final blocks, and the heights up to `through`. [`Ledger::advance`] applies them.
    pub(crate) fn add_final(
        &mut self,
        chain: usize,
        (mut blocks, through, witness): (Vec<Block>, u64, BlockId),
        room: OwnedSemaphorePermit,
    ) {
        let (mut backlog, next) =
            (self.world.chains[chain].backlog.borrow_mut(), &mut self.chains[chain].next_height);
        let mut push = |last: u64, block| {
            let bounds = Bounds { first: std::mem::replace(next, last + 1), last, witness, is_final: true };
            backlog.push_back(Leg { bounds, block, room: None });
        };
        // An archived segment may reach past the chain's end.
        blocks.retain(|block| block.number <= through);
        let has_tail = blocks.last().is_none_or(|block| block.number < through);
        blocks.into_iter().for_each(|block| push(block.number, Some(Arc::new(block))));
        if has_tail {
            push(through, None);
        }
        if let Some(leg) = backlog.back_mut() {
            leg.room = Some(Arc::new(room));
        }
    }

    /// Whether a chain has final blocks to apply.
    pub(crate) fn has_backlog(&self, chain: usize) -> bool {
        !self.world.chains[chain].backlog.borrow().is_empty()
    }

    /// Applies the next final block or batch, beneath all steps that are still open, and says how many blocks that was.
    pub(crate) fn advance(&mut self, chain: usize, max_blocks: u64) -> Result<u64, Error> {
        let Some(leg) = self.world.chains[chain].backlog.borrow().front().cloned() else { return Ok(0) };
        let Bounds { last, witness, .. } = leg.bounds;
        if leg.block.is_some() || self.world.program.interests().watch_the_clock() {
            self.lift(0)?;
            self.apply_lifted(true)?;
        }
        if self.chains[chain].is_waiting() {
            return Ok(0);
        }
        if let Some(blocks) = self.advance_by_batch(chain, max_blocks)? {
            return Ok(blocks);
        }
        let Some((stop, done)) = self.attempt(chain, |runner| runner.context.next_stop(chain, &leg))? else {
            return Ok(0);
        };
        self.keep(chain, leg.bounds, done);
        let Some(block) = stop.map(Arc::new).or(leg.block) else {
            return self.reach(chain, last, witness).map(|()| 0);
        };
        // The heights before it are done, whatever becomes of this one.
        block
            .number
            .checked_sub(1)
            .into_iter()
            .for_each(|before| self.chains[chain].finalize(before, witness));
        let Some(((), done)) = self.attempt(chain, |runner| runner.block(chain, leg.bounds, &block, 0))?
        else {
            return Ok(0);
        };
        self.keep(chain, leg.bounds, done);
        self.reach(chain, block.number, witness).map(|()| 1)
    }

    /// A batch that fails is applied again block by block, so that the outcome does not depend on its size.
    fn advance_by_batch(&mut self, chain: usize, max_blocks: u64) -> Result<Option<u64>, Error> {
        let (interests, backlog) =
            (self.world.program.interests(), self.world.chains[chain].backlog.borrow());
        let (mut bounds, mut blocks, mut logs) = (backlog[0].bounds, Vec::new(), 0);
        let is_alone = backlog[0].block.is_none() || Some(bounds.last) <= self.chains[chain].failed_batch_end;
        if !interests.takes_batches || interests.watch_the_clock() || is_alone {
            return Ok(None);
        }
        for leg in backlog.iter() {
            if logs >= MAX_LOGS_PER_BATCH || blocks.len() as u64 >= max_blocks {
                break;
            }
            bounds = Bounds { first: bounds.first, ..leg.bounds };
            logs += leg.block.as_ref().map_or(0, |block| block.logs.len());
            blocks.extend(leg.block.clone());
        }
        drop(backlog);
        let run = |runner: &mut Runner| {
            runner.context.enter(chain, bounds, None);
            runner.batch(chain, bounds, &blocks)
        };
        match self.attempt(chain, run) {
            Err(Error::Handler(_)) => self.chains[chain].failed_batch_end = Some(bounds.last),
            Err(error) => return Err(error),
            Ok(None) => {}
            Ok(Some(((), done))) => {
                self.keep(chain, bounds, done);
                return self.reach(chain, bounds.last, bounds.witness).map(|()| Some(blocks.len() as u64));
            }
        }
        Ok(Some(0))
    }

    /// Notes that the backlog is applied up to this height.
    fn reach(&mut self, chain: usize, height: u64, anchor: BlockId) -> Result<(), Error> {
        let (mut backlog, mut ends_an_update) = (self.world.chains[chain].backlog.borrow_mut(), false);
        while let Some(leg) = backlog.pop_front_if(|leg| leg.bounds.last <= height) {
            ends_an_update |= leg.room.is_some();
        }
        backlog.front_mut().into_iter().for_each(|leg| leg.bounds.first = height + 1);
        drop(backlog);
        self.chains[chain].finalize(height, anchor);
        if ends_an_update { self.finalize(chain, height, anchor) } else { Ok(()) }
    }

    /// Queues a block that may be undone. [`Ledger::settle`] applies it.
    pub(crate) fn add_recent(&mut self, position: usize, block: Arc<Block>) {
        let tracker = &mut self.chains[position];
        let (chain, first) =
            (tracker.status.name.clone(), std::mem::replace(&mut tracker.next_height, block.number + 1));
        let (answers, counts) = Default::default();
        self.lifted.push_back(Step {
            chain,
            first,
            block,
            answers,
            counts,
            position,
            has_run_handlers: false,
            is_untried: true,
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
            self.world.chains[step.position].inquirer.borrow_mut().keep(step.answers, &bounds);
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
        self.apply_lifted(false)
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
            let Some(((), done)) = self.attempt(chain, |runner| runner.leg(chain, leg))? else {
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

    /// Accepts for good what the handlers have just done.
    fn keep(&mut self, chain: usize, bounds: Bounds, done: Done) {
        self.world.store.borrow_mut().keep_writes();
        if !done.answers.is_empty() {
            self.world.chains[chain].inquirer.borrow_mut().keep(done.answers, &bounds);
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
