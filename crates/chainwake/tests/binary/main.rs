//! The `chainwake` binary, used as people use it.

mod archive;
mod bad_input;
mod clients;
mod crashes;
mod handlers;
mod indexing;
mod many_chains;
mod real_chains;
mod serving;
mod support;
mod verifying;
