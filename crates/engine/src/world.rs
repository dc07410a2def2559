//! What the handlers and their scout share: the store, the chains, and the blocks that are to come.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use chainwake_source::evm::{Addresses, Answer, Bounds, Inquirer, Question};
use chainwake_source::{Block, Chain, Health, Source};
use chainwake_store::{Store, StoreError, WriteError};
use tokio::runtime::Handle;
use tokio::sync::OwnedSemaphorePermit;

use crate::submissions::History;
use crate::{ChainIdentity, Error, HandlerError, Offchain, OnError, Program, Project};

pub(crate) struct World {
    pub(crate) store: RefCell<Store>,
    pub(crate) chains: Vec<ChainView>,
    pub(crate) program: Arc<dyn Program>,
    pub(crate) on_error: OnError,
    pub(crate) offchain: Offchain,
    /// Answers in place of all nodes.
    pub(crate) mock: Option<Mock>,
}

pub(crate) type Mock = Box<dyn Fn(&Question) -> Result<Answer, String>>;

pub(crate) struct ChainView {
    pub(crate) config: Chain,
    pub(crate) health: Arc<Health>,
    pub(crate) inquirer: RefCell<Inquirer>,
    /// How long handlers wait for a node before their block is put off, so that other chains go on.
    pub(crate) patience: Duration,
    /// For each event's handler, whether its contract's addresses are tracked.
    pub(crate) is_tracked: Vec<bool>,
    /// The journal's steps that are about to be applied.
    pub(crate) open: RefCell<Vec<Leg>>,
    /// The final blocks that have come and are not applied yet.
    pub(crate) backlog: RefCell<VecDeque<Leg>>,
    pub(crate) history: RefCell<History>,
    pub(crate) has_shown_undecodable: Cell<bool>,
}

/// Heights without wanted logs, and the block that ends them, if the source sent one.
#[derive(Clone)]
pub(crate) struct Leg {
    pub(crate) bounds: Bounds,
    pub(crate) block: Option<Arc<Block>>,
    /// The last leg of an update holds that update's share of the queue.
    pub(crate) room: Option<Arc<OwnedSemaphorePermit>>,
}

/// Why a block was not applied.
pub(crate) enum Halt {
    /// It can be tried again once this is answered.
    Waiting(Box<(Question, Bounds)>),
    Failed(Error),
}

impl World {
    pub(crate) fn new(project: &Project, store: Store, chains: Vec<ChainView>) -> Self {
        let (program, on_error) = (project.program.clone(), project.on_error);
        Self {
            store: RefCell::new(store),
            chains,
            program,
            on_error,
            offchain: project.offchain.clone(),
            mock: None,
        }
    }
}

impl ChainView {
    pub(crate) fn new(config: &Chain, source: &Source, program: &dyn Program, runtime: &Handle) -> Self {
        let is_tracked = |contract| matches!(config.deployments.get(contract), Some(Addresses::Tracked));
        Self {
            config: config.clone(),
            health: source.health(),
            inquirer: RefCell::new(source.inquirer(runtime)),
            patience: config.timing.request / 10,
            is_tracked: program
                .interests()
                .events
                .iter()
                .map(|interest| is_tracked(&interest.contract))
                .collect(),
            open: RefCell::default(),
            backlog: RefCell::default(),
            history: RefCell::default(),
            has_shown_undecodable: Cell::new(false),
        }
    }

    /// These heights are applied for good, with these answers.
    pub(crate) fn keep(&self, answers: Vec<(Question, Answer)>, bounds: &Bounds) {
        self.inquirer.borrow_mut().keep(answers, bounds);
        self.history.borrow_mut().forget_below(bounds.first);
    }

    pub(crate) fn identity(&self) -> ChainIdentity<'_> {
        ChainIdentity {
            name: &self.config.name,
            id: self.health.chain_id().unwrap_or_default(),
            kind: &self.config.kind,
        }
    }
}

impl Leg {
    /// From `first` to a block that may be undone.
    pub(crate) fn recent(first: u64, block: Arc<Block>) -> Self {
        let bounds = Bounds { first, last: block.number, witness: block.id(), is_final: false };
        Self { bounds, block: Some(block), room: None }
    }
}

impl<E: Into<Error>> From<E> for Halt {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl From<WriteError> for Error {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Rejected(cause) => HandlerError(cause).into(),
            WriteError::Store(error) => StoreError::into(error),
        }
    }
}
