//! Calls, and whatever else only a node knows.

use std::time::Instant;

use alloy_primitives::{Address, Bytes};
use chainwake_source::evm::{Addresses, Answer, Question};
use chainwake_source::{BlockId, Kind};

use super::{Context, Place, Refusal, Role};
use crate::HandlerError;
use crate::session::chain_error;
use crate::world::Halt;

/// What a scout gets for a call that is not answered yet. As any type it is zero or empty, so the
/// handler goes on to its next call.
static ZEROS: [u8; 4096] = [0; 4096];

impl Context {
    /// The one address that the config gives a contract on this chain, if there is just one.
    pub fn address_of(&self, contract: &str) -> Option<Address> {
        let listed = self.here().ok()?.1.config.deployments.get(contract).and_then(Addresses::listed)?;
        listed.first().copied().filter(|_| listed.len() == 1)
    }

    /// What a call returns at the end of this block, or in a batch, of the given one of its blocks.
    pub fn call(&self, to: Address, data: Bytes, block: Option<BlockId>) -> Result<Bytes, Refusal> {
        let (Place { bounds, block: current, .. }, chain) = self.here()?;
        if let Kind::Graphene(_) = chain.config.kind {
            return Err(Refusal("a Graphene chain has no contracts to call".into()));
        }
        let block = block.or(current.map(|(current, _)| current));
        let block = block.filter(|block| (bounds.first..=bounds.last).contains(&block.number));
        let block = block.ok_or_else(|| {
            Refusal("a call is made at the block that is being handled, and here is none".into())
        })?;
        let gave_up = || Refusal("the block is put off until a node answers".into());
        if self.is_interrupted() {
            return Err(gave_up());
        }
        let made_up = || match &self.role {
            Role::Scout(guesses) if guesses.borrow_mut().may_make_up() => Ok(Bytes::from_static(&ZEROS)),
            _ => Err(gave_up()),
        };
        // A scout's zeros lead to such calls.
        if self.is_scout() && to.is_zero() {
            return made_up();
        }
        match self.ask(Question::Call { block, to, data }) {
            Ok(Answer::Returned(data)) => Ok(data),
            Ok(Answer::Reverted(cause)) => Err(Refusal(format!("it reverted: {cause}"))),
            Err(halt) if !self.is_scout() => {
                self.interruption.replace(Some(halt));
                Err(gave_up())
            }
            _ => made_up(),
        }
    }

    /// A scout never waits: it notes the question and gets [`Halt::Waiting`].
    pub(crate) fn ask(&self, question: Question) -> Result<Answer, Halt> {
        if let Some(mock) = &self.world.mock {
            return Ok(mock(&question).map_err(HandlerError)?);
        }
        let (place @ Place { bounds, .. }, chain) =
            self.here().map_err(|Refusal(cause)| HandlerError(cause))?;
        let known = chain.inquirer.borrow_mut().known(&question, &bounds);
        let answer = match (known, &self.role) {
            (Some(answer), Role::Scout(_)) => return Ok(answer),
            (Some(answer), Role::Main(_)) => Some(answer),
            (None, Role::Scout(guesses)) => {
                guesses.borrow_mut().add(chain, &question, bounds);
                None
            }
            (None, Role::Main(_)) if chain.inquirer.borrow().is_offline() => {
                let cause = format!("there is no `rpc`, and the archive lacks {question}");
                return Err(chain_error(&chain.config.name, cause).into());
            }
            (None, Role::Main(scout)) => {
                let (started, waited) = (Instant::now(), self.waited());
                if !chain.inquirer.borrow().has_asked(&question, &bounds) {
                    chain.inquirer.borrow_mut().ask(vec![(question.clone(), bounds)], false);
                    scout.borrow_mut().look_ahead(&self.world, place, &question);
                }
                let answer = chain.inquirer.borrow_mut().wait_for(&question, &bounds, chain.patience);
                // The scout's waits for the database are counted there.
                self.waited.set(self.waited.get() + started.elapsed().saturating_sub(self.waited() - waited));
                answer
            }
        };
        let Some(answer) = answer else { return Err(Halt::Waiting(Box::new((question, bounds)))) };
        chain.inquirer.borrow_mut().mark_used(&question, &bounds);
        self.used.borrow_mut().push((question, answer.clone()));
        Ok(answer)
    }

    /// The answer, if nobody has to be asked for it.
    pub(super) fn recall(&self, question: &Question) -> Option<Answer> {
        let (Place { bounds, .. }, chain) = self.here().ok()?;
        chain.inquirer.borrow_mut().known(question, &bounds)
    }
}
