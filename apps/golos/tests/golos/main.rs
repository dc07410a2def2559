//! The `chainwake-golos` binary, used as people use it.

mod bot;
mod page;
mod recorded;
mod scan;
mod signing;
mod support;
