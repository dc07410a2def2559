//! Tests of JSON that mean what PostgreSQL's do. `JSON_CONTAINS` alone would also find a value inside a nested list.

use chainwake_schema::{Kind, Value};
use serde_json::Value as Json;

use crate::backend::Parameters;

pub(super) fn bind(json: &Json, parameters: &mut Parameters) -> String {
    parameters.bind(Value::text(&json.to_string()), &Kind::TEXT)
}

pub(super) fn contains(document: &str, part: &Json, parameters: &mut Parameters) -> String {
    let mut test = matches(document, part, 0, parameters);
    // At the top only, a list also contains each of its scalars.
    if !part.is_array() && !part.is_object() {
        test = format!("{test} OR {}", matches(document, &Json::Array(vec![part.clone()]), 0, parameters));
    }
    format!("IF({document} IS NULL, NULL, ({test}) IS TRUE)")
}

pub(super) fn has_key(document: &str, key: &str, parameters: &mut Parameters) -> String {
    let key = Json::from(key);
    let in_object = format!("JSON_CONTAINS(JSON_KEYS({document}), {}) IS TRUE", bind(&key, parameters));
    format!("({in_object} OR {})", contains(document, &key, parameters))
}

fn matches(whole: &str, part: &Json, depth: usize, parameters: &mut Parameters) -> String {
    let (kind, tests): (_, Vec<_>) = match part {
        Json::Object(members) => {
            let member = |(key, part): (&String, _)| {
                let path = parameters.bind(Value::text(&format!("$.{}", Json::from(&**key))), &Kind::TEXT);
                matches(&format!("JSON_EXTRACT({whole}, {path})"), part, depth, parameters)
            };
            ("= 'OBJECT'", members.iter().map(member).collect())
        }
        Json::Array(items) => {
            let item = |part| {
                let rows = format!("JSON_TABLE({whole}, '$[*]' COLUMNS (n FOR ORDINALITY)) AS item{depth}");
                let one = format!("JSON_EXTRACT({whole}, CONCAT('$[', item{depth}.n - 1, ']'))");
                format!(
                    "(SELECT COUNT(*) FROM {rows} WHERE {}) > 0",
                    matches(&one, part, depth + 1, parameters)
                )
            };
            ("= 'ARRAY'", items.iter().map(item).collect())
        }
        scalar => (
            "NOT IN ('OBJECT', 'ARRAY')",
            vec![format!("JSON_CONTAINS({whole}, {})", bind(scalar, parameters))],
        ),
    };
    format!(
        "(CAST(JSON_TYPE({whole}) AS BINARY) {kind}{})",
        tests.iter().map(|test| format!(" AND {test}")).collect::<String>()
    )
}
