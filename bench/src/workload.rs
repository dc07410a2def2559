//! The chains and nodes that indexers are timed on.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, Transfer, U256, call_result};
use clap::ValueEnum;

use crate::indexer::Indexer::{self, Chainwake, Envio, Ponder, Subsquid};
use crate::setup::Setup;
use crate::setup::Store::{self, Mariadb, Postgres, Sqlite};

pub(crate) const BLOCKS_PER_HOUR: usize = 300;
/// The selector of `quote(uint256)`.
const QUOTE: [u8; 4] = [0xed, 0x1b, 0xd7, 0x6c];
const HOURLY: &str = r#"
import { onBlock } from "chainwake";
import { Snapshot } from "chainwake/model";
const volume = (store: Store) => store.get(Snapshot, "now")?.volume ?? 0n;
onBlock({ every: 300 }, ({ number }, { store }) => store.insert(new Snapshot({ id: String(number), volume: volume(store) })));
"#;

/// Empty blocks after the transfers. They put every transfer past each indexer's reorg depth.
const SETTLING_BLOCKS: u64 = 256;

/// Each is one ERC-20, by default over 50,000 accounts: a row for every transfer, and a balance for every account.
#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub(crate) enum Workload {
    /// About 500,000 transfers in 20,000 blocks
    Balances,
    /// The same, from a node whose logs carry no timestamps
    NoTimestamps,
    /// About 5 million transfers in 200,000 blocks
    Large,
    /// As `balances`, with 50 ms of latency and caps of 2,000 blocks and 10,000 results
    SlowNode,
    /// About 10 million transfers among 3 million accounts, far more than the cache holds
    ManyAccounts,
    /// About 1,000 transfers in 10 million blocks
    Sparse,
    /// A factory with 80,000 children, among as many strangers that log the same event
    Factory,
    /// About 150,000 transfers, each with one call that takes the node 200 ms
    Calls,
    /// About 200,000 transfers in a million blocks, and a snapshot of their volume for each hour
    Snapshots,
}

impl Workload {
    pub(crate) fn name(self) -> String {
        self.to_possible_value().expect("every workload has a name").get_name().into()
    }

    pub(crate) fn contestants(self) -> Vec<(Indexer, Store)> {
        let others: &[_] = match self {
            Self::Balances => &[
                (Chainwake, Sqlite),
                (Chainwake, Mariadb),
                (Envio, Postgres),
                (Subsquid, Postgres),
                (Ponder, Postgres),
            ],
            Self::Large => &[(Chainwake, Sqlite)],
            Self::ManyAccounts => &[],
            // From a node, Subsquid reads the header of every block.
            Self::Sparse => &[(Envio, Postgres), (Ponder, Postgres)],
            _ => &[(Envio, Postgres)],
        };
        [&[(Chainwake, Postgres)], others].concat()
    }

    /// No later block has a transfer.
    pub(crate) fn last_block(self) -> u64 {
        match self {
            Self::Calls => 6000,
            Self::Large => 200_000,
            Self::ManyAccounts => 400_000,
            Self::Snapshots => 1_000_200,
            Self::Sparse => 10_000_000,
            _ => 20_000,
        }
    }

    /// How many blocks a peer should search at once. chainwake is told nothing.
    pub(crate) fn best_range(self) -> u64 {
        match self {
            Self::Sparse => 10_000_000,
            Self::Snapshots => 30_000,
            _ => 300,
        }
    }

    pub(crate) fn chain(self) -> SimChain {
        let busy = ChainSpec {
            accounts: 50_000,
            transfers_per_block: 1..=55,
            finality_depth: 64,
            ..ChainSpec::default()
        };
        let chain = SimChain::new(match self {
            Self::ManyAccounts => ChainSpec { accounts: 3_000_000, ..busy },
            Self::Sparse => ChainSpec { transfers_per_block: 1..=1, empty_blocks: 0.9999, ..busy },
            Self::Snapshots => ChainSpec { transfers_per_block: 1..=19, empty_blocks: 0.98, ..busy },
            Self::Factory => {
                ChainSpec { children_per_block: 4, transfers_per_block: 5..=55, empty_blocks: 0.0, ..busy }
            }
            _ => busy,
        });
        chain.mine(self.last_block());
        chain.mine_empty(SETTLING_BLOCKS);
        chain
    }

    /// Changes the `erc20` template to do this workload.
    pub(crate) fn adapt(self, setup: &Setup) -> Result<()> {
        match self {
            Self::Factory => {
                setup.edit("chainwake.yaml", "  Token:", "  Factory:")?;
                let event = "event Transfer(address indexed from, address indexed to, uint256 value)";
                setup.append(
                    "chainwake.yaml",
                    &format!(
                        "  Token:\n    abi:\n      - {event}\n    chains:\n      mainnet: {{ start: 0 }}\n"
                    ),
                )?;
                setup.append(
                    "handlers.ts",
                    r#"on("Factory.Transfer", ({ args }, { track }) => track("Token", args.to));"#,
                )
            }
            Self::Calls => {
                setup.edit(
                    "chainwake.yaml",
                    "    abi:\n",
                    "    abi:\n      - function quote(uint256 amount) returns (uint256)\n",
                )?;
                setup.edit("handlers.ts", "(event, { store })", "async (event, { store, call })")?;
                let call =
                    r#"to } = event.args, value = await call("Token.quote", { args: [event.args.value] })"#;
                setup.edit("handlers.ts", "to, value } = event.args", call)
            }
            Self::Snapshots => {
                setup.append("schema.graphql", "type Snapshot @entity { id: ID! volume: BigInt! }")?;
                let add = r#"store.upsert(new Snapshot({ id: "now", volume: volume(store) + value })); store.insert("#;
                setup.edit("handlers.ts", "store.insert(", add)?;
                setup.append("handlers.ts", HOURLY)
            }
            _ => Ok(()),
        }
    }

    /// The rows that an indexer must write.
    pub(crate) fn truth(self, chain: &SimChain) -> impl Iterator<Item = Transfer> {
        let (factory, mut children) = (chain.token(0), HashSet::new());
        chain.transfers().filter_map(move |transfer| match self {
            Self::Factory if transfer.token == factory => {
                children.insert(transfer.to);
                None
            }
            Self::Factory => children.contains(&transfer.token).then_some(transfer),
            Self::Calls => {
                let data = [&QUOTE[..], &transfer.value.to_be_bytes::<32>()].concat();
                let result =
                    call_result(transfer.block_hash.parse().ok()?, transfer.token.parse().ok()?, &data);
                Some(Transfer { value: U256::from_be_bytes(result.0), ..transfer })
            }
            _ => Some(transfer),
        })
    }

    pub(crate) fn node(self) -> NodeSpec {
        match self {
            Self::Calls => NodeSpec { call_latency: Duration::from_millis(200), ..NodeSpec::default() },
            Self::NoTimestamps => NodeSpec { log_timestamps: false, ..NodeSpec::default() },
            Self::SlowNode => NodeSpec {
                latency: Duration::from_millis(50),
                max_range: Some(2_000),
                max_results: Some(10_000),
                ..NodeSpec::default()
            },
            _ => NodeSpec::default(),
        }
    }
}
