//! The loop that keeps a store in step with its chains.
//!
//! An [`Indexer`] runs one `session` after another. A session starts from what the database holds,
//! so a crash, a lost connection and a first start are all the same. It hands each update of a
//! source to the `ledger`, which runs [`Handlers`] and can undo them, and it decides when to commit.

mod handlers;
mod indexer;
mod ledger;
mod preview;
mod session;
mod tracker;

pub use handlers::{ChainIdentity, HandlerError, Handlers, Program, SharedStore};
pub use indexer::{Error, Indexer, Options, Progress, Project, Until};
pub use preview::Preview;
