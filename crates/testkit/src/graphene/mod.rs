//! A simulated chain of the Graphene family, and nodes that serve it.

mod chain;
mod made_up;
mod node;
mod recorded;
mod rules;

pub use chain::{GrapheneChain, Network};
pub use made_up::Tally;
pub use node::{GrapheneNode, GrapheneSpec};
pub use recorded::recorded_files;
