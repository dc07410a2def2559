//! The questions that are with the nodes, and the answers that have come back.

use std::collections::HashMap;
use std::sync::{Arc, Condvar, Mutex};

use alloy_primitives::B256;
use tokio::sync::Semaphore;

use super::{Answer, Bounds, Question};
use crate::evm::node::Node;
use crate::rpc::{Cause, Failure, Member, Pool, lock};

const ATTEMPTS: u32 = 3;

/// A height names another block on each fork, so such a question is kept apart by its witness.
pub(super) type Key = (Question, Option<B256>);

pub(super) struct Desk {
    pub(super) pool: Arc<Pool<Node>>,
    pub(super) state: Mutex<State>,
    pub(super) changed: Condvar,
    /// Keeps what is asked ahead in order, and leaves the endpoints room for what is needed now.
    pub(super) turns: Semaphore,
}

#[derive(Default)]
pub(super) struct State {
    pub(super) slots: HashMap<Key, Slot>,
    /// Why the last request failed, if it did.
    pub(super) problem: Option<String>,
    /// Whether that was because its witness has left the chain.
    pub(super) is_orphaned: bool,
    failures: u32,
    last_to_fail: Option<Arc<Member<Node>>>,
}

#[derive(Clone)]
pub(super) struct Slot {
    /// `None` while it is asked.
    pub(super) answer: Option<Answer>,
    /// It is of no use once this height is applied for good.
    pub(super) height: u64,
    /// It was asked ahead, and not needed so far.
    pub(super) is_a_guess: bool,
    /// Nobody is asking, and only a handler's own need asks again.
    pub(super) is_refused: bool,
}

impl Slot {
    pub(super) fn new(bounds: &Bounds, is_a_guess: bool) -> Self {
        Self { answer: None, height: bounds.last, is_a_guess, is_refused: false }
    }
}

pub(super) fn key(question: &Question, bounds: &Bounds) -> Key {
    let names_no_fork = matches!(question, Question::FirstBlock { .. }) && !bounds.is_final;
    (question.clone(), names_no_fork.then_some(bounds.witness.hash))
}

impl Desk {
    /// Fills the slots of questions of one kind, or frees them to be asked again.
    ///
    /// The pool is not told of failures: a node that has pruned its state still gives logs.
    pub(super) async fn resolve(&self, asked: &[(Question, Bounds)], are_guesses: bool) {
        for _ in 0..ATTEMPTS {
            let unlike = lock(&self.state).last_to_fail.clone();
            let member = self.pool.pick(unlike.as_ref().map(|member| &member.node)).await;
            match self.fill(&member.node, asked).await {
                Ok(()) => return,
                Err(failure) if are_guesses && failure.cause == Cause::Refused => {
                    return self.salvage(&member.node, asked).await;
                }
                Err(failure) => self.rest_after(member, asked, failure).await,
            }
        }
        self.update(asked, |_| None);
    }

    async fn fill(&self, node: &Node, asked: &[(Question, Bounds)]) -> Result<(), Failure> {
        let mut answers = self.answer_twice_if_empty(node, asked).await?.into_iter();
        let mut state = lock(&self.state);
        (state.problem, state.is_orphaned, state.failures) = (None, false, 0);
        drop(state);
        self.update(asked, |slot| Some(Slot { answer: answers.next(), ..slot }));
        Ok(())
    }

    /// A guess may be one that no node answers. The halves without it are saved, and the rest are not guessed again.
    async fn salvage(&self, node: &Node, mut asked: &[(Question, Bounds)]) {
        while asked.len() > 1 {
            let (low, high) = asked.split_at(asked.len() / 2);
            match tokio::join!(self.fill(node, low), self.fill(node, high)) {
                (Ok(()), Ok(())) => return,
                (Ok(()), Err(_)) => asked = high,
                (Err(_), Ok(())) => asked = low,
                (Err(_), Err(_)) => break,
            }
        }
        self.update(asked, |slot| Some(Slot { is_refused: true, ..slot }));
    }

    /// Changes or frees the slot of each question in turn, unless it has an answer by now.
    fn update(&self, asked: &[(Question, Bounds)], mut change: impl FnMut(Slot) -> Option<Slot>) {
        let mut state = lock(&self.state);
        for (question, bounds) in asked {
            let key = key(question, bounds);
            let slot = state.slots.remove(&key).unwrap_or(Slot::new(bounds, false));
            let changed = change(slot.clone());
            state
                .slots
                .extend(if slot.answer.is_some() { Some(slot) } else { changed }.map(|slot| (key, slot)));
        }
        self.changed.notify_all();
    }

    /// A node that is recovering may give nothing for any question, so that takes a second opinion.
    async fn answer_twice_if_empty(
        &self,
        node: &Node,
        asked: &[(Question, Bounds)],
    ) -> Result<Vec<Answer>, Failure> {
        let mut answers = node.answer(asked).await?;
        let is_empty =
            |at: &usize| answers[*at].is_doubtful() && !matches!(answers[*at], Answer::Reverted(_));
        let empty: Vec<_> = (0..asked.len()).filter(is_empty).collect();
        if !empty.is_empty() {
            let again: Vec<_> = empty.iter().map(|at| asked[*at].clone()).collect();
            let second = self.pool.pick(Some(node)).await.node.answer(&again).await?;
            empty.into_iter().zip(second).for_each(|(at, answer)| answers[at] = answer);
        }
        Ok(answers)
    }

    async fn rest_after(&self, member: Arc<Member<Node>>, asked: &[(Question, Bounds)], failure: Failure) {
        let (node, (question, Bounds { witness, .. })) = (&member.node, &asked[0]);
        let is_orphaned = matches!(failure.cause, Cause::Lagging | Cause::Refused | Cause::Pruned)
            && matches!(async { node.is_canonical(*witness, &node.head().await?).await }.await, Ok(false));
        let hint =
            if failure.cause == Cause::Pruned { "; calls at old blocks need an archive node" } else { "" };
        let problem = format!("waiting for {question}: {}: {failure}{hint}", node.endpoint.url);
        let failures = {
            let mut state = lock(&self.state);
            (state.problem, state.is_orphaned, state.last_to_fail) =
                (Some(problem), is_orphaned, Some(member));
            state.failures += 1;
            state.failures
        };
        self.changed.notify_all();
        // A block that was just announced is there in a moment.
        tokio::time::sleep(
            self.pool.timing.backoff_after(failures) / if failures <= ATTEMPTS { 16 } else { 1 },
        )
        .await;
    }
}
