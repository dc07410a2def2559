//! What the engine needs from a project's code.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use chainwake_schema::names::suggestion;
use chainwake_source::evm::{Event, EventType, Log, Receipt, Topics, Transaction};
use chainwake_source::graphene::Operation;
use chainwake_source::{Block, Kind};
use chainwake_submissions::Submission;
use serde_json::Value as Json;

use crate::{Context, SubmissionEvent};

/// A project's code, ready to be started any number of times.
pub trait Program: Send + Sync {
    /// What it handles.
    fn interests(&self) -> &Interests;

    /// Handlers that remember nothing. They are started afresh whenever blocks are undone.
    fn start(&self, context: Rc<Context>) -> Result<Box<dyn Handlers>, HandlerError>;

    /// Handlers that run ahead of the others, only to show which calls will be needed.
    /// Their writes and errors are thrown away, and they must have no other effect.
    fn start_scout(&self, _context: Rc<Context>) -> Option<Box<dyn Handlers>> {
        None
    }
}

/// Running code, whose only effect is on its [`Context`].
pub trait Handlers {
    /// Runs the handler of a task to its end. After an error, the engine takes back its writes.
    fn handle(&mut self, task: Task<'_>) -> Result<(), HandlerError>;

    /// Whether it has run out of time or memory. That says nothing about the event, so it is never skipped.
    fn is_spent(&self) -> bool {
        false
    }
}

/// What a [`Program`] handles.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Interests {
    /// The position of each is the `handler` of its events.
    pub events: Vec<EventInterest>,
    /// Whether it takes the logs of those events raw, as [`Task::Batch`].
    pub takes_batches: bool,
    /// The names of its timers.
    pub timers: Vec<String>,
    /// Its handlers of every so many blocks.
    pub intervals: Vec<Interval>,
    /// The kind of each of its handlers of submissions.
    pub submissions: Vec<String>,
    /// The name of the operation, or `*`, for each of its handlers of operations.
    pub operations: Vec<String>,
}

/// One handler of one event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventInterest {
    /// The contract's name in the config.
    pub contract: String,
    /// The event.
    pub event: EventType,
    /// A log must meet one of these, unless there are none.
    pub conditions: Vec<Topics>,
    /// Whether the handler gets the log's transaction.
    pub wants_transaction: bool,
    /// Whether it gets that transaction's receipt.
    pub wants_receipt: bool,
}

/// A handler of the blocks whose height is a multiple of `every`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Interval {
    /// A chain's name, or `None` for all.
    pub chain: Option<String>,
    /// At least 1.
    pub every: u64,
}

/// One call of a handler.
#[derive(Clone, Copy)]
#[expect(missing_docs, reason = "the names of the fields say it all")]
pub enum Task<'a> {
    /// Once, before the first block of an empty index.
    Setup,
    /// A log.
    Event {
        chain: ChainIdentity<'a>,
        block: &'a Block,
        event: &'a Event,
        transaction: Option<&'a Transaction>,
        receipt: Option<&'a Receipt>,
    },
    /// An operation, for the handler at this position.
    Operation { chain: ChainIdentity<'a>, block: &'a Block, operation: &'a Operation, handler: usize },
    /// Blocks that have logs.
    Batch { chain: ChainIdentity<'a>, blocks: &'a [Arc<Block>], is_head: bool },
    /// A submission that has been accepted or has changed, and its transaction's events.
    Submission { chain: ChainIdentity<'a>, submission: &'a Submission, events: &'a [SubmissionEvent<'a>] },
    /// A timer that is due.
    Timer { chain: ChainIdentity<'a>, block: &'a Block, name: &'a str, payload: &'a Json },
    /// A block of the [`Interval`] at this position.
    Block { chain: ChainIdentity<'a>, block: &'a Block, interval: usize },
}

/// The chain that a block is on.
#[derive(Clone, Copy)]
pub struct ChainIdentity<'a> {
    /// The name in the config.
    pub name: &'a str,
    /// The id that its nodes report.
    pub id: u64,
    /// What it is.
    pub kind: &'a Kind,
}

/// An error that a handler did not catch, with its place in the code.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct HandlerError(pub String);

impl Interests {
    /// Whether blocks without logs can matter.
    pub(crate) fn watch_the_clock(&self) -> bool {
        !(self.timers.is_empty() && self.intervals.is_empty() && self.submissions.is_empty())
    }

