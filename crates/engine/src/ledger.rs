//! Applies blocks to the store, and takes them back.
//!
//! The rows are always the result of all final blocks, and then of the journal's steps in order.
//! Chains share rows, so a step can only be undone with all that came after it. Whatever has to
//! happen underneath them, a reorg or another chain's backfill, first lifts those steps off. They
//! are applied again before the next commit, so no reader sees them missing.

use std::collections::VecDeque;
use std::sync::Arc;

use chainwake_source::{Block, BlockId, Resume};
use chainwake_store::{ChainStatus, Journal, StoreError};
use serde::{Deserialize, Serialize};

use crate::tracker::{Tracker, counts_of};
use crate::{ChainIdentity, Error, Handlers, Program, SharedStore};

/// How many final steps may wait behind another chain's open ones before the journal is reordered.
const MAX_STUCK_STEPS: usize = 64;

pub(crate) struct Ledger {
    pub(crate) store: SharedStore,
    pub(crate) chains: Vec<Tracker>,
    program: Arc<dyn Program>,
    /// `None` once they may remember a block that was undone.
    handlers: Option<Box<dyn Handlers>>,
    journal: Journal<Step>,
    /// Steps that are not applied at the moment, oldest first.
    lifted: VecDeque<Step>,
}

/// A block with its raw logs, so that it can be applied again without its node.
#[derive(Serialize, Deserialize)]
struct Step {
    chain: String,
    block: Arc<Block>,
    /// The position of `chain` in the ledger.
    #[serde(skip)]
    position: usize,
}

impl Ledger {
    pub(crate) fn load(
        store: SharedStore,
        program: Arc<dyn Program>,
        chains: Vec<Tracker>,
    ) -> Result<Self, Error> {
        let journal = Journal::load(&mut store.borrow_mut(), |step: &mut Step| {
            let position = chains.iter().position(|chain| chain.status.name == step.chain);
            step.position = position.ok_or_else(|| {
                StoreError::Refused(format!("the journal names an unknown chain `{}`", step.chain))
            })?;
            chains[step.position].contracts.decode(Arc::make_mut(&mut step.block));
            Ok(())
        })?;
        Ok(Self { store, chains, program, handlers: None, journal, lifted: VecDeque::new() })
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
        self.run(|handlers, _| handlers.setup())?;
        self.store.borrow_mut().keep_writes();
        Ok(())
    }

    /// Applies a final block, beneath all steps that are still open.
    pub(crate) fn apply_final(&mut self, chain: usize, block: &Block, anchor: BlockId) -> Result<(), Error> {
        self.lift(0)?;
        self.apply_lifted_finals()?;
        // The blocks before it are done, whatever becomes of this one.
        if let Some(before) = block.number.checked_sub(1) {
            self.chains[chain].finalize(before, anchor);
        }
        self.apply(chain, block)?;
        self.store.borrow_mut().keep_writes();
        self.chains[chain].finalize(block.number, anchor);
        Ok(())
    }

    /// Queues a block that may be undone. [`Ledger::settle`] applies it.
    pub(crate) fn add_recent(&mut self, chain: usize, block: Arc<Block>) {
        self.lifted.push_back(Step { chain: self.chains[chain].status.name.clone(), block, position: chain });
    }

    /// Undoes a chain's blocks from this height up.
    pub(crate) fn undo(&mut self, chain: usize, height: u64) -> Result<(), Error> {
        let is_orphan = |step: &Step| step.position == chain && step.block.number >= height;
        let first = self.journal.iter().position(is_orphan);
        if let Some(first) = first {
            self.lift(first)?;
        }
        self.lifted.retain(|step| !is_orphan(step));
        Ok(())
    }

