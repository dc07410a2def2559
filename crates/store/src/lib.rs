//! All of chainwake's SQL.
//!
//! The one indexer writes through a [`Store`], a write-back cache whose changes, [`Journal`] and
//! [`ChainStatus`] rows commit together. Anyone reads through a [`Reader`]. Both plan their
//! statements with the same planner, and each kind of database is one folder in `backend`.

mod adoption;
mod backend;
mod books;
mod bypass;
mod cache;
mod catalog;
mod commits;
mod constraints;
mod database;
mod error;
mod history;
mod journal;
mod kept;
mod layout;
mod outbox;
mod planner;
mod reader;
mod sandbox;
mod status;
mod store;
mod writer;

pub use books::Book;
pub use cache::Foresight;
pub use catalog::{Definition, FORMAT_VERSION, Manifest, reset};
pub use commits::Stamps;
pub use database::Database;
pub use error::{StoreError, WriteError};
pub use journal::Journal;
pub use kept::{Kept, KeptTransaction};
pub use layout::{Ids, Record};
pub use outbox::{Cursor, SinkStatus};
pub use planner::{Parents, Select};
pub use reader::{Reader, ReaderOptions, Snapshot};
pub use status::{Anchor, ChainStatus, Counts, EndpointVitals, Reorg, Stage, Vitals};
pub use store::{Store, StoreOptions, Write};
