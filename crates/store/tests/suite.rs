//! One suite for every store.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use chainwake_schema::{Comparison, Decimal, EntityId, Filter, Order, Query, Row, Schema, Test, Value};
use chainwake_store::{
    ChainStatus, Database, Definition, Ids, Journal, Kept, Reader, Select, Store, StoreError, StoreOptions,
    WriteError,
};
use chainwake_testkit::{Postgres, TestStore, on_every_store, shared_dir};
use fastrand::Rng;
use serde_json::json;
use tokio::runtime::Runtime;

on_every_store!(
    values_come_back_as_they_went_in,
    numbers_and_text_sort_alike,
    json_and_totals_mean_the_same,
    an_index_for_a_find_commits_nothing,
    random_work_matches_a_model,
    constraints_are_checked_at_the_call,
    readers_see_only_commits,
    a_second_writer_is_kept_out,
    a_foreign_table_is_left_alone,
    another_format_is_refused,
    what_is_kept_can_be_read_while_a_rebuild_starts_over,
    a_rebuild_replaces_the_rows_at_once,
    indexes_wait_for_the_backfill_or_a_find,
    indexed_text_may_be_any_length,
);

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
const FIRST: EntityId = EntityId(0);
const SECOND: EntityId = EntityId(1);

fn database(url: &str) -> Database {
    Database::from_url(url, Path::new("")).unwrap()
}

fn definition(schema: &str) -> Definition {
    Definition {
        schema: Arc::new(Schema::parse(schema).unwrap()),
        schema_text: schema.into(),
        fingerprint: String::new(),
    }
}

/// Waits for the server to notice that the writer before it is gone.
fn try_open(url: &str, definition: &Definition, options: StoreOptions) -> Result<Store, StoreError> {
    let started = Instant::now();
    loop {
        match Store::open(RUNTIME.handle(), &database(url), definition, options) {
            Err(StoreError::Unavailable(_)) if started.elapsed() < Duration::from_secs(30) => {}
            outcome => return outcome,
        }
    }
}

fn open(target: &TestStore, schema: &str) -> Store {
    try_open(&target.url(), &definition(schema), StoreOptions::default()).unwrap()
}

fn commit(store: &mut Store) {
    store.commit([]).unwrap();
    store.wait().unwrap();
}

fn row(store: &Store, entity: EntityId, json: serde_json::Value) -> Row {
    store.schema()[entity]
        .fields
        .iter()
        .map(|field| Value::from_json(&field.ty.kind, &json[&field.name]).unwrap())
        .collect()
}

fn insert(store: &mut Store, entity: EntityId, json: serde_json::Value) -> Result<(), WriteError> {
    let rows: Vec<_> = json.as_array().unwrap().iter().map(|json| row(store, entity, json.clone())).collect();
    store.insert(entity, &rows)
}

fn ids(store: &mut Store, query: impl Into<Query>) -> Vec<String> {
    store.find(FIRST, &query.into()).unwrap().iter().map(|row| row[0].as_str().to_owned()).collect()
}

