//! The loop: take the next update, apply it, and commit when it is time.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use chainwake_source::{Chain, Envelope, Outbox, Source, Update};
use chainwake_store::{ChainStatus, Store, StoreOptions};
use futures_util::future::try_join_all;
use tokio::task::JoinSet;

use crate::ledger::Ledger;
use crate::sinks::Senders;
use crate::tracker::{STALL, Tracker, Wait};
use crate::vitals::Stopwatch;
use crate::world::{ChainView, World};
use crate::{Error, Indexer, Progress, Until};

/// How often an idle loop looks at the stop signal and the sources' health.
const TICK: Duration = Duration::from_millis(50);
/// How long one chain's final blocks are applied before the loop looks at anything else.
const TURN: Duration = Duration::from_millis(10);
/// How long a change that nobody waits for is held, in case more follows.
const PAUSE_FOR_MORE: Duration = Duration::from_millis(500);

/// Indexing on one database connection.
pub(crate) struct Session<'a> {
    indexer: &'a Indexer,
    sources: JoinSet<()>,
    inbox: Receiver<Envelope>,
    /// Keeps the inbox open after every source has reached its end.
    _sender: mpsc::Sender<Envelope>,
    /// For each chain, the updates that wait their turn.
    queues: Vec<VecDeque<Envelope>>,
    ledger: Ledger,
    senders: Senders,
    stopwatch: Stopwatch,
    last_commit: Instant,
    unsaved: Unsaved,
    has_indexes: bool,
    /// Whether the last turn committed. What follows from that, such as asking about a submission, needs no pause.
    is_busy: bool,
}

/// What has happened since the last commit.
#[derive(Default)]
struct Unsaved {
    anything: bool,
    /// Someone may be waiting to read it.
    is_urgent: bool,
    final_blocks: u64,
}

/// How a session ended, if not with an error.
pub(crate) enum Ending {
    Finished,
    /// A final block left the chain, so the next session has to rebuild.
    Diverged,
    /// The next session goes on: with the live tables after a rebuild, or with a fresh look at the chains.
    Restart,
}

pub(crate) fn chain_error(name: &str, cause: String) -> Error {
    Error::Chain { name: name.to_owned(), cause }
}

impl<'a> Session<'a> {
    /// Checks the nodes before the database is touched, and starts the sources from the checkpoint.
    pub(crate) fn start(indexer: &'a Indexer, rebuild: bool) -> Result<Self, Error> {
        let Indexer { project, options, runtime, .. } = indexer;
        let connect = async |chain: &Chain| {
            let source = Source::new(chain.clone()).map_err(|cause| chain_error(&chain.name, cause))?;
            source.check_endpoints().await.map_err(|cause| chain_error(&chain.name, cause))?;
            Ok::<_, Error>(source)
        };
        let sources = runtime.block_on(try_join_all(project.chains.iter().map(connect)))?;
        let mut store = Store::open(
            runtime,
            &project.database,
            &project.definition,
            StoreOptions { rebuild, ..options.store },
        )?;
        if store.is_rebuilding() {
            tracing::info!("rebuilding the tables; the API serves the old rows until that has caught up");
        }
        let (stored, live) = (store.chains()?, store.live_chains()?);
        let track = |(chain, source): (&Chain, &Source)| {
            let [stored, live] =
                [&stored, &live].map(|all| all.iter().find(|stored| stored.name == chain.name));
            check_stored(chain, source, live).map_err(|cause| chain_error(&chain.name, cause))?;
            Ok(Tracker::new(chain, stored.cloned()))
        };
        let chains = project.chains.iter().zip(&sources).map(track).collect::<Result<_, Error>>()?;
        let view = |(chain, source)| ChainView::new(chain, source, &*project.program, runtime);
        let views = project.chains.iter().zip(&sources).map(view).collect();
        let mut ledger = Ledger::load(World::new(project, store, views), chains)?;
        let is_rebuilding = ledger.world.store.borrow().is_rebuilding();
        if !project.offchain.kinds.is_empty() {
            let finders = sources.iter().map(Source::finder).collect();
            ledger.follow_submissions(
                &project.database,
                finders,
                runtime,
                is_rebuilding || stored.is_empty(),
            )?;
        }
        let ((sender, inbox), mut tasks) = (mpsc::channel(), JoinSet::new());
        for (position, source) in sources.into_iter().enumerate() {
            tasks.spawn_on(
                source.run(ledger.resume(position)?, Outbox::new(position, sender.clone())),
                runtime,
            );
        }
        if stored.is_empty() {
            ledger.setup()?;
        }
        let (last_commit, unsaved) = (Instant::now(), Unsaved::default());
        let mut session = Self {
            indexer,
            sources: tasks,
            inbox,
            _sender: sender,
            queues: project.chains.iter().map(|_| VecDeque::new()).collect(),
            ledger,
            senders: Senders::default(),
            stopwatch: Stopwatch::start(),
            last_commit,
            unsaved,
            has_indexes: false,
            is_busy: false,
        };
        session.commit_and_wait()?;
        session.publish();
        session.senders = Senders::start(project, runtime);
        Ok(session)
    }

