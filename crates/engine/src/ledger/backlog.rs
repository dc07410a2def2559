//! Applies final blocks, which skip the journal.

use std::sync::Arc;

use chainwake_source::evm::Bounds;
use chainwake_source::{Block, BlockId};
use tokio::sync::OwnedSemaphorePermit;

use super::Ledger;
use crate::Error;
use crate::runner::Runner;
use crate::submissions::Checker;
use crate::world::Leg;

const MAX_LOGS_PER_BATCH: usize = 5000;

impl Ledger {
    /// Queues final blocks, and the heights up to `through`. [`Ledger::advance`] applies them.
    pub(crate) fn add_final(
        &mut self,
        chain: usize,
        (mut blocks, through, witness): (Vec<Block>, u64, BlockId),
        room: OwnedSemaphorePermit,
    ) {
        self.checkers[chain].iter_mut().for_each(Checker::miss_blocks);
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
        // Timers, operations and messages belong to single blocks.
        let needs_blocks = interests.watch_the_clock()
            || !(self.world.offchain.sinks.is_empty() && interests.operations.is_empty());
        if !interests.takes_batches || needs_blocks || is_alone {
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
}
