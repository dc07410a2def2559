//! The example as a program, and the types of `entities!`.

use std::process::Command;

use chainwake::{BigDecimal, DateTime, Entity};
use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode};
use serde_json::{Value as Json, json};

chainwake_entities::entities!("tests/every_type.graphql");

#[test]
fn it_indexes_and_undoes_a_reorg() {
    let chain = SimChain::new(ChainSpec::default());
    let (node, project) = (SimNode::start(chain.clone(), NodeSpec::default()), tempfile::tempdir().unwrap());
    let run = |arguments: &[&str]| {
        let output = Command::new(env!("CARGO_BIN_EXE_chainwake-example"))
            .env_clear()
            .args(arguments)
            .arg(project.path())
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    run(&["init", "--rpc", &node.url(), "--address", &chain.token(0)]);
    std::fs::remove_file(project.path().join("handlers.ts")).unwrap();
    for (depth, length) in [(0, 100), (5, 6)] {
        chain.reorg(depth, length);
        run(&["sync"]);
        let found: Json =
            serde_json::from_slice(&run(&["query", "-q", "{ accounts { id balance } transfers { id } }"]))
                .unwrap();
        let accounts: Vec<_> = chain
            .balances()
            .iter()
            .map(|(id, balance)| json!({ "id": id, "balance": balance.to_string() }))
            .collect();
        let transfers: Vec<_> = chain.transfers().map(|it| json!({ "id": it.event_id() })).collect();
        assert_eq!(found["data"], json!({ "accounts": accounts, "transfers": transfers }));
    }
}

#[test]
fn every_type_of_a_schema_becomes_a_row_and_comes_back() {
    let leaf = Node { size: 10.into(), next: None };
    let thing = Thing {
        id: "a".into(),
        r#type: Colour::Red,
        parent: Some("b".into()),
        token_uri: None,
        price: "1.50".parse::<BigDecimal>().unwrap(),
        at: DateTime::from_seconds(1).unwrap(),
        data: [1, 2].into(),
        grid: vec![vec![Some(1), None]],
        share: 0.5,
        free: json!({ "a": true }),
        shape: Shape::Node(Node { size: (-1).into(), next: Some(Box::new(leaf)) }),
    };
    let row = thing.to_row().unwrap();
    let shape = json!({ "isTypeOf": "Node", "next": { "size": "10" }, "size": "-1" });
    let wanted = json!(["a", "Red", "b", null, "1.5", "1970-01-01T00:00:01.000Z", "0x0102", [[1, null]], 0.5, { "a": true }, shape]);
    assert_eq!(row.iter().map(|value| value.to_json()).collect::<Json>(), wanted);
    assert_eq!(Thing::from_row(&row), Some(thing));
    assert!(SCHEMA.contains("union Shape"));
}
