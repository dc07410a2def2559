//! What the engine needs from a project's code.

use std::cell::RefCell;
use std::rc::Rc;

use chainwake_source::Block;
use chainwake_store::Store;

/// The store, which the engine and the handlers use in turn on one thread.
pub type SharedStore = Rc<RefCell<Store>>;

/// A project's code, ready to be started any number of times.
pub trait Program: Send + Sync {
    /// Handlers that remember nothing. They are started afresh whenever blocks are undone.
    fn start(&self, store: SharedStore) -> Result<Box<dyn Handlers>, HandlerError>;
}

/// Running code, whose only effect is on the store.
pub trait Handlers {
    /// Runs once, before the first block of an empty index.
    fn setup(&mut self) -> Result<(), HandlerError>;

    /// Handles the events of a block, in order. After an error, the engine takes back its writes.
    fn block(&mut self, chain: ChainIdentity<'_>, block: &Block) -> Result<(), HandlerError>;
}

/// The chain that a block is on.
#[derive(Clone, Copy)]
pub struct ChainIdentity<'a> {
    /// The name in the config.
    pub name: &'a str,
    /// The id that its nodes report.
    pub id: u64,
}

/// An error that a handler did not catch, with its place in the code and on the chain.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HandlerError(pub String);
