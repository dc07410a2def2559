//! Values as literals, and back from the text protocol.
//!
//! Neither server can bind a list, and one statement for many rows is the fastest way in. So values are
//! spelled out here, and nowhere else. The session's character set and `sql_mode` are what this assumes.

use std::fmt::Write;

use chainwake_schema::{DateTime, InvalidValue, Kind, Scalar, Value};

use super::numbers;
use crate::backend::Statement;
use crate::error::{Result, StoreError};

/// The SQL with a literal in the place of each `?NUMBER`. A list there is one for `IN`.
pub(super) fn fill(Statement { sql, parameters, .. }: &Statement) -> String {
    let mut pieces = sql.split('?');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (number, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        match number.parse::<usize>().map(|number| &parameters[number - 1]) {
            Ok(Value::List(items)) if items.is_empty() => filled += "(SELECT NULL FROM DUAL WHERE FALSE)",
            Ok(Value::List(items)) => write_list(&mut filled, items),
            Ok(value) => write(&mut filled, value),
            Err(_) => filled.push('?'),
        }
        filled += rest;
    }
    filled
}

pub(super) fn write_list(sql: &mut String, values: &[Value]) {
    for (position, value) in values.iter().enumerate() {
        sql.push(if position == 0 { '(' } else { ',' });
        write(sql, value);
    }
    sql.push(')');
}

fn write(sql: &mut String, value: &Value) {
    let _ = match value {
        Value::Null => sql.write_str("NULL"),
        Value::Bool(flag) => sql.write_char(if *flag { '1' } else { '0' }),
        Value::Int(number) => write!(sql, "{number}"),
        Value::Float(number) => write!(sql, "{number:e}"),
        Value::DateTime(time) => write!(sql, "'{}'", time.to_string().trim_end_matches('Z')),
        Value::Bytes(bytes) => write!(sql, "X'{}'", const_hex::encode(bytes)),
        Value::Decimal(number) => write_text(sql, number.as_str()),
        Value::Text(text) => write_text(sql, text),
        Value::Json(_) | Value::List(_) => write_text(sql, &value.to_json().to_string()),
    };
}

/// Only a quote and a backslash mean anything inside quotes, and each is doubled.
fn write_text(sql: &mut String, text: &str) -> std::fmt::Result {
    sql.push('\'');
    for piece in text.split_inclusive(['\'', '\\']) {
        sql.push_str(piece);
        sql.extend(piece.chars().next_back().filter(|last| ['\'', '\\'].contains(last)));
    }
    sql.write_char('\'')
}

pub(super) fn decode(stored: mysql_async::Value, kind: &Kind) -> Result<Value> {
    let mysql_async::Value::Bytes(bytes) = stored else { return Ok(Value::Null) };
    if let Kind::Scalar(Scalar::Bytes) = kind {
        return Ok(Value::Bytes(bytes.into()));
    }
    let text = String::from_utf8_lossy(&bytes);
    let is_number = matches!(kind, Kind::Scalar(Scalar::Float | Scalar::BigInt | Scalar::BigDecimal));
    let total = if is_number { numbers::finish_total(&text)? } else { None };
    parse(total.as_deref().unwrap_or(&text), kind).map_err(|cause| StoreError::damaged("a value", cause))
}

fn parse(text: &str, kind: &Kind) -> Result<Value, InvalidValue> {
    match kind {
        kind if !kind.is_ordered() => Value::from_json(
            kind,
            &serde_json::from_str(text).map_err(|error| InvalidValue(error.to_string()))?,
        ),
        Kind::Scalar(Scalar::Boolean) => Ok(Value::Bool(text != "0")),
        Kind::Scalar(Scalar::Int) => {
            text.parse().map(Value::Int).map_err(|_| InvalidValue::expected("Int", text))
        }
        Kind::Scalar(Scalar::Float) => Value::float(text.parse().unwrap_or(f64::NAN)),
        Kind::Scalar(Scalar::DateTime) => {
            DateTime::parse(&(text.replace(' ', "T") + "Z")).map(Value::DateTime)
        }
        Kind::Scalar(scalar) => Value::parse(*scalar, text),
        _ => Ok(Value::text(text)),
    }
}