fn values_come_back_as_they_went_in(target: &TestStore) {
    // The entity's name is also that of a built-in type of PostgreSQL.
    let schema = "enum E { A } type P { n: BigInt }
        type Box @entity { s: String i: Int f: Float b: Boolean t: DateTime big: BigInt dec: BigDecimal bytes: Bytes
            json: JSON e: E p: P bigs: [BigInt] fs: [Float!] ts: [DateTime!] blobs: [Bytes!] grid: [[Int]] jsons: [JSON] }";
    let mut store = open(target, schema);
    let mut rng = Rng::with_seed(3);
    let mut random = |store: &Store, id: usize| {
        let big = format!("{}{}", rng.i128(..), "0".repeat(rng.usize(0..60)));
        let dec = format!("{}e{}", rng.i64(..), rng.i32(-70..70));
        let float = Some(f64::from_bits(rng.u64(..))).filter(|float| float.is_finite());
        let time = format!("{:04}-02-28T23:59:59.{:03}Z", rng.u32(1..10_000), rng.u32(0..1000));
        let text: String = (0..rng.usize(0..9))
            .map(|_| rng.choice("a'\"\\\t\n\0{},%é😀".chars().collect::<Vec<_>>()).unwrap())
            .collect();
        let full = json!({ "id": format!("{id:03}"), "s": text, "i": rng.i32(..), "f": float, "b": rng.bool(), "t": time,
            "big": big, "dec": dec, "bytes": "0x00ff", "json": { "z": [float, 1.0], "a": text }, "e": "A", "p": { "n": big },
            "bigs": [big, null], "fs": [0.1], "ts": [time], "blobs": ["0x"], "grid": [[1, null], []], "jsons": [{ "k": 1 }] });
        row(store, FIRST, if rng.u8(..8) == 0 { json!({ "id": full["id"] }) } else { full })
    };
    // First as inserts and then as updates, which are written differently.
    for _ in 0..2 {
        let rows: Vec<_> = (0..300).map(|id| random(&store, id)).collect();
        store.upsert(FIRST, &rows).unwrap();
        commit(&mut store);
        assert_eq!(store.find(FIRST, &Query::default()).unwrap(), rows);
        for field in [1, 3, 5, 6, 7, 8] {
            let (name, values) =
                (store.schema()[FIRST].fields[field].name.clone(), rows.iter().map(|row| row[field].clone()));
            let present: Vec<_> = values.filter(|value| !value.is_null()).collect();
            assert_eq!(
                store.count(FIRST, &Filter::field(&name, Test::In(present.clone()))).unwrap(),
                present.len() as u64,
                "{name}"
            );
        }
    }
}

fn numbers_and_text_sort_alike(target: &TestStore) {
    let mut store = open(
        target,
        "type P { n: BigDecimal  s: String } type A @entity { n: BigDecimal  i: BigDecimal @index  s: String  p: P }",
    );
    let numbers = ["-1e70", "-10", "-9.5", "-0.001", "0", "0.0011", "0.01", "9", "10", "1e77"];
    let texts = ["", " a", "10", "9", "B", "_", "a", "é", "\u{fffd}", "😀"];
    let rows = (0..10).rev().map(|at| json!({ "id": at.to_string(), "n": numbers[at], "i": numbers[at], "s": texts[at], "p": { "n": Decimal::parse(numbers[at]).unwrap().as_str(), "s": texts[at] } }));
    insert(&mut store, FIRST, rows.chain([json!({ "id": "null" })]).collect()).unwrap();
    for field in ["n", "i", "s", "p.n", "p.s"] {
        let path: Vec<_> = field.split('.').map(String::from).collect();
        for at in 0..10 {
            let value = if field.ends_with('s') {
                Value::text(texts[at])
            } else {
                Value::Decimal(Decimal::parse(numbers[at]).unwrap())
            };
            let below = Filter::Test(path.clone(), Test::Compare(Comparison::Less, value));
            assert_eq!(ids(&mut store, below).concat(), "0123456789"[..at], "{field}");
        }
        let order = vec![Order { path, descending: false, nulls_first: false }];
        assert_eq!(ids(&mut store, Query { order, ..Query::default() }).concat(), "0123456789null");
    }
}

fn json_and_totals_mean_the_same(target: &TestStore) {
    let mut store = open(target, "type A @entity { json: JSON  group: Int  n: BigDecimal }");
    let documents = [
        json!({ "k": [1] }),
        json!({ "k": 1 }),
        json!([[1], "k"]),
        json!([1, { "k": [1, 2] }]),
        json!("k"),
        json!(null),
    ];
    let numbers = ["1e77", "-0.0000000000000000000001", "1e77", "2", "9", "10"];
    let rows = (0..6)
        .map(|at| json!({ "id": at.to_string(), "json": documents[at], "group": at / 2, "n": numbers[at] }));
    insert(&mut store, FIRST, rows.collect()).unwrap();
    let contains = |part| Test::JsonContains(Value::Json(Box::new(part)));
    for (test, passing) in [
        (contains(json!({ "k": 1 })), "1"),
        (contains(json!(1)), "3"),
        (contains(json!([[1]])), "2"),
        (contains(json!([{ "k": [2] }])), "3"),
        (contains(json!({})), "01"),
        (Test::JsonHasKey("k".into()), "0124"),
    ] {
        let (filter, failing) = (Filter::field("json", test), "01234".replace(|id| passing.contains(id), ""));
        assert_eq!(
            [filter.clone(), !filter].map(|filter| ids(&mut store, filter).concat()),
            [passing, &failing]
        );
    }
    commit(&mut store);
    let sum = vec!["sum".to_owned(), "n".to_owned()];
    let query = Query {
        order: vec![Order { path: sum.clone(), descending: true, nulls_first: false }],
        offset: 1,
        ..Query::default()
    };
    let select = Select {
        entity: FIRST,
        columns: &[sum],
        query: &query,
        parents: None,
        group_by: Some(&["group".into()]),
    };
    let read = async {
        Reader::open(&database(&target.url()), Default::default())
            .await?
            .snapshot(usize::MAX)
            .await?
            .select(select, 9)
            .await
    };
    let sums: Vec<_> = RUNTIME.block_on(read).unwrap().iter().map(|row| row[0].to_json()).collect();
    assert_eq!(sums, [format!("{}.{}", "9".repeat(77), "9".repeat(22)), "19".into()]);
}

