//! Times chainwake beside its peers on a simulated chain, and checks each against its truth.
//!
//! `bench/run` builds and installs what this needs. The report goes to stdout and progress to stderr.

mod check;
mod indexer;
mod measure;
mod report;
mod scenarios;
mod setup;
mod workload;

use std::num::NonZeroUsize;

use anyhow::{Context, Result, ensure};
use chainwake_testkit::SimNode;
use clap::{Parser, Subcommand, ValueEnum};

use indexer::Indexer;
use report::Row;
use setup::Store;
use workload::Workload;

const LONG_RUN_SECONDS: f64 = 60.0;

/// The node fills large buffers, which the system's allocator would fault in afresh for each reply.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Times chainwake beside its peers. Fails if an indexer fails or writes a wrong row, not if a target is missed.
#[derive(Parser)]
#[command(bin_name = "bench/run", args_conflicts_with_subcommands = true)]
struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// What to run [default: all]
    workloads: Vec<Workload>,
    /// How many runs each median is taken from. A run of over a minute is not repeated
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Run only this indexer
    #[arg(long)]
    only: Option<Indexer>,
    /// Run only on this store
    #[arg(long)]
    store: Option<Store>,
}

#[derive(Subcommand)]
enum Command {
    /// Time a restart with a cold cache and a distant database
    Restart,
    /// Time many kinds of work on each store, small and at ten times the size
    Survey {
        /// Only the rows whose names have this text
        #[arg(long, default_value = "")]
        only: String,
        /// Where to index to [default: all]
        stores: Vec<Store>,
    },
    /// Follow the head through reorgs and faults with subscribers, and watch what might grow
    Soak {
        #[arg(long, default_value_t = 30)]
        minutes: u32,
    },
    /// Time Rust handlers and a project without code, beside a bare COPY
    Floor,
    /// Time the scan of a simulated Golos, and its ratings page
    Golos {
        #[arg(long, default_value_t = 1_300_000)]
        blocks: u64,
        /// The milliseconds that the node takes to answer
        #[arg(long, default_value_t = 0)]
        latency: u64,
        /// MariaDB's `innodb_buffer_pool_size`, in MB
        #[arg(long, default_value_t = 128)]
        buffer_pool: u64,
        /// Where to scan to [default: all]
        stores: Vec<Store>,
    },
    /// Send requests that are too large to a server under a memory cap
    Abuse,
    /// Time each new block from the node to its committed rows
    Head,
    /// Time a rebuild from the archive, and count its requests
    Rebuild,
    /// Watch the memory with a slow handler and with a slow database
    SlowConsumers,
    /// Count GraphQL queries a second, beside Subsquid's server
    Queries,
    /// Time each new block from the node to thousands of subscribers
    Subscribers,
    /// Time submissions, and new blocks while 100,000 of them are pending
    Submissions,
    /// Serve a workload's chain until interrupted, for profiling
    Node {
        #[arg(default_value = "balances")]
        workload: Workload,
    },
}

fn main() -> Result<()> {
    let options = Options::parse();
    match options.command {
        Some(Command::Restart) => return scenarios::restart::run(),
        Some(Command::Survey { only, stores }) => return scenarios::survey::run(&only, &stores),
        Some(Command::Soak { minutes }) => return scenarios::soak::run(minutes),
        Some(Command::Golos { blocks, latency, buffer_pool, stores }) => {
            return scenarios::golos::run(blocks, latency, buffer_pool, &stores);
        }
        Some(Command::Floor) => return scenarios::floor::run(),
        Some(Command::Abuse) => return scenarios::abuse::run(),
        Some(Command::Head) => return scenarios::head::run(),
        Some(Command::Rebuild) => return scenarios::rebuild::run(),
        Some(Command::SlowConsumers) => return scenarios::slow_consumers::run(),
        Some(Command::Queries) => return scenarios::queries::run(),
        Some(Command::Subscribers) => return scenarios::subscribers::run(),
        Some(Command::Submissions) => return scenarios::submissions::run(),
        Some(Command::Node { workload }) => serve(workload),
        None => {}
    }
    let workloads =
        if options.workloads.is_empty() { Workload::value_variants() } else { &options.workloads };
    let mut rows = Vec::new();
    for &workload in workloads {
        rows.extend(run_workload(workload, &options)?);
    }
    ensure!(!rows.is_empty(), "these options leave nothing to run");
    report::print(&rows);
    Ok(())
}

fn run_workload(workload: Workload, options: &Options) -> Result<Vec<Row>> {
    let mut rows: Vec<_> = (workload.contestants().iter())
        .filter(|(indexer, _)| options.only.is_none_or(|only| only == *indexer))
        .filter(|(_, store)| options.store.is_none_or(|only| only == *store))
        .map(|&(indexer, store)| Row { workload, indexer, store, runs: Vec::new() })
        .collect();
    // The indexers take turns, so that a slow spell of the machine falls on all of them.
    for _ in 0..options.runs.get() {
        for row in rows.iter_mut().filter(|row| row.runs.iter().all(|run| run.seconds < LONG_RUN_SECONDS)) {
            let run = row.indexer.run(workload, row.store).with_context(|| row.label())?;
            eprintln!("{}: {:.2} s, {:.0} MB, rows correct", row.label(), run.seconds, run.peak_megabytes);
            row.runs.push(run);
        }
    }
    Ok(rows)
}

fn serve(workload: Workload) -> ! {
    let chain = workload.chain();
    let node = SimNode::start(chain.clone(), workload.node());
    println!("url   {}\ntoken {}\nhead  {}", node.url(), chain.token(0), chain.head());
    loop {
        std::thread::park();
    }
}
