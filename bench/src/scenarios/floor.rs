//! How near `balances` comes to what PostgreSQL needs for the same rows alone.

use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};
use chainwake_testkit::{NodeSpec, SimNode, query_postgres};

use super::{Setup, verdict};
use crate::measure::measure;
use crate::workload::Workload;

pub(crate) fn run() -> Result<()> {
    println!("| Handlers | Seconds | Events/s | Peak RSS | A bare `COPY` | Share of its rate | Met |");
    println!("| --- | --: | --: | --: | --: | --: | --- |");
    let chain = Workload::Balances.chain();
    let events = chain.transfers().count();
    for (name, program) in [("Rust", "chainwake-example"), ("none", "chainwake")] {
        let node = SimNode::start(chain.clone(), NodeSpec::default());
        let setup = Setup::new(&chain, &node.url())?;
        for file in ["handlers.ts", "schema.graphql"] {
            std::fs::remove_file(setup.project().join(file))?;
        }
        let mut sync = Command::new(std::env::current_exe()?.with_file_name(program));
        let usage = measure(
            sync.env_clear().args(setup.command("sync")?.get_args()),
            &setup.scratch.path().join("log"),
        )?;
        ensure!(
            column(&setup, "SELECT count(*) FROM transfer") == [events.to_string()],
            "{name}: rows are missing"
        );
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

fn column(setup: &Setup, sql: &str) -> Vec<String> {
    query_postgres(&setup.url, sql).into_iter().flatten().flatten().collect()
}

/// The seconds in which the server loads the entities' rows from binary files of its own, and then builds their keys and indexes.
fn copy_again(setup: &Setup) -> f64 {
    let (folder, mut load) = (column(setup, "SHOW data_directory").concat(), Vec::new());
    for table in
        column(setup, "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename !~ '^_'")
    {
        let file = format!("'{folder}/{table}.copy' (FORMAT binary)");
        load.push(format!("CREATE TABLE {table} (LIKE old_{table}); COPY {table} FROM {file}"));
        load.extend(column(setup, &format!("SELECT regexp_replace(indexdef, 'INDEX \\S+', 'INDEX') FROM pg_indexes WHERE tablename = '{table}'")));
        column(setup, &format!("COPY {table} TO {file}; ALTER TABLE {table} RENAME TO old_{table}"));
    }
    column(setup, "CHECKPOINT");
    let started = Instant::now();
    column(setup, &load.join(";"));
    started.elapsed().as_secs_f64()
}