fn an_index_for_a_find_commits_nothing(target: &TestStore) {
    let mut store = open(target, "type A @entity { x: Int @index }");
    commit(&mut store);
    insert(&mut store, FIRST, json!([{ "id": "a", "x": 1 }])).unwrap();
    assert_eq!(ids(&mut store, Filter::equal("x", Value::Int(1))), ["a"]);
    drop(store);
    assert!(target.sql("SELECT id FROM a").is_empty());
}

/// Writes, reads, undos, commits and crashes at random, with a cache that holds a few rows and may read ahead.
fn random_work_matches_a_model(target: &TestStore) {
    type Model = BTreeMap<(EntityId, String), Row>;
    for seed in 0..6 {
        let (target, mut rng) = (target.another(), Rng::with_seed(seed));
        let definition = definition(
            "type A @entity { n: Int @index  key: Int @unique } type B @entity { n: Int  key: Int }",
        );
        let options = StoreOptions {
            cache_bytes: [2_000, 40_000, 1 << 20][seed as usize % 3],
            ..StoreOptions::default()
        };
        let reopen = || {
            let mut store = try_open(&target.url(), &definition, options).unwrap();
            if seed % 2 == 1 {
                store.set_foresight(Box::new(|_, _, want| {
                    (0..70).step_by(3).for_each(|id| want(&id.to_string()))
                }));
            }
            (Journal::<u8>::load(&mut store, |_| Ok(())).unwrap(), store)
        };
        let (mut journal, mut store) = reopen();
        // The rows after each step of the journal, and then as they are now.
        let mut history = vec![Model::new(), Model::new()];
        let mut committed = history.clone();
        for round in 0..1500 {
            let (entity, id) = (
                EntityId(rng.usize(0..2)),
                if rng.bool() { rng.u32(0..60).to_string() } else { format!("x{round:05}") },
            );
            let (now, key) = (history.len() - 1, (entity, id.clone()));
            match rng.u32(0..100) {
                0..50 => {
                    let new = row(
                        &store,
                        entity,
                        json!({ "id": id, "n": rng.u8(..4), "key": rng.bool().then(|| rng.u8(..40)) }),
                    );
                    let collides = |(other, row): (&(EntityId, String), &Row)| {
                        other.0 == FIRST && *other != key && row[2] == new[2]
                    };
                    let is_refused =
                        entity == FIRST && !new[2].is_null() && history[now].iter().any(collides);
                    assert_eq!(
                        store.upsert(entity, std::slice::from_ref(&new)).is_err(),
                        is_refused,
                        "seed {seed}, round {round}"
                    );
                    history[now].extend((!is_refused).then_some((key, new)));
                }
                50..60 => {
                    store.remove(entity, &[Value::text(&id)]).unwrap();
                    history[now].remove(&key);
                }
                60..85 => assert_eq!(
                    store.get(entity, &id).unwrap().as_ref(),
                    history[now].get(&key),
                    "seed {seed}, round {round}"
                ),
                85..88 => {
                    let expected =
                        history[now].iter().filter(|(key, _)| key.0 == entity).map(|(_, row)| row.clone());
                    assert_eq!(
                        store.find(entity, &Query::default()).unwrap(),
                        expected.collect::<Vec<_>>(),
                        "seed {seed}, round {round}"
                    );
                }
                88..97 => {
                    journal.push(&mut store, 0);
                    history.insert(now, history[now].clone());
                    if rng.bool() {
                        commit(&mut store);
                        committed = history.clone();
                    }
                }
                97..99 => {
                    store.roll_back().unwrap();
                    history.pop();
                    if journal.undo_last(&mut store).unwrap().is_some() {
                        history.pop();
                    }
                    history.push(history[history.len() - 1].clone());
                }
                _ => {
                    drop(store);
                    ((journal, store), history) = (reopen(), committed.clone());
                }
            }
        }
    }
}

