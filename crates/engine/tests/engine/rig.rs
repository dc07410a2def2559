//! An indexer with Rust handlers and short timings, which a test can stop, crash and compare.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, LazyLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use chainwake_engine::{
    ChainIdentity, Context, Error, HandlerError, Handlers, Indexer, Interests, Offchain, OnError, Options,
    Program, Progress, Project, Task, Until,
};
use chainwake_schema::{EntityId, Row, Schema, Value};
use chainwake_source::evm::{Addresses, Arg, Contracts, Subscription};
use chainwake_source::{Block, Chain, Finality, Timing};
use chainwake_store::{ChainStatus, Database, Definition, Reader, Store, WriteError};
use chainwake_submissions::{Claim, Registry};
use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, TestStore};
use tokio::runtime::Runtime;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::abilities::{self, Style};

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(90);

const SCHEMA: &str = "
    type Cell @entity { value: Int! }
    type Seen @entity { value: Int! @index }
    type Badge @entity { value: Int! @unique  cell: Cell }";
const CELL: EntityId = EntityId(0);
pub(crate) const SEEN: EntityId = EntityId(1);
pub(crate) const BADGE: EntityId = EntityId(2);

/// A transfer, as handlers see it.
pub(crate) struct Event {
    pub(crate) id: String,
    pub(crate) chain: u64,
    pub(crate) block: u64,
    pub(crate) to: String,
    pub(crate) amount: i64,
}

pub(crate) type Handled = Result<(), WriteError>;
type Handler = Arc<dyn Fn(&Event, &mut Store) -> Handled + Send + Sync>;

pub(crate) struct Rig {
    pub(crate) chains: Vec<SimChain>,
    pub(crate) configs: Vec<Chain>,
    pub(crate) options: Options,
    pub(crate) store: TestStore,
    /// Counts events down. The indexer dies, with nothing more committed, when it reaches zero.
    pub(crate) fuse: Arc<AtomicI64>,
    style: Style,
    is_passive: bool,
    handler: Handler,
    archive: tempfile::TempDir,
    running: Option<Running>,
}

struct Running {
    thread: JoinHandle<Result<(), Error>>,
    stop: CancellationToken,
    progress: watch::Receiver<Progress>,
}

#[derive(Clone)]
struct Code {
    handler: Handler,
    fuse: Arc<AtomicI64>,
    style: Style,
    interests: Interests,
}

struct Started(Code, Rc<Context>);

impl Program for Code {
    fn interests(&self) -> &Interests {
        &self.interests
    }

    fn start(&self, context: Rc<Context>) -> Result<Box<dyn Handlers>, HandlerError> {
        Ok(Box::new(Started(self.clone(), context)))
    }

    fn start_scout(&self, context: Rc<Context>) -> Option<Box<dyn Handlers>> {
        self.start(context).ok()
    }
}

impl Handlers for Started {
    fn handle(&mut self, task: Task<'_>) -> Result<(), HandlerError> {
        match task {
            Task::Event { chain, block, event, .. } if event.handler == 0 => {
                self.transfer(chain, block, event)?
            }
            Task::Batch { chain, blocks, .. } => blocks.iter().try_for_each(|block| {
                block.events.iter().try_for_each(|event| self.transfer(chain, block, event))
            })?,
            _ => {}
        }
        abilities::handle(self.0.style, task, &self.1).map_err(|error| HandlerError(error.to_string()))
    }
}

impl Started {
    fn transfer(
        &self,
        chain: ChainIdentity<'_>,
        block: &Block,
        event: &chainwake_source::evm::Event,
    ) -> Result<(), HandlerError> {
        let [_, Arg::Address(to), Arg::Uint(amount)] = &event.args[..] else { unreachable!() };
        let event = Event {
            id: chain.event_id(block, &block.logs[event.log]),
            chain: chain.id,
            block: block.number,
            to: to.to_string(),
            amount: (amount.as_limbs()[0] % 1009) as i64,
        };
        (self.0.handler)(&event, &mut self.1.store()).map_err(|error| HandlerError(error.to_string()))?;
        if self.0.fuse.fetch_sub(1, Ordering::Relaxed) == 1 {
            std::panic::resume_unwind(Box::new("a crash"));
        }
        Ok(())
    }
}

fn row(id: &str, value: i64) -> Row {
    [Value::text(id), Value::Int(value)].into()
}

pub(crate) fn cell(store: &mut Store, id: &str) -> Result<Option<i64>, WriteError> {
    Ok(store.get(CELL, id)?.and_then(|row| row[1].as_int()))
}

/// Sets a cell, or removes it.
pub(crate) fn set(store: &mut Store, id: &str, value: Option<i64>) -> Handled {
    match value {
        Some(value) => store.upsert(CELL, &[row(id, value)]),
        None => store.remove(CELL, &[Value::text(id)]),
    }
}

/// Records each event once, and sums what each account received on all chains.
pub(crate) fn record(event: &Event, store: &mut Store) -> Handled {
    store.insert(SEEN, &[row(&event.id, event.amount)])?;
    let total = cell(store, &event.to)?.unwrap_or(0) + event.amount;
    set(store, &event.to, Some(total))
}

