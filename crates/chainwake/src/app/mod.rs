//! Handlers in Rust.

mod context;
mod entity;
mod operation;
mod program;
mod services;

use std::ffi::OsString;
use std::pin::Pin;
use std::process::ExitCode;
use std::sync::Arc;

use alloy_sol_types::{SolEvent, TopicList};
use anyhow::{Context as _, Result};
use axum::Router;
use chainwake_engine::{ChainIdentity, Interval, Task};
use chainwake_schema::DateTime;
use chainwake_source::Block;
use chainwake_source::evm::{Log, Receipt, Transaction};
use chainwake_submissions::Submission;
use clap::{CommandFactory, FromArgMatches};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub use self::context::Context;
pub use self::entity::{Entity, Stored, big_int, macro_support};
pub use self::operation::Operation;
pub use self::services::{Services, Tables};
use crate::cli::Cli;

type Pages = Box<dyn Fn(Services) -> Router + Send + Sync>;
type Worker = Box<dyn Fn(Services) -> Pin<Box<dyn Future<Output = Result<()>> + Send>> + Send + Sync>;
type Handler = Box<dyn Fn(Task<'_>, &Context<'_>) -> Result<()> + Send + Sync>;

/// The `chainwake` binary, with a schema and handlers compiled in. Its commands read `chainwake.yaml` as usual.
///
/// A block may be handled more than once, so handlers keep all state in the store and have no other effect.
#[derive(Default)]
pub struct App {
    pub(crate) schema: &'static str,
    pub(crate) config: Option<&'static str>,
    pub(crate) pages: Option<Pages>,
    pub(crate) worker: Option<Worker>,
    about: Option<&'static str>,
    version: Option<String>,
    operations: Vec<(String, Handler)>,
    events: Vec<EventHandler>,
    timers: Vec<(String, Handler)>,
    intervals: Vec<(Interval, Handler)>,
    submissions: Vec<(String, Handler)>,
    setups: Vec<Handler>,
}

struct EventHandler {
    /// Such as `Token.Transfer(address,address,uint256)`.
    name: String,
    topics: usize,
    options: EventOptions,
    handler: Handler,
}

/// What a handler wants besides every log of its event.
#[derive(Default)]
pub struct EventOptions {
    /// Indexed arguments with the values that they must have, such as `json!({ "to": [a, b] })`.
    pub filter: Json,
    /// Fetches each log's transaction.
    pub transaction: bool,
    /// Fetches that transaction's receipt.
    pub receipt: bool,
    /// Lets the handler also run ahead of its turn, with its writes thrown away and zeros for the results
    /// of calls, so that its calls are sent many at once.
    pub look_ahead: bool,
}

/// A decoded log.
pub struct Event<'a, E> {
    /// Its arguments.
    pub args: E,
    /// Its block.
    pub block: &'a Block,
    /// The log as the chain has it.
    pub log: &'a Log,
    /// If it was asked for, and the block lists it.
    pub transaction: Option<&'a Transaction>,
    /// Likewise.
    pub receipt: Option<&'a Receipt>,
    chain: ChainIdentity<'a>,
}

impl<E> Event<'_, E> {
    /// An id that sorts in chain order.
    pub fn id(&self) -> String {
        self.chain.event_id(self.block, self.log)
    }

    /// The name of its chain.
    pub fn chain(&self) -> &str {
        self.chain.name
    }

    /// The time of its block.
    pub fn time(&self) -> Result<DateTime> {
        Ok(DateTime::from_seconds(self.block.timestamp)?)
    }
}

impl App {
    /// `schema` is the `SCHEMA` that `entities!` declares.
    pub fn new(schema: &'static str) -> Self {
        Self { schema, ..Self::default() }
    }

    /// Rebuilds the tables only when this changes. Without it, any other build of the program does.
    pub fn version(self, version: &str) -> Self {
        Self { version: Some(version.to_owned()), ..self }
    }

    /// What `--help` starts with.
    pub fn about(self, text: &'static str) -> Self {
        Self { about: Some(text), ..self }
    }

