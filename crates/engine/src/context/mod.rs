//! All that a handler can do. Whatever it changes is a row in the store, and is undone like any other.

mod asking;
mod outbox;
mod timers;
mod tracked;

use std::cell::{Cell, RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

use alloy_primitives::Address;
use chainwake_source::evm::{Answer, Bounds, Question};
use chainwake_source::{Block, BlockId};
use chainwake_store::{Store, WriteError};

pub use self::timers::Due;
use crate::ChainIdentity;
use crate::scout::{Guesses, Scout};
use crate::world::{ChainView, Halt, World};

const NUMBERS_PER_POSITION: u64 = 100_000_000;
const MAX_PAYLOAD_BYTES: usize = 1 << 20;

/// The handlers' hold on the store and the chains.
pub struct Context {
    pub(crate) world: Rc<World>,
    pub(crate) role: Role,
    pub(crate) place: Cell<Option<Place>>,
    /// The answers that were needed since they were last taken.
    pub(crate) used: RefCell<Vec<(Question, Answer)>>,
    pub(crate) newly_tracked: RefCell<Vec<Address>>,
    /// Why the block cannot go on, whatever a handler makes of the error that it got.
    pub(crate) interruption: RefCell<Option<Halt>>,
    /// The next number for a row of the books, and then for a message of each topic.
    numbers: RefCell<Vec<u64>>,
    waited: Cell<Duration>,
}

pub(crate) enum Role {
    Main(Box<RefCell<Scout>>),
    Scout(Box<RefCell<Guesses>>),
}

/// Where the handlers are.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) chain: usize,
    pub(crate) bounds: Bounds,
    /// With its time in seconds. There is none in the setup, between blocks, or in a batch of several.
    pub(crate) block: Option<(BlockId, u64)>,
    /// The block's events before this position are done.
    pub(crate) event: usize,
}

/// Why a call on a [`Context`] failed. A handler may catch it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(pub String);

impl From<WriteError> for Refusal {
    fn from(error: WriteError) -> Self {
        Self(error.to_string())
    }
}

impl Context {
    pub(crate) fn new(world: Rc<World>, role: Role) -> Rc<Self> {
        Rc::new(Self {
            numbers: RefCell::new(vec![0; 1 + world.offchain.sinks.len()]),
            world,
            role,
            place: Cell::new(None),
            used: RefCell::default(),
            newly_tracked: RefCell::default(),
            interruption: RefCell::default(),
            waited: Cell::default(),
        })
    }

    /// The store. It must be given back before any other method is called.
    pub fn store(&self) -> RefMut<'_, Store> {
        self.world.store.borrow_mut()
    }

    /// The chain that is being handled.
    pub fn chain(&self) -> Option<ChainIdentity<'_>> {
        self.place.get().map(|place| self.world.chains[place.chain].identity())
    }

    /// The block that is being handled, and its time in seconds.
    pub fn block(&self) -> Option<(BlockId, u64)> {
        self.place.get()?.block
    }

    /// How long handlers have waited for the database and the nodes in all.
    pub fn waited(&self) -> Duration {
        self.waited.get() + self.world.store.borrow().waited()
    }

    /// Whether the block has been given up, so that nothing the handler still does will count.
    pub fn is_interrupted(&self) -> bool {
        self.interruption.borrow().is_some()
    }

    /// Whether these handlers only run ahead.
    pub fn is_scout(&self) -> bool {
        matches!(self.role, Role::Scout(_))
    }

    pub(crate) fn enter(&self, chain: usize, bounds: Bounds, block: Option<&Block>) {
        let block = block.map(|block| (block.id(), block.timestamp));
        self.place.set(Some(Place { chain, bounds, block, event: 0 }));
        self.start_numbers(0);
        self.newly_tracked.borrow_mut().clear();
    }

    /// What comes after a block is numbered by its own position, so that it does not matter when it came.
    pub(crate) fn start_numbers(&self, position: u64) {
        self.numbers.borrow_mut().fill(position * NUMBERS_PER_POSITION);
    }

    /// Tells apart the rows that one block adds to the books.
    pub(crate) fn next_number(&self) -> u64 {
        self.count(0)
    }

    /// Each topic has its own counter, so that a message keeps its key if the code gains a timer or another topic.
    fn count(&self, counter: usize) -> u64 {
        let number = &mut self.numbers.borrow_mut()[counter];
        std::mem::replace(number, *number + 1)
    }

    fn here(&self) -> Result<(Place, &ChainView), Refusal> {
        let nowhere = || Refusal("with several chains, this needs a block, and onSetup has none".into());
        self.place.get().map(|place| (place, &self.world.chains[place.chain])).ok_or_else(nowhere)
    }
}
