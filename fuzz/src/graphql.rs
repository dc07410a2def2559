//! The GraphQL planner, on a real SQLite database.

use std::sync::{Arc, LazyLock};

use chainwake_api::{Access, Api, Request, Settings};
use chainwake_schema::{Row, Schema, Value};
use chainwake_store::{Database, Definition, Store, StoreOptions};
use serde_json::{Value as Json, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;

const SCHEMA: &str = r#"
    interface Named @query { id: ID!  s: String }
    enum E { X Y }
    type P { n: Int  big: BigInt  tags: [String!] }
    type Q { s: String  p: P }
    union U = P | Q
    type A implements Named @entity {
      id: ID!  s: String  n: Int @index  f: Float  big: BigInt  dec: BigDecimal  at: DateTime  raw: Bytes  ok: Boolean
      e: E  json: JSON  list: [Int]  p: P  u: U  secret: String @private  bs: [B!]! @derivedFrom(field: "a")
    }
    type B implements Named @entity { id: ID!  s: String  a: A }"#;
const SECRET: &str = "never shown";

static SERVER: LazyLock<(Runtime, Api, TempDir)> = LazyLock::new(|| start().expect("a database can be made"));

fn start() -> Result<(Runtime, Api, TempDir), Box<dyn std::error::Error>> {
    let (runtime, folder, schema) = (Runtime::new()?, tempfile::tempdir()?, Arc::new(Schema::parse(SCHEMA)?));
    let database = Database::from_url("sqlite:fuzz.sqlite", folder.path())?;
    let definition =
        Definition { schema: schema.clone(), schema_text: SCHEMA.into(), fingerprint: String::new() };
    let mut store = Store::open(runtime.handle(), &database, &definition, StoreOptions::default())?;
    let full = json!({
        "id": "1", "s": "é'", "n": 1, "f": 0.5, "big": "-7", "dec": "1.5", "at": "2024-01-01T00:00:00Z", "raw": "0x00", "ok": true, "e": "X",
        "json": { "k": [1] }, "list": [1, null], "p": { "n": 2, "tags": ["t"] }, "u": { "isTypeOf": "Q", "s": "x" }, "secret": SECRET, "a": "1",
    });
    for (id, entity) in schema.iter() {
        let row = |json: &Json| {
            entity
                .fields
                .iter()
                .map(|field| Value::from_json(&field.ty.kind, &json[&field.name]))
                .collect::<Result<Row, _>>()
        };
        store.insert(id, &[row(&full)?, row(&json!({ "id": "2" }))?])?;
    }
    store.commit([]).and_then(|()| store.wait())?;
    drop(store);
    Ok((runtime, Api::new(database, Settings::default()), folder))
}

/// The first line is the variables, and the rest the document. The database must accept whatever is planned, and
/// the answer must be JSON without private data.
pub(crate) fn execute(bytes: &[u8]) {
    let (text, (runtime, api, _)) = (String::from_utf8_lossy(bytes), &*SERVER);
    let (variables, query) = text.split_once('\n').unwrap_or_default();
    let request = Request {
        query: query.into(),
        variables: serde_json::from_str(variables).ok(),
        ..Request::default()
    };
    match runtime.block_on(api.execute(&request, Access::Public)) {
        Ok(answer) => {
            let answer: Json = serde_json::from_slice(&answer).expect("the answer is JSON");
            assert!(!answer.to_string().contains(SECRET));
        }
        Err(error) => assert!(!error.to_string().starts_with("the database could not run"), "{error}"),
    }
}
