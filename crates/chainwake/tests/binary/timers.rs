//! Handlers that run in blocks without logs, and errors that are skipped.

use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, rpc};
use serde_json::{Value as Json, json};

use crate::support::Project;

const HANDLERS: &str = r#"
onSetup((ctx) => ctx.schedule("tick", { time: 0 }, { big: 1n, at: new Date(5), price: BigDecimal("0.5") }));
onTimer("tick", (payload, ctx) => {
  note(ctx, ["tick", ctx.block.number, `${ctx.chain} ${payload.big + 1n} ${payload.at.getTime()} ${payload.price.times(3)}`]);
  ctx.schedule("tick", { time: ctx.block.timestamp + 500_000 }, payload);
});
on("Token.Transfer", (event, ctx) => {
  note(ctx, ["event", event.block.number]);
  ctx.schedule("later", { block: event.block.number + 7 });
});
onTimer("later", (_, ctx) => note(ctx, ["later", ctx.block.number]));
onBlock({ chain: "mainnet", every: 25 }, (block, ctx) => note(ctx, ["block", block.number, block.hash]));
"#;

/// What those handlers must make of a chain, block by block.
fn truth(chain: &SimChain, node: &SimNode) -> Vec<Json> {
    let (mut notes, mut tick, mut later) = (Vec::new(), 0, Vec::new());
    for (number, hash) in (0..=chain.head()).filter_map(|number| Some((number, chain.block_hash(number)?))) {
        let header = rpc(&node.url(), "eth_getBlockByHash", json!([hash, false])).unwrap();
        let time = u64::from_str_radix(&header["timestamp"].as_str().unwrap()[2..], 16).unwrap();
        notes.extend(later.extract_if(.., |due| *due <= number).map(|_| json!(["later", number])));
        if time >= tick {
            notes.push(json!(["tick", number, "mainnet 2 5 1.5"]));
            tick = time + 500;
        }
        for _ in chain.transfers().filter(|it| it.block_number == number) {
            notes.push(json!(["event", number]));
            later.push(number + 7);
        }
        notes.extend((number % 25 == 0).then(|| json!(["block", number, hash])));
    }
    notes
}

#[test]
fn timers_and_intervals_run_in_the_first_block_that_is_due() {
    for null_rounds in [0.0, 0.3] {
        let chain = SimChain::new(ChainSpec { empty_blocks: 0.95, null_rounds, ..ChainSpec::default() });
        chain.mine(300);
        let node = SimNode::start(chain.clone(), NodeSpec::default());
        let project = Project::erc20(&node.url(), &chain.token(0));
        project.with_notes(HANDLERS).succeed(&["sync"]);
        assert_eq!(project.notes(), truth(&chain, &node));

        let running = project.start(&["run", "--port", "0"]);
        for (depth, length) in [(0, 9), (8, 12), (0, 1), (3, 60), (10, 11)] {
            chain.reorg(depth, length);
            project.wait_for_head(&chain);
        }
        assert_eq!(project.notes(), truth(&chain, &node));
        drop(running);
    }
}

#[test]
fn timers_and_intervals_replay_from_the_archive_alone() {
    let chain = SimChain::new(ChainSpec { empty_blocks: 0.95, ..ChainSpec::default() });
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let project = Project::erc20(&node.url(), &chain.token(0));
    project.with_notes(HANDLERS).replace("chainwake.yaml", "    rpc:", "    finality: 0\n    rpc:");
    // As a backfill, and as blocks at the head.
    for blocks in [300, 1, 1, 20, 3, 100] {
        chain.mine(blocks);
        project.succeed(&["sync"]);
    }
    project.go_offline().succeed(&["reset", "--yes"]);
    let wanted = truth(&chain, &node);
    project.replace("chainwake.yaml", "    finality:", "    end: 111\n    finality:").succeed(&["sync"]);
    project.replace("chainwake.yaml", "    end: 111\n", "");
    assert_eq!(
        project.notes(),
        wanted.iter().filter(|note| note[1].as_u64() <= Some(111)).cloned().collect::<Vec<_>>()
    );
    project.succeed(&["sync"]);
    assert_eq!(project.notes(), wanted);
}

#[test]
fn a_timer_that_could_not_work_is_refused() {
    for (call, cause) in [
        ("'tik', { block: 5 }", "did you mean `tick`?"),
        ("'tick', { time: 1700000000 }", "milliseconds, not seconds"),
        ("'tick', { blocks: 5 }", "a timer is due at"),
        ("'tick', { block: 5 }, new Map()", "no Map"),
    ] {
        let (project, _chain, _node) = Project::on_chain_of(5);
        project.with_notes(&format!(
            "onTimer('tick', () => {{}});\non('Token.Transfer', (_, ctx) => ctx.schedule({call}));"
        ));
        let message = project.fail(&["sync"]);
        assert!(message.starts_with("handlers.ts:3:") && message.contains(cause), "{message}");
    }
}

#[test]
fn on_error_skip_undoes_one_event_and_records_it() {
    let (project, chain, _node) = Project::on_chain_of(100);
    project.append("chainwake.yaml", "onError: skip\n").with_notes(
        r#"onTimer("never", (_, ctx) => note(ctx, "a timer of a skipped event"));
        on("Token.Transfer", async (event, ctx) => {
          note(ctx, event.id);
          if (event.logIndex !== 1) return;
          ctx.schedule("never", { block: 0 });
          Promise.resolve().then(() => 0).then(() => 0).then(() => note(ctx, "left over"));
          throw new Error("the second");
        });"#,
    );
    assert!(project.succeed(&["sync"]).stderr.contains("WARN skipped: handlers.ts:8:"));
    let (kept, skipped): (Vec<_>, Vec<_>) = chain.transfers().partition(|it| it.log_index != 1);
    assert_eq!(project.notes(), kept.iter().map(|it| json!(it.event_id())).collect::<Vec<_>>());
    assert_eq!(project.status()["skipped"], skipped.len());
    assert!(project.succeed(&["status"]).stdout.contains(&skipped[0].transaction_hash));
    // Running out of memory says nothing about the event.
    project.with_notes("on('Token.Transfer', () => { const all = []; for (;;) all.push('x'.repeat(1 << 24) + all.length); });");
    assert!(project.fail(&["sync"]).contains("512 MB"));
}
