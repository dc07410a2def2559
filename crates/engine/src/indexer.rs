//! Runs sessions until the work is done, waiting out a database that is away.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chainwake_source::Chain;
use chainwake_source::evm::EventType;
use chainwake_store::{ChainStatus, Database, Definition, StoreError, StoreOptions};
use chainwake_submissions::Kind;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::session::{Ending, Session};
use crate::{HandlerError, Program, Sink};

const BLIP: Duration = Duration::from_millis(50);
const STANDBY_POLL: Duration = Duration::from_millis(500);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// What to index, how and where to.
#[derive(Clone)]
pub struct Project {
    /// Where the rows go.
    pub database: Database,
    /// What the rows are.
    pub definition: Definition,
    /// What makes them.
    pub program: Arc<dyn Program>,
    /// Where the events come from.
    pub chains: Vec<Chain>,
    /// What an uncaught error in a handler does.
    pub on_error: OnError,
    /// What comes in and goes out besides the chains.
    pub offchain: Offchain,
}

/// What comes in and goes out besides the chains.
#[derive(Clone, Default)]
pub struct Offchain {
    /// What may be submitted, by name.
    pub kinds: BTreeMap<String, Kind>,
    /// Every event of every contract, with the contract's name: what a submitted transaction's logs may be.
    pub events: Vec<(String, EventType)>,
    /// Where messages go, by topic. With `None` they are only stored.
    pub sinks: BTreeMap<String, Option<Sink>>,
    /// Only replays the history of submissions: no claim is followed, and no message sent.
    pub is_passive: bool,
}

/// What an uncaught error in a handler does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum OnError {
    /// Nothing of its block is committed, and indexing stops.
    #[default]
    Stop,
    /// That one call is undone and recorded.
    Skip,
}

/// How an [`Indexer`] works. None of it changes the rows that result.
#[derive(Clone, Copy)]
pub struct Options {
    /// When to stop.
    pub until: Until,
    /// The most final blocks in one commit.
    pub batch_blocks: u64,
    /// The longest time between two commits. An idle one shows that it is alive, and notices a lost database.
    pub commit_interval: Duration,
    /// How to open the store.
    pub store: StoreOptions,
}

/// When an [`Indexer`] stops by itself.
#[derive(Clone, Copy)]
pub enum Until {
    /// Never.
    Stopped,
    /// Once every chain is at its end or its head, or a node or the database has failed for this long.
    CaughtUp(Duration),
}

/// Where an [`Indexer`] stands, which may be ahead of its last commit.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// Each chain, in the project's order. Empty until the tables exist.
    pub chains: Vec<ChainStatus>,
    /// Whether every chain has caught up, the indexes are built and all that is committed.
    pub is_ready: bool,
}

/// Why indexing ended early.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The database failed.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// A handler failed. The blocks before its block are committed.
    #[error(transparent)]
    Handler(#[from] HandlerError),
    /// The nodes of a chain stayed away.
    #[error("{0}")]
    Stalled(String),
    /// A chain cannot be indexed as it is configured.
    #[error("{name}: {cause}")]
    Chain {
        /// Its name in the config.
        name: String,
        /// What is wrong.
        cause: String,
    },
}

/// Keeps a project's tables in step with its chains.
pub struct Indexer {
    pub(crate) project: Project,
    pub(crate) options: Options,
    pub(crate) runtime: Handle,
    pub(crate) stop: CancellationToken,
    pub(crate) progress: watch::Sender<Progress>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            until: Until::Stopped,
            batch_blocks: u64::MAX,
            commit_interval: Duration::from_secs(5),
            store: StoreOptions::default(),
        }
    }
}

impl Indexer {
    /// Does nothing yet. `runtime` is multi-threaded, and `stop` ends [`Indexer::run`] after a last commit.
    pub fn new(project: Project, options: Options, runtime: Handle, stop: CancellationToken) -> Self {
        Self { project, options, runtime, stop, progress: watch::Sender::default() }
    }

    /// Follows its progress.
    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Ends once no other indexer holds the database. It asks no node meanwhile.
    async fn stand_by(&self) {
        let (started, mut is_shown) = (Instant::now(), false);
        while self.project.database.check_idle().await.is_err_and(|error| error.is_held()) {
            if started.elapsed() >= BLIP && !std::mem::replace(&mut is_shown, true) {
                tracing::info!("standing by: another indexer is writing to {}", self.project.database);
            }
            tokio::time::sleep(if is_shown { STANDBY_POLL } else { BLIP }).await;
        }
        if is_shown {
            tracing::info!("the other indexer is gone; taking over");
        }
    }

    /// Indexes on this thread, which must be outside the runtime.
    pub fn run(&self) -> Result<(), Error> {
        let (mut away_since, mut last_warning) = (None, None::<Instant>);
        let (mut must_rebuild, mut first_heights) = (self.options.store.rebuild, Vec::new());
        while !self.stop.is_cancelled() {
            let outcome = Session::start(self, must_rebuild).and_then(|session| {
                // A rebuild that has started is resumed by itself.
                must_rebuild = false;
                // Starting proves little: a full disk lets a session start, and then fails each real commit.
                let heights: Vec<_> =
                    self.progress.borrow().chains.iter().map(|chain| chain.height).collect();
                let has_advanced = std::mem::replace(&mut first_heights, heights) != first_heights;
                let outcome = session.run();
                if has_advanced || self.progress.borrow().is_ready {
                    (away_since, last_warning) = (None, None);
                }
                outcome
            });
            let cause = match outcome {
                Ok(Ending::Finished) => return Ok(()),
                Ok(ending) => {
                    must_rebuild = matches!(ending, Ending::Diverged);
                    None
                }
                Err(Error::Store(error))
                    if error.is_held() && matches!(self.options.until, Until::Stopped) =>
                {
                    self.progress.send_replace(Progress::default());
                    self.runtime.block_on(self.stop.run_until_cancelled(self.stand_by()));
                    None
                }
                Err(Error::Store(StoreError::Unavailable(cause) | StoreError::OverLimit(cause))) => {
                    let database = self.project.database.to_string();
                    Some(if cause.contains(&database) {
                        cause
                    } else {
                        format!("cannot write to {database}: {cause}")
                    })
                }
                Err(error) => return Err(error),
            };
            self.progress.send_modify(|progress| progress.is_ready = false);
            let Some(cause) = cause else { continue };
            let away = away_since.get_or_insert_with(Instant::now).elapsed();
            if let Until::CaughtUp(patience) = self.options.until
                && away >= patience
                && last_warning.is_some()
            {
                return Err(StoreError::Unavailable(format!("{cause}; gave up after {patience:?}")).into());
            }
            // The server takes a moment to release the lock of the session before this one.
            if away >= BLIP && last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL) {
                last_warning = Some(Instant::now());
                tracing::warn!("{cause}; trying again");
            }
            let pause = (away / 4).clamp(Duration::from_millis(20), Duration::from_secs(1));
            self.runtime.block_on(self.stop.run_until_cancelled(async { tokio::time::sleep(pause).await }));
        }
        Ok(())
    }
}
