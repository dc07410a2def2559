//! `kind: graphene`, with handlers in TypeScript.

use std::collections::BTreeMap;

use chainwake_testkit::graphene::{GrapheneChain, GrapheneNode, GrapheneSpec, Network, recorded_files};
use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::support::{Project, wait_for};

/// Counts each type, and keeps a digest that depends on the order of operations, blocks and timers.
const HANDLERS: &str = r#"import { keccak256, onBlock, onOperation, onTimer, textToHex } from "chainwake";
import { Tally } from "chainwake/model";
const add = ({ store }, id, text) => {
  const { count = 0, digest = "" } = store.get(Tally, id) ?? {};
  store.upsert(new Tally({ id, count: count + 1, digest: keccak256(textToHex(digest + text)) }));
};
onOperation("*", ({ id, type, value, block }, ctx) => add(ctx, type, id + JSON.stringify(value) + block.hash));
onOperation("account_create_operation", ({ block }, ctx) => ctx.schedule("later", { time: block.timestamp + 10_000 }));
onTimer("later", (_, ctx) => add(ctx, "~timer", ctx.block.number));
onBlock({ every: 7 }, (block, ctx) => add(ctx, "~block", block.hash));"#;

fn project_on(urls: &[String], more: &str) -> Project {
    let project = Project::empty();
    project.write(
        "chainwake.yaml",
        &format!("chains:\n  main: {{ kind: graphene, rpc: {}, {more} }}\n", json!(urls)),
    );
    project
        .write("schema.graphql", "type Tally @entity { count: Int! digest: String! }")
        .write("handlers.ts", HANDLERS);
    project
}

fn tallies(project: &Project) -> Vec<Json> {
    project.query("{ tallies { id count digest } }")["tallies"].as_array().unwrap().clone()
}

fn counts(project: &Project) -> BTreeMap<String, u64> {
    let count = |tally: Json| (tally["id"].as_str().unwrap().to_owned(), tally["count"].as_u64().unwrap());
    tallies(project).into_iter().map(count).filter(|(id, _)| !id.starts_with('~')).collect()
}

fn chain_of(network: Network, blocks: u64) -> GrapheneChain {
    let chain = GrapheneChain::new(network, 3 * blocks);
    chain.mine_made_up(blocks);
    chain
}

#[test]
fn forks_crashes_and_bad_nodes_change_nothing_on_any_of_the_three() {
    for (seed, network) in [Network::Golos, Network::Hive, Network::Steem].into_iter().enumerate() {
        let (chain, mut rng) = (chain_of(network, 700), fastrand::Rng::with_seed(seed as u64));
        let flaky = GrapheneSpec {
            faults: 0.002,
            max_batch: Some(50),
            lacks_ranges: true,
            ..GrapheneSpec::default()
        };
        let nodes = [flaky, GrapheneSpec { lag: 40, ..GrapheneSpec::default() }]
            .map(|spec| GrapheneNode::start(&chain, spec));
        let project = project_on(&[nodes[0].url(["ws", "http"][seed % 2]), nodes[1].url("http")], "");
        let wait_for_head =
            || wait_for("the head", || (project.status()["hash"] == chain.head_id()).then_some(()));
        let mut running = project.start(&["run", "--port", "0"]);
        for round in 0..12 {
            match round % 4 {
                0 => chain.mine_made_up(rng.u64(1..150)),
                1 => running = (running.stop(Signal::SIGKILL), project.start(&["run", "--port", "0"])).1,
                _ => wait_for_head(),
            }
            // Once it goes below the last irreversible block.
            let depth = if round == 6 { 60 } else { rng.u64(1..=15) };
            chain.reorg(depth, depth + 1);
        }
        wait_for_head();
        let node = GrapheneNode::start(&chain, GrapheneSpec::default());
        let fresh = project_on(&[node.url("http")], "");
        fresh.succeed(&["sync"]);
        assert_eq!(tallies(&project), tallies(&fresh), "{network:?}");
        assert_eq!(counts(&project).values().sum::<u64>(), chain.tally().operations);
        assert_eq!(
            tallies(&project).iter().find(|it| it["id"] == "~block").unwrap()["count"],
            chain.head() / 7
        );
    }
}

