//! Projects made from an ABI alone.

use serde_json::json;

use crate::support::{Project, chain_of};

fn from_abi(abi: &[&str], options: &[&str]) -> Project {
    let (source, project) = (Project::empty(), Project::empty());
    source.write("my-token.abi.json", &json!(abi).to_string());
    project
        .succeed(&[&["init", "--abi", source.path("my-token.abi.json").to_str().unwrap()], options].concat());
    project
}

#[test]
fn each_event_is_an_entity_with_a_full_api() {
    let (chain, node) = chain_of(100);
    let abi =
        ["event Transfer(address indexed, address indexed _to, uint256 id)", "event Approval(address owner)"];
    let project = from_abi(&abi, &["--rpc", &node.url(), "--address", &chain.token(0)]);
    project.succeed(&["sync"]);
    let wanted = chain.transfers().map(|it| {
        json!({ "id": it.event_id(), "contract": it.token, "blockNumber": it.block_number, "arg0": it.from, "to": it.to, "argId": it.value.to_string() })
    });
    let found =
        project.query("{ transfers { id contract blockNumber arg0 to argId } approvalsAggregate { count } }");
    assert_eq!(
        found,
        json!({ "transfers": wanted.collect::<Vec<_>>(), "approvalsAggregate": [{ "count": 0 }] })
    );
}

/// The project's own tests can make logs of any shape.
#[test]
fn odd_events_get_names_and_types_that_work() {
    let long = format!("event {0}(uint8 {0})", "AbC".repeat(30));
    let project = from_abi(
        &[
            "event Deposit(uint32 amount)",
            "event Deposit(int24 tick, string indexed memo, (address who, uint16[] shares, uint256 big) order, uint64[2][] grid, bytes data)",
            "event Deposits(bool tokenId, bool tokenID, bool xmin, bool _, bool $1, bool timestamp, bool constructor, bool NAME)",
            "event Query()",
            "event DepositWhereInput()",
            "event _() anonymous",
            "event pg_class()",
            &long,
        ],
        &[],
    );
    project.write(
        "odd.test.ts",
        r#"import { emit, expect, store, test } from "chainwake/test"; import { keccak256, textToHex } from "chainwake";
        import * as model from "chainwake/model";
        const address = "0x" + "ab".repeat(20);
        test("overloads, tuples and arrays", () => {
          emit("MyToken.Deposit(uint32)", { amount: 4294967295 }, { address });
          const order = { who: address, shares: [1, 2], big: 1n << 200n };
          emit("MyToken.Deposit(int24,string,(address,uint16[],uint256),uint64[2][],bytes)", { tick: -5, memo: "hi", order, grid: [[1n, 2n]], data: "0x00ff" }, { address });
          expect(store.find(model.Deposit)).toMatchObject([{ amount: 4294967295n }]);
          expect(store.find(model.Deposit2)).toMatchObject([
            { tick: -5, memo: keccak256(textToHex("hi")), order: { ...order, big: String(order.big) }, grid: [[1n, 2n]], data: "0x00ff" },
          ]);
        });
        test("names", () => {
          expect(Object.keys(model)).toHaveLength(8);
          const names = ["tokenId", "tokenID", "xmin", "_", "$1", "timestamp", "constructor", "NAME"];
          emit("MyToken.Deposits", Object.fromEntries(names.map((name, at) => [name, at % 2 === 0])), { address });
          expect(store.find(model.DepositsEvent)).toMatchObject([
            { tokenId: true, argTokenID: false, argXmin: true, arg: false, arg1: true, argTimestamp: false, constructor: true, name: false },
          ]);
          emit("MyToken.Query", {}, { address });
          expect(store.count(model.QueryEvent)).toBe(1);
        });"#,
    );
    assert!(project.succeed(&["test"]).stdout.ends_with("2 passed, 0 failed\n"));
}
