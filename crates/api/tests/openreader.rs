//! The recorded answers of Subsquid's GraphQL server, on every store.

use std::path::Path;
use std::sync::Arc;

use chainwake_api::{Api, Limits};
use chainwake_schema::{Row, Schema, Value};
use chainwake_store::{Database, Definition, Store, StoreOptions};
use chainwake_testkit::{TestStore, on_every_store, shared_dir};
use serde_json::Value as Json;
use tokio::runtime::Runtime;

on_every_store!(
    #[ignore = "needs the shared data"]
    governance,
    relations,
    scalars,
    typed_json
);

/// Parts of Subsquid's API that are not served.
const UNSERVED: [&str; 3] = ["Connection", "activities", "squidStatus"];

fn governance(target: &TestStore) {
    check_suite("governance", target);
}

fn relations(target: &TestStore) {
    check_suite("relations", target);
}

fn scalars(target: &TestStore) {
    check_suite("scalars", target);
}

fn typed_json(target: &TestStore) {
    check_suite("typed-json", target);
}

fn read(suite: &str, file: &str) -> String {
    std::fs::read_to_string(shared_dir().join("openreader").join(suite).join(file)).unwrap()
}

fn load(runtime: &Runtime, suite: &str, target: &TestStore) -> Api {
    let (database, schema_text) =
        (Database::from_url(&target.url(), Path::new("")).unwrap(), read(suite, "schema.graphql"));
    let schema = Arc::new(Schema::parse(&schema_text).unwrap());
    let definition = Definition { schema: schema.clone(), schema_text, fingerprint: String::new() };
    let mut store = Store::open(runtime.handle(), &database, &definition, StoreOptions::default()).unwrap();
    for (name, rows) in serde_json::from_str::<serde_json::Map<_, _>>(&read(suite, "rows.json")).unwrap() {
        let entity = schema.entity(&name).unwrap();
        let row = |json: &Json| {
            schema[entity]
                .fields
                .iter()
                .map(|field| Value::from_json(&field.ty.kind, &json[&field.name]).unwrap())
                .collect()
        };
        store.insert(entity, &rows.as_array().unwrap().iter().rev().map(row).collect::<Vec<Row>>()).unwrap();
    }
    store.finish_indexes().and_then(|()| store.commit([])).and_then(|()| store.wait()).unwrap();
    Api::new(database, Limits::default())
}

/// Numbers compare by value and objects without order. Lists do too, where the case says so.
fn normalize(json: &Json, is_unordered: bool) -> Json {
    match chainwake_schema::canonical_json(json.clone()) {
        Json::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| normalize(item, is_unordered)).collect();
            items.sort_by_key(|item| is_unordered.then(|| item.to_string()));
            items.into()
        }
        Json::Object(map) => {
            map.iter().map(|(key, item)| (key.clone(), normalize(item, is_unordered))).collect()
        }
        other => other,
    }
}

fn check_suite(suite: &str, target: &TestStore) {
    let runtime = Runtime::new().unwrap();
    let api = load(&runtime, suite, target);
    let (mut failures, mut passed) = (Vec::new(), 0);
    for line in
        read(suite, "cases.jsonl").lines().filter(|line| !UNSERVED.iter().any(|part| line.contains(part)))
    {
        let case: Json = serde_json::from_str(line).unwrap();
        let response = runtime.block_on(api.execute(&serde_json::from_str(line).unwrap()));
        let data = response.map(|json| serde_json::from_slice::<Json>(&json).unwrap()["data"].take());
        let expected = if case["quirk"].is_null() { &case["expected"] } else { &case["correct"] };
        let is_unordered = case["unordered"] == true;
        match &data {
            Ok(data) if normalize(data, is_unordered) == normalize(expected, is_unordered) => passed += 1,
            Err(_) if expected.is_null() => passed += 1,
            _ => failures.push(format!(
                "{}\n  got      {:?}\n  expected {expected}",
                case["name"],
                data.map(|data| data.to_string())
            )),
        }
    }
    assert!(failures.is_empty() && passed > 0, "{passed} passed, and these failed:\n{}", failures.join("\n"));
}