/// A chain with one transfer in each block, and a flawless node.
pub(crate) fn steady_chain(chain_id: u64, blocks: u64) -> (SimChain, SimNode) {
    let chain = SimChain::new(ChainSpec {
        chain_id,
        transfers_per_block: 1..=1,
        empty_blocks: 0.0,
        ..ChainSpec::default()
    });
    chain.mine(blocks);
    (chain.clone(), SimNode::start(chain, NodeSpec::default()))
}

#[track_caller]
pub(crate) fn wait_until(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(2));
    }
}

impl Rig {
    pub(crate) fn new(
        store: TestStore,
        handler: impl Fn(&Event, &mut Store) -> Handled + Send + Sync + 'static,
    ) -> Self {
        let options = Options { commit_interval: Duration::from_millis(30), ..Options::default() };
        let (archive, handler) = (tempfile::tempdir().unwrap(), Arc::new(handler));
        Self {
            chains: Vec::new(),
            configs: Vec::new(),
            options,
            store,
            fuse: Arc::default(),
            style: Style::Plain,
            is_passive: false,
            handler,
            archive,
            running: None,
        }
    }

    /// Comes before the chains.
    pub(crate) fn in_style(mut self, style: Style) -> Self {
        self.style = style;
        self
    }

    pub(crate) fn with(mut self, chain: &SimChain, urls: &[String]) -> Self {
        let token = Addresses::Listed(Arc::new([chain.token(0).parse().unwrap()].into()));
        let deployments =
            BTreeMap::from([("Token".to_owned(), token), ("Child".to_owned(), Addresses::Tracked)]);
        let subscribe = |(handler, interest): (usize, chainwake_engine::EventInterest)| Subscription {
            handler,
            addresses: deployments[&interest.contract].clone(),
            contract: interest.contract,
            event: interest.event,
            conditions: interest.conditions,
            heights: 0..=u64::MAX,
        };
        let subscriptions = self.style.interests().events.into_iter().enumerate().map(subscribe).collect();
        let (name, milliseconds) = (format!("chain{}", chain.chain_id()), Duration::from_millis);
        self.configs.push(Chain {
            archive: Some(self.archive.path().join(&name)),
            name,
            kind: chainwake_source::Kind::Evm,
            id: None,
            urls: urls.iter().map(|url| url.parse().unwrap()).collect(),
            rate_limit: None,
            finality: Finality::Finalized,
            start: 0,
            end: None,
            contracts: Arc::new(Contracts::new(subscriptions)),
            deployments,
            timing: Timing {
                poll: milliseconds(10),
                request: milliseconds(1500),
                backoff: milliseconds(2),
                lower_head: PATIENCE,
                frozen_head: PATIENCE,
            },
        });
        self.chains.push(chain.clone());
        self
    }

    fn database(&self) -> Database {
        Database::from_url(&self.store.url(), Path::new("")).unwrap()
    }

    /// Starts the indexer, unless it runs. It may have ended only by a crash or a fault of the database.
    pub(crate) fn start(&mut self) {
        match self.running.take() {
            Some(running) if running.thread.is_finished() => running.join(),
            Some(running) => return self.running = Some(running),
            None => {}
        }
        let schema = Arc::new(Schema::parse(SCHEMA).unwrap());
        let definition = Definition { schema, schema_text: SCHEMA.into(), fingerprint: String::new() };
        let program = Arc::new(Code {
            handler: self.handler.clone(),
            fuse: self.fuse.clone(),
            style: self.style,
            interests: self.style.interests(),
        });
        let project = Project {
            database: self.database(),
            definition,
            program,
            chains: self.configs.clone(),
            offchain: Offchain { is_passive: self.is_passive, ..self.style.offchain() },
            on_error: if self.style == Style::Plain { OnError::Stop } else { OnError::Skip },
        };
        let stop = CancellationToken::new();
        let indexer = Indexer::new(project, self.options, RUNTIME.handle().clone(), stop.clone());
        self.running = Some(Running {
            progress: indexer.progress(),
            thread: std::thread::spawn(move || indexer.run()),
            stop,
        });
    }

    /// Files a claim as the API does.
    pub(crate) fn submit(&self, claim: Claim) {
        wait_until("the claim to be filed", || {
            RUNTIME.block_on(Registry::new(&self.database()).file(std::slice::from_ref(&claim))).is_ok()
        });
    }

    pub(crate) fn stop(&mut self) {
        if let Some(running) = self.running.take() {
            running.stop.cancel();
            running.join();
        }
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.running.as_ref().is_none_or(|running| running.thread.is_finished())
    }

    pub(crate) fn progress(&self) -> Progress {
        self.running.as_ref().map(|running| running.progress.borrow().clone()).unwrap_or_default()
    }

    /// The committed status of each chain.
    pub(crate) fn statuses(&self) -> Vec<ChainStatus> {
        let read = async {
            Reader::open(&self.database(), Default::default())
                .await?
                .snapshot(usize::MAX)
                .await?
                .chains()
                .await
        };
        RUNTIME.block_on(read).unwrap_or_default()
    }