    pub(crate) fn run(mut self) -> Result<Ending, Error> {
        let error = match self.index() {
            Err(error @ (Error::Handler(_) | Error::Chain { .. })) => error,
            outcome => return outcome,
        };
        // What came before the failure stands, and `status` shows why nothing follows it.
        if self.ledger.settle().is_err() {
            self.ledger.drop_lifted();
        }
        let mut chains = self.ledger.statuses();
        chains.iter_mut().for_each(|chain| {
            (chain.problem, chain.stalled) = (Some(format!("indexing stopped: {error}")), true)
        });
        let mut store = self.ledger.world.store.borrow_mut();
        store.commit(&chains).and_then(|()| store.wait())?;
        self.indexer.progress.send_replace(Progress { chains, is_ready: false });
        Err(error)
    }

    fn index(&mut self) -> Result<Ending, Error> {
        let is_rebuilding = self.ledger.world.store.borrow().is_rebuilding();
        while !self.indexer.stop.is_cancelled() {
            if let Some(ending) = self.receive() {
                return Ok(ending);
            }
            for chain in 0..self.queues.len() {
                if let Some(ending) = self.advance(chain)? {
                    return Ok(ending);
                }
            }
            self.unsaved.is_urgent |= self.ledger.poll_submissions()?;
            self.is_busy = self.is_commit_due();
            if self.is_busy {
                self.commit()?;
            }
            if is_rebuilding && self.holds_after_commit(Self::has_caught_up)? {
                self.ledger.world.store.borrow_mut().finish_rebuild()?;
                tracing::info!("the rebuilt tables are live");
                return Ok(Ending::Restart);
            }
            // A chain that has stalled does not keep the others' rows without indexes.
            if !is_rebuilding && !self.has_indexes && self.is_done_waiting(STALL) {
                self.finish_indexes()?;
            }
            self.publish();
            if let Until::CaughtUp(patience) = self.indexer.options.until
                && self.holds_after_commit(|session| session.is_done_waiting(patience))?
            {
                return self.finish(patience).map(|()| Ending::Finished);
            }
        }
        self.commit_and_wait().map(|()| Ending::Finished)
    }

    /// Queues the updates that have come, and waits for one if there is nothing else to do.
    fn receive(&mut self) -> Option<Ending> {
        let has_work = |chain: usize| {
            !self.ledger.chains[chain].is_waiting()
                && (self.ledger.has_backlog(chain) || !self.queues[chain].is_empty())
        };
        let pause = match (0..self.queues.len()).any(has_work) || self.is_busy {
            true => Duration::ZERO,
            false if self.ledger.is_asking() => TICK / 25,
            false => TICK,
        };
        let (started, first) = (Instant::now(), self.inbox.recv_timeout(pause));
        self.stopwatch.add_pause(started.elapsed(), !self.has_caught_up());
        for envelope in first.into_iter().chain(self.inbox.try_iter()) {
            if let Update::Diverged(block) = envelope.update {
                let (name, number) = (&self.ledger.chains[envelope.chain].status.name, block.number);
                tracing::warn!(
                    "{name}: the final block {number} has left the chain: a reorg deeper than finality"
                );
                return Some(Ending::Diverged);
            }
            self.queues[envelope.chain].push_back(envelope);
        }
        None
    }

    /// Gives one chain its turn.
    fn advance(&mut self, chain: usize) -> Result<Option<Ending>, Error> {
        if self.ledger.chains[chain].is_waiting() {
            let is_reorg = |envelope: &Envelope| matches!(envelope.update, Update::Reorg(_));
            let may_be_undone = !self.ledger.has_backlog(chain) && self.queues[chain].iter().any(is_reorg);
            match self.ledger.chains[chain].check_wait(&self.ledger.world.chains[chain]) {
                Wait::GoesOn if !may_be_undone => return Ok(None),
                Wait::Hopeless if !may_be_undone => {
                    return self.commit_and_wait().map(|()| Some(Ending::Restart));
                }
                _ => self.ledger.chains[chain].stop_waiting(),
            }
            (self.unsaved.anything, self.unsaved.is_urgent) = (true, true);
        }
        if !self.ledger.catch_up_with_history(chain)? {
            return Ok(None);
        }
        // Final blocks are taken early, for the scout to see. All else waits for those before it.
        while let Some(envelope) = self.queues[chain].pop_front_if(|next| {
            matches!(next.update, Update::Final { .. }) || !self.ledger.has_backlog(chain)
        }) {
            self.accept(envelope)?;
        }
        let (started, batch_blocks) = (Instant::now(), self.indexer.options.batch_blocks);
        while self.ledger.has_backlog(chain)
            && !self.ledger.chains[chain].is_waiting()
            && started.elapsed() < TURN
        {
            self.unsaved.final_blocks +=
                self.ledger.advance(chain, batch_blocks - self.unsaved.final_blocks)?;
            (self.unsaved.anything, self.ledger.chains[chain].stalled_since) = (true, None);
            if self.unsaved.final_blocks >= batch_blocks {
                self.commit()?;
            }
        }
        Ok(None)
    }