fn constraints_are_checked_at_the_call(target: &TestStore) {
    let mut store = open(
        target,
        "type Owner @entity { name: String! @unique  boss: Owner } type Pet @entity { owner: Owner! }",
    );
    insert(
        &mut store,
        FIRST,
        json!([{ "id": "a", "name": "Ann", "boss": "b" }, { "id": "b", "name": "Bob" }]),
    )
    .unwrap();
    insert(&mut store, SECOND, json!([{ "id": "cat", "owner": "a" }])).unwrap();
    for (entity, rows, message) in [
        (
            FIRST,
            json!([{ "id": "c", "name": "Cy" }, { "id": "a", "name": "Al" }]),
            "Owner.id: a row with the id \"a\" already",
        ),
        (FIRST, json!([{ "id": "c", "name": "Ann" }]), "Owner.name: must be unique"),
        (FIRST, json!([{ "id": "c" }]), "Owner.name: a value is required"),
        (
            FIRST,
            json!([{ "id": "é".repeat(257), "name": "Cy" }]),
            "Owner.id: an id or a unique value holds at most 512",
        ),
        (
            FIRST,
            json!([{ "id": "c", "name": "x".repeat(513) }]),
            "Owner.name: an id or a unique value holds at most 512",
        ),
        (SECOND, json!([{ "id": "dog", "owner": "c" }]), "Pet.owner: there is no Owner with the id \"c\""),
    ] {
        let error = insert(&mut store, entity, rows).unwrap_err().to_string();
        assert!(error.starts_with(message), "{error}");
    }
    let both = [Value::text("a"), Value::text("b")];
    assert!(
        store
            .remove(FIRST, &both)
            .unwrap_err()
            .to_string()
            .starts_with("Pet.owner: the row \"cat\" points at")
    );
    commit(&mut store);
    assert_eq!(ids(&mut store, Query::default()), ["a", "b"]);
    store.remove(SECOND, &[Value::text("cat"), Value::text("unknown")]).unwrap();
    store.remove(FIRST, &both).unwrap();
    commit(&mut store);
    assert!(target.sql("SELECT id FROM owner").is_empty());
}

fn readers_see_only_commits(target: &TestStore) {
    let mut store = open(target, "type A @entity { id: ID! }");
    commit(&mut store);
    let reader = RUNTIME.block_on(Reader::open(&database(&target.url()), Default::default())).unwrap();
    let seen = || {
        RUNTIME.block_on(async {
            let mut snapshot = reader.snapshot(usize::MAX).await.unwrap();
            (snapshot.count(FIRST, &Filter::default()).await.unwrap(), snapshot.chains().await.unwrap())
        })
    };
    insert(&mut store, FIRST, json!([{ "id": "a" }])).unwrap();
    assert_eq!(ids(&mut store, Query::default()), ["a"]);
    assert_eq!(seen(), (0, vec![]));
    let chain = ChainStatus { name: "main".into(), height: Some(7), ..ChainStatus::default() };
    store.commit([&chain]).unwrap();
    store.wait().unwrap();
    assert_eq!(seen(), (1, vec![chain]));
}

fn a_second_writer_is_kept_out(target: &TestStore) {
    let schema = "type A @entity { id: ID! }";
    let first = open(target, schema);
    let second =
        Store::open(RUNTIME.handle(), &database(&target.url()), &definition(schema), StoreOptions::default());
    assert!(matches!(second, Err(StoreError::Unavailable(cause)) if cause.contains("another indexer")));
    drop(first);
    open(target, schema);
}

