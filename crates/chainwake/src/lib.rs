//! Keeps a SQL database in step with blockchains and serves it as GraphQL.
//!
//! This crate reads a project's files (`config`, `project`) and joins the other crates into the
//! `commands` of the binary. An [`App`] is the same binary with handlers in Rust.

mod app;
mod cli;
mod commands;
mod config;
mod project;
mod terminal;

use std::process::ExitCode;
use std::sync::Arc;

pub use anyhow::Result;
pub use app::{
    App, Context, Entity, Event, EventOptions, Operation, Services, Stored, Tables, big_int, macro_support,
};
pub use bigdecimal::BigDecimal;
pub use bigdecimal::num_bigint::BigInt;
pub use chainwake_engine::Due;
pub use chainwake_schema::{Comparison, DateTime, Filter, Order, Placement, Query, Test, Value};
pub use chainwake_source::evm::{Log, Receipt, Transaction};
pub use chainwake_source::{Block, RpcUrl, graphene};
pub use chainwake_store::ChainStatus;
pub use chainwake_submissions::{Status, Submission};
use clap::Parser;
use project::ProjectFiles;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    run(None, cli::Cli::parse())
}

fn run(app: Option<Arc<App>>, cli::Cli { command, log_format }: cli::Cli) -> ExitCode {
    let terminal = terminal::Terminal::start(log_format);
    match commands::run(command, app, &terminal) {
        Ok(code) => code,
        Err(error) => {
            terminal.print_error(&error);
            ExitCode::FAILURE
        }
    }
}
