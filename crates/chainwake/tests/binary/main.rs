//! The `chainwake` binary, used as people use it.

mod bad_input;
mod crashes;
mod handlers;
mod indexing;
mod real_chains;
mod serving;
mod support;
