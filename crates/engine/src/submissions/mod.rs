//! Follows submitted transactions, and tells handlers of them.
//!
//! The `checker` learns what becomes of each claim, by `scan`ning new blocks and by `lookups`. It writes that
//! down as notices in the `history`, each pinned to a block. `delivery` hands a notice over whenever that
//! block is applied, so a live index and a replay do the same. A notice whose block has left the chain is
//! never met again, and the checker writes another.

mod checker;
mod delivery;
mod history;
mod lookups;
mod scan;

pub(crate) use self::checker::{Checker, Pin};
pub use self::delivery::SubmissionEvent;
pub(crate) use self::delivery::without_data;
pub(crate) use self::history::History;
