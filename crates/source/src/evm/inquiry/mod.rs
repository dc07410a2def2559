//! Answers what handlers ask of a chain: from the archive where it can, and else from the nodes.
//!
//! Asking never blocks, so the engine can ask for much at once, and see to other chains while it waits.

mod desk;
mod question;
mod requests;

use std::collections::HashMap;
use std::mem::discriminant;
use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::desk::{Desk, Slot, key};
pub use self::question::{Answer, Bounds, Question, Receipt, ReceiptLog, Transaction};
use super::node::Node;
use crate::archive::Answers;
use crate::rpc::{Pool, lock};
use crate::{BlockId, Chain};

const QUESTIONS_PER_REQUEST: usize = 100;
const MAX_REQUESTS_AHEAD: usize = 56;

/// Asks questions of one chain, and remembers the answers. It lives outside the runtime.
pub struct Inquirer {
    desk: Arc<Desk>,
    runtime: Handle,
    requests: JoinSet<()>,
    archive_folder: Option<PathBuf>,
    /// Opened once the chain's id is known.
    archive: Option<Answers>,
    /// What has been read from the archive or added to it, with its height.
    archived: HashMap<Question, (u64, Answer)>,
    guessed_right: usize,
    /// How many answers were left by the last sweep.
    survivors: usize,
}

impl Inquirer {
    pub(crate) fn new(chain: &Chain, pool: Arc<Pool<Node>>, runtime: Handle) -> Self {
        let turns = Semaphore::new(if chain.rate_limit.is_some() { 1 } else { MAX_REQUESTS_AHEAD });
        Self {
            desk: Arc::new(Desk { pool, state: Mutex::default(), changed: Condvar::new(), turns }),
            runtime,
            requests: JoinSet::new(),
            archive_folder: chain.archive.clone(),
            archive: None,
            archived: HashMap::new(),
            guessed_right: 0,
            survivors: 0,
        }
    }

    /// Whether it has only the archive to go by.
    pub fn is_offline(&self) -> bool {
        self.desk.pool.members().is_empty()
    }

    /// The answer, if it is here.
    pub fn known(&mut self, question: &Question, bounds: &Bounds) -> Option<Answer> {
        self.read_archive(bounds);
        let key = key(question, bounds);
        // Where there is a node, what may have been its mistake is asked again.
        let archived =
            self.archived.get(question).filter(|(_, answer)| !answer.is_doubtful() || self.is_offline());
        if let (Some((_, answer)), None) = (archived, key.1) {
            return Some(answer.clone());
        }
        lock(&self.desk.state).slots.get(&key)?.answer.clone()
    }

    /// Whether the archive shows that the chain was still before this time at the last of these heights.
    pub fn was_before(&mut self, time: u64, bounds: &Bounds) -> bool {
        self.read_archive(&Bounds { last: bounds.witness.number, ..*bounds });
        let shows_it = |answer: &Answer| matches!(answer, Answer::Block(block, at) if block.number >= bounds.last && *at < time);
        self.archived.values().any(|(_, answer)| shows_it(answer))
    }

    /// Notes that an answer was really needed.
    pub fn mark_used(&mut self, question: &Question, bounds: &Bounds) {
        if let Some(slot) = lock(&self.desk.state).slots.get_mut(&key(question, bounds)) {
            self.guessed_right += usize::from(std::mem::take(&mut slot.is_a_guess));
        }
    }

    /// How many of the questions that were asked ahead have been needed since the last call.
    pub fn take_right_guesses(&mut self) -> usize {
        std::mem::take(&mut self.guessed_right)
    }

    /// Whether the question is with a node, or has been answered by one.
    pub fn has_asked(&self, question: &Question, bounds: &Bounds) -> bool {
        lock(&self.desk.state).slots.contains_key(&key(question, bounds))
    }

    /// Starts to ask what has not been asked yet. Guesses wait their turn.
    pub fn ask(&mut self, mut asked: Vec<(Question, Bounds)>, are_guesses: bool) {
        while self.requests.try_join_next().is_some() {}
        let mut state = lock(&self.desk.state);
        asked.retain(|(question, bounds)| {
            let key = key(question, bounds);
            let is_wanted = !self.is_offline()
                && state.slots.get(&key).is_none_or(|slot| slot.is_refused && !are_guesses);
            state.slots.extend(is_wanted.then(|| (key, Slot::new(bounds, are_guesses))));
            is_wanted
        });
        drop(state);
        while let Some(kind) = asked.first().map(|(question, _)| discriminant(question)) {
            let alike = asked.extract_if(.., |(question, _)| discriminant(question) == kind);
            let (request, desk): (Vec<_>, _) =
                (alike.take(QUESTIONS_PER_REQUEST).collect(), self.desk.clone());
            let resolve = async move {
                let _turn = if are_guesses { desk.turns.acquire().await.ok() } else { None };
                desk.resolve(&request, are_guesses).await;
            };
            self.requests.spawn_on(resolve, &self.runtime);
        }
    }

