//! The command line.

use std::net::IpAddr;
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use chainwake_engine::Until;
use clap::{Args, Parser, Subcommand, ValueEnum, value_parser};

/// Keeps a SQL database in step with blockchains and serves it as GraphQL.
#[derive(Parser)]
#[command(name = "chainwake", version)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// How to write the log
    #[arg(
        long,
        global = true,
        env = "CHAINWAKE_LOG_FORMAT",
        default_value = "text",
        value_name = "FORMAT",
        ignore_case = true
    )]
    pub(crate) log_format: LogFormat,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(crate) enum LogFormat {
    Text,
    Json,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// Create a working project
    Init(Init),
    /// Index, follow the head and serve the API
    Run {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        node: Node,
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
        node: Node,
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
    /// Run on a database of its own, and rebuild it from the archive whenever a file is saved
    Dev {
        #[command(flatten)]
        folder: Folder,
        #[command(flatten)]
        server: Server,
    },
    /// Run the project's *.test.ts on made-up events
    Test {
        #[command(flatten)]
        folder: Folder,
        /// Run only the tests whose names have this text
        #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
        only: String,
    },
    /// Write the types of the project's events, functions and entities, for an editor or tsc
    Types(Folder),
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
        #[command(flatten)]
        node: Node,
    },
    /// Audit the tables against the chain; exits with 1 on a difference that was not repaired
    Verify {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        node: Node,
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
    /// Print the script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(Args)]
pub(crate) struct Folder {
    /// The project's folder
    #[arg(default_value = ".")]
    pub(crate) dir: PathBuf,
}

#[derive(Args)]
pub(crate) struct Target {
    #[command(flatten)]
    pub(crate) folder: Folder,
    /// Use this database instead of the config's: postgres://…, mysql://… or sqlite:PATH
    #[arg(long, value_name = "URL")]
    pub(crate) database: Option<String>,
}

#[derive(Args, Clone, Default)]
pub(crate) struct Node {
    /// Ask this node instead of the config's
    #[arg(long, value_name = "URL")]
    pub(crate) rpc: Option<String>,
    /// The chain that is meant, where there are several
    #[arg(long, value_name = "NAME")]
    pub(crate) chain: Option<String>,
}

impl Node {
    /// The position of the chain that is named, or of the only one.
    pub(crate) fn choose(&self, names: &[String]) -> Result<usize> {
        let position =
            names.iter().position(|known| self.chain.as_ref().map_or(names.len() == 1, |name| name == known));
        position.with_context(|| format!("choose a chain with --chain: {}", names.join(", ")))
    }
}

#[derive(Args)]
pub(crate) struct Init {
    /// The folder to create the project in
    pub(crate) dir: PathBuf,
    /// What to start from: erc20, governance, uniswap, orders or multichain
    #[arg(long, default_value = "erc20", value_name = "NAME")]
    pub(crate) template: String,
    /// Index every event of this ABI or artifact, with no code
    #[arg(long, value_name = "FILE", conflicts_with = "template")]
    pub(crate) abi: Option<PathBuf>,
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
    #[command(flatten)]
    pub(crate) patience: Patience,
}

#[derive(Args)]
pub(crate) struct Server {
    /// The port of the API; 0 picks a free one [default: $GQL_PORT, or 4350]
    #[arg(long)]
    pub(crate) port: Option<u16>,
    /// The address to listen on; 0.0.0.0 opens the API to other machines
    #[arg(long, default_value = "127.0.0.1")]
    pub(crate) host: IpAddr,
    #[command(flatten, next_help_heading = "Limits of the API")]
    pub(crate) limits: LimitOptions,
    /// Leave `squidStatus` out of the API
    #[arg(long)]
    pub(crate) no_squid_status: bool,
    /// Subsquid's switch. Subscriptions are always on
    #[arg(long = "subscriptions", hide = true)]
    _subscriptions: bool,
}

/// Where Subsquid's server has a flag for a limit, it has that name and unit.
#[derive(Args)]
pub(crate) struct LimitOptions {
    /// The size of a request [default: 256]
    #[arg(long, value_name = "KB")]
    pub(crate) max_request_size: Option<NonZeroU32>,
    /// How deep fields and filters nest [default: 16]
    #[arg(long, value_name = "LEVELS", value_parser = value_parser!(u8).range(1..=32))]
    pub(crate) max_depth: Option<u8>,
    /// Fields at the root of an operation [default: 100]
    #[arg(long, value_name = "COUNT")]
    pub(crate) max_root_fields: Option<NonZeroU32>,
    /// Fields in an operation [default: 1000]
    #[arg(long, value_name = "COUNT")]
    pub(crate) max_fields: Option<NonZeroU32>,
    /// Rows in a response [default: 100000]
    #[arg(long, value_name = "ROWS")]
    pub(crate) max_response_size: Option<NonZeroU32>,
    /// The size of a response [default: 33554432]
    #[arg(long, value_name = "BYTES")]
    pub(crate) max_response_bytes: Option<NonZeroU32>,
    /// Rows in one result of a subscription [default: 20000]
    #[arg(long, value_name = "ROWS")]
    pub(crate) subscription_max_response_size: Option<NonZeroU32>,
    /// Subscriptions on one socket [default: 100]
    #[arg(long, value_name = "COUNT")]
    pub(crate) max_subscriptions: Option<NonZeroU32>,
    /// The time for one SQL statement [default: 10000]
    #[arg(long, value_name = "MS", value_parser = value_parser!(u32).range(1..1 << 31))]
    pub(crate) sql_statement_timeout: Option<u32>,
    /// Validation errors in a response [default: 20]
    #[arg(long, value_name = "COUNT")]
    pub(crate) validation_max_errors: Option<NonZeroU32>,
    /// Submissions a second with the token [default: 10000]
    #[arg(long, value_name = "COUNT")]
    pub(crate) max_token_rate: Option<NonZeroU32>,
    /// Signed submissions a second, and lookups of transactions that were not submitted [default: 200]
    #[arg(long, value_name = "COUNT")]
    pub(crate) max_public_rate: Option<NonZeroU32>,
}