fn a_foreign_table_is_left_alone(target: &TestStore) {
    target.sql("CREATE TABLE account (id varchar(20) PRIMARY KEY)");
    target.sql("INSERT INTO account VALUES ('theirs')");
    let refused =
        try_open(&target.url(), &definition("type Account @entity { id: ID! }"), StoreOptions::default());
    assert!(
        matches!(refused, Err(StoreError::Refused(cause)) if cause.contains("`account` that chainwake did not create"))
    );
    assert_eq!(target.tables(), ["account"]);

    commit(&mut open(target, "type Ours @entity { id: ID! } type Replaced @entity { id: ID! }"));
    target.sql("DROP TABLE replaced");
    target.sql("CREATE TABLE replaced (id varchar(20) PRIMARY KEY)");
    while RUNTIME
        .block_on(chainwake_store::reset(&database(&target.url())))
        .is_err_and(|error| matches!(error, StoreError::Unavailable(_)))
    {}
    assert_eq!(target.tables(), ["account", "replaced"]);
    assert_eq!(target.column("SELECT id FROM account"), ["theirs"]);
}

fn another_format_is_refused(target: &TestStore) {
    commit(&mut open(target, "type A @entity { x: Int  y: String }"));
    let refusal = |schema| {
        try_open(&target.url(), &definition(schema), StoreOptions::default())
            .err()
            .map(|error| error.to_string())
    };
    assert_eq!(refusal("type A @entity { y: String  x: Int }"), None);
    target.sql("UPDATE _chainwake_state SET data = '{\"format\": 2}' WHERE id = 'manifest'");
    assert!(
        refusal("type A @entity { x: Int  y: String }").unwrap().contains("format 2, from a newer chainwake")
    );
}

fn what_is_kept_can_be_read_while_a_rebuild_starts_over(target: &TestStore) {
    let open_as = |code: &str| {
        let definition = Definition { fingerprint: code.into(), ..definition("type A @entity { n: Int }") };
        try_open(&target.url(), &definition, StoreOptions::default()).unwrap()
    };
    ["first", "second"].into_iter().for_each(|code| commit(&mut open_as(code)));
    let (_uncommitted, kept) =
        (open_as("third"), Kept::new(&Database::from_url(&target.url(), Path::new("")).unwrap()));
    let count = async { kept.write().await?.count(&Ids::starting("claim")).await };
    assert_eq!(RUNTIME.block_on(count).unwrap(), 0);
}

fn a_rebuild_replaces_the_rows_at_once(target: &TestStore) {
    let old = definition("type A @entity { key: Int @unique  n: Int @index }");
    let new = Definition { fingerprint: "new".into(), ..old.clone() };
    let reopen = |definition, keep_data| {
        try_open(&target.url(), definition, StoreOptions { keep_data, ..StoreOptions::default() }).unwrap()
    };
    let mut store = reopen(&old, false);
    insert(
        &mut store,
        FIRST,
        json!([{ "id": "a", "key": 1 }, { "id": "b", "key": 2 }, { "id": "c", "n": 1 }, { "id": "d" }]),
    )
    .unwrap();
    commit(&mut store);
    drop(store);
    target.sql("CREATE VIEW theirs AS SELECT id || coalesce(\"key\", 0) || coalesce(n, 0) AS summary FROM a");
    let seen = || target.column("SELECT summary FROM theirs ORDER BY 1");
    assert!(!reopen(&new, true).is_rebuilding());

    // It outlives a restart, and is dropped if the old code returns.
    for (definition, is_rebuilding, rows) in
        [(&new, true, 0), (&new, true, 1), (&old, false, 4), (&new, true, 0)]
    {
        let mut store = reopen(definition, false);
        assert_eq!((store.is_rebuilding(), ids(&mut store, Query::default()).len()), (is_rebuilding, rows));
        store
            .upsert(
                FIRST,
                &[row(&store, FIRST, json!({ "id": "c", "n": if is_rebuilding { 7 } else { 1 } }))],
            )
            .unwrap();
        commit(&mut store);
        assert_eq!(seen(), ["a10", "b20", "c01", "d00"]);
    }
    let mut store = reopen(&new, false);
    insert(&mut store, FIRST, json!([{ "id": "a", "key": 2 }, { "id": "b", "key": 1 }, { "id": "e" }]))
        .unwrap();
    commit(&mut store);
    store.finish_rebuild().unwrap();
    drop(store);
    assert_eq!(seen(), ["a20", "b10", "c07", "e00"]);
    assert!(
        target.tables().iter().all(|table| !table.contains("_next_"))
            && target.tables().contains(&"a".into())
    );
    assert!(!reopen(&new, false).is_rebuilding());
}

