//! One Graphene endpoint. Each chain is always asked in one encoding, so rows do not depend on the node.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use alloy_primitives::B256;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::wire::{WireBlock, height_in, time, to_hash};
use super::{Id, Network, Operations};
use crate::rpc::{Call, Cause, Endpoint, Failure};
use crate::{Block, BlockId, Chain, Finality, Health, RpcUrl};

pub(crate) struct Node {
    pub(super) endpoint: Endpoint,
    /// The last height that it has shown to be final.
    pub(super) settled: AtomicU64,
    network: OnceLock<Network>,
    takes_ranges: AtomicBool,
    finality: Finality,
    health: Arc<Health>,
}

/// Where a node stands.
#[derive(Clone, Copy, Debug)]
pub struct Properties {
    /// Its chain.
    pub network: Network,
    /// The id of its last block.
    pub head_id: Id,
    /// The height of that.
    pub head: u64,
    /// Its time, in seconds since 1970.
    pub time: u64,
    /// The last height that counts as final.
    pub settled: u64,
}

/// Blocks in a row, and the hash of the one before them.
pub(super) struct Span {
    pub(super) previous: B256,
    pub(super) blocks: Vec<Block>,
}

#[derive(Deserialize)]
struct WireProperties {
    head_block_id: Id,
    #[serde(deserialize_with = "time")]
    time: u64,
    last_irreversible_block_num: u64,
    current_supply: Json,
}

/// What `block_api` answers with.
#[derive(Deserialize)]
struct Found {
    block: Option<WireBlock>,
    #[serde(default)]
    blocks: Vec<WireBlock>,
}

impl AsRef<Endpoint> for Node {
    fn as_ref(&self) -> &Endpoint {
        &self.endpoint
    }
}

fn call(method: &'static str, params: Json) -> Call {
    Call { is_raw: true, ..Call::new(method, params) }
}

