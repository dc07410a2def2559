//! Recorded blocks of public chains, and a real node.

use chainwake_testkit::{Anvil, I256, ReplayNode, TestStore, U256, on_every_store, recorded, shared_dir};
use serde_json::{Value as Json, json};

use crate::support::{Project, wait_for};

on_every_store!(
    #[ignore = "needs the shared data and Anvil"]
    recorded_blocks_give_the_expected_counts_and_sums,
    balances_equal_balance_of_on_anvil,
    the_real_polygon_reorgs_are_undone,
    a_reorg_on_anvil_is_undone,
);

const SCHEMA: &str = "type Total @entity { sum: BigInt! }";

/// An anonymous event has no signature to filter by, so `Everything` makes every log be read.
const CONTRACTS: [(&str, &str); 5] = [
    ("Erc20", "event Transfer(address indexed from, address indexed to, uint256 value)"),
    ("Erc721", "event Transfer(address indexed from, address indexed to, uint256 indexed id)"),
    (
        "V2",
        "event Swap(address indexed sender, uint256 a0In, uint256 a1In, uint256 a0Out, uint256 a1Out, address indexed to)",
    ),
    (
        "V3",
        "event Swap(address indexed sender, address indexed to, int256 amount0, int256 amount1, uint160 price, uint128 liquidity, int24 tick)",
    ),
    ("Everything", "event Nothing() anonymous"),
];

const HANDLERS: &str = r#"
import { on } from "chainwake";
import { Total } from "chainwake/model";

const add = (id, amount) => (event, { store }) =>
  store.upsert(new Total({ id, sum: (store.get(Total, id)?.sum ?? 0n) + amount(event.args) }));
on("Erc20.Transfer", add("erc20Transfers", () => 1n));
on("Erc20.Transfer", add("erc20ValueSum", (args) => args.value));
on("Erc721.Transfer", add("erc721Transfers", () => 1n));
on("V2.Swap", add("uniswapV2Swaps", () => 1n));
on("V3.Swap", add("uniswapV3Swaps", () => 1n));
on("V3.Swap", add("uniswapV3Amount0Sum", (args) => args.amount0));
on("Everything.Nothing", () => {});
"#;

fn number(json: &Json) -> I256 {
    json.to_string().trim_matches('"').parse().unwrap()
}

fn totals_project(rpc: &str, chain_settings: &str) -> Project {
    let contract = |(name, event)| {
        format!("  {name}: {{ abi: ['{event}'], chains: {{ recorded: {{ address: any }} }} }}\n")
    };
    let config = format!(
        "chains:\n  recorded: {{ rpc: '{rpc}', {chain_settings} }}\ncontracts:\n{}",
        CONTRACTS.map(contract).concat()
    );
    let project = Project::empty();
    project.write("chainwake.yaml", &config).write("schema.graphql", SCHEMA).write("handlers.ts", HANDLERS);
    project
}

/// Checks the project's totals against those of these files, and gives the number of logs.
fn assert_totals(project: &Project, files: &[String]) -> u64 {
    let expected: Json =
        serde_json::from_slice(&std::fs::read(shared_dir().join("evm-blocks/expected.json")).unwrap())
            .unwrap();
    let (status, totals) = (project.status(), project.query("{ totals { id sum } }"));
    let mut found = json!({ "logs": status["logs"], "otherTransferLogs": status["undecodable"] });
    for total in totals["totals"].as_array().unwrap() {
        found[total["id"].as_str().unwrap()] = total["sum"].clone();
    }
    for figure in expected["total"].as_object().unwrap().keys() {
        let wanted: I256 = files.iter().map(|file| number(&expected["files"][file][figure])).sum();
        assert_eq!(found.get(figure).map_or(I256::ZERO, number), wanted, "{figure} of {files:?}");
    }
    status["logs"].as_u64().unwrap()
}

fn recorded_blocks_give_the_expected_counts_and_sums(store: &TestStore) {
    let mut logs = 0;
    for run in recorded::runs() {
        let node = ReplayNode::start(&run);
        let settings = format!("id: {}, start: {}, end: {}", run.chain_id, run.first, run.last);
        let project = totals_project(&node.url(), &settings).on(store);
        project.succeed(&["sync"]);
        logs += assert_totals(&project, &run.files);
        project.succeed(&["reset", "--yes"]);
    }
    assert_eq!(logs, 19_514);
}

fn balances_equal_balance_of_on_anvil(store: &TestStore) {
    let anvil = Anvil::start(31337);
    let (token, accounts, mut rng) = (anvil.deploy_erc20(), anvil.accounts(), fastrand::Rng::with_seed(2));
    let project = Project::erc20(&anvil.url(), &token).on(store);
    // Enough blocks that some are final and some are not.
    for round in 0..120 {
        let (from, to) = (&accounts[rng.usize(0..=round.min(9))], &accounts[rng.usize(0..10)]);
        anvil.transfer(&token, from, to, anvil.balance_of(&token, from) / U256::from(rng.u8(2..9)));
    }
    project.succeed(&["sync"]);
    assert_eq!(project.status()["events"], 121);
    for account in &accounts {
        let indexed = project.query(&format!("{{ accountById(id: \"{account}\") {{ balance }} }}"));
        assert_eq!(indexed["accountById"]["balance"], anvil.balance_of(&token, account).to_string());
    }
}

fn the_real_polygon_reorgs_are_undone(store: &TestStore) {
    let reorgs = recorded::polygon_reorgs();
    assert_eq!(reorgs.len(), 5);
    for (orphaned, canonical) in reorgs {
        let (store, node) = (store.another(), ReplayNode::start(&orphaned));
        let project =
            totals_project(&node.url(), &format!("start: {}, finality: 1000", orphaned.first)).on(&store);
        let running = project.start(&["run", "--port", "0"]);
        for run in [&orphaned, &canonical] {
            node.switch_to(run);
            wait_for("the head", || (project.status()["height"] == run.last).then_some(()));
            assert_totals(&project, &run.files);
        }
        assert!(running.log().contains("reorg: blocks"), "{}", running.log());
    }
}

fn a_reorg_on_anvil_is_undone(store: &TestStore) {
    let anvil = Anvil::start(31337);
    let (token, accounts) = (anvil.deploy_erc20(), anvil.accounts());
    let project = Project::erc20(&anvil.ws_url(), &token).on(store);
    let _running = project.start(&["run", "--port", "0"]);
    let check = |transfers: usize| {
        let head = anvil.rpc("eth_getBlockByNumber", json!(["latest", false]));
        wait_for("the head", || (project.status()["hash"] == head["hash"]).then_some(()));
        let indexed = project.query("{ transfers { id } accounts(offset: 1) { id balance } }");
        assert_eq!(indexed["transfers"].as_array().unwrap().len(), transfers);
        for account in indexed["accounts"].as_array().unwrap() {
            assert_eq!(
                account["balance"],
                anvil.balance_of(&token, account["id"].as_str().unwrap()).to_string()
            );
        }
    };
    for to in &accounts[1..7] {
        anvil.transfer(&token, &accounts[0], to, U256::from(1000));
    }
    check(7);
    anvil.rpc("anvil_reorg", json!([3, []]));
    check(4);
    anvil.transfer(&token, &accounts[1], &accounts[9], U256::from(5));
    check(5);
}
