//! Looks through new blocks before they are applied, so that a submission is decided in the same commit as its block.
//! That takes one call for a block and one for each match, however many claims are open.

use std::collections::HashSet;
use std::ops::Bound;

use alloy_primitives::B256;
use chainwake_source::evm::{Answer, Bounds, Inclusion, Question, Sent};
use chainwake_submissions::{Claim, Shelf};

use super::checker::{Checker, Id, Pin};
use crate::world::{Halt, Leg};

/// Further below the head, it is cheaper to look each claim up afterwards.
const MAX_SCANNED_DEPTH: u64 = 256;

impl Checker {
    pub(crate) fn scan(&mut self, leg: &Leg) -> Result<(), Halt> {
        let (Some(last), Bounds { first, .. }) =
            (leg.block.as_deref().filter(|_| self.is_loaded), leg.bounds)
        else {
            return Ok(());
        };
        if first + MAX_SCANNED_DEPTH < self.world.chains[self.chain].health.head().unwrap_or(0) {
            self.lookups.has_missed_blocks = true;
            return Ok(());
        }
        self.load(Shelf::Inbox, None)?;
        // A transaction that was given up is still noticed if it logs.
        if self.expected.is_empty()
            && last.logs.iter().all(|log| self.claims_of(log.transaction_hash).next().is_none())
        {
            return Ok(());
        }
        let headers = self.answers(
            (first..last.number).map(|height| Question::FirstBlock { height, time: 0 }),
            leg.bounds,
        )?;
        let headers = headers.into_iter().filter_map(|answer| {
            if let Answer::Block(block, time) = answer { Some((block, time)) } else { None }
        });
        let mut blocks: Vec<_> = headers.chain([(last.id(), last.timestamp)]).collect();
        blocks.dedup();
        let mut matches = Vec::new();
        for (block, answer) in blocks.iter().zip(
            self.answers(blocks.iter().map(|(block, _)| Question::Senders { block: *block }), leg.bounds)?,
        ) {
            let Answer::Senders(senders) = answer else { continue };
            let found =
                senders.iter().map(|(hash, sent)| (*block, *hash, *sent, self.claims_like(*hash, sent)));
            matches.extend(found.filter(|(.., ids)| !ids.is_empty()));
        }
        let receipts =
            matches.iter().map(|((block, _), hash, ..)| Question::Receipt { block: *block, hash: *hash });
        let (receipts, mut reviewed) = (self.answers(receipts, leg.bounds)?, HashSet::new());
        for (((block, timestamp), hash, sent, ids), receipt) in matches.into_iter().zip(receipts) {
            let Answer::Receipt(Some(receipt)) = receipt else { continue };
            for id in ids {
                if self.watched.get(&id).is_some_and(|watched| watched.claim.hash == hash) {
                    self.learn(&id, sent);
                }
                let inclusion = Inclusion { block, timestamp, sent, receipt: receipt.clone() };
                self.watched
                    .get_mut(&id)
                    .into_iter()
                    .for_each(|watched| watched.inclusion = Some(inclusion.clone()));
                self.review(id, Pin { block, is_inside: true, finalized: None }, &mut reviewed)?;
            }
        }
        Ok(())
    }

    fn claims_of(&self, hash: B256) -> impl Iterator<Item = &Id> {
        let prefix = Claim::prefix(self.name(), hash);
        let later = self.watched.range::<str, _>((Bound::Included(&*prefix), Bound::Unbounded));
        later.map(|(id, _)| id).take_while(move |id| id.starts_with(&prefix))
    }

    /// The claims of transactions that this one replaces, and then its own.
    fn claims_like(&self, hash: B256, sent: &Sent) -> Vec<Id> {
        let rivals =
            sent.nonce.and_then(|nonce| self.by_nonce.get(&(sent.from, nonce))).into_iter().flatten();
        let rivals =
            rivals.filter(|id| self.watched.get(*id).is_some_and(|watched| watched.claim.hash != hash));
        rivals.chain(self.claims_of(hash)).cloned().collect()
    }

    fn answers(
        &self,
        questions: impl Iterator<Item = Question>,
        bounds: Bounds,
    ) -> Result<Vec<Answer>, Halt> {
        let (view, asked) = (
            &self.world.chains[self.chain],
            questions.map(|question| (question, bounds)).collect::<Vec<_>>(),
        );
        let mut inquirer = view.inquirer.borrow_mut();
        inquirer.ask(asked.clone(), false);
        let answer = |awaited: (Question, Bounds)| {
            inquirer
                .wait_for(&awaited.0, &bounds, view.patience)
                .ok_or_else(|| Halt::Waiting(Box::new(awaited)))
        };
        asked.into_iter().map(answer).collect()
    }
}
