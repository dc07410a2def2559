//! The command line.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use chainwake_engine::Until;
use clap::{Args, Parser, value_parser};

/// Keeps a SQL database in step with blockchains and serves it as GraphQL.
#[derive(Parser)]
#[command(name = "chainwake", version)]
pub(crate) enum Command {
    /// Create a working project
    Init(Init),
    /// Index, follow the head and serve the API
    Run {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        indexing: Indexing,
        #[command(flatten)]
        server: Server,
    },
    /// Index to the end or the present head, finish the indexes and exit
    Sync {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        indexing: Indexing,
        #[command(flatten)]
        patience: Patience,
    },
    /// Serve the API without indexing
    Serve {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        server: Server,
    },
    /// Print the response to a GraphQL query as JSON
    Query {
        #[command(flatten)]
        target: Target,
        /// The query, such as '{ accounts(limit: 5) { id } }'
        #[arg(short, long)]
        query: String,
        /// Its variables, as a JSON object
        #[arg(long, value_name = "JSON")]
        variables: Option<String>,
    },
    /// Show each chain's height, lag, speed and failures
    Status {
        #[command(flatten)]
        target: Target,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Show what one block decodes to and would write over today's rows; writes nothing
    Block {
        #[command(flatten)]
        target: Target,
        /// The block's height
        #[arg(long)]
        number: u64,
        /// The chain, where there are several
        #[arg(long, value_name = "NAME")]
        chain: Option<String>,
    },
    /// Audit the tables against the chain; exits with 1 on a difference that was not repaired
    Verify {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        audit: Audit,
    },
    /// Drop what was derived from the chain
    Reset {
        #[command(flatten)]
        target: Target,
        /// Do not ask first
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
pub(crate) struct Target {
    /// The project's folder
    #[arg(default_value = ".")]
    pub(crate) dir: PathBuf,
    /// Use this database instead of the config's: postgres://… or sqlite:PATH
    #[arg(long, value_name = "URL")]
    pub(crate) database: Option<String>,
}

#[derive(Args)]
pub(crate) struct Init {
    /// The folder to create the project in
    pub(crate) dir: PathBuf,
    /// What to start from
    #[arg(long, default_value = "erc20", value_name = "NAME")]
    pub(crate) template: String,
    /// The node's URL, which goes into .env
    #[arg(long, value_name = "URL")]
    pub(crate) rpc: Option<String>,
    /// The contract's address
    #[arg(long)]
    pub(crate) address: Option<String>,
    /// The first block [default: 0 with --address]
    #[arg(long, value_name = "BLOCK")]
    pub(crate) start: Option<u64>,
}

#[derive(Args)]
pub(crate) struct Indexing {
    /// Go on from the checkpoint with changed handlers or contracts, instead of rebuilding
    #[arg(long)]
    pub(crate) keep_data: bool,
    /// Commit after this many blocks with events, and not only every five seconds
    #[arg(long, value_name = "BLOCKS", value_parser = value_parser!(u64).range(1..))]
    pub(crate) batch_size: Option<u64>,
    /// The memory for cached rows
    #[arg(long, value_name = "MB", default_value_t = 64, value_parser = value_parser!(u32).range(1..))]
    pub(crate) cache_size: u32,
}

#[derive(Args)]
pub(crate) struct Patience {
    /// Give up when a node or the database has failed for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    timeout: u32,
}

impl From<&Patience> for Until {
    fn from(patience: &Patience) -> Self {
        Self::CaughtUp(Duration::from_secs(patience.timeout.into()))
    }
}

#[derive(Args)]
pub(crate) struct Audit {
    /// Rebuild the tables if they differ; the indexer must be stopped
    #[arg(long)]
    pub(crate) repair: bool,
    /// Ask this node instead of the config's
    #[arg(long, value_name = "URL")]
    pub(crate) rpc: Option<String>,
    /// The chain that --rpc serves, where there are several
    #[arg(long, value_name = "NAME", requires = "rpc")]
    pub(crate) chain: Option<String>,
    #[command(flatten)]
    pub(crate) patience: Patience,
}

#[derive(Args)]
pub(crate) struct Server {
    /// The port of the API; 0 picks a free one
    #[arg(long, default_value_t = 4350)]
    pub(crate) port: u16,
    /// The address to listen on; 0.0.0.0 opens the API to other machines
    #[arg(long, default_value = "127.0.0.1")]
    pub(crate) host: IpAddr,
}
