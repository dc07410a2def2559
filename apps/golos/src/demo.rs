//! `demo`: `run` on a simulated node, in a folder that is deleted afterwards.

use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

use chainwake::App;
use chainwake_testkit::graphene::{GrapheneChain, GrapheneNode, GrapheneSpec, Network};

/// Ten days.
const BLOCKS: u64 = 288_000;
const BLOCK_TIME: Duration = Duration::from_secs(3);

pub(crate) fn run(app: App) -> ExitCode {
    let Ok(folder) = tempfile::tempdir().inspect_err(|error| eprintln!("error: {error}")) else {
        return ExitCode::FAILURE;
    };
    eprintln!("All accounts, posts and votes of this demo are made up.");
    let chain = GrapheneChain::new(Network::Golos, BLOCKS * BLOCK_TIME.as_secs());
    chain.mine_made_up(BLOCKS);
    let node = GrapheneNode::start(&chain, GrapheneSpec::default());
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(BLOCK_TIME);
            chain.mine_made_up(1);
        }
    });
    let database = format!("sqlite:{}", folder.path().join("demo.sqlite").display());
    let own =
        ["chainwake-golos", "run", "--rpc", &node.url("http"), "--database", &database].map(OsString::from);
    app.main_with(own.into_iter().chain([folder.path().into()]).chain(std::env::args_os().skip(2)))
}
