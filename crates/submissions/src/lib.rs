//! Off-chain data that is tied to transactions.
//!
//! The `reception` checks what people hand in, and files it as a [`Claim`] in the `registry`. The engine
//! follows each claim's transaction, and keeps a [`Submission`] beside the project's rows. From those and
//! from the node, the reception says how far any transaction has got. The two meet only in the database.

mod model;
mod reception;
mod registry;
mod signature;

pub use model::{Auth, Claim, Kind, Status, Submission, now_millis};
pub use reception::{Gate, Progress, Reception, ReceptionOptions, Rejection};
pub use registry::{Change, Filing, Registry, Shelf};
