//! What each release has stored opens in this one. The samples in `tests/formats` are never changed.
//!
//! Each is a project with its archive and a dump from each store, after six blocks of the chain below:
//! two are not final, one timer is pending, and one submission has been handled.

use std::fs;
use std::process::Command;

use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, TestStore, on_every_store, repo_root};
use serde_json::json;

use crate::support::Project;

on_every_store!(the_database_of_format_1_opens_whole);

const SAMPLE: &str = "crates/chainwake/tests/formats/1";

fn sample() -> (Project, SimChain, SimNode) {
    let chain =
        SimChain::new(ChainSpec { transfers_per_block: 1..=1, finality_depth: 2, ..ChainSpec::default() });
    chain.mine(6);
    let (project, node) = (Project::empty(), SimNode::start(chain.clone(), NodeSpec::default()));
    let files = repo_root().join(SAMPLE).join("project/.");
    assert!(Command::new("cp").arg("-R").arg(files).arg(project.path("")).status().unwrap().success());
    project.write(".env", &format!("RPC_URL={}", node.url()));
    (project, chain, node)
}

fn the_database_of_format_1_opens_whole(store: &TestStore) {
    let ((project, chain, _node), url) = (sample(), store.url());
    let dump = repo_root().join(SAMPLE).join(url.split(':').next().unwrap()).with_extension("sql");
    store.load(&fs::read_to_string(dump).unwrap());
    let project = project.on(store);
    project.assert_matches(&chain);
    chain.reorg(2, 9);
    // The second round hears of the submission from its stored history.
    for _ in 0..2 {
        assert!(!project.succeed(&["sync", "--keep-data"]).stderr.contains("rebuilding"));
        project.assert_matches(&chain);
        assert_eq!(
            project.query("{ notes { text } }")["notes"],
            json!([{ "text": "handed over" }, { "text": "due" }])
        );
        project.succeed(&["reset", "--yes"]);
    }
}

#[test]
fn the_archive_of_format_1_opens_whole() {
    let (project, chain, _node) = sample();
    project.replace("chainwake.yaml", "rpc: ${RPC_URL}", "").succeed(&["sync"]);
    chain.reorg(2, 0);
    project.assert_matches(&chain);
}
