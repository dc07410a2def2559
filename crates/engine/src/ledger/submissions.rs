//! Gives the checkers their turns, and makes steps of the notices that they pin after a chain's tip.

use std::ops::Range;
use std::sync::Arc;

use chainwake_source::Block;
use chainwake_source::evm::{Bounds, Finder};
use chainwake_store::Database;
use chainwake_submissions::Registry;
use tokio::runtime::Handle;

use super::{Ledger, Step};
use crate::Error;
use crate::submissions::{Checker, History, Pin};

impl Ledger {
    /// `finders` has one for each chain with a node. `is_replay` is for rows that are made anew.
    pub(crate) fn follow_submissions(
        &mut self,
        database: &Database,
        finders: Vec<Option<Finder>>,
        runtime: &Handle,
        is_replay: bool,
    ) -> Result<(), Error> {
        self.world.store.borrow_mut().open_history()?;
        for (chain, finder) in finders.into_iter().enumerate() {
            let (status, oldest) =
                (&self.chains[chain].status, self.journal.iter().find(|step| step.position == chain));
            let lowest =
                oldest.map(|step| step.leg().bounds.first).into_iter().chain(status.finalized_height).min();
            self.world.chains[chain]
                .history
                .replace(History::open(&status.name, lowest.unwrap_or(status.start)));
            let start = |finder| {
                Checker::start(self.world.clone(), chain, Registry::new(database), finder, runtime, is_replay)
            };
            self.checkers[chain] =
                finder.filter(|_| !self.world.offchain.is_passive).map(start).transpose()?;
            self.chains[chain].may_lack_notices = true;
            self.chains[chain].is_checking = self.checkers[chain].is_some();
        }
        Ok(())
    }

    /// The history may have grown at the tip without these rows: while a handler waited for a node, in a
    /// rebuild that was given up, or between the stages of an audit. No new block may come until this is true.
    pub(crate) fn catch_up_with_history(&mut self, chain: usize) -> Result<bool, Error> {
        if let Some(height) =
            self.chains[chain].next_height.checked_sub(1).filter(|_| self.chains[chain].may_lack_notices)
        {
            let count = self.next_position(chain, height)?;
            if let Some(tip) = if count > 0 { self.tip(chain)? } else { None } {
                self.add_notices(chain, tip, 0..count);
            }
        }
        let tracker = &mut self.chains[chain];
        tracker.may_lack_notices &= tracker.is_waiting();
        Ok(!tracker.may_lack_notices)
    }

    /// Lets the checkers take in what has come, and says whether that needs a commit.
    pub(crate) fn poll_submissions(&mut self) -> Result<bool, Error> {
        let mut has_news = false;
        for chain in 0..self.chains.len() {
            let (is_level, tracker) = (self.is_level(chain), &mut self.chains[chain]);
            let Some(checker) = self.checkers[chain].as_mut().filter(|_| is_level) else { continue };
            let needs_review = checker.poll(tracker.status.finalized_height)?;
            (tracker.is_checking, tracker.checker_problem) = (!checker.has_settled, checker.problem());
            if checker.needs_tip() {
                match (self.tip(chain)?, &mut self.checkers[chain]) {
                    (Some(tip), Some(checker)) => {
                        checker.send_lookups(tip.id());
                        has_news |= needs_review;
                    }
                    // Before its first block, there is nothing to pin a notice to.
                    _ => self.chains[chain].is_checking &= self.chains[chain].is_waiting(),
                }
            }
        }
        Ok(has_news)
    }

    /// Whether a checker waits for a node, and should be polled again soon.
    pub(crate) fn is_asking(&self) -> bool {
        self.checkers.iter().flatten().any(Checker::is_asking)
    }

    /// Says whether there are new steps.
    pub(super) fn review_submissions(&mut self) -> Result<bool, Error> {
        let steps = self.lifted.len();
        for chain in 0..self.chains.len() {
            let is_due =
                self.is_level(chain) && self.checkers[chain].as_ref().is_some_and(Checker::needs_tip);
            let Some(tip) = (if is_due { self.tip(chain)? } else { None }) else { continue };
            let (first, finalized) =
                (self.next_position(chain, tip.number)?, self.chains[chain].status.finalized_height);
            let pin = Pin { block: tip.id(), is_inside: false, finalized };
            self.checkers[chain].iter_mut().try_for_each(|checker| checker.review_some(pin))?;
            let positions = first..self.next_position(chain, tip.number)?;
            if !positions.is_empty() {
                self.add_notices(chain, tip, positions);
            }
        }
        Ok(self.lifted.len() > steps)
    }

    /// Whether the chain has caught up, and all that has come is applied.
    fn is_level(&self, chain: usize) -> bool {
        let tracker = &self.chains[chain];
        self.checkers[chain].is_some()
            && tracker.status.caught_up
            && !tracker.is_waiting()
            && !self.has_backlog(chain)
            && self.lifted.iter().all(|step| step.position != chain)
    }

    fn next_position(&self, chain: usize, height: u64) -> Result<u64, Error> {
        Ok(self.world.chains[chain]
            .history
            .borrow_mut()
            .next_position(&mut self.world.store.borrow_mut(), height)?)
    }

    fn add_notices(&mut self, position: usize, tip: Block, positions: Range<u64>) {
        let (chain, first) = (self.chains[position].status.name.clone(), tip.number + 1);
        let (block, notices) = (Arc::new(tip), Some(positions));
        self.lifted.push_back(Step {
            chain,
            first,
            block,
            notices,
            position,
            is_untried: true,
            ..Step::default()
        });
    }

    /// The header of a chain's last applied block.
    fn tip(&mut self, chain: usize) -> Result<Option<Block>, Error> {
        let tracker = &self.chains[chain];
        let Some(height) = tracker.next_height.checked_sub(1) else { return Ok(None) };
        if let Some(Step { block, .. }) =
            self.journal.iter().rfind(|step| step.position == chain && step.block.number == height)
        {
            return Ok(Some(Block {
                number: height,
                hash: block.hash,
                timestamp: block.timestamp,
                ..Block::default()
            }));
        }
        let Some(witness) = tracker.anchor()? else { return Ok(None) };
        let header = self.attempt(chain, |runner| {
            runner.context.enter(
                chain,
                Bounds { first: height, last: height, witness, is_final: true },
                None,
            );
            runner.context.first_block(height, 0)
        })?;
        Ok(header.map(|(header, _)| header).filter(|header| header.number == height))
    }
}
