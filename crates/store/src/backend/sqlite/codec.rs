//! Values as SQLite holds them. What it has no type for is text that any client can read.

use chainwake_schema::{DateTime, InvalidValue, Kind, Scalar, Value};
use rusqlite::types::{Assign, ToSql, ValueRef};

pub(super) struct Bound<'a>(pub(super) &'a Value);

impl ToSql for Bound<'_> {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        match self.0 {
            Value::Null => slot.assign_null(),
            Value::Bool(flag) => slot.assign_int(i64::from(*flag)),
            Value::Int(number) => slot.assign_int(*number),
            Value::Float(number) => slot.assign_real(*number),
            Value::Decimal(number) => slot.assign_transient_text(number.as_str()),
            Value::DateTime(time) => slot.assign_transient_text(sortable_text(*time)),
            Value::Text(text) => slot.assign_transient_text(text.as_str()),
            Value::Bytes(bytes) => slot.assign_transient_blob(bytes),
            Value::Json(_) | Value::List(_) => slot.assign_transient_text(self.0.to_json().to_string()),
        }
    }
}

/// Stored times are whole milliseconds. A finer operand gets a suffix, which sorts it between two of them.
fn sortable_text(time: DateTime) -> String {
    format!("{time:.3}{}", if time.micros() % 1000 == 0 { "" } else { "+" })
}

pub(super) fn decode(stored: ValueRef<'_>, kind: &Kind) -> Result<Value, InvalidValue> {
    match (stored, kind) {
        (ValueRef::Null, _) => Ok(Value::Null),
        (ValueRef::Integer(flag), Kind::Scalar(Scalar::Boolean)) => Ok(Value::Bool(flag != 0)),
        (ValueRef::Integer(number), Kind::Scalar(Scalar::Float)) => Value::float(number as f64),
        (ValueRef::Integer(number), Kind::Scalar(Scalar::Int)) => Ok(Value::Int(number)),
        (ValueRef::Real(number), Kind::Scalar(Scalar::Float)) => Value::float(number),
        (ValueRef::Blob(bytes), Kind::Scalar(Scalar::Bytes)) => Ok(Value::Bytes(bytes.into())),
        (ValueRef::Text(json), kind) if !kind.is_ordered() => Value::from_json(
            kind,
            &serde_json::from_slice(json).map_err(|error| InvalidValue(error.to_string()))?,
        ),
        // An exact sum of floats.
        (ValueRef::Text(text), Kind::Scalar(Scalar::Float)) => {
            Value::float(String::from_utf8_lossy(text).parse().unwrap_or(f64::NAN))
        }
        (ValueRef::Text(text), Kind::Scalar(scalar)) => Value::parse(*scalar, &String::from_utf8_lossy(text)),
        (ValueRef::Text(text), _) => Ok(Value::text(&String::from_utf8_lossy(text))),
        (other, _) => Err(InvalidValue::expected("the column's type", other.data_type())),
    }
}
