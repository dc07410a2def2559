//! Faults that other indexers have shipped.

use std::sync::atomic::Ordering;

use chainwake_testkit::{NodeSpec, SimChain, TestStore, on_every_store};

use crate::rig::{Rig, cell, is_at_head, record, set, steady_chain, wait_until};

on_every_store!(
    set_delete_set_and_the_last_is_reorged,
    an_old_row_first_touched_in_a_reorged_block,
    a_second_reorg_to_the_same_point,
    a_reorg_on_one_chain_after_another_changed_the_same_row,
    a_kill_around_a_commit_and_then_a_reorg,
    reorgs_while_stopped_to_a_shorter_chain_and_past_finality,
    no_duplicate_where_the_backfill_turns_live,
    a_dead_chain_holds_up_nothing_but_readiness,
);

fn replace_with_empty(chain: &SimChain, depth: u64) {
    chain.reorg(depth, 0);
    chain.mine_empty(depth);
}

fn set_delete_set_and_the_last_is_reorged(store: &TestStore) {
    let (chain, node) = steady_chain(1, 3);
    let script = [None, Some(1), None, Some(3)];
    let mut rig =
        Rig::new(store.another(), move |event, store| set(store, "x", script[event.block as usize]))
            .with(&chain, &[node.url()]);
    for (depth, cells) in [(0, "x=3"), (1, ""), (2, "x=1"), (3, "")] {
        replace_with_empty(&chain, depth);
        rig.run_to_head();
        assert_eq!(rig.cells(), cells);
    }
}

fn an_old_row_first_touched_in_a_reorged_block(store: &TestStore) {
    let (chain, node) = steady_chain(1, 99);
    let handler = |event: &crate::rig::Event, store: &mut _| match event.block {
        1 => ["changed", "removed"].into_iter().try_for_each(|id| set(store, id, Some(1))),
        100 => [("changed", Some(2)), ("removed", None)]
            .into_iter()
            .try_for_each(|(id, value)| set(store, id, value)),
        _ => Ok(()),
    };
    let mut rig = Rig::new(store.another(), handler).with(&chain, &[node.url()]);
    // Each in a process of its own, so that nothing is in a cache.
    for (change, cells) in [(0, "changed=1 removed=1"), (1, "changed=2"), (2, "changed=1 removed=1")] {
        match change {
            1 => chain.mine(1),
            2 => replace_with_empty(&chain, 1),
            _ => {}
        }
        rig.run_to_head();
        rig.stop();
        assert_eq!(rig.cells(), cells);
    }
}

fn a_second_reorg_to_the_same_point(store: &TestStore) {
    let (chain, node) = steady_chain(1, 20);
    let mut rig = Rig::new(store.another(), record).with(&chain, &[node.ws_url()]);
    for _ in 0..4 {
        rig.run_to_head();
        rig.assert_equals_fresh_index();
        chain.reorg(3, 3);
    }
}

fn a_reorg_on_one_chain_after_another_changed_the_same_row(store: &TestStore) {
    let ((first, first_node), (second, second_node)) = (steady_chain(1, 0), steady_chain(100, 0));
    let add_chain_id = |event: &crate::rig::Event, store: &mut _| {
        let sum = cell(store, "sum")?.unwrap_or(0) + event.chain as i64;
        set(store, "sum", Some(sum))
    };
    let mut rig = Rig::new(store.another(), add_chain_id)
        .with(&first, &[first_node.url()])
        .with(&second, &[second_node.url()]);
    for chain in [&first, &second, &first, &second] {
        chain.mine(1);
        rig.run_to_head();
    }
    assert_eq!(rig.cells(), "sum=202");
    // The other chain's blocks have to come from the journal alone.
    rig.stop();
    second_node.set_spec(NodeSpec { down: true, ..NodeSpec::default() });
    replace_with_empty(&first, 2);
    rig.run_until("the reorg", |chains, statuses| is_at_head(&chains[0], &statuses[0]));
    assert_eq!(rig.cells(), "sum=200");
}

