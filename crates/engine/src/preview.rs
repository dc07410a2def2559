//! What one block would do, without doing it.

use std::rc::Rc;
use std::sync::Arc;

use chainwake_schema::Schema;
use chainwake_source::{Block, Chain, Source};
use chainwake_store::{Database, Store, StoreError, StoreOptions, Write};
use tokio::runtime::Handle;

use crate::runner::Runner;
use crate::session::chain_error;
use crate::world::{ChainView, Halt, Leg, World};
use crate::{Error, HandlerError, Project};

/// A block, and what its handlers make of today's rows.
pub struct Preview {
    /// The decoded block. An archive has none where there is no wanted log.
    pub block: Option<Arc<Block>>,
    /// Each row that was written, up to an error.
    pub writes: Vec<Write>,
    /// The entities of those rows.
    pub schema: Arc<Schema>,
    /// What a handler threw.
    pub error: Option<HandlerError>,
}

impl Project {
    /// Runs one block's handlers and commits nothing. If nothing is indexed, they start from empty
    /// tables in `scratch`. It blocks, like an [`Indexer`](crate::Indexer).
    pub fn preview(
        &self,
        runtime: &Handle,
        chain: &Chain,
        number: u64,
        scratch: &Database,
    ) -> Result<Preview, Error> {
        let source = Source::new(chain.clone()).map_err(|cause| chain_error(&chain.name, cause))?;
        let block = runtime
            .block_on(source.block(number))
            .map_err(|cause| Error::Stalled(format!("{}: {cause}", chain.name)))?
            .map(Arc::new);
        let (store, is_empty) = match Store::preview(runtime, &self.database, &self.definition) {
            Err(StoreError::NotIndexed) => {
                (Store::open(runtime, scratch, &self.definition, StoreOptions::default())?, true)
            }
            store => (store?, false),
        };
        let view = ChainView::new(chain, &source, &*self.program, runtime);
        let world =
            Rc::new(World::new(self, store, vec![ChainView { patience: chain.timing.request, ..view }]));
        let mut runner = Runner::main(world.clone());
        let setup = if is_empty { runner.setup() } else { Ok(()) };
        world.store.borrow_mut().keep_writes();
        let legs = block.clone().map(|block| Leg::recent(number, block));
        world.chains[0].open.borrow_mut().extend(legs.clone());
        let error = match setup.and_then(|()| legs.into_iter().try_for_each(|leg| runner.leg(0, leg))) {
            Ok(()) => None,
            Err(Halt::Failed(Error::Handler(error))) => Some(error),
            Err(Halt::Failed(error)) => return Err(error),
            Err(Halt::Waiting(awaited)) => {
                let (problem, _) = world.chains[0].inquirer.borrow().problem();
                let problem = problem.unwrap_or_else(|| format!("no node has given {}", awaited.0));
                return Err(Error::Stalled(format!("{}: {problem}", chain.name)));
            }
        };
        let mut store = world.store.borrow_mut();
        store.wait()?;
        Ok(Preview { block, writes: store.writes()?, schema: store.schema().clone(), error })
    }
}