#[test]
fn a_rebuild_reads_the_archive_and_another_chain_is_refused() {
    let node = GrapheneNode::start(&chain_of(Network::Golos, 500), GrapheneSpec::default());
    let project = project_on(&[node.url("http")], "end: 480");
    project.succeed(&["sync"]);
    let (before, served) = (tallies(&project), node.blocks_served());
    project.append("handlers.ts", "onOperation('vote', () => {});").succeed(&["sync"]);
    assert!(node.blocks_served() < served + 5);
    assert!(project.succeed(&["verify"]).stdout.contains("match"));
    let hive = GrapheneNode::start(&chain_of(Network::Hive, 500), GrapheneSpec::default());
    assert!(project.fail(&["sync", "--rpc", &hive.url("http")]).contains("the database holds the chain"));

    project.replace(
        "chainwake.yaml",
        &format!("rpc: {}", json!([node.url("http")])),
        "archive: .chainwake/archive/main",
    );
    project.succeed(&["reset", "--yes"]);
    project.succeed(&["sync"]);
    assert_eq!(tallies(&project), before);
}

#[test]
fn block_prints_operations_and_mistakes_are_named() {
    let chain = chain_of(Network::Golos, 3);
    chain.include(&[json!(["limit_order_create", { "owner": "user-1" }])]);
    let node = GrapheneNode::start(&chain, GrapheneSpec::default());
    let project = project_on(&[node.url("http")], "");
    project.replace("handlers.ts", "\"*\"", "\"vote\"");
    let printed: Json = project.succeed(&["block", "--number", "4"]).stdout.parse().unwrap();
    assert_eq!(printed["hash"], chain.head_id());
    assert_eq!(
        printed["operations"],
        json!([{ "type": "limit_order_create", "transactionIndex": 0, "index": 0, "value": { "owner": "user-1" } }])
    );
    assert!(project.fail(&["block", "--number", "5"]).contains("it has no block 5"));
    let test = r#"import { expect, operate, store, test } from "chainwake/test"; import { Tally } from "chainwake/model";
        test("a vote", () => { operate("vote", { voter: "a" }); expect(store.get(Tally, "vote").count).toBe(1); });"#;
    project.write("handlers.test.ts", test).succeed(&["test"]);
    assert!(
        project
            .replace("handlers.ts", "\"vote\"", "\"Vote\"")
            .fail(&["sync"])
            .contains("did you mean `vote`")
    );
    assert!(
        project.replace("handlers.ts", "\"Vote\"", "\"author_reward\"").fail(&["sync"]).contains("virtual")
    );
}

#[test]
fn text_that_is_not_unicode_does_not_stop_it() {
    let chain = chain_of(Network::Golos, 0);
    chain.include(&[json!(["comment", { "title": "BYTE SURROGATE \\ud83d" }])]);
    let spec = GrapheneSpec {
        replacements: &[("BYTE", b"\xd0"), ("SURROGATE", b"\\ud83d \\ud83d\\ude00")],
        ..GrapheneSpec::default()
    };
    let node = GrapheneNode::start(&chain, spec);
    let printed: Json =
        project_on(&[node.url("http")], "").succeed(&["block", "--number", "1"]).stdout.parse().unwrap();
    assert_eq!(printed["operations"][0]["value"]["title"], "\u{fffd} \u{fffd} 😀 \\ud83d");
}

#[test]
#[ignore = "needs the shared data"]
fn recorded_blocks_give_the_expected_ids_and_operations() {
    for (name, blocks, expected) in
        recorded_files().into_iter().filter(|(name, ..)| name.contains(".blocks."))
    {
        let (mut all, mut last) = (BTreeMap::<_, u64>::new(), Json::Null);
        for run in blocks.chunks(if expected["contiguous"] == true { blocks.len() } else { 1 }) {
            let chain = GrapheneChain::recorded(
                if name.starts_with("golos") { Network::Golos } else { Network::Hive },
                run,
            );
            let node = GrapheneNode::start(&chain, GrapheneSpec::default());
            let project = project_on(
                &[node.url("http")],
                &format!("start: {}, end: {}", chain.head() + 1 - run.len() as u64, chain.head()),
            );
            project.succeed(&["sync"]);
            counts(&project).into_iter().for_each(|(id, count)| *all.entry(id).or_default() += count);
            last = project.status();
        }
        assert_eq!(
            json!([all, last["height"], last["hash"]]),
            json!([expected["by_type"], expected["last_block"], expected["last_block_id"]]),
            "{name}"
        );
    }
}
