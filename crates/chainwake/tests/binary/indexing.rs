//! `sync` and `run` against simulated nodes.

use std::time::Duration;

use chainwake_testkit::{ChainSpec, Faults, NodeSpec, SimChain, SimNode, TestStore, on_every_store};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{Project, chain_of, wait_for};

on_every_store!(
    sync_indexes_to_the_head_and_resumes,
    run_follows_the_head_through_reorgs,
    a_second_indexer_does_not_write
);

fn sync_indexes_to_the_head_and_resumes(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(300);
    let project = project.on(store);
    for _ in 0..2 {
        chain.mine(70);
        project.succeed(&["sync"]);
        project.assert_matches(&chain);
    }
    let (status, last) = (project.status(), chain.transfers().last().unwrap());
    assert_eq!([&status["height"], &status["lag"], &status["events"]], [440, 0, chain.transfers().count()]);
    assert_eq!(store.index_count("transfer"), 2);
    let newest = project.query("{ transfers(orderBy: id_DESC, limit: 1) { blockNumber timestamp } }");
    let time = chainwake_schema::DateTime::from_micros(last.timestamp as i64 * 1_000_000).unwrap();
    assert_eq!(
        newest["transfers"],
        json!([{ "blockNumber": last.block_number, "timestamp": format!("{time:.6}") }])
    );
    // Any SQL client reads the same numbers.
    assert_eq!(
        store.column(&format!("SELECT value FROM transfer WHERE id = '{}'", last.event_id())),
        [last.value.to_string()]
    );
}

fn run_follows_the_head_through_reorgs(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(100);
    let project = project.on(store);
    let running = project.start(&["run", "--port", "0"]);
    for (depth, length) in [(0, 1), (0, 20), (3, 3), (2, 9)] {
        chain.reorg(depth, length);
        project.wait_for_head(&chain);
        project.assert_matches(&chain);
    }
    assert!(running.stop(Signal::SIGTERM).status.success());
}

fn a_second_indexer_does_not_write(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(100);
    let project = project.on(store);
    let _first = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    assert!(project.fail(&["sync", "--timeout", "1"]).contains("another indexer is writing"));
    project.assert_matches(&chain);
}

#[test]
fn limits_and_faults_of_a_node_change_nothing() {
    let (chain, _) = chain_of(600);
    let flawless = NodeSpec::default;
    for spec in [
        NodeSpec { max_range: Some(7), ..flawless() },
        NodeSpec { max_results: Some(4), ..flawless() },
        NodeSpec { truncate_at: Some(25), ..flawless() },
        NodeSpec { log_timestamps: false, max_batch: Some(3), ..flawless() },
        NodeSpec { finalized_tag: false, latency: Duration::from_millis(5), ..flawless() },
        NodeSpec {
            log_timestamps: false,
            faults: Faults { hang: 0.0, ..Faults::all(1, 0.05) },
            ..flawless()
        },
    ] {
        let node = SimNode::start(chain.clone(), spec);
        let project = Project::erc20(&node.url(), &chain.token(0));
        project.succeed(&["sync"]);
        project.assert_matches(&chain);
    }
}

#[test]
fn a_sparse_chain_takes_few_calls_and_headers_only_where_needed() {
    let chain = SimChain::new(ChainSpec { empty_blocks: 0.0, ..ChainSpec::default() });
    for _ in 0..10 {
        chain.mine(1);
        chain.mine_empty(100_000);
    }
    for (log_timestamps, most_calls) in [(true, 50), (false, 60)] {
        let node = SimNode::start(chain.clone(), NodeSpec { log_timestamps, ..NodeSpec::default() });
        let project = Project::erc20(&node.url(), &chain.token(0));
        project.succeed(&["sync"]);
        project.assert_matches(&chain);
        assert!(node.calls().values().sum::<u64>() <= most_calls, "{:?}", node.calls());
    }
}

#[test]
fn one_address_a_list_or_any_within_start_and_end() {
    let chain = SimChain::new(ChainSpec { tokens: 3, ..ChainSpec::default() });
    chain.mine(200);
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let (first, second) = (chain.token(0), chain.token(1));
    for (address, tokens) in [
        (format!("'{}'", first.to_uppercase()), 1),
        (format!("[{first}, \"{second}\"]"), 2),
        ("any".into(), 3),
    ] {
        let project = Project::erc20(&node.url(), &first);
        project.replace("chainwake.yaml", &first, &address).replace(
            "chainwake.yaml",
            "start: 0",
            "start: 20",
        );
        project.replace("chainwake.yaml", "    rpc:", "    end: 100\n    rpc:");
        for end in [100, 195] {
            project.replace("chainwake.yaml", "end: 100", &format!("end: {end}")).succeed(&["sync"]);
            let is_wanted = |token: &str| (0..tokens).any(|at| chain.token(at) == token);
            let expected =
                chain.transfers().filter(|it| (20..=end).contains(&it.block_number) && is_wanted(&it.token));
            assert_eq!(
                project.query("{ transfers { id } }")["transfers"],
                json!(expected.map(|it| json!({ "id": it.event_id() })).collect::<Vec<_>>())
            );
        }
    }
}

#[test]
fn a_log_that_does_not_fit_is_counted_and_shown() {
    let (project, chain, _node) = Project::on_chain_of(50);
    project.replace("chainwake.yaml", "uint256 value", "uint256 indexed value");
    assert!(project.succeed(&["sync"]).stderr.contains("does not fit its event"));
    let count = chain.transfers().count();
    assert_eq!([&project.status()["undecodable"], &project.status()["events"]], [count, 0]);
    assert!(project.succeed(&["status"]).stdout.contains(&format!("{count} undecodable logs")));
}

#[test]
fn a_signal_stops_a_backfill_cleanly() {
    for signal in [Signal::SIGINT, Signal::SIGTERM] {
        let (project, chain, node) = Project::on_chain_of(1000);
        node.set_spec(NodeSpec {
            max_range: Some(1),
            latency: Duration::from_millis(300),
            ..NodeSpec::default()
        });
        let running = project.start(&["sync", "--batch-size", "1"]);
        wait_for("a commit", || project.status()["height"].as_u64());
        let stopped = running.stop(signal);
        assert!(stopped.status.success() && stopped.stderr.contains("stopped after"), "{}", stopped.stderr);
        node.set_spec(NodeSpec::default());
        project.succeed(&["sync"]);
        project.assert_matches(&chain);
    }
}
