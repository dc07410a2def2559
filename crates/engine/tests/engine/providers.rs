//! Nodes that lag, lose logs, fall silent and refuse.

use std::time::{Duration, Instant};

use chainwake_testkit::{Faults, NodeSpec, SimNode, TestStore};

use crate::rig::{Rig, record, steady_chain, wait_until};

fn rig() -> Rig {
    Rig::new(TestStore::sqlite(), record)
}

fn flawless() -> NodeSpec {
    NodeSpec::default()
}

#[test]
fn a_socket_wakes_the_loop_and_polling_covers_a_silent_one() {
    for (silent_socket, poll) in [(false, Duration::from_secs(3600)), (true, Duration::from_millis(20))] {
        let (chain, node) = steady_chain(1, 5);
        node.set_spec(NodeSpec { silent_socket, ..flawless() });
        let mut rig = rig().with(&chain, &[node.ws_url()]);
        rig.configs[0].timing.poll = poll;
        for _ in 0..5 {
            rig.run_to_head();
            chain.mine(1);
        }
    }
}

#[test]
fn a_fast_chain_is_not_read_block_by_block() {
    let (chain, node) = steady_chain(1, 5);
    let mut rig = rig().with(&chain, &[node.ws_url()]);
    rig.configs[0].timing.poll = Duration::from_secs(1);
    for _ in 0..20 {
        chain.mine(25);
        rig.run_to_head();
    }
    rig.assert_equals_fresh_index();
    assert!(node.calls().values().sum::<u64>() < 400, "{:?} for 500 blocks", node.calls());
}

#[test]
fn an_error_for_a_block_just_announced_is_no_empty_block() {
    let (chain, node) = steady_chain(1, 5);
    node.set_spec(NodeSpec { faults: Faults { lagging_backend: 0.4, ..Faults::default() }, ..flawless() });
    let mut rig = rig().with(&chain, &[node.ws_url()]);
    // Nothing becomes final, so no second reading can mend a first.
    rig.configs[0].finality = chainwake_source::Finality::Depth(1000);
    for blocks in [1, 1, 3, 1, 2, 1, 7, 1].repeat(4) {
        chain.mine(blocks);
        rig.run_to_head();
    }
    rig.assert_equals_fresh_index();
}

#[test]
fn a_lower_head_is_no_reorg() {
    let (chain, node) = steady_chain(1, 50);
    let mut rig = rig().with(&chain, &[node.url()]);
    rig.run_to_head();
    node.set_spec(NodeSpec { lag: 5, ..flawless() });
    rig.run_until("the lag to show", |_, statuses| {
        statuses[0].problem.as_ref().is_some_and(|problem| problem.contains("it is at block 45"))
    });
    rig.assert_equals_fresh_index();
}

#[test]
fn the_watcher_restores_lost_logs_as_they_become_final() {
    for has_second_endpoint in [false, true] {
        let (chain, node) = steady_chain(1, 20);
        let second = SimNode::start(chain.clone(), NodeSpec { down: true, ..flawless() });
        node.set_spec(NodeSpec { lose_logs_in: Some(14..=16), ..flawless() });
        let mut rig = rig().with(&chain, &[node.url(), second.url()][..1 + usize::from(has_second_endpoint)]);
        rig.run_to_head();
        assert_eq!(rig.statuses()[0].counts.events, 17);
        // Either the node recovers, or it never does and another knows better.
        (if has_second_endpoint { &second } else { &node }).set_spec(flawless());
        let before = second.calls().values().sum::<u64>();
        wait_until("the second endpoint to be used", || {
            !has_second_endpoint || second.calls().values().sum::<u64>() > before + 10
        });
        chain.mine(12);
        rig.run_until("finality", |_, statuses| {
            statuses[0].finalized_height >= Some(20) && statuses[0].height == Some(32)
        });
        rig.assert_equals_fresh_index();
    }
}

#[test]
fn one_sound_endpoint_among_bad_ones_is_enough() {
    let (chain, sound) = steady_chain(1, 600);
    sound.set_spec(NodeSpec { max_range: Some(20), ..flawless() });
    let bad = [
        NodeSpec { down: true, ..flawless() },
        NodeSpec { lag: 300, ..flawless() },
        NodeSpec { pruned_below: 500, ..flawless() },
        NodeSpec { faults: Faults { hang: 1.0, ..Faults::default() }, ..flawless() },
        NodeSpec { faults: Faults { rate_limit: 1.0, retry_after: 3600, ..Faults::default() }, ..flawless() },
    ];
    let bad = bad.map(|spec| SimNode::start(chain.clone(), spec));
    let mut rig = rig().with(&chain, &bad.iter().chain([&sound]).map(SimNode::url).collect::<Vec<_>>());
    for _ in 0..3 {
        rig.run_to_head();
        chain.reorg(2, 3);
    }
    rig.run_to_head();
    rig.assert_equals_fresh_index();
}

#[test]
fn caps_are_learned_whatever_their_wording() {
    let (chain, _) = steady_chain(1, 1500);
    for seed in 0..10 {
        for (max_range, max_results) in [(Some(37), None), (None, Some(37))] {
            let node = SimNode::start(
                chain.clone(),
                NodeSpec { max_range, max_results, faults: Faults::all(seed, 0.0), ..flawless() },
            );
            let mut rig = rig().with(&chain, &[node.url()]);
            rig.run_to_head();
            assert_eq!(rig.statuses()[0].counts.events, 1500);
            assert!(node.calls()["eth_getLogs"] < 250, "wording {seed}: {:?}", node.calls());
        }
    }
}

/// These are lower bounds on time, which a slow machine cannot break.
#[test]
fn retry_after_and_the_rate_limit_are_honoured() {
    let (chain, node) = steady_chain(1, 200);
    let (mut limited, started) = (rig().with(&chain, &[node.url()]), Instant::now());
    limited.configs[0].rate_limit = Some(40.0);
    limited.run_to_head();
    let calls = node.calls().values().sum::<u64>();
    assert!(
        started.elapsed().as_secs_f64() >= (calls - 4) as f64 / 40.0,
        "{calls} calls in {:?}",
        started.elapsed()
    );

    let faults = Faults { rate_limit: 1.0, retry_after: 3600, ..Faults::default() };
    let node = SimNode::start(chain.clone(), NodeSpec { faults, ..flawless() });
    let mut refused = rig().with(&chain, &[node.url()]);
    refused.run_until("the refusal to show", |_, statuses| statuses[0].problem.is_some());
    std::thread::sleep(Duration::from_millis(300));
    assert!(node.calls().values().sum::<u64>() < 10, "{:?}", node.calls());
}

#[test]
fn a_head_that_stops_moving_is_shown() {
    let (chain, node) = steady_chain(1, 5);
    let mut rig = rig().with(&chain, &[node.url()]);
    rig.configs[0].timing.frozen_head = Duration::from_millis(50);
    for head in [5, 6] {
        let expected = format!("no node has shown a block after {head} for a long time");
        rig.run_until(&expected, |_, statuses| statuses[0].problem.as_ref() == Some(&expected));
        chain.mine(1);
    }
}

#[test]
fn an_endpoint_on_a_dead_fork_gives_no_final_blocks() {
    let ((chain, sound), (fork, stuck)) = (steady_chain(1, 600), steady_chain(1, 600));
    fork.reorg(500, 450);
    for node in [&sound, &stuck] {
        node.set_spec(NodeSpec { max_range: Some(20), ..flawless() });
    }
    let mut rig = rig().with(&chain, &[sound.url(), stuck.url()]);
    rig.run_to_head();
    rig.assert_equals_fresh_index();
}