    fn accept(&mut self, Envelope { chain, update, room }: Envelope) -> Result<(), Error> {
        self.ledger.chains[chain].stalled_since = None;
        self.unsaved.anything = true;
        match update {
            Update::Final { blocks, through, anchor } => {
                self.ledger.add_final(chain, (blocks, through, anchor), room)
            }
            Update::Recent(blocks) => {
                blocks.into_iter().for_each(|block| self.ledger.add_recent(chain, block));
                self.unsaved.is_urgent = true;
            }
            // Not urgent: it is better committed with the blocks that replace these.
            Update::Reorg(height) => self.ledger.undo(chain, height)?,
            Update::Finalized(block) => self.ledger.finalize(chain, block.number, block)?,
            Update::CaughtUp => {
                (self.ledger.chains[chain].status.caught_up, self.unsaved.is_urgent) = (true, true)
            }
            Update::Diverged(_) => {}
            Update::Failed(cause) => return Err(chain_error(&self.ledger.chains[chain].status.name, cause)),
        }
        Ok(())
    }

    /// At the head a block is committed at once. During a backfill, waiting makes many writes one.
    fn is_commit_due(&self) -> bool {
        let (unsaved, waited) = (&self.unsaved, self.last_commit.elapsed());
        let is_backfilling = unsaved.final_blocks > 0
            && self.ledger.chains.iter().any(|chain| !chain.status.caught_up || chain.is_waiting());
        waited >= self.indexer.options.commit_interval
            || !is_backfilling && (unsaved.is_urgent || unsaved.anything && waited >= PAUSE_FOR_MORE)
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.ledger.settle()?;
        self.ledger.note_vitals(&mut self.stopwatch);
        let chains = self.ledger.statuses();
        self.ledger.world.store.borrow_mut().commit(&chains)?;
        // A crash must not leave a backfill's logs in the archive without their answers.
        if self.unsaved.final_blocks > 0 {
            self.ledger.world.chains.iter().for_each(|chain| chain.inquirer.borrow_mut().flush());
        }
        (self.last_commit, self.unsaved) = (Instant::now(), Unsaved::default());
        Ok(())
    }

    fn commit_and_wait(&mut self) -> Result<(), Error> {
        self.commit()?;
        Ok(self.ledger.world.store.borrow_mut().wait()?)
    }

    /// Queued blocks are applied at a commit, and only then can they turn out to wait for a node.
    fn holds_after_commit(&mut self, condition: impl Fn(&Self) -> bool) -> Result<bool, Error> {
        Ok(condition(self) && self.commit().map(|()| condition(self))?)
    }

    fn has_caught_up(&self) -> bool {
        self.ledger.chains.iter().all(Tracker::has_caught_up)
    }

    /// Whether each chain has caught up, or has been stalled for this long.
    fn is_done_waiting(&self, patience: Duration) -> bool {
        self.ledger.chains.iter().all(|chain| chain.has_caught_up() || chain.has_stalled_for(patience))
    }

    fn finish_indexes(&mut self) -> Result<(), Error> {
        if !self.has_indexes && self.ledger.chains.iter().any(|chain| chain.status.caught_up) {
            self.commit()?;
            self.ledger.world.store.borrow_mut().finish_indexes()?;
            self.commit_and_wait()?;
            self.ledger.world.chains.iter().for_each(|chain| chain.inquirer.borrow_mut().flush());
            self.has_indexes = true;
        }
        Ok(())
    }

    fn finish(&mut self, patience: Duration) -> Result<(), Error> {
        self.finish_indexes()?;
        self.commit_and_wait()?;
        self.publish();
        self.indexer.runtime.block_on(self.indexer.stop.run_until_cancelled(self.senders.drain()));
        let Some(stalled) = self.ledger.statuses().into_iter().find(|chain| !chain.caught_up) else {
            return Ok(());
        };
        let problem = stalled.problem.unwrap_or_default();
        Err(Error::Stalled(format!("{}: {problem}; gave up after {patience:?}", stalled.name)))
    }

    fn publish(&mut self) {
        let chains = self.ledger.statuses();
        let is_ready = self.has_indexes && chains.iter().all(|chain| chain.caught_up);
        let before = self.indexer.progress.send_replace(Progress { chains: chains.clone(), is_ready });
        self.unsaved.anything |=
            chains.iter().zip(&before.chains).any(|(now, before)| now.problem != before.problem);
    }
}

/// The sources write out their archives as they end.
impl Drop for Session<'_> {
    fn drop(&mut self) {
        self.indexer.runtime.block_on(self.sources.shutdown());
    }
}

fn check_stored(chain: &Chain, source: &Source, stored: Option<&ChainStatus>) -> Result<(), String> {
    let Some(stored) = stored else { return Ok(()) };
    if let Some((height, end)) = stored.height.zip(chain.end).filter(|(height, end)| height > end) {
        return Err(format!(
            "block {height} is already indexed, which is past `end: {end}`; run `chainwake reset`"
        ));
    }
    // Until a block is indexed, a node of the wrong chain may simply be replaced.
    stored.id.filter(|_| stored.height.is_some()).map_or(Ok(()), |id| source.expect_id(id))
}
