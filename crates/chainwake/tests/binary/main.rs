//! The `chainwake` binary, used as people use it.

mod archive;
mod bad_input;
mod batches;
mod calls;
mod clients;
mod codeless;
mod crashes;
mod governance;
mod graphene;
mod handlers;
mod indexing;
mod many_chains;
mod orders;
mod real_chains;
mod serving;
mod sinks;
mod submissions;
mod support;
mod timers;
mod tooling;
mod uniswap;
mod verifying;
