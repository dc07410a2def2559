//! Memory while the node is far faster than the handlers or the database.

use std::time::Duration;

use anyhow::Result;
use chainwake_testkit::{SimNode, query_postgres};

use super::verdict;
use crate::setup::Setup;
use crate::workload::Workload;

const SAMPLE_SECONDS: [u64; 2] = [15, 45];

const SLOW_INSERTS: &str = "
    CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(3); RETURN NULL; END';
    CREATE TRIGGER dawdle AFTER INSERT ON transfer EXECUTE FUNCTION dawdle()";

pub(crate) fn run() -> Result<()> {
    let ([early, late], chain) = (SAMPLE_SECONDS, Workload::Large.chain());
    println!(
        "| Slow | Peak RSS at {early} s | At {late} s | Events by then | Target | Met |\n| --- | --: | --: | --: | --- | --- |"
    );
    for slow_part in ["handler", "database"] {
        let node = SimNode::start(chain.clone(), Workload::Large.node());
        let setup = Setup::new(&chain, &node.url())?;
        if slow_part == "handler" {
            setup.edit(
                "handlers.ts",
                "  const account",
                "  for (let spin = 0; spin < 5000; spin++);\n  const account",
            )?;
        } else {
            setup.edit("chainwake.yaml", "    rpc:", "    end: 1\n    rpc:")?;
            setup.sync()?;
            setup.edit("chainwake.yaml", "    end: 1\n", "")?;
            query_postgres(&setup.url, SLOW_INSERTS);
        }
        let mut indexer = setup.start(&mut setup.command("sync")?)?;
        let mut peak_after = |seconds| {
            std::thread::sleep(Duration::from_secs(seconds));
            indexer.peak_megabytes()
        };
        let (first, second) = (peak_after(early)?, peak_after(late - early)?);
        let events = query_postgres(&setup.url, "SELECT count(*) FROM transfer")
            .concat()
            .into_iter()
            .flatten()
            .collect::<String>();
        println!(
            "| {slow_part} | {first:.0} MB | {second:.0} MB | {events} | grows under 20% | {} |",
            verdict(second < first * 1.2)
        );
    }
    Ok(())
}