    /// Asks until there is an answer, the time is up or the block turns out to have left the chain.
    pub fn wait_for(&mut self, question: &Question, bounds: &Bounds, patience: Duration) -> Option<Answer> {
        let (deadline, key) = (Instant::now() + patience, key(question, bounds));
        loop {
            self.ask(vec![(question.clone(), *bounds)], false);
            let state = lock(&self.desk.state);
            let left = deadline.saturating_duration_since(Instant::now());
            match state.slots.get(&key).map(|slot| &slot.answer) {
                Some(Some(answer)) => return Some(answer.clone()),
                _ if left.is_zero() || state.is_orphaned => return None,
                Some(None) => {
                    drop(self.desk.changed.wait_timeout(state, left).unwrap_or_else(PoisonError::into_inner))
                }
                None => {}
            }
        }
    }

    /// Why the nodes do not answer, if that is known, and whether it is because the block has left the chain.
    pub fn problem(&self) -> (Option<String>, bool) {
        let state = lock(&self.desk.state);
        (state.problem.clone(), state.is_orphaned)
    }

    /// Gives up all requests, since a reorg may have made them pointless.
    pub fn start_over(&mut self) {
        self.runtime.block_on(self.requests.shutdown());
        let mut state = lock(&self.desk.state);
        state.slots.retain(|_, slot| slot.answer.is_some());
        (state.problem, state.is_orphaned) = (None, false);
    }

    /// Takes answers that were given before, so that nobody is asked again.
    pub fn remember(&mut self, answers: Vec<(Question, Answer)>, bounds: &Bounds) {
        let slot = |answer| Slot { answer: Some(answer), ..Slot::new(bounds, false) };
        let slots = answers.into_iter().map(|(question, answer)| (key(&question, bounds), slot(answer)));
        lock(&self.desk.state).slots.extend(slots);
    }

    /// Archives the answers that were used within these bounds, which are now applied for good.
    pub fn keep(&mut self, answers: Vec<(Question, Answer)>, bounds: &Bounds) {
        for (question, answer) in answers {
            self.read_archive(bounds);
            let is_news = |(_, known): &(u64, Answer)| known.is_doubtful() && !answer.is_doubtful();
            if let Some(archive) =
                self.archive.as_mut().filter(|_| self.archived.get(&question).is_none_or(is_news))
            {
                let block = question.block().or(answer.block());
                let filed =
                    (block.map_or(bounds.last, |block| block.number.min(bounds.last)), question, answer);
                archive.add(&filed);
                self.archived.insert(filed.1, (filed.0, filed.2));
            }
        }
        let mut state = lock(&self.desk.state);
        // Only now and then, so that the cost stays in proportion to the answers.
        if state.slots.len() + self.archived.len() > 2 * self.survivors {
            state.slots.retain(|_, slot| slot.height >= bounds.first);
            self.archived.retain(|_, (height, _)| *height >= bounds.first);
            self.survivors = state.slots.len() + self.archived.len();
        }
    }

    /// Writes out what has been archived.
    pub fn flush(&mut self) {
        self.archive.iter_mut().for_each(Answers::flush);
    }

    fn read_archive(&mut self, bounds: &Bounds) {
        if let (None, Some(id)) = (&self.archive, self.desk.pool.health.chain_id()) {
            self.archive = Some(Answers::open(self.archive_folder.as_deref(), id));
        }
        while let Some((file, mut answers)) =
            self.archive.as_mut().and_then(|archive| archive.read_next(bounds.first..=bounds.last))
        {
            // Other answers name their blocks by hash. These hold only on the fork that they were read from.
            let highest =
                answers.iter().filter_map(|(.., answer)| answer.block()).max_by_key(|block| block.number);
            let is_canonical = highest.map_or(Some(true), |block| self.is_canonical(block));
            if is_canonical == Some(false) {
                file.evict();
                continue;
            }
            answers.retain(|(.., answer)| is_canonical.is_some() || answer.block().is_none());
            for (height, question, answer) in answers {
                if !(answer.is_doubtful() && self.archived.contains_key(&question)) {
                    self.archived.insert(question, (height, answer));
                }
            }
        }
    }

    /// `None` if no node says so soon.
    fn is_canonical(&self, block: BlockId) -> Option<bool> {
        if self.is_offline() {
            return Some(true);
        }
        let pool = &self.desk.pool;
        let header = async { pool.pick(None).await.node.header(block.number).await };
        let header =
            self.runtime.block_on(async { tokio::time::timeout(pool.timing.request / 10, header).await });
        Some(header.ok()?.ok()??.id() == block)
    }
}