fn a_kill_around_a_commit_and_then_a_reorg(store: &TestStore) {
    let (chain, node) = steady_chain(1, 20);
    let mut rig = Rig::new(store.another(), record).with(&chain, &[node.url()]);
    // It dies in the first event after a commit, or in the last before one.
    for events_until_death in [1, 4, 1, 4] {
        rig.run_to_head();
        rig.fuse.store(events_until_death, Ordering::Relaxed);
        chain.mine(4);
        wait_until("the crash", || rig.has_ended());
        chain.reorg(6, 7);
    }
    rig.run_to_head();
    rig.assert_equals_fresh_index();
}

fn reorgs_while_stopped_to_a_shorter_chain_and_past_finality(store: &TestStore) {
    let (chain, node) = steady_chain(1, 200);
    let mut rig = Rig::new(store.another(), record).with(&chain, &[node.url()]);
    for (depth, length, is_stopped) in
        [(5, 5, true), (6, 2, false), (4, 1, true), (3, 80, true), (60, 61, false), (150, 150, true)]
    {
        rig.run_to_head();
        if is_stopped {
            rig.stop();
        }
        chain.reorg(depth, length);
        rig.run_to_head();
        rig.assert_equals_fresh_index();
    }
}

fn no_duplicate_where_the_backfill_turns_live(store: &TestStore) {
    let (chain, node) = steady_chain(1, 400);
    node.set_spec(NodeSpec {
        max_range: Some(5),
        latency: std::time::Duration::from_millis(3),
        ..NodeSpec::default()
    });
    let mut rig = Rig::new(store.another(), record).with(&chain, &[node.url()]);
    rig.start();
    // The chain grows and reorgs during the backfill. A second insert of an event would fail.
    for _ in 0..100 {
        chain.reorg(2, 3);
        std::thread::sleep(std::time::Duration::from_millis(4));
    }
    rig.run_to_head();
    rig.assert_equals_fresh_index();
}

fn a_dead_chain_holds_up_nothing_but_readiness(store: &TestStore) {
    let ((living, living_node), (dead, dead_node)) = (steady_chain(1, 50), steady_chain(2, 50));
    let mut rig =
        Rig::new(store.another(), record).with(&living, &[living_node.url()]).with(&dead, &[dead_node.url()]);
    rig.run_to_head();
    rig.stop();
    dead_node.set_spec(NodeSpec { down: true, ..NodeSpec::default() });
    for _ in 0..20 {
        living.mine(25);
        rig.run_until("the living chain", |chains, statuses| {
            is_at_head(&chains[0], &statuses[0]) && statuses[1].problem.is_some()
        });
    }
    assert!(!rig.progress().is_ready);
    assert_eq!(rig.statuses().iter().map(|status| status.is_ready()).collect::<Vec<_>>(), [true, false]);
    let steps = rig.store.sql("SELECT id FROM _chainwake_journal").len();
    assert!(steps < 250, "the dead chain's open steps let the journal grow to {steps}");

    dead.reorg(5, 300);
    dead_node.set_spec(NodeSpec::default());
    rig.run_to_head();
    wait_until("readiness", || rig.progress().is_ready);
    rig.assert_equals_fresh_index();
}

/// Wherever it falls, the blocks from before it and those from after it must not end up as one chain.
#[test]
fn a_deep_reorg_between_any_two_requests_of_a_backfill() {
    for requests in 0..12 {
        let (chain, node) = steady_chain(1, 60);
        let mut rig = Rig::new(TestStore::sqlite(), record).with(&chain, &[node.url()]);
        rig.configs[0].finality = chainwake_source::Finality::Depth(0);
        rig.run_until("finality", |_, statuses| statuses[0].finalized_height == Some(60));
        rig.stop();
        chain.mine(60);
        let forked = chain.clone();
        node.after_requests(requests, move || forked.reorg(90, 91));
        rig.run_until("the new fork", |chains, statuses| {
            chains[0].head() == 121 && is_at_head(&chains[0], &statuses[0])
        });
        rig.assert_equals_fresh_index();
    }
}