    /// Keeps it running until the committed statuses pass the test.
    #[track_caller]
    pub(crate) fn run_until(&mut self, what: &str, is_done: impl Fn(&[SimChain], &[ChainStatus]) -> bool) {
        let (started, mut advanced, mut before) = (Instant::now(), Instant::now(), 0);
        loop {
            self.start();
            let progress = self.progress();
            let passes = |statuses: &[ChainStatus]| {
                statuses.len() == self.chains.len() && is_done(&self.chains, statuses)
            };
            if passes(&progress.chains) && passes(&self.statuses()) {
                return;
            }
            // Tiny batches and caches on a busy machine are slow, which is no fault while it advances.
            let heights = progress
                .chains
                .iter()
                .flat_map(|chain| [chain.height, chain.finalized_height])
                .flatten()
                .sum();
            if std::mem::replace(&mut before, heights) != heights {
                advanced = Instant::now();
            }
            assert!(
                advanced.elapsed() < PATIENCE / 2 && started.elapsed() < 4 * PATIENCE,
                "gave up waiting for {what}: {progress:#?}"
            );
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    #[track_caller]
    pub(crate) fn run_to_head(&mut self) {
        self.run_until("the heads", |chains, statuses| {
            chains.iter().zip(statuses).all(|(chain, status)| is_at_head(chain, status))
        });
    }

    pub(crate) fn cells(&self) -> String {
        self.store.column("SELECT id || '=' || value FROM cell ORDER BY 1").join(" ")
    }

    fn dump(&self) -> BTreeSet<String> {
        let rows = |table| {
            self.store
                .sql(&format!("SELECT * FROM {table}"))
                .into_iter()
                .map(move |row| format!("{table} {row:?}"))
        };
        [
            "seen",
            "cell",
            "badge",
            "_chainwake_timer",
            "_chainwake_tracked",
            "_chainwake_skipped",
            "_chainwake_submission",
            "_chainwake_outbox",
        ]
        .into_iter()
        .flat_map(rows)
        .collect()
    }

    /// Catches up with the chains and with the history of submissions, and adds nothing to that.
    pub(crate) fn replay(&mut self) {
        self.fuse.store(0, Ordering::Relaxed);
        (self.is_passive, self.options.until) = (true, Until::CaughtUp(PATIENCE));
        self.start();
        self.running.take().unwrap().thread.join().unwrap().unwrap();
    }

    /// The tables must equal those of a new index from flawless nodes, and count every transfer of the chains.
    #[track_caller]
    pub(crate) fn assert_equals_fresh_index(&self) {
        let handler = self.handler.clone();
        let mut fresh =
            Self::new(TestStore::sqlite(), move |event, store| handler(event, store)).in_style(self.style);
        let nodes: Vec<_> =
            self.chains.iter().map(|chain| SimNode::start(chain.clone(), NodeSpec::default())).collect();
        for (chain, node) in self.chains.iter().zip(&nodes) {
            fresh = fresh.with(chain, &[node.url()]);
        }
        let copy = async {
            let reader = Reader::open(&self.database(), Default::default()).await?;
            reader.snapshot(usize::MAX).await?.copy_history(&fresh.database()).await
        };
        RUNTIME.block_on(copy).unwrap();
        fresh.replay();
        let (found, wanted) = (self.dump(), fresh.dump());
        let extra: Vec<_> = found.difference(&wanted).collect();
        let missing: Vec<_> = wanted.difference(&found).collect();
        assert!(found == wanted, "a fresh index has not {extra:?}\nbut {missing:?}");
        let counts = |rig: &Self| rig.statuses().iter().map(|status| status.counts).collect::<Vec<_>>();
        assert_eq!(counts(self), counts(&fresh));
        let transfers: Vec<_> = self.chains.iter().map(|chain| chain.transfers().count() as u64).collect();
        assert_eq!(counts(self).iter().map(|counts| counts.logs).collect::<Vec<_>>(), transfers);
        // Any other error is a fault, even if both indexes agree on it.
        let mut skipped = self.store.column("SELECT data FROM _chainwake_skipped");
        skipped.retain(|error| !error.contains(abilities::ON_PURPOSE));
        assert_eq!(skipped, [""; 0]);
    }
}

pub(crate) fn is_at_head(chain: &SimChain, status: &ChainStatus) -> bool {
    status.hash.is_some() && status.hash == chain.block_hash(chain.head())
}

impl Running {
    fn join(self) {
        match self.thread.join() {
            Ok(Err(Error::Store(error))) if error.to_string().contains("injected") => {}
            Ok(outcome) => outcome.unwrap(),
            Err(panic) if panic.downcast_ref::<&str>() == Some(&"a crash") => {}
            Err(panic) => std::panic::resume_unwind(panic),
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if let Some(running) = self.running.take() {
            running.stop.cancel();
            let _ = running.thread.join();
        }
    }
}
