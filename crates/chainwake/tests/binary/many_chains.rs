//! The `multichain` template.

use chainwake_testkit::{Anvil, ChainSpec, NodeSpec, SimChain, SimNode, TestStore, U256, on_every_store};
use serde_json::json;

use crate::support::{Project, chain_of, send, wait_for};

on_every_store!(
    #[ignore = "needs Anvil"]
    one_api_serves_two_anvil_chains
);

fn multichain((first_url, first_token): (&str, &str), (second_url, second_token): (&str, &str)) -> Project {
    let project = Project::empty();
    project.succeed(&["init", "--template", "multichain", "--rpc", first_url, "--address", first_token]);
    project.replace(".env", "http://127.0.0.1:8546", second_url).replace(
        "chainwake.yaml",
        "start: 2797221",
        "start: 0",
    );
    project.replace("chainwake.yaml", "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913", second_token);
    project
}

fn one_api_serves_two_anvil_chains(store: &TestStore) {
    let nodes = [Anvil::start(31337), Anvil::start(8453)];
    let (tokens, accounts) = (nodes.each_ref().map(Anvil::deploy_erc20), nodes[0].accounts());
    let project = multichain((&nodes[0].url(), &tokens[0]), (&nodes[1].ws_url(), &tokens[1])).on(store);
    let _running = project.start(&["run", "--port", "0"]);
    for round in 0..12 {
        nodes[round % 2].transfer(
            &tokens[round % 2],
            &accounts[0],
            &accounts[1 + round % 3],
            U256::from(10 + round),
        );
    }
    nodes[0].rpc("anvil_reorg", json!([2, []]));
    for account in &accounts[..4] {
        let [mainnet, base] = [0, 1].map(|chain| nodes[chain].balance_of(&tokens[chain], account));
        let balances = [("base", base), ("mainnet", mainnet)]
            .map(|(chain, amount)| json!({ "chain": chain, "amount": amount.to_string() }));
        let expected = json!({ "data": { "holderById": { "total": (mainnet + base).to_string(), "balances": balances } } }).to_string();
        let query = format!("{{ holderById(id: \"{account}\") {{ total balances {{ chain amount }} }} }}");
        wait_for(&expected, || {
            (project.run(&["query", "-q", &query]).stdout.trim() == expected).then_some(())
        });
    }
}

#[test]
fn it_is_not_ready_until_every_chain_is() {
    let (first, first_node) = chain_of(50);
    let second = SimChain::new(ChainSpec { chain_id: 2, ..ChainSpec::default() });
    second.mine(50);
    let second_node = SimNode::start(second.clone(), NodeSpec { down: true, ..NodeSpec::default() });
    let project = multichain((&first_node.url(), &first.token(0)), (&second_node.url(), &second.token(0)));
    let count = || project.query("{ transfers { id } }")["transfers"].as_array().unwrap().len();
    assert!(project.fail(&["sync", "--timeout", "1"]).starts_with("base: "));
    assert_eq!(count(), first.transfers().count());

    let running = project.start(&["run", "--port", "0"]);
    let status_of = |path: &str| send(|client| client.get(running.graphql_url().replace("/graphql", path))).0;
    running.wait_for_log("trying again");
    assert_eq!((status_of("/health"), status_of("/ready")), (200, 503));
    second_node.set_spec(NodeSpec::default());
    wait_for("readiness", || (status_of("/ready") == 200).then_some(()));
    assert_eq!(count(), first.transfers().count() + second.transfers().count());
}
