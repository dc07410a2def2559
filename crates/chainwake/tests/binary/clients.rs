//! The clients that front ends really use, against a running indexer.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::support::{Project, run_node_script};

/// Runs a script with the API's URL while the chain grows.
fn run_client(script: &str) {
    let (project, chain, _node) = Project::on_chain_of(60);
    if script != "console.test.js" {
        project.link_node_modules();
    }
    let running = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    let (url, is_done) = (running.graphql_url(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                chain.mine(1);
                std::thread::sleep(Duration::from_millis(200));
            }
        });
        let outcome = scope.spawn(|| run_node_script(script, &[&url])).join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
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

#[test]
#[ignore = "needs Node.js and Chromium"]
fn without_graphiql_and_a_network_the_plain_console_does_the_same() {
    run_client("console.test.js");
}
