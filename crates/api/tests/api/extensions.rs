//! What the API has beyond Subsquid's.

use std::sync::Arc;

use chainwake_api::{Access, Settings};
use chainwake_schema::Schema;
use chainwake_testkit::{TestStore, http_client, on_every_store};
use serde_json::{Value as Json, json};

use crate::fixture::{Fixture, RUNTIME};

on_every_store!(
    not_is_the_complement,
    a_list_filter_on_a_key_minds_nulls,
    aggregates_are_exact,
    a_deep_page_has_its_relations,
    private_data_has_no_way_out,
    a_request_reads_one_snapshot
);

fn not_is_the_complement(target: &TestStore) {
    let rows = json!({ "A": [{ "id": "1", "n": 1, "s": "x" }, { "id": "2", "n": 2, "s": "x" }, { "id": "3", "s": "y" }] });
    let fixture = Fixture::new(target, "type A @entity { n: Int  s: String }", rows);
    for (filter, expected) in [
        ("{NOT: {n_eq: 1}}", "23"),
        ("{NOT: {n_eq: 1, s_eq: \"x\"}, s_eq: \"x\"}", "2"),
        ("{NOT: [{n_eq: 1}, {s_eq: \"y\"}]}", "2"),
        ("{NOT: {NOT: {n_gt: 0}}}", "12"),
        ("{NOT: {}}", "123"),
    ] {
        let found = fixture.data(&format!("{{ as(where: {filter}) {{ id }} }}"));
        assert_eq!(
            found["as"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect::<String>(),
            expected,
            "{filter}"
        );
    }
}

fn a_list_filter_on_a_key_minds_nulls(target: &TestStore) {
    let schema = r#"type Owner @entity { pets: [Pet!]! @derivedFrom(field: "owner") }
        type Pet @entity { owner: Owner  kind: String @index }"#;
    let rows = json!({ "Owner": [{ "id": "a" }, { "id": "b" }, { "id": "c" }], "Pet": [
        { "id": "1", "owner": "a", "kind": "cat" },
        { "id": "2", "owner": "b", "kind": "dog" },
        { "id": "3", "kind": "cat" },
    ] });
    let fixture = Fixture::new(target, schema, rows);
    for (root, filter, expected) in [
        ("owners", r#"{pets_some: {kind_eq: "cat"}}"#, "a"),
        ("owners", r#"{pets_none: {kind_eq: "cat"}}"#, "bc"),
        ("owners", r#"{pets_some: {id_in: ["2", "3"]}}"#, "b"),
        ("pets", r#"{owner: {pets_none: {kind_eq: "cat"}}}"#, "23"),
    ] {
        let found = fixture.data(&format!("{{ {root}(where: {filter}) {{ id }} }}"));
        let ids = found[root].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap());
        assert_eq!(ids.collect::<String>(), expected, "{filter}");
    }
}

fn a_deep_page_has_its_relations(target: &TestStore) {
    let owners: Vec<_> = (0..3).map(|n| json!({ "id": n.to_string(), "n": n })).collect();
    let pets: Vec<_> =
        (0..600).map(|n| json!({ "id": format!("{n:03}"), "owner": (n % 3).to_string() })).collect();
    let schema = "type Owner @entity { n: Int! } type Pet @entity { owner: Owner }";
    let fixture = Fixture::new(target, schema, json!({ "Owner": owners, "Pet": pets }));
    let page = "{ pets(where: {owner: {n_gt: 0}}, orderBy: owner_n_DESC, offset: 199, limit: 2) { id owner { n } } }";
    assert_eq!(
        fixture.data(page)["pets"],
        json!([{ "id": "599", "owner": { "n": 2 } }, { "id": "001", "owner": { "n": 1 } }])
    );
}

fn aggregates_are_exact(target: &TestStore) {
    let huge = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
    let rows = json!({ "Owner": [{ "id": "a" }, { "id": "b" }], "Deal": [
        { "id": "1", "owner": "a", "big": huge, "n": 2147483647, "f": 0.1, "at": "2024-01-01T00:00:00Z" },
        { "id": "2", "owner": "a", "big": "1", "n": 2147483647, "f": 0.2 },
        { "id": "3", "owner": "b", "big": "-9", "n": -1 },
        { "id": "4", "owner": "b", "big": "-10", "n": -1 },
        { "id": "5", "owner": "b", "big": "-1", "n": 0 },
        { "id": "6", "big": "9" },
    ] });
    let fixture = Fixture::new(
        target,
        "type Owner @entity { id: ID! } type Deal @entity { owner: Owner  big: BigInt!  n: Int  f: Float  at: DateTime }",
        rows,
    );
    let groups = fixture.data("{ g: dealsAggregate(groupBy: owner) { key { owner } count sum { big n f } avg { n } min { big at } max { big } } }");
    let expected = json!([
        { "key": { "owner": "a" }, "count": 2, "avg": { "n": "2147483647" }, "min": { "big": "1", "at": "2024-01-01T00:00:00.000000Z" }, "max": { "big": huge },
          "sum": { "big": "115792089237316195423570985008687907853269984665640564039457584007913129639936", "n": "4294967294", "f": 0.3 } },
        { "key": { "owner": "b" }, "count": 3, "sum": { "big": "-20", "n": "-2", "f": null }, "avg": { "n": "-0.666666666666666667" },
          "min": { "big": "-10", "at": null }, "max": { "big": "-1" } },
        { "key": { "owner": null }, "count": 1, "sum": { "big": "9", "n": null, "f": null }, "avg": { "n": null }, "min": { "big": "9", "at": null }, "max": { "big": "9" } },
    ]);
    assert_eq!(groups["g"], expected);
    for order in ["sum_big", "max_big", "avg_big"] {
        let ranked = fixture.data(&format!(
            "{{ g: dealsAggregate(groupBy: owner, orderBy: {order}_DESC, offset: 1, limit: 1) {{ count }} }}"
        ));
        assert_eq!(ranked["g"], json!([{ "count": 1 }]), "{order}");
    }
    let none = fixture.data("{ g: dealsAggregate(where: {owner: {id_eq: \"z\"}}) { count sum { big } } }");
    assert_eq!(none["g"], json!([{ "count": 0, "sum": { "big": null } }]));
    assert!(fixture.error("{ dealsAggregate { key { n } } }").contains("only if it is in `groupBy`"));
}

const PRIVATE: &str = "
    interface Named @query { id: ID!  email: String }
    type Card { brand: String  pin: String @private  vault: Vault }
    type Cash { pin: String  amount: Int }
    union Means = Card | Cash
    type Buyer implements Named @entity { id: ID!  email: String @private  age: Int @private  means: Means  vault: Vault
        orders: [Order!]! @derivedFrom(field: \"buyer\")  notes: [Note!]! @derivedFrom(field: \"buyer\") }
    type Order @entity { buyer: Buyer @private  seller: Buyer }
    type Note @entity @private { buyer: Buyer }
    type Vault implements Named @entity @private { id: ID!  email: String }";

fn private_data_has_no_way_out(target: &TestStore) {
    let fixture = Fixture::new(
        target,
        PRIVATE,
        json!({ "Vault": [{ "id": "v" }], "Buyer": [{ "id": "b", "email": "e" }] }),
    );
    for query in [
        "{ buyers { email } }",
        "{ buyers(where: {email_startsWith: \"e\"}) { id } }",
        "{ buyers(orderBy: email_ASC) { id } }",
        "{ buyersConnection(orderBy: age_ASC) { totalCount } }",
        "{ buyersAggregate { max { email } } }",
        "{ buyersAggregate { sum { age } } }",
        "{ buyersAggregate(groupBy: email) { count } }",
        "{ orders(where: {seller: {email_isNull: true}}) { id } }",
        "{ orders(orderBy: seller_email_ASC) { id } }",
        "{ orders { buyer { id } } }",
        "{ buyers { orders { id } } }",
        "{ buyers(where: {notes_some: {}}) { id } }",
        "{ buyers(where: {vault_isNull: true}) { id } }",
        "{ buyers { means { ... on Card { vault { id } } } } }",
        "{ buyers(where: {means: {pin_eq: \"1\"}}) { id } }",
        "{ nameds { email } }",
        "{ notesAggregate { count } }",
        "{ vaultById(id: \"v\") { id } }",
        "{ chainStatus { problem } }",
        "subscription { buyers { email } }",
    ] {
        fixture.error(query);
        assert!(fixture.ask(query, Access::Full).is_ok(), "{query}");
    }
    assert_eq!(
        fixture.data("{ nameds { id } __type(name: \"Vault\") { name } }"),
        json!({ "nameds": [{ "id": "b" }], "__type": null })
    );

    let sees_email = |fixture: &Fixture, authorization: &str| {
        let request = http_client()
            .post(format!("http://{}/graphql", fixture.address))
            .header("authorization", authorization);
        let response = RUNTIME.block_on(async {
            request.json(&json!({ "query": "{ buyers { email } }" })).send().await?.json::<Json>().await
        });
        let mut socket = fixture.connect(json!({ "Authorization": authorization }));
        socket.subscribe("1", "subscription { buyers { email } }");
        [response.unwrap()["errors"].is_null(), socket.receive()["type"] == "next"]
    };
    assert_eq!(sees_email(&fixture, "Bearer secret"), [true; 2]);
    for wrong in ["", "Bearer ", "Bearer secre", "Bearer secrets", "secret"] {
        assert_eq!(sees_email(&fixture, wrong), [false; 2], "{wrong}");
    }
    // No token is set, and only the server's own copy of the schema hides anything.
    let (other, settings) = (
        target.another(),
        Settings { local_schema: Some(Arc::new(Schema::parse(PRIVATE).unwrap())), ..Settings::default() },
    );
    let unaware = Fixture::with(&other.url(), &PRIVATE.replace("@private", ""), json!({}), settings);
    assert_eq!(sees_email(&unaware, "Bearer "), [false; 2]);
}

fn a_request_reads_one_snapshot(target: &TestStore) {
    let schema =
        "type A @entity { n: Int!  bs: [B!]! @derivedFrom(field: \"a\") } type B @entity { n: Int!  a: A! }";
    let rows = |n: u64| json!({ "A": [{ "id": "a", "n": n }], "B": [{ "id": "b", "n": n, "a": "a" }] });
    let mut fixture = Fixture::new(target, schema, rows(1));
    let api = fixture.api.clone();
    let reading = RUNTIME.spawn(async move {
        let request = chainwake_api::Request {
            query: "{ as { n bs { n } } squidStatus { height } }".into(),
            ..Default::default()
        };
        for _ in 0..300 {
            let data = serde_json::from_slice::<Json>(&api.execute(&request, Access::Public).await.unwrap())
                .unwrap()["data"]
                .take();
            assert_eq!(
                [&data["as"][0]["bs"][0]["n"], &data["squidStatus"]["height"]],
                [&data["as"][0]["n"]; 2]
            );
        }
    });
    (2..).take_while(|_| !reading.is_finished()).for_each(|n| fixture.write_at(rows(n), n));
    RUNTIME.block_on(reading).unwrap();
}
