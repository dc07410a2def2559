//! The clients that front ends really use, against a running indexer.

use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use chainwake_testkit::repo_root;

use crate::support::Project;

/// Runs a script with the API's URL while the chain grows.
fn run_client(script: &str) {
    let (project, chain, _node) = Project::on_chain_of(60);
    std::os::unix::fs::symlink(repo_root().join("node_modules"), project.path("node_modules")).unwrap();
    let running = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    let is_done = AtomicBool::new(false);
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                chain.mine(1);
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        let script = repo_root().join("crates/chainwake/tests/clients").join(script);
        let output =
            Command::new("timeout").args(["120", "node"]).arg(script).arg(running.graphql_url()).output();
        is_done.store(true, Ordering::Relaxed);
        output.unwrap()
    });
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
#[ignore = "needs Node.js"]
fn the_graphql_http_audit_passes() {
    run_client("audit.test.js");
}

#[test]
#[ignore = "needs Node.js"]
fn graphql_ws_and_urql_work() {
    run_client("libraries.test.js");
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn graphiql_runs_a_query_and_a_subscription_offline() {
    run_client("graphiql.test.js");
}
