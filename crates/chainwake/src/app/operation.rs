//! Handlers of Graphene operations.

use anyhow::{Context as _, Result};
use chainwake_engine::{ChainIdentity, Task};
use chainwake_schema::DateTime;
use chainwake_source::Block;
use chainwake_source::graphene::{self, Network};
use serde::de::DeserializeOwned;

use super::{App, Context, Handler};

/// A decoded operation.
pub struct Operation<'a, V> {
    /// Its fields.
    pub value: V,
    /// Its block.
    pub block: &'a Block,
    /// Its name, its place in the block and its JSON.
    pub raw: &'a graphene::Operation,
    /// Which chain it is on.
    pub network: Network,
    chain: ChainIdentity<'a>,
}

impl<V> Operation<'_, V> {
    /// An id that sorts in chain order.
    pub fn id(&self) -> String {
        self.chain.operation_id(self.block, self.raw)
    }

    /// The time of its block.
    pub fn time(&self) -> Result<DateTime> {
        Ok(DateTime::from_seconds(self.block.timestamp)?)
    }
}

impl App {
    /// Handles each operation with this name, such as `vote`, or with `*` all of them.
    pub fn on_operation<V: DeserializeOwned>(
        mut self,
        name: &str,
        handler: impl Fn(Operation<'_, V>, &Context<'_>) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let handler: Handler = Box::new(move |task, context| {
            let Task::Operation { chain, block, operation: raw, .. } = task else { return Ok(()) };
            let network =
                Network::with_id(chain.id).context("the chain's `id` is not that of Golos, Hive or Steem")?;
            handler(
                Operation { value: serde_json::from_str(&raw.json)?, block, raw, network, chain },
                context,
            )
        });
        self.operations.push((name.trim_end_matches("_operation").to_owned(), handler));
        self
    }
}
