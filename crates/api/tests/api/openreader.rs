//! The recorded answers of Subsquid's GraphQL server, on every store.

use apollo_compiler::schema::ExtendedType;
use chainwake_api::Access;
use chainwake_testkit::{TestStore, on_every_store, shared_dir};
use serde_json::Value as Json;

use crate::fixture::Fixture;

on_every_store!(
    #[ignore = "needs the shared data"]
    governance,
    relations,
    scalars,
    typed_json
);

/// These record that Subsquid has no `NOT` and no aggregates. We have both, so they must not fail.
const NOW_ANSWERED: [&str; 2] = ["not_is_rejected", "no_aggregates"];

fn governance(target: &TestStore) {
    assert_eq!(check_suite("governance", target), 24);
}

fn relations(target: &TestStore) {
    assert_eq!(check_suite("relations", target), 72);
}

fn scalars(target: &TestStore) {
    assert_eq!(check_suite("scalars", target), 88);
}

fn typed_json(target: &TestStore) {
    assert_eq!(check_suite("typed-json", target), 33);
}

fn read(suite: &str, file: &str) -> String {
    std::fs::read_to_string(shared_dir().join("openreader").join(suite).join(file)).unwrap()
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

/// Gives the number of cases.
fn check_suite(suite: &str, target: &TestStore) -> usize {
    let rows = serde_json::from_str(&read(suite, "rows.json")).unwrap();
    let (fixture, cases) =
        (Fixture::new(target, &read(suite, "schema.graphql"), rows), read(suite, "cases.jsonl"));
    check_no_breaking_change(&fixture, &read(suite, "api.graphql"));
    let mut failures = Vec::new();
    for line in cases.lines() {
        let case: Json = serde_json::from_str(line).unwrap();
        let data = fixture.execute(&serde_json::from_str(line).unwrap(), Access::Public);
        let expected = if case["quirk"].is_null() { &case["expected"] } else { &case["correct"] };
        let is_unordered = case["unordered"] == true;
        let is_extension = NOW_ANSWERED.iter().any(|name| case["name"] == *name);
        match &data {
            Ok(data) if normalize(data, is_unordered) == normalize(expected, is_unordered) => {}
            Ok(_) if is_extension => {}
            Err(_) if expected.is_null() && !is_extension => {}
            _ => failures.push(format!(
                "{}\n  got      {:?}\n  expected {expected}",
                case["name"],
                data.map(|data| data.to_string())
            )),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    cases.lines().count()
}

/// Introspection must show each of Subsquid's types, fields, arguments and values, with the same types.
fn check_no_breaking_change(fixture: &Fixture, theirs: &str) {
    fn spell(ty: &Json) -> String {
        match ty["kind"].as_str().unwrap() {
            "NON_NULL" => spell(&ty["ofType"]) + "!",
            "LIST" => format!("[{}]", spell(&ty["ofType"])),
            _ => ty["name"].as_str().unwrap().to_owned(),
        }
    }
    let items = |json: &Json| json.as_array().cloned().unwrap_or_default();
    let typed = |member: &Json| format!("{}: {}", member["name"].as_str().unwrap(), spell(&member["type"]));
    let theirs = apollo_compiler::Schema::parse(theirs, "api.graphql").unwrap();
    for (name, ty) in theirs.types.iter().filter(|(_, ty)| !ty.is_built_in()) {
        let ours = fixture.data(&format!(
            "{{ __type(name: \"{name}\") {{ fields {{ name type {{ ...T }} args {{ ...V }} }} inputFields {{ ...V }}
                enumValues {{ name }} possibleTypes {{ name }} interfaces {{ name }} }} }}
            fragment V on __InputValue {{ name type {{ ...T }} }}
            fragment T on __Type {{ kind name ofType {{ kind name ofType {{ kind name ofType {{ kind name ofType {{ kind name ofType {{ kind name }} }} }} }} }} }}"
        ));
        let ours = &ours["__type"];
        assert!(!ours.is_null(), "{name} is missing");
        let mut found: Vec<_> = items(&ours["inputFields"]).iter().map(typed).collect();
        found.extend(items(&ours["fields"]).iter().map(|field| {
            format!("{} {:?}", typed(field), items(&field["args"]).iter().map(typed).collect::<Vec<_>>())
        }));
        found.extend(
            ["enumValues", "possibleTypes", "interfaces"]
                .iter()
                .flat_map(|key| items(&ours[key]))
                .map(|it| it["name"].as_str().unwrap().to_owned()),
        );
        let field = |field: &apollo_compiler::schema::Component<apollo_compiler::schema::FieldDefinition>| {
            format!(
                "{}: {} {:?}",
                field.name,
                field.ty,
                field.arguments.iter().map(|it| format!("{}: {}", it.name, it.ty)).collect::<Vec<_>>()
            )
        };
        let wanted: Vec<String> = match ty {
            ExtendedType::Object(it) => it
                .fields
                .values()
                .map(field)
                .chain(it.implements_interfaces.iter().map(|it| it.to_string()))
                .collect(),
            ExtendedType::Interface(it) => it.fields.values().map(field).collect(),
            ExtendedType::InputObject(it) => {
                it.fields.values().map(|it| format!("{}: {}", it.name, it.ty)).collect()
            }
            ExtendedType::Enum(it) => it.values.keys().map(ToString::to_string).collect(),
            ExtendedType::Union(it) => it.members.iter().map(|it| it.to_string()).collect(),
            ExtendedType::Scalar(_) => Vec::new(),
        };
        assert_eq!(wanted.iter().find(|member| !found.contains(member)), None, "{name} has {found:?}");
    }
}
