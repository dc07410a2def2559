//! What one block would do, without doing it.

use std::cell::RefCell;
use std::rc::Rc;

use chainwake_source::Block;
use chainwake_source::evm::{Chain, Source};
use chainwake_store::{Database, Store, StoreError, StoreOptions, Write};
use tokio::runtime::Handle;

use crate::session::chain_error;
use crate::{ChainIdentity, Error, HandlerError, Project};

/// A block, and what its handlers make of today's rows.
pub struct Preview {
    /// The decoded block. An archive has none where there is no wanted log.
    pub block: Option<Block>,
    /// Each row that was written, up to an error.
    pub writes: Vec<Write>,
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
            .map_err(|cause| Error::Stalled(format!("{}: {cause}", chain.name)))?;
        let (store, is_empty) = match Store::preview(runtime, &self.database, &self.definition) {
            Err(StoreError::NotIndexed) => {
                (Store::open(runtime, scratch, &self.definition, StoreOptions::default())?, true)
            }
            store => (store?, false),
        };
        let store = Rc::new(RefCell::new(store));
        let mut handlers = self.program.start(store.clone())?;
        if is_empty {
            handlers.setup()?;
            store.borrow_mut().keep_writes();
        }
        let identity =
            ChainIdentity { name: &chain.name, id: source.health().chain_id().unwrap_or_default() };
        let error = block.as_ref().and_then(|block| handlers.block(identity, block).err());
        let mut store = store.borrow_mut();
        store.wait()?;
        Ok(Preview { block, writes: store.writes()?, error })
    }
}
