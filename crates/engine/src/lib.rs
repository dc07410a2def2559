//! The loop that keeps a store in step with its chains.
//!
//! An [`Indexer`] runs one `session` after another. A session starts from what the database holds,
//! so a crash, a lost connection and a first start are all the same. It hands each update of a
//! source to the `ledger`, which can undo what it applies, and it decides when to commit.
//!
//! The `runner` decides which [`Handlers`] run in a block and in what order. They act through a
//! [`Context`], and while they wait for a node, the `scout` finds out what they will ask next.
//! `foresight` does the same for rows that are not in memory.
//! Off-chain data comes in as `submissions`, and goes out through `sinks`.

mod context;
mod foresight;
mod handlers;
mod indexer;
mod ledger;
mod preview;
mod rehearsal;
mod runner;
mod scout;
mod session;
mod sinks;
mod submissions;
mod tracker;
mod vitals;
mod world;

pub use context::{Context, Due, Refusal};
pub use handlers::{
    ChainIdentity, EventInterest, HandlerError, Handlers, Interests, Interval, Program, Task,
};
pub use indexer::{Error, Indexer, Offchain, OnError, Options, Progress, Project, Until};
pub use preview::Preview;
pub use rehearsal::Rehearsal;
pub use sinks::Sink;
pub use submissions::SubmissionEvent;