    /// The intervals on a chain, with their positions.
    pub fn intervals_on<'a>(&'a self, chain: &'a str) -> impl Iterator<Item = (usize, u64)> + 'a {
        let is_here = move |interval: &Interval| interval.chain.as_ref().is_none_or(|name| name == chain);
        self.intervals.iter().enumerate().filter(move |(_, it)| is_here(it)).map(|(at, it)| (at, it.every))
    }
}

impl EventInterest {
    /// In every log of the event, and nothing more.
    pub fn new(contract: &str, event: &EventType) -> Self {
        let (contract, event) = (contract.to_owned(), event.clone());
        Self { contract, event, conditions: Vec::new(), wants_transaction: false, wants_receipt: false }
    }

    /// Narrows it to an object of indexed arguments, each with a value or a list of them, or to any of
    /// a list of such objects. Null leaves it as it is.
    pub fn filtered(mut self, wanted: &Json) -> Result<Self, String> {
        if !wanted.is_null() {
            let conditions =
                one_or_many(wanted).and_then(|all| all.iter().map(|one| self.condition(one)).collect());
            self.conditions = conditions.map_err(|cause| format!("where: {cause}"))?;
        }
        Ok(self)
    }

    fn condition(&self, wanted: &Json) -> Result<Topics, String> {
        let (mut topics, indexed) =
            (Topics::default(), self.event.params.iter().filter(|param| param.indexed));
        for (name, values) in wanted.as_object().ok_or("expected an object of indexed arguments")? {
            let Some((position, param)) = indexed.clone().enumerate().find(|(_, param)| param.name == *name)
            else {
                let hint = suggestion(name, indexed.map(|param| &*param.name));
                return Err(format!("{} has no indexed argument `{name}`{hint}", self.event.name));
            };
            for value in one_or_many(values)? {
                topics.0[position + usize::from(self.event.topic.is_some())].extend(param.topics(value)?);
            }
        }
        Ok(topics)
    }
}

fn one_or_many(json: &Json) -> Result<&[Json], String> {
    let items = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
    if items.is_empty() { Err("an empty list matches nothing".into()) } else { Ok(items) }
}

impl ChainIdentity<'_> {
    /// The id of an event, which sorts in chain order.
    pub fn event_id(&self, block: &Block, log: &Log) -> String {
        self.log_id(block.number, log.transaction_index, log.log_index)
    }

    /// The same for an operation.
    pub fn operation_id(&self, block: &Block, operation: &Operation) -> String {
        self.log_id(block.number, operation.transaction_index.into(), operation.index.into())
    }

    /// The same from its parts.
    pub fn log_id(&self, height: u64, transaction_index: u64, log_index: u64) -> String {
        format!("{}-{height:012}-{transaction_index:06}-{log_index:010}", self.id)
    }
}

impl Task<'_> {
    /// Its place on the chain, for an error.
    pub(crate) fn place(&self, interests: &Interests) -> impl fmt::Display {
        match *self {
            Self::Setup => "in onSetup".into(),
            Self::Event { chain, block, event, .. } => {
                let (EventInterest { contract, event, .. }, log) =
                    (&interests.events[event.handler], &block.logs[event.log]);
                format!(
                    "handling {contract}.{} on {}, block {}, transaction {}, log {}",
                    event.name, chain.name, block.number, log.transaction_hash, log.log_index
                )
            }
            Self::Operation {
                chain,
                block,
                operation: Operation { name, transaction_index, index, .. },
                ..
            } => {
                format!(
                    "handling {name} on {}, block {}, transaction {transaction_index}, operation {index}",
                    chain.name, block.number
                )
            }
            Self::Batch { chain, blocks, .. } => {
                format!("in onBatch on {}, block {}", chain.name, blocks[0].number)
            }
            Self::Submission { chain, submission, .. } => {
                format!(
                    "in onSubmission({:?}) on {}, transaction {}",
                    submission.kind, chain.name, submission.hash
                )
            }
            Self::Timer { chain, block, name, .. } => {
                format!("in the timer {name:?} on {}, block {}", chain.name, block.number)
            }
            Self::Block { chain, block, .. } => {
                format!("in onBlock on {}, block {}", chain.name, block.number)
            }
        }
    }
}