    /// The config for a folder without `chainwake.yaml`.
    pub fn config(self, yaml: &'static str) -> Self {
        Self { config: Some(yaml), ..self }
    }

    /// What `run` and `serve` answer at `/app/`. It is called inside the runtime.
    pub fn pages(self, router: impl Fn(Services) -> Router + Send + Sync + 'static) -> Self {
        Self { pages: Some(Box::new(router)), ..self }
    }

    /// Work that `run` starts once it is the indexer of its database. An error of it ends the process.
    pub fn worker<Work>(self, work: impl Fn(Services) -> Work + Send + Sync + 'static) -> Self
    where
        Work: Future<Output = Result<()>> + Send + 'static,
    {
        Self { worker: Some(Box::new(move |services| Box::pin(work(services)))), ..self }
    }

    /// Handles each log of an event, which must be in the ABI of this contract in the config.
    pub fn on<E: SolEvent>(
        self,
        contract: &str,
        handler: impl Fn(Event<'_, E>, &Context<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.on_with(contract, EventOptions::default(), handler)
    }

    /// As [`App::on`], with options.
    pub fn on_with<E: SolEvent>(
        mut self,
        contract: &str,
        options: EventOptions,
        handler: impl Fn(Event<'_, E>, &Context<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |task, context| {
            let Task::Event { chain, block, event, transaction, receipt } = task else { return Ok(()) };
            let log = &block.logs[event.log];
            let args = E::decode_raw_log(log.topics.iter().copied(), &log.data)?;
            handler(Event { args, block, log, transaction, receipt, chain }, context)
        });
        let (name, topics) = (format!("{contract}.{}", E::SIGNATURE), E::TopicList::COUNT);
        self.events.push(EventHandler { name, topics, options, handler });
        self
    }

    /// Runs once, before the first block of an empty index.
    pub fn on_setup(mut self, handler: impl Fn(&Context<'_>) -> Result<()> + Send + Sync + 'static) -> Self {
        self.setups.push(Box::new(move |_, context| handler(context)));
        self
    }

    /// Runs at the end of each block whose height is a multiple of `every`, on one chain or on all.
    pub fn on_block(
        mut self,
        chain: Option<&str>,
        every: u64,
        handler: impl Fn(&Block, &Context<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |task, context| match task {
            Task::Block { block, .. } => handler(block, context),
            _ => Ok(()),
        });
        self.intervals.push((Interval { chain: chain.map(str::to_owned), every: every.max(1) }, handler));
        self
    }

    /// Runs when a timer of this name is due, with its payload.
    pub fn on_timer<P: DeserializeOwned>(
        mut self,
        name: &str,
        handler: impl Fn(P, &Block, &Context<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |task, context| match task {
            Task::Timer { block, payload, .. } => handler(P::deserialize(payload)?, block, context),
            _ => Ok(()),
        });
        self.timers.push((name.to_owned(), handler));
        self
    }

    /// Runs when a submission of this kind is accepted, and at each change of its status or finality.
    pub fn on_submission(
        mut self,
        kind: &str,
        handler: impl Fn(&Submission, &Context<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |task, context| match task {
            Task::Submission { submission, .. } => handler(submission, context),
            _ => Ok(()),
        });
        self.submissions.push((kind.to_owned(), handler));
        self
    }

    /// Runs the command that the process was started with.
    pub fn main(self) -> ExitCode {
        self.main_with(std::env::args_os())
    }

    /// Runs this command line, which starts with the program's name.
    pub fn main_with(self, arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
        let parser = self.about.into_iter().fold(Cli::command(), clap::Command::about);
        let command =
            Cli::from_arg_matches(&parser.get_matches_from(arguments)).unwrap_or_else(|error| error.exit());
        crate::run(Some(Arc::new(self)), command)
    }

    /// A text that changes when the handlers do.
    pub(crate) fn code(&self) -> Result<String> {
        if let Some(version) = &self.version {
            return Ok(version.clone());
        }
        let program = std::env::current_exe().and_then(std::fs::read).context("cannot read this program")?;
        Ok(format!("{} {}", program.len(), crc32fast::hash(&program)))
    }
}
