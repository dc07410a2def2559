//! The `uniswap` template, against Uniswap's contracts and recorded swaps.

use chainwake_testkit::{Anvil, Exchange, I256, ReplayNode, recorded, shared_dir};
use serde_json::{Value as Json, json};

use crate::support::Project;

const V3_FACTORY: &str = "0x1F98431c8aD98523631AE4a59f267346ea31F984";
const ROWS: &str = "{ tokens { id symbol decimals } pools { version swapCount swaps { amount0 amount1 } hours { swapCount volume0 } } }";

#[test]
#[ignore = "needs Anvil"]
fn no_swap_is_missed_cold_or_from_the_archive() {
    let anvil = Anvil::start(31337);
    let (exchange, other) = (Exchange::deploy(&anvil), Exchange::deploy(&anvil));
    for version in [2, 3] {
        [[0, 1], [1, 2]].into_iter().for_each(|tokens| exchange.open(version, tokens));
        other.open(version, [0, 1]);
    }
    for round in 0..10 {
        anvil.rpc("evm_increaseTime", json!([1000]));
        [2, 3].into_iter().for_each(|version| exchange.swap(version, round % 2, 1_000_000));
    }
    let project = Project::from_template("uniswap", &anvil.url(), &exchange.factories[0]);
    project.replace("chainwake.yaml", V3_FACTORY, &exchange.factories[1]).replace(
        "chainwake.yaml",
        "    rpc:",
        "    finality: 0\n    rpc:",
    );
    project.succeed(&["sync"]);
    let rows = project.query(ROWS);
    let traits = [(json!("USD"), json!(6)), (json!("MKR"), json!(18)), (Json::Null, Json::Null)];
    for (id, (symbol, decimals)) in exchange.tokens.iter().zip(traits) {
        assert!(
            rows["tokens"]
                .as_array()
                .unwrap()
                .contains(&json!({ "id": id, "symbol": symbol, "decimals": decimals })),
            "{rows}"
        );
    }
    assert_eq!(rows["pools"].as_array().unwrap().len(), 4);
    for pool in rows["pools"].as_array().unwrap() {
        let amounts: Vec<_> =
            pool["swaps"].as_array().unwrap().iter().map(|swap| swap["amount0"].as_str().unwrap()).collect();
        assert_eq!(amounts, [&["1000000000"], &["1000000"; 5][..]].concat());
        let hours = pool["hours"].as_array().unwrap();
        assert!(
            hours.len() >= 3
                && hours.iter().map(|hour| hour["swapCount"].as_u64().unwrap()).sum::<u64>() == 6
        );
    }
    project.go_offline().succeed(&["reset", "--yes"]);
    project.succeed(&["sync"]);
    assert_eq!(project.query(ROWS), rows);
}

/// The blocks that created those pools were not recorded, so each is made up at its first swap.
#[test]
#[ignore = "needs the shared data"]
fn the_recorded_mainnet_swaps_are_the_expected_ones() {
    const ANY_POOL: &str = r#"for (const version of [2, 3]) on(version === 2 ? "V2Pair.Swap" : "V3Pool.Swap", async ({ address: id }, ctx) => {
        if (!ctx.store.get(Pool, id)) await addPool({ id, version, fee: 0, token0: id, token1: id }, ctx);
    });
    on("V2Factory"#;
    let expected: Json =
        serde_json::from_slice(&std::fs::read(shared_dir().join("evm-blocks/expected.json")).unwrap())
            .unwrap();
    let number = |json: &Json| json.to_string().trim_matches('"').parse::<I256>().unwrap_or_default();
    let mut total = I256::ZERO;
    for run in recorded::runs().iter().filter(|run| run.chain_id == 1) {
        let node = ReplayNode::start(run);
        let project = Project::from_template("uniswap", &node.url(), V3_FACTORY);
        (0..2)
            .for_each(|_| _ = project.replace("chainwake.yaml", "mainnet: {}", "mainnet: { address: any }"));
        project.replace("chainwake.yaml", "start: 0", &format!("start: {}", run.first)).replace(
            "handlers.ts",
            "on(\"V2Factory",
            ANY_POOL,
        );
        project.succeed(&["sync"]);
        let [v2, v3] = [2, 3].map(|version| {
            project.query(&format!("{{ swapsAggregate(where: {{ pool: {{ version_eq: {version} }} }}) {{ count sum {{ amount0 }} }} }}"))["swapsAggregate"][0].take()
        });
        for (figure, found) in [
            ("uniswapV2Swaps", &v2["count"]),
            ("uniswapV3Swaps", &v3["count"]),
            ("uniswapV3Amount0Sum", &v3["sum"]["amount0"]),
        ] {
            assert_eq!(
                number(found),
                run.files.iter().map(|file| number(&expected["files"][file][figure])).sum(),
                "{figure}"
            );
        }
        total += number(&v2["count"]);
    }
    assert!(total > number(&json!(146)));
}
