//! A chain's endpoints, whatever its kind.

use std::sync::Arc;

use tokio::runtime::Handle;

use crate::evm::{self, Finder, Inquirer};
use crate::feed::Feed;
use crate::rpc::{Endpoint, Failure, Pool};
use crate::{Block, Chain, Health, Kind, Outbox, Resume, RpcUrl, Update, graphene};

/// A chain's endpoints, ready to be read.
pub struct Source {
    chain: Chain,
    health: Arc<Health>,
    nodes: Nodes,
}

enum Nodes {
    Evm(Arc<Pool<evm::Node>>),
    Graphene(Arc<Pool<graphene::Node>>),
}

type Connect<N> = fn(RpcUrl, &Chain, Arc<Health>) -> Result<N, Failure>;

fn pool<N: AsRef<Endpoint>>(
    chain: &Chain,
    health: &Arc<Health>,
    connect: Connect<N>,
) -> Result<Arc<Pool<N>>, String> {
    let nodes = chain.urls.iter().map(|url| connect(url.clone(), chain, health.clone()));
    let nodes = nodes.collect::<Result<_, _>>().map_err(|failure| failure.message)?;
    Ok(Arc::new(Pool::new(chain.name.clone(), nodes, chain.timing, health.clone())))
}

impl Source {
    /// Connects to nothing yet.
    pub fn new(chain: Chain) -> Result<Self, String> {
        let health = Arc::new(Health::default());
        if let Some(id) = chain.id {
            health.chain_id.get_or_init(|| id);
        }
        let nodes = match chain.kind {
            Kind::Evm => Nodes::Evm(pool(&chain, &health, evm::Node::new)?),
            Kind::Graphene(_) => Nodes::Graphene(pool(&chain, &health, graphene::Node::new)?),
        };
        Ok(Self { chain, health, nodes })
    }

    /// How it is doing.
    pub fn health(&self) -> Arc<Health> {
        self.health.clone()
    }

    /// For what handlers ask of this chain. It works on `runtime`. A Graphene chain sends every block, and answers nothing.
    pub fn inquirer(&self, runtime: &Handle) -> Inquirer {
        let Nodes::Evm(pool) = &self.nodes else {
            let nobody = Pool::new(self.chain.name.clone(), Vec::new(), self.chain.timing, self.health());
            return Inquirer::new(
                &Chain { archive: None, ..self.chain.clone() },
                Arc::new(nobody),
                runtime.clone(),
            );
        };
        Inquirer::new(&self.chain, pool.clone(), runtime.clone())
    }

    /// For finding transactions, if this is an EVM chain with a node.
    pub fn finder(&self) -> Option<Finder> {
        let Nodes::Evm(pool) = &self.nodes else { return None };
        (!self.chain.urls.is_empty()).then(|| Finder(pool.clone()))
    }

    /// For any call, if this is a Graphene chain with a node.
    pub fn graphene(&self) -> Option<graphene::Client> {
        let Nodes::Graphene(pool) = &self.nodes else { return None };
        (!self.chain.urls.is_empty()).then(|| graphene::Client(pool.clone()))
    }

    /// Asks each endpoint which chain it serves, and fails if one has another. An endpoint that does
    /// not answer soon is checked before its first use.
    pub async fn check_endpoints(&self) -> Result<(), String> {
        match &self.nodes {
            Nodes::Evm(pool) => pool.check(evm::Node::check_chain_id).await,
            Nodes::Graphene(pool) => pool.check(async |node| node.properties().await.map(drop)).await,
        }
    }

    /// Holds the endpoints to the id of the chain that was indexed before.
    pub fn expect_id(&self, stored: u64) -> Result<(), String> {
        match *self.health.chain_id.get_or_init(|| stored) {
            id if id == stored => Ok(()),
            id => Err(format!("the database holds the chain with id {stored}, not {id}")),
        }
    }

    /// Sends updates until the end is final, or for ever.
    pub async fn run(self, resume: Resume, outbox: Outbox) {
        match self.nodes {
            _ if self.chain.urls.is_empty() => {
                let outcome = self.chain.replay(&self.health, resume, &outbox).await;
                outbox.send(outcome.map_or_else(Update::Failed, |()| Update::CaughtUp)).await;
            }
            Nodes::Evm(pool) => evm::Follower::new(pool, Feed::new(self.chain, resume, outbox)).run().await,
            Nodes::Graphene(pool) => {
                graphene::Follower::new(pool, Feed::new(self.chain, resume, outbox)).run().await
            }
        }
    }

    /// One decoded block, from the first endpoint that has it. The archive has no EVM block without wanted logs.
    pub async fn block(&self, number: u64) -> Result<Option<Block>, String> {
        let found = match &self.nodes {
            _ if self.chain.urls.is_empty() => {
                let (blocks, ..) =
                    self.chain.read_offline(&mut self.chain.open_archive(&self.health)?, number)?;
                return Ok(blocks.into_iter().find(|block| block.number == number));
            }
            Nodes::Evm(pool) => {
                pool.first(async |node| node.block(&self.chain.contracts, number).await).await
            }
            Nodes::Graphene(pool) => pool.first(async |node| node.block(number).await).await,
        };
        found.map(Some)
    }
}