    /// Notes that a chain is final up to this height, and drops the steps that can never be undone.
    pub(crate) fn finalize(&mut self, chain: usize, height: u64, anchor: BlockId) -> Result<(), Error> {
        self.chains[chain].finalize(height, anchor);
        let is_final = |step: &Step| self.chains[step.position].is_final(&step.block);
        self.journal.prune(&mut self.store.borrow_mut(), is_final);
        // A dead chain's open steps must not make the journal grow for ever.
        let stuck = self.journal.iter().filter(|step| is_final(step)).count();
        if stuck > MAX_STUCK_STEPS.max(self.journal.iter().len() - stuck) {
            self.lift(0)?;
        }
        Ok(())
    }

    /// Applies all that is lifted or queued.
    pub(crate) fn settle(&mut self) -> Result<(), Error> {
        self.apply_lifted_finals()?;
        while let Some(Step { position, block, .. }) = self.lifted.front() {
            self.apply(*position, &block.clone())?;
            self.lifted
                .pop_front()
                .into_iter()
                .for_each(|step| self.journal.push(&mut self.store.borrow_mut(), step));
        }
        Ok(())
    }

    /// After a handler failed: gives up the steps that are not applied, which the source will send again.
    pub(crate) fn drop_lifted(&mut self) {
        for step in self.lifted.drain(..) {
            let status = &mut self.chains[step.position].status;
            status.finalized_height = status.finalized_height.min(step.block.number.checked_sub(1));
        }
    }

    /// The status of each chain, as of the rows that are applied.
    pub(crate) fn statuses(&mut self) -> Vec<ChainStatus> {
        for (position, chain) in self.chains.iter_mut().enumerate() {
            let tip = self.journal.iter().chain(&self.lifted).rfind(|step| step.position == position);
            chain.refresh(tip.map(|step| &*step.block));
        }
        self.chains.iter().map(|chain| chain.status.clone()).collect()
    }

    /// Undoes the journal's steps until `kept` are left.
    fn lift(&mut self, kept: usize) -> Result<(), StoreError> {
        while self.journal.iter().len() > kept {
            let Some(step) = self.journal.undo_last(&mut self.store.borrow_mut())? else { break };
            self.chains[step.position].status.counts -= counts_of(&step.block);
            if !step.block.events.is_empty() {
                self.handlers = None;
            }
            self.lifted.push_front(step);
        }
        Ok(())
    }

    /// With nothing open beneath them, lifted steps that are final need no journal.
    fn apply_lifted_finals(&mut self) -> Result<(), Error> {
        let mut at = 0;
        while let Some(Step { position, block, .. }) =
            self.lifted.get(at).filter(|_| self.journal.iter().len() == 0)
        {
            if self.chains[*position].is_final(block) {
                self.apply(*position, &block.clone())?;
                self.store.borrow_mut().keep_writes();
                self.lifted.remove(at);
            } else {
                at += 1;
            }
        }
        Ok(())
    }

    fn apply(&mut self, chain: usize, block: &Block) -> Result<(), Error> {
        if !block.events.is_empty() {
            self.run(|handlers, chains| {
                let Tracker { status, health, .. } = &chains[chain];
                handlers.block(
                    ChainIdentity { name: &status.name, id: health.chain_id().unwrap_or_default() },
                    block,
                )
            })?;
        }
        self.chains[chain].count(block);
        Ok(())
    }

    /// Runs handlers, and leaves none of their writes if they fail.
    fn run(
        &mut self,
        work: impl FnOnce(&mut dyn Handlers, &[Tracker]) -> Result<(), crate::HandlerError>,
    ) -> Result<(), Error> {
        let handlers = match &mut self.handlers {
            Some(handlers) => handlers,
            none => none.insert(self.program.start(self.store.clone())?),
        };
        let outcome = work(&mut **handlers, &self.chains);
        let mut store = self.store.borrow_mut();
        if let Some(failure) = store.failure() {
            return Err(failure.clone().into());
        }
        if outcome.is_err() {
            // They may have left work queued, which must never run.
            self.handlers = None;
            store.roll_back()?;
        }
        Ok(outcome?)
    }
}
