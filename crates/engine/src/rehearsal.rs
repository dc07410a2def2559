//! Handlers on made-up blocks, for a project's own tests.

use std::rc::Rc;
use std::sync::Arc;

use chainwake_source::evm::{Answer, Question};
use chainwake_source::{Block, Chain, Source};
use chainwake_store::{Database, Store, StoreOptions};
use chainwake_submissions::Submission;
use tokio::runtime::Handle;

use crate::runner::Runner;
use crate::session::chain_error;
use crate::world::{ChainView, Halt, Leg, World};
use crate::{Context, Error, OnError, Project};

/// A project on empty tables, with no node and no archive. It blocks, like an [`Indexer`](crate::Indexer).
pub struct Rehearsal {
    runner: Runner,
}

impl Rehearsal {
    /// Runs the setup on `scratch`, which is never committed. `mock` answers in place of the nodes.
    pub fn start(
        project: &Project,
        runtime: &Handle,
        scratch: &Database,
        mock: impl Fn(&Question) -> Result<Answer, String> + 'static,
    ) -> Result<Self, Error> {
        let view = |(chain, id): (&Chain, u64)| {
            let chain = Chain { id: chain.id.or(Some(id)), urls: Vec::new(), archive: None, ..chain.clone() };
            let source = Source::new(chain.clone()).map_err(|cause| chain_error(&chain.name, cause))?;
            Ok(ChainView::new(&chain, &source, &*project.program, runtime))
        };
        let chains = project.chains.iter().zip(1..).map(view).collect::<Result<_, Error>>()?;
        let store = Store::open(runtime, scratch, &project.definition, StoreOptions::default())?;
        let world = World {
            mock: Some(Box::new(mock)),
            on_error: OnError::Stop,
            ..World::new(project, store, chains)
        };
        let mut rehearsal = Self { runner: Runner::main(Rc::new(world)) };
        rehearsal.attempt(Runner::setup).map(|()| rehearsal)
    }

    /// What the handlers act through.
    pub fn context(&self) -> Rc<Context> {
        self.runner.context.clone()
    }

    /// Applies a raw block on the chain at this position.
    pub fn apply(&mut self, chain: usize, mut block: Block) -> Result<(), Error> {
        self.runner.context.world.chains[chain].config.contracts.pick_and_decode(&mut block);
        self.attempt(|runner| runner.leg(chain, Leg::recent(block.number, Arc::new(block))))
    }

    /// Hands a submission to its handlers after this block of the chain at this position.
    pub fn deliver(&mut self, chain: usize, block: Block, submission: &Submission) -> Result<(), Error> {
        let leg = Leg::recent(block.number, Arc::new(block));
        self.attempt(|runner| {
            runner.context.enter(chain, leg.bounds, leg.block.as_deref());
            // Numbered after all that the block itself did.
            runner.context.start_numbers(1);
            runner.deliver(chain, submission)
        })
    }

    fn attempt(&mut self, work: impl FnOnce(&mut Runner) -> Result<(), Halt>) -> Result<(), Error> {
        self.runner.context.store().keep_writes();
        match self.runner.attempt(work) {
            Ok(_) => Ok(()),
            Err(Halt::Failed(error)) => Err(error),
            Err(Halt::Waiting(awaited)) => Err(Error::Stalled(format!("nothing answers {}", awaited.0))),
        }
    }
}
