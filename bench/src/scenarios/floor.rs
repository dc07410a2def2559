//! How near `balances` comes to what PostgreSQL needs for the same rows alone.

use std::time::Instant;

use anyhow::{Result, ensure};
use chainwake_testkit::{NodeSpec, SimNode};

use super::verdict;
use crate::measure::measure;
use crate::setup::{Setup, program};
use crate::workload::Workload;

pub(crate) fn run() -> Result<()> {
    println!("| Handlers | Seconds | Events/s | Peak RSS | A bare `COPY` | Share of its rate | Met |");
    println!("| --- | --: | --: | --: | --: | --: | --- |");
    let chain = Workload::Balances.chain();
    let events = chain.transfers().count();
    for (name, binary) in [("Rust", "chainwake-example"), ("none", "chainwake")] {
        let node = SimNode::start(chain.clone(), NodeSpec::default());
        let setup = Setup::new(&chain, &node.url())?;
        setup.remove_code()?;
        let usage = measure(program(binary)?.args(setup.command("sync")?.get_args()), &setup.log(), None)?;
        ensure!(setup.count("transfer")? == events, "{name}: rows are missing");
        let (seconds, floor) = (usage.seconds, copy_again(&setup));
        println!(
            "| {name} | {seconds:.2} | {:.0} | {:.0} MB | {floor:.2} s | {:.0}% | {} |",
            events as f64 / seconds,
            usage.peak_megabytes,
            100.0 * floor / seconds,
            verdict(floor / seconds >= 0.7)
        );
    }
    Ok(())
}

/// The seconds in which the server loads the entities' rows from binary files of its own, and then builds their keys and indexes.
fn copy_again(setup: &Setup) -> f64 {
    let (folder, mut load) = (setup.database.column("SHOW data_directory").concat(), Vec::new());
    for table in setup
        .database
        .column("SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^_'")
    {
        let file = format!("'{folder}/{table}.copy' (FORMAT binary)");
        load.push(format!("CREATE TABLE {table} (LIKE old_{table}); COPY {table} FROM {file}"));
        load.extend(setup.database.column(&format!("SELECT regexp_replace(indexdef, 'INDEX \\S+', 'INDEX') FROM pg_indexes WHERE tablename = '{table}'")));
        setup.database.column(&format!("COPY {table} TO {file}; ALTER TABLE {table} RENAME TO old_{table}"));
    }
    setup.database.column("CHECKPOINT");
    let started = Instant::now();
    setup.database.column(&load.join(";"));
    started.elapsed().as_secs_f64()
}
