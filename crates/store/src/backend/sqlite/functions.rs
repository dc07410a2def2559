//! What PostgreSQL has and SQLite lacks. Only the collation appears in a table's definition.

use bigdecimal::BigDecimal;
use chainwake_schema::Decimal;
use rusqlite::functions::{Aggregate, Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Error, Result};
use serde_json::Value as Json;

use crate::backend::average;

const FLAGS: FunctionFlags = FunctionFlags::SQLITE_UTF8.union(FunctionFlags::SQLITE_DETERMINISTIC);

/// Adds exactly, and makes its result from the sum and the count.
struct Total(fn(BigDecimal, u64) -> BigDecimal);

impl Aggregate<(BigDecimal, u64), Option<String>> for Total {
    fn init(&self, _: &mut Context<'_>) -> Result<(BigDecimal, u64)> {
        Ok(Default::default())
    }

    fn step(&self, call: &mut Context<'_>, (sum, count): &mut (BigDecimal, u64)) -> Result<()> {
        let number = match call.get_raw(0) {
            ValueRef::Null => return Ok(()),
            ValueRef::Integer(number) => Ok(number.into()),
            // Its shortest spelling, which is what PostgreSQL holds.
            ValueRef::Real(number) => number.to_string().parse::<BigDecimal>(),
            text => text.as_str()?.parse(),
        };
        *sum += number.map_err(|error| Error::UserFunctionError(error.into()))?;
        *count += 1;
        Ok(())
    }

    fn finalize(&self, _: &mut Context<'_>, total: Option<(BigDecimal, u64)>) -> Result<Option<String>> {
        Ok(total
            .filter(|(_, count)| *count > 0)
            .map(|(sum, count)| self.0(sum, count).normalized().to_plain_string()))
    }
}

pub(super) fn register(connection: &Connection) -> Result<()> {
    connection.create_collation("decimal", Decimal::compare_text)?;
    connection.create_aggregate_function("chainwake_sum", 1, FLAGS, Total(|sum, _| sum))?;
    connection.create_aggregate_function("chainwake_average", 1, FLAGS, Total(average))?;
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
    connection.create_scalar_function(name, 2, FLAGS, move |call| {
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