fn indexes_wait_for_the_backfill_or_a_find(target: &TestStore) {
    let mut store = open(target, "type A @entity { x: Int @index  y: Int @index  z: Int @unique }");
    commit(&mut store);
    assert_eq!(target.index_count("a"), 1);
    ids(&mut store, Filter::equal("x", Value::Int(1)));
    commit(&mut store);
    assert_eq!(target.index_count("a"), 2);
    store.finish_indexes().unwrap();
    commit(&mut store);
    assert_eq!(target.index_count("a"), 3);
}

fn indexed_text_may_be_any_length(target: &TestStore) {
    let mut store = open(
        target,
        "type A @entity @index(fields: [\"n\", \"early\"]) { n: Int  early: String @index  late: String @index  blob: Bytes @index }",
    );
    let mut rng = Rng::with_seed(1);
    let long: String = (0..50_000).map(|_| rng.digit(16)).collect();
    insert(&mut store, FIRST, json!([{ "id": "a", "n": 1, "early": long }])).unwrap();
    store.finish_indexes().unwrap();
    commit(&mut store);
    insert(
        &mut store,
        FIRST,
        json!([{ "id": "b", "late": long, "early": long, "blob": format!("0x{long}") }]),
    )
    .unwrap();
    commit(&mut store);
    assert_eq!(ids(&mut store, Filter::equal("early", Value::text(&long))), ["a", "b"]);
    assert_eq!(ids(&mut store, Filter::equal("late", Value::text(&long))), ["b"]);
    assert_eq!(target.index_count("a"), 4);
}

#[test]
#[ignore = "needs PostgreSQL and the shared data"]
fn tables_and_columns_are_named_as_subsquid_names_them() {
    let columns = "SELECT table_name || '.' || column_name || ' ' || replace(udt_name, 'varchar', 'text') FROM information_schema.columns
        WHERE table_schema = 'public' AND table_name NOT LIKE '\\_chainwake%' AND udt_name <> 'tsvector' ORDER BY 1";
    for suite in ["governance", "relations", "scalars", "typed-json"] {
        let read =
            |file| std::fs::read_to_string(shared_dir().join("openreader").join(suite).join(file)).unwrap();
        let (ours, theirs) = (TestStore::postgres(), TestStore::postgres());
        commit(&mut open(&ours, &read("schema.graphql")));
        theirs.sql(&read("ddl.sql"));
        assert_eq!(ours.column(columns), theirs.column(columns));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_checks_as_much_as_the_mode_asks() {
    let (cluster, stranger) = (Postgres::start_with_tls(), Postgres::start_with_tls());
    let by_address = cluster.create_database().replace("localhost", "127.0.0.1");
    let by_name = by_address.replace("127.0.0.1", "localhost");
    let (ours, theirs) = (cluster.ca_file().display().to_string(), stranger.ca_file().display().to_string());
    for (url, connects) in [
        (by_address.clone(), true),
        (format!("{by_address}?sslmode=require"), true),
        (format!("{by_address}?sslmode=disable"), false),
        (format!("{by_address}?sslmode=verify-ca&sslrootcert={ours}"), true),
        (format!("{by_address}?sslmode=verify-full&sslrootcert={ours}"), false),
        (format!("{by_name}?sslmode=verify-full&sslrootcert={ours}"), true),
        (format!("{by_name}?sslmode=require&sslrootcert={theirs}"), false),
        (format!("{by_name}?sslmode=verify-full"), false),
    ] {
        let outcome = try_open(&url, &definition("type A @entity { id: ID! }"), StoreOptions::default());
        assert_eq!(outcome.is_ok(), connects, "{url}: {:?}", outcome.err());
    }
}
