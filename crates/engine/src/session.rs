//! The loop: take the next update, apply it, and commit when it is time.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use chainwake_source::evm::{Chain, Source};
use chainwake_source::{Envelope, Outbox, Update};
use chainwake_store::{ChainStatus, Store, StoreOptions};
use futures_util::future::try_join_all;
use tokio::task::JoinSet;

use crate::ledger::Ledger;
use crate::tracker::{STALL, Tracker};
use crate::{Error, Indexer, Progress, Until};

/// How often an idle loop looks at the stop signal and the sources' health.
const TICK: Duration = Duration::from_millis(50);
/// How long a change that nobody waits for is held, in case more follows.
const PAUSE_FOR_MORE: Duration = Duration::from_millis(500);

/// Indexing on one database connection.
pub(crate) struct Session<'a> {
    indexer: &'a Indexer,
    sources: JoinSet<()>,
    inbox: Receiver<Envelope>,
    /// Keeps the inbox open after every source has reached its end.
    _sender: mpsc::Sender<Envelope>,
    ledger: Ledger,
    last_commit: Instant,
    unsaved: Unsaved,
    has_indexes: bool,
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
    /// A rebuild is done, and the next session goes on with the live tables.
    Rebuilt,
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
            Ok(Tracker::new(chain, stored.cloned(), source.health()))
        };
        let chains = project.chains.iter().zip(&sources).map(track).collect::<Result<_, Error>>()?;
        let mut ledger = Ledger::load(Rc::new(RefCell::new(store)), project.program.clone(), chains)?;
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
            ledger,
            last_commit,
            unsaved,
            has_indexes: false,
        };
        session.commit_and_wait()?;
        session.publish();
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
        let mut store = self.ledger.store.borrow_mut();
        store.commit(&chains).and_then(|()| store.wait())?;
        self.indexer.progress.send_replace(Progress { chains, is_ready: false });
        Err(error)
    }

    fn index(&mut self) -> Result<Ending, Error> {
        let is_rebuilding = self.ledger.store.borrow().is_rebuilding();
        while !self.indexer.stop.is_cancelled() {
            if let Ok(Envelope { chain, update, room: _room }) = self.inbox.recv_timeout(TICK)
                && let Some(ending) = self.accept(chain, update)?
            {
                return Ok(ending);
            }
            if self.is_commit_due() {
                self.commit()?;
            }
            if is_rebuilding && self.ledger.chains.iter().all(|chain| chain.status.caught_up) {
                self.commit()?;
                self.ledger.store.borrow_mut().finish_rebuild()?;
                tracing::info!("the rebuilt tables are live");
                return Ok(Ending::Rebuilt);
            }
            // A chain that has stalled does not keep the others' rows without indexes.
            if !is_rebuilding && !self.has_indexes && self.is_done_waiting(STALL) {
                self.finish_indexes()?;
            }
            self.publish();
            if let Until::CaughtUp(patience) = self.indexer.options.until
                && self.is_done_waiting(patience)
            {
                return self.finish(patience).map(|()| Ending::Finished);
            }
        }
        self.commit_and_wait().map(|()| Ending::Finished)
    }

    fn accept(&mut self, chain: usize, update: Update) -> Result<Option<Ending>, Error> {
        self.ledger.chains[chain].stalled_since = None;
        self.unsaved.anything = true;
        match update {
            Update::Final { blocks, through, anchor } => {
                let mut published = Instant::now();
                for block in &blocks {
                    self.ledger.apply_final(chain, block, anchor)?;
                    self.unsaved.final_blocks += 1;
                    if self.unsaved.final_blocks >= self.indexer.options.batch_blocks {
                        self.commit()?;
                    }
                    // Slow handlers may take minutes over one update.
                    if published.elapsed() >= TICK {
                        self.publish();
                        published = Instant::now();
                    }
                    if self.indexer.stop.is_cancelled() {
                        return Ok(None);
                    }
                }
                self.unsaved.anything = true;
                self.ledger.finalize(chain, through, anchor)?;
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
            Update::Diverged(block) => {
                let name = &self.ledger.chains[chain].status.name;
                tracing::warn!(
                    "{name}: the final block {} has left the chain: a reorg deeper than finality",
                    block.number
                );
                return Ok(Some(Ending::Diverged));
            }
            Update::Failed(cause) => return Err(chain_error(&self.ledger.chains[chain].status.name, cause)),
        }
        Ok(None)
    }

    /// At the head a block is committed at once. During a backfill, waiting makes many writes one.
    fn is_commit_due(&self) -> bool {
        let (unsaved, waited) = (&self.unsaved, self.last_commit.elapsed());
        let is_backfilling =
            unsaved.final_blocks > 0 && !self.ledger.chains.iter().all(|chain| chain.status.caught_up);
        waited >= self.indexer.options.commit_interval
            || !is_backfilling && (unsaved.is_urgent || unsaved.anything && waited >= PAUSE_FOR_MORE)
    }

    fn commit(&mut self) -> Result<(), Error> {
        self.ledger.settle()?;
        let chains = self.ledger.statuses();
        self.ledger.store.borrow_mut().commit(&chains)?;
        (self.last_commit, self.unsaved) = (Instant::now(), Unsaved::default());
        Ok(())
    }

    fn commit_and_wait(&mut self) -> Result<(), Error> {
        self.commit()?;
        Ok(self.ledger.store.borrow_mut().wait()?)
    }

    /// Whether each chain has caught up, or has been stalled for this long.
    fn is_done_waiting(&self, patience: Duration) -> bool {
        self.ledger.chains.iter().all(|chain| chain.status.caught_up || chain.has_stalled_for(patience))
    }

    fn finish_indexes(&mut self) -> Result<(), Error> {
        if !self.has_indexes && self.ledger.chains.iter().any(|chain| chain.status.caught_up) {
            self.commit()?;
            self.ledger.store.borrow_mut().finish_indexes()?;
            self.commit_and_wait()?;
            self.has_indexes = true;
        }
        Ok(())
    }

    fn finish(&mut self, patience: Duration) -> Result<(), Error> {
        self.finish_indexes()?;
        self.commit_and_wait()?;
        self.publish();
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
