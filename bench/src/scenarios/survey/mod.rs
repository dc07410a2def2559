//! Many kinds of work on each store, small and at ten times the size. It has no targets: it shows what is slow, and what grows too fast.

mod handlers;
mod operations;

use anyhow::Result;
use chainwake_testkit::{ChainSpec, SimChain};

use crate::setup::Store;

/// What was timed, and its figure as text.
type Figures = Vec<(&'static str, String)>;
type Part = fn(Store, u64, &str) -> Result<Figures>;

/// 25 transfers in each.
const PARTS: [(u64, Part); 2] = [(200, handlers::time), (2000, operations::time)];

pub(crate) fn run(only: &str, stores: &[Store]) -> Result<()> {
    let stores = Store::or_all(stores);
    for (blocks, part) in PARTS {
        let mut columns = Vec::new();
        for store in stores {
            columns.push([part(*store, blocks, only)?, part(*store, 10 * blocks, only)?]);
        }
        let names: Vec<_> = stores.iter().map(|store| store.name()).collect();
        println!("| {} and {} transfers | {} |", 25 * blocks, 250 * blocks, names.join(" | "));
        println!("| --- |{}", " --: |".repeat(stores.len()));
        for (row, (name, _)) in columns[0][0].iter().enumerate() {
            let cells: Vec<_> =
                columns.iter().map(|[small, large]| format!("{}; {}", small[row].1, large[row].1)).collect();
            println!("| {name} | {} |", cells.join(" | "));
        }
        println!();
    }
    Ok(())
}

/// It has one account for every ten transfers.
fn chain(blocks: u64) -> SimChain {
    let accounts = 25 * blocks as u32 / 10;
    let spec = ChainSpec {
        accounts,
        transfers_per_block: 25..=25,
        empty_blocks: 0.0,
        finality_depth: 64,
        ..ChainSpec::default()
    };
    let chain = SimChain::new(spec);
    chain.mine(blocks);
    chain.mine_empty(64);
    chain
}
