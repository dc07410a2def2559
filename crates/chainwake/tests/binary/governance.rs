//! The `governance` template, against OpenZeppelin's contracts.

use std::collections::BTreeSet;

use alloy_primitives::U256;
use chainwake_testkit::{Anvil, Clock, Dao, ReplayNode, recorded, repo_root};
use serde_json::{Value as Json, json};

use crate::support::{Project, post, run_node_script, wait_for};

const STANDING: &str = "proposals { id status againstVotes forVotes abstainVotes }";
const EVERYTHING: &str = "{ proposals { id description status quorum voteEnd eta createdAt updatedAt againstVotes forVotes abstainVotes
    votes { voter support weight reason params } } }";
/// Keeps the standing after each block, without touching it.
const HISTORY: &str = r#"
import { onBlock } from "chainwake"; import { Moment } from "chainwake/model";
onBlock({ every: 1 }, (block, { store }) => {
  const standing = store.find(Proposal).map(({ id, status, ...it }) =>
    ({ id, status, againstVotes: `${it.againstVotes}`, forVotes: `${it.forVotes}`, abstainVotes: `${it.abstainVotes}` }));
  store.insert(new Moment({ id: String(block.number).padStart(6, "0"), standing }));
});"#;

fn statuses(proposals: &Json) -> BTreeSet<&str> {
    proposals.as_array().unwrap().iter().map(|proposal| proposal["status"].as_str().unwrap()).collect()
}

fn it_equals_the_contract_after_every_block(clock: Clock) {
    let anvil = Anvil::start(31337);
    let mut dao = Dao::deploy(&anvil, clock);
    let live = Project::from_template("governance", &anvil.ws_url(), &dao.governor);
    let running = live.start(&["run", "--port", "0"]);
    let (url, anvil) = (running.graphql_url(), &anvil);
    dao.watch(move |dao| {
        let (head, query) = (anvil.head(), format!("{{ chainStatus {{ height }} {STANDING} }}"));
        let at_head = || {
            Some(post(&url, &query).1["data"].take()).filter(|data| data["chainStatus"][0]["height"] == head)
        };
        assert_eq!(wait_for("the head", at_head)["proposals"], dao.truth(head), "block {head}");
    });
    dao.play();
    let (last, rows) = (anvil.head(), live.query(EVERYTHING));
    assert_eq!(statuses(&rows["proposals"]).len(), 7);
    for proposal in rows["proposals"].as_array().unwrap() {
        for (support, tally) in ["againstVotes", "forVotes", "abstainVotes"].into_iter().enumerate() {
            let votes =
                proposal["votes"].as_array().unwrap().iter().filter(|vote| vote["support"] == support);
            let sum: U256 = votes.map(|vote| vote["weight"].as_str().unwrap().parse::<U256>().unwrap()).sum();
            assert_eq!(proposal[tally], sum.to_string());
        }
    }

    anvil.rpc("anvil_mine", json!([100]));
    let backfill = |start: u64| {
        let project = Project::from_template("governance", &anvil.url(), &dao.governor);
        project.replace("chainwake.yaml", "    rpc:", &format!("    end: {last}\n    rpc:"));
        project.replace("chainwake.yaml", "start: 0", &format!("start: {start}")).succeed(&["sync"]);
        project
    };
    let project = backfill(0);
    assert_eq!(project.query(EVERYTHING), rows);
    project.succeed(&["reset", "--yes"]);
    project
        .append("schema.graphql", "type Moment @entity { standing: JSON! }")
        .append("handlers.ts", HISTORY)
        .succeed(&["sync"]);
    let history = project.query("{ moments { standing } }")["moments"].take();
    (5..=last)
        .for_each(|block| assert_eq!(history[block as usize]["standing"], dao.truth(block), "block {block}"));

    // From the middle of the first votes on. The one that was canceled at once is never seen.
    let late = backfill(16).query(&format!("{{ {STANDING} }}"))["proposals"].take();
    let truth = dao.truth(last);
    assert!(
        late.as_array().unwrap().len() >= 9
            && late.as_array().unwrap().iter().all(|it| truth.as_array().unwrap().contains(it)),
        "{late}"
    );
}

#[test]
#[ignore = "needs Anvil"]
fn on_a_clock_of_blocks() {
    it_equals_the_contract_after_every_block(Clock::Blocks);
}

#[test]
#[ignore = "needs Anvil"]
fn on_a_clock_of_seconds() {
    it_equals_the_contract_after_every_block(Clock::Seconds);
}

#[test]
#[ignore = "needs Anvil"]
fn on_a_clock_of_the_parent_chain() {
    it_equals_the_contract_after_every_block(Clock::ParentBlocks);
}

#[test]
#[ignore = "needs Anvil, Node.js and Chromium"]
fn the_dashboard_changes_when_a_vote_is_mined() {
    let anvil = Anvil::start(31337);
    let mut dao = Dao::deploy(&anvil, Clock::Blocks);
    dao.play();
    let project = Project::from_template("governance", &anvil.ws_url(), &dao.governor);
    let running = project.start(&["run", "--port", "0"]);
    let vote = dao.unsent_vote(dao.proposals.len() - 2, 6, 1, "<img src=x>").to_string();
    run_node_script(
        "dashboard.test.js",
        &[&running.wait_for_log("serving the app at "), &anvil.url(), &vote],
    );
}

/// Their state was not recorded, so every call reverts.
#[test]
#[ignore = "needs the shared data"]
fn the_logs_of_nouns_decode() {
    let run = recorded::governor_run();
    let node = ReplayNode::start(&run);
    let project =
        Project::from_template("governance", &node.url(), "0x6f3e6272a167e8accb32072d08e0957f9c79223d");
    project.replace("chainwake.yaml", "start: 0", &format!("start: {}", run.first)).succeed(&["sync"]);
    let (status, rows) = (project.status(), project.query(EVERYTHING));
    assert_eq!((&status["events"], &status["undecodable"]), (&json!(12), &json!(0)));
    assert!(
        ["Queued", "Executed", "Canceled"].iter().all(|status| statuses(&rows["proposals"]).contains(status)),
        "{rows}"
    );
    let created = project.query("{ proposalById(id: \"463\") { proposer } }");
    assert_eq!(created["proposalById"]["proposer"], "0xa86882277e69fbf0a51805cdc8b0a3a113079e63");
}

#[test]
fn the_example_replays_offline_with_proposals_in_every_state() {
    let project = Project::empty();
    let copy = std::process::Command::new("cp")
        .current_dir(repo_root().join("examples/governance"))
        .arg("-R")
        .args(["chainwake.yaml", "schema.graphql", "handlers.ts", "public", "recording"])
        .arg(project.path(""))
        .status();
    assert!(copy.unwrap().success());
    let running = project.start(&["run", "--port", "0"]);
    running.wait_for_log("caught up");
    assert_eq!(statuses(&project.query(EVERYTHING)["proposals"]).len(), 7);
    let app = running.wait_for_log("serving the app at ");
    let status = |path: &str| crate::support::send(|client| client.get(format!("{app}{path}"))).0;
    assert_eq!(["", "app.js", "%2e%2e%2fchainwake.yaml"].map(status), [200, 200, 404]);
}