/// Golos knows one form of request, which names the API.
pub(super) fn legacy_call(network: Network, (api, method): (&str, &'static str), arguments: Json) -> Call {
    match network {
        Network::Golos => call("call", json!([api, method.trim_start_matches("condenser_api."), arguments])),
        Network::Hive | Network::Steem => call(method, arguments),
    }
}

impl Span {
    pub(super) fn last(&self) -> BlockId {
        self.blocks[self.blocks.len() - 1].id()
    }

    /// Fails unless it goes on from this block.
    pub(super) fn check_follows(&self, tip: Option<BlockId>) -> Result<(), Failure> {
        match tip.filter(|tip| tip.number + 1 == self.blocks[0].number && tip.hash != self.previous) {
            Some(tip) => Err(Failure::lagging(format!("block {} changed while it was read", tip.number))),
            None => Ok(()),
        }
    }
}

impl Node {
    pub(crate) fn new(url: RpcUrl, chain: &Chain, health: Arc<Health>) -> Result<Self, Failure> {
        let endpoint = Endpoint::new(url, None, chain.rate_limit, chain.timing)?;
        Ok(Self {
            endpoint,
            settled: 0.into(),
            network: OnceLock::new(),
            takes_ranges: true.into(),
            finality: chain.finality,
            health,
        })
    }

    /// Also tells which chain it serves, by the name of its coin.
    pub(crate) async fn properties(&self) -> Result<Properties, Failure> {
        let read = async |network: Network| {
            let call = legacy_call(
                network,
                ("database_api", "condenser_api.get_dynamic_global_properties"),
                json!([]),
            );
            self.endpoint
                .call::<WireProperties>(&call)
                .await?
                .ok_or_else(|| Failure::lagging("it has no properties"))
        };
        let found = match (read(*self.network.get().unwrap_or(&Network::Golos)).await, self.network.get()) {
            (Err(Failure { cause: Cause::Refused, .. }), None) => read(Network::Hive).await?,
            (Ok(typed), None) if !typed.current_supply.is_string() => read(Network::Hive).await?,
            (found, _) => found?,
        };
        let network = match found.current_supply.as_str().and_then(|supply| supply.split(' ').nth(1)) {
            Some("GOLOS") => Network::Golos,
            Some("HIVE") => Network::Hive,
            Some("STEEM") => Network::Steem,
            _ => {
                return Err(Failure::new(
                    Cause::WrongChain,
                    format!("{} serves none of Golos, Hive and Steem", self.endpoint.url),
                ));
            }
        };
        self.health.check_id(&self.endpoint.url, network.id())?;
        self.network.get_or_init(|| network);
        let head = height_in(found.head_block_id);
        let settled = match self.finality {
            Finality::Finalized => found.last_irreversible_block_num.min(head),
            Finality::Depth(depth) => head.saturating_sub(depth),
        };
        self.settled.store(settled, Relaxed);
        Ok(Properties { network, head_id: found.head_block_id, head, time: found.time, settled })
    }

    pub(super) async fn network(&self) -> Result<Network, Failure> {
        if let Some(network) = self.network.get() {
            Ok(*network)
        } else {
            Ok(self.properties().await?.network)
        }
    }

    /// One block with all its operations.
    pub(crate) async fn block(&self, number: u64) -> Result<Block, Failure> {
        Ok(self.span(number..=number, &Operations::all()).await?.blocks.remove(0))
    }

    /// Whether the block is on the chain that these properties describe.
    pub(super) async fn has(&self, block: BlockId, properties: &Properties) -> Result<bool, Failure> {
        match block.number == properties.head {
            true => Ok(block.hash == to_hash(properties.head_id)),
            false => {
                Ok(self.span(block.number..=block.number, &Operations::default()).await?.last() == block)
            }
        }
    }

    /// Every block of these heights, of which there is at least one. A null block is one that the node lacks.
    pub(super) async fn span(
        &self,
        heights: RangeInclusive<u64>,
        wanted: &Operations,
    ) -> Result<Span, Failure> {
        let mut found = self.fetch(heights.clone()).await?.into_iter();
        let mut span = Span { previous: B256::ZERO, blocks: Vec::with_capacity(found.len()) };
        for number in heights {
            let block = found.next().flatten().filter(|block| block.number() == number);
            let block = block.ok_or_else(|| Failure::lagging(format!("it has no block {number}")))?;
            match span.blocks.last() {
                None => span.previous = to_hash(block.previous),
                Some(before) if before.hash == to_hash(block.previous) => {}
                Some(_) => {
                    return Err(Failure::lagging(format!(
                        "block {number} does not follow the block before it"
                    )));
                }
            }
            let unknown = || {
                Failure::new(Cause::Refused, format!("the header of block {number} has an unknown extension"))
            };
            span.blocks.push(block.into_block(wanted).ok_or_else(unknown)?);
        }
        Ok(span)
    }

    async fn fetch(&self, heights: RangeInclusive<u64>) -> Result<Vec<Option<WireBlock>>, Failure> {
        let network = self.network().await?;
        if network != Network::Hive {
            let get =
                |number| legacy_call(network, ("database_api", "condenser_api.get_block"), json!([number]));
            return self.endpoint.batch(&heights.map(get).collect::<Vec<_>>()).await;
        }
        if self.takes_ranges.load(Relaxed) {
            let range = json!({ "starting_block_num": heights.start(), "count": heights.end() - heights.start() + 1 });
            match self
                .endpoint
                .call::<Found>(&Call { is_slow: true, ..call("block_api.get_block_range", range) })
                .await
            {
                Err(Failure { cause: Cause::Refused, .. }) => self.takes_ranges.store(false, Relaxed),
                found => return Ok(found?.into_iter().flat_map(|found| found.blocks).map(Some).collect()),
            }
        }
        let calls: Vec<_> =
            heights.map(|number| call("block_api.get_block", json!({ "block_num": number }))).collect();
        Ok(self.endpoint.batch::<Found>(&calls).await?.into_iter().map(|found| found?.block).collect())
    }
}
