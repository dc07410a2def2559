//! `graphql-transport-ws`.

use chainwake_api::Settings;
use chainwake_testkit::{Postgres, TestStore, on_every_store};
use serde_json::{Value as Json, json};

use crate::fixture::{Fixture, open_store};

on_every_store!(
    results_are_sent_only_when_they_change,
    every_root_field_can_be_subscribed_to,
    one_failure_does_not_close_the_socket
);

const SCHEMA: &str =
    "type A @entity { n: Int  text: String  bs: [B!]! @derivedFrom(field: \"a\") } type B @entity { a: A }";

fn a(n: i32) -> Json {
    json!({ "A": [{ "id": "a", "n": n }] })
}

fn results_are_sent_only_when_they_change(target: &TestStore) {
    let mut fixture = Fixture::new(target, SCHEMA, json!({}));
    let mut sockets = [(); 3].map(|()| fixture.connect(Json::Null));
    sockets
        .iter_mut()
        .for_each(|socket| socket.subscribe("1", "subscription { aById(id: \"a\") { n bs { id } } }"));
    // After each write that should be sent comes one that should not. The last undoes the one before it.
    for (rows, expected) in [
        (json!({}), Json::Null),
        (a(1), json!({ "n": 1, "bs": [] })),
        (json!({ "B": [{ "id": "b", "a": "a" }] }), json!({ "n": 1, "bs": [{ "id": "b" }] })),
        (json!({ "B": [{ "id": "b" }] }), json!({ "n": 1, "bs": [] })),
    ] {
        fixture.write(rows);
        sockets.iter_mut().for_each(|socket| assert_eq!(socket.next("1")["aById"], expected));
        fixture.write(json!({ "A": [{ "id": "other", "text": expected.to_string() }] }));
        std::thread::sleep(std::time::Duration::from_millis(60));
    }
    let [leaving, staying, _] = &mut sockets;
    leaving.send(json!({ "id": "1", "type": "complete" }));
    leaving.send(json!({ "type": "ping" }));
    assert_eq!(leaving.receive()["type"], "pong");
    fixture.write(a(2));
    assert_eq!(staying.next("1")["aById"]["n"], 2);
    leaving.subscribe("1", "{ __typename }");
    assert_eq!(leaving.next("1"), json!({ "__typename": "Query" }));
    assert_eq!(leaving.receive(), json!({ "id": "1", "type": "complete" }));
}

fn every_root_field_can_be_subscribed_to(target: &TestStore) {
    let mut fixture = Fixture::new(target, SCHEMA, json!({}));
    let fields = [
        "as { id }",
        "asConnection(orderBy: id_ASC) { totalCount }",
        "asAggregate { count }",
        "squidStatus { height }",
        "chainStatus { height }",
    ];
    for (round, field) in fields.iter().enumerate() {
        let mut socket = fixture.connect(Json::Null);
        socket.subscribe("1", &format!("subscription {{ {field} }}"));
        let before = socket.next("1");
        fixture.write_at(json!({ "A": [{ "id": round.to_string() }] }), round as u64 + 2);
        let after = socket.next("1");
        assert!(after != before && after == fixture.data(&format!("{{ {field} }}")), "{field}: {after}");
    }
}

fn one_failure_does_not_close_the_socket(target: &TestStore) {
    let mut settings = Settings::default();
    (settings.limits.subscription_rows, settings.limits.subscriptions) = (1, 2);
    let mut fixture = Fixture::with(&target.url(), SCHEMA, a(1), settings);
    let mut socket = fixture.connect(Json::Null);
    let fails = |socket: &mut crate::fixture::Socket, id: &str, cause: &str| {
        let message = socket.receive();
        assert!(
            message["id"] == id
                && message["type"] == "error"
                && message["payload"][0]["message"].as_str().unwrap().contains(cause),
            "{message}"
        );
    };
    socket.subscribe("invalid", "subscription { nope }");
    fails(&mut socket, "invalid", "nope");
    for (id, query) in
        [("one", "subscription { aById(id: \"a\") { n } }"), ("all", "subscription { as { id } }")]
    {
        socket.subscribe(id, query);
        socket.next(id);
    }
    socket.subscribe("third", "subscription { bs { id } }");
    fails(&mut socket, "third", "limit of 2 subscriptions");
    fixture.write(json!({ "A": [{ "id": "second" }] }));
    fails(&mut socket, "all", "limit of 1 rows");
    fixture.write(a(2));
    assert_eq!(socket.next("one")["aById"]["n"], 2);
}

#[test]
fn breaches_of_the_protocol_get_its_close_codes() {
    let target = TestStore::sqlite();
    let fixture = Fixture::new(&target, SCHEMA, json!({}));
    let (init, subscribe) = (
        json!({ "type": "connection_init" }),
        json!({ "id": "1", "type": "subscribe", "payload": { "query": "subscription { as { id } }" } }),
    );
    for (messages, code) in [
        (vec![], 4408),
        (vec![json!({ "type": "nonsense" })], 4400),
        (vec![subscribe.clone()], 4401),
        (vec![init.clone(), init.clone()], 4429),
        (vec![init, subscribe.clone(), subscribe], 4409),
    ] {
        let mut socket = fixture.open_socket();
        messages.into_iter().for_each(|message| socket.send(message));
        assert_eq!(
            std::iter::repeat_with(|| socket.receive()).find(|message| !message.is_object()).unwrap(),
            code
        );
    }
}

#[test]
fn a_slow_client_gets_the_latest_result_and_holds_up_nobody() {
    let target = TestStore::sqlite();
    let mut fixture = Fixture::new(&target, SCHEMA, a(0));
    let [mut slow, mut quick] = [(); 2].map(|()| fixture.connect(Json::Null));
    for socket in [&mut slow, &mut quick] {
        socket.subscribe("1", "subscription { aById(id: \"a\") { n text } }");
        socket.next("1");
    }
    // Far more than the kernel buffers for a client that does not read.
    for n in 1..=24 {
        fixture.write(json!({ "A": [{ "id": "a", "n": n, "text": "x".repeat(1 << 20) }] }));
        assert_eq!(quick.next("1")["aById"]["n"], n);
    }
    let missed_some = std::iter::repeat_with(|| slow.receive())
        .take_while(|it| !it.is_null() && it["payload"]["data"]["aById"]["n"] != 24)
        .count()
        < 23;
    assert!(missed_some);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn subscribers_catch_up_after_a_lost_connection() {
    let cluster = Postgres::start();
    let url = cluster.create_database();
    let mut fixture = Fixture::with(&url, SCHEMA, a(1), Settings::default());
    let mut socket = fixture.connect(Json::Null);
    socket.subscribe("1", "subscription { aById(id: \"a\") { n } }");
    assert_eq!(socket.next("1")["aById"]["n"], 1);
    cluster.stop();
    cluster.resume();
    fixture.store = open_store(&url, SCHEMA);
    for n in [2, 3] {
        fixture.write(a(n));
        assert_eq!(socket.next("1")["aById"]["n"], n);
    }
}
