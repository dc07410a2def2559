//! Keeps a SQL database in step with blockchains and serves it as GraphQL.
//!
//! This crate reads a project's files (`config`, `project`) and joins the other crates into the
//! `commands` of the binary.

mod cli;
mod commands;
mod config;
mod project;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

pub use project::ProjectFiles;

/// Runs the command that the process was started with.
pub fn main() -> ExitCode {
    let command = cli::Command::parse();
    let terminal = terminal::Terminal::start();
    match commands::run(command, &terminal) {
        Ok(code) => code,
        Err(error) => {
            terminal.print_error(&error);
            ExitCode::FAILURE
        }
    }
}
