//! The chains and nodes that indexers are timed on.

use std::time::Duration;

use chainwake_testkit::{ChainSpec, NodeSpec, SimChain};
use clap::ValueEnum;

use crate::indexer::Indexer::{self, Chainwake, Envio};
use crate::indexer::Store::{self, Postgres, Sqlite};

/// Empty blocks after the transfers. They put every transfer past both indexers' reorg depth.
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
}

impl Workload {
    pub(crate) fn contestants(self) -> &'static [(Indexer, Store)] {
        match self {
            Self::Balances | Self::NoTimestamps => {
                &[(Chainwake, Postgres), (Chainwake, Sqlite), (Envio, Postgres)]
            }
            Self::Large => &[(Chainwake, Postgres), (Chainwake, Sqlite)],
            Self::SlowNode | Self::Sparse => &[(Chainwake, Postgres), (Envio, Postgres)],
            Self::ManyAccounts => &[(Chainwake, Postgres)],
        }
    }

    /// No later block has a transfer.
    pub(crate) fn last_block(self) -> u64 {
        match self {
            Self::Large => 200_000,
            Self::ManyAccounts => 400_000,
            Self::Sparse => 10_000_000,
            _ => 20_000,
        }
    }

    pub(crate) fn chain(self) -> SimChain {
        let chain = SimChain::new(ChainSpec {
            accounts: if self == Self::ManyAccounts { 3_000_000 } else { 50_000 },
            transfers_per_block: 1..=if self == Self::Sparse { 1 } else { 55 },
            empty_blocks: if self == Self::Sparse { 0.9999 } else { 0.1 },
            finality_depth: 64,
            ..ChainSpec::default()
        });
        chain.mine(self.last_block());
        chain.mine_empty(SETTLING_BLOCKS);
        chain
    }

    pub(crate) fn node(self) -> NodeSpec {
        match self {
            Self::Balances | Self::Large | Self::ManyAccounts | Self::Sparse => NodeSpec::default(),
            Self::NoTimestamps => NodeSpec { log_timestamps: false, ..NodeSpec::default() },
            Self::SlowNode => NodeSpec {
                latency: Duration::from_millis(50),
                max_range: Some(2_000),
                max_results: Some(10_000),
                ..NodeSpec::default()
            },
        }
    }
}
