//! What PostgreSQL has and SQLite lacks. Only the collation appears in a table's definition.

use chainwake_schema::Decimal;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};
use serde_json::Value as Json;

pub(super) fn register(connection: &Connection) -> Result<()> {
    connection.create_collation("decimal", Decimal::compare_text)?;
    register_test(connection, "chainwake_contains", |whole, part| match (whole, part) {
        // At the top only, an array also contains each of its scalars.
        (Json::Array(items), part) if !part.is_array() && !part.is_object() => items.contains(part),
        _ => contains(whole, part),
    })?;
    register_test(connection, "chainwake_overlaps", |list, items| match (list, items) {
        (Json::Array(list), Json::Array(items)) => items.iter().any(|item| list.contains(item)),
        _ => false,
    })?;
    register_test(connection, "chainwake_has_key", |json, key| match json {
        Json::Object(map) => key.as_str().is_some_and(|key| map.contains_key(key)),
        Json::Array(items) => items.contains(key),
        scalar => scalar == key,
    })
}

/// Registers a test of a JSON document against a constant one. It is null for a null document.
fn register_test(connection: &Connection, name: &str, test: fn(&Json, &Json) -> bool) -> Result<()> {
    let parse = |text: ValueRef<'_>| -> Result<Json> {
        serde_json::from_str(text.as_str()?).map_err(|error| Error::UserFunctionError(error.into()))
    };
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
    connection.create_scalar_function(name, 2, flags, move |call| {
        if call.get_raw(0) == ValueRef::Null {
            return Ok(None);
        }
        let operand = call.get_or_create_aux(1, parse)?;
        Ok(Some(test(&parse(call.get_raw(0))?, &operand)))
    })
}

fn contains(whole: &Json, part: &Json) -> bool {
    match (whole, part) {
        (Json::Object(whole), Json::Object(part)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|whole| contains(whole, part)))
        }
        (Json::Array(whole), Json::Array(part)) => {
            part.iter().all(|part| whole.iter().any(|whole| contains(whole, part)))
        }
        _ => whole == part,
    }
}
