//! How Rust's types stand for those of a schema. `entities!` writes the rest.

use alloy_primitives::{Bytes, U256};
use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::{BigInt, Sign};
use chainwake_schema::{DateTime, Decimal, InvalidValue, Kind, Row, Scalar, Value, canonical_json};
use serde_json::Value as Json;

/// A type marked `@entity`.
pub trait Entity: Sized {
    /// Its name in the schema.
    const NAME: &str;
    /// Its position among the schema's entities.
    const POSITION: usize;

    /// Its fields in order.
    fn to_row(&self) -> Result<Row, InvalidValue>;
    /// The reverse.
    fn from_row(row: &[Value]) -> Option<Self>;
}

/// What a field can hold.
pub trait Stored: Sized {
    /// How it is read from inside typed JSON.
    fn kind() -> Kind;
    /// As the store has it, which is also how a filter takes it.
    fn to_value(&self) -> Result<Value, InvalidValue>;
    /// The reverse.
    fn from_value(value: &Value) -> Option<Self>;
}

/// A `uint256` as the value of a `BigInt` field.
pub fn big_int(number: U256) -> BigInt {
    BigInt::from_bytes_le(Sign::Plus, &number.as_le_bytes())
}

macro_rules! stored {
    ($($ty:ty, $scalar:ident, |$this:ident| $write:expr, $pattern:pat => $read:expr;)+) => {$(
        impl Stored for $ty {
            fn kind() -> Kind {
                Kind::Scalar(Scalar::$scalar)
            }

            fn to_value(&self) -> Result<Value, InvalidValue> {
                let $this = self;
                Ok($write)
            }

            fn from_value(value: &Value) -> Option<Self> {
                if let $pattern = value { Some($read) } else { None }
            }
        }
    )+};
}

stored! {
    String, String, |text| Value::text(text), Value::Text(text) => text.as_str().to_owned();
    i32, Int, |number| Value::Int((*number).into()), Value::Int(number) => (*number).try_into().ok()?;
    f64, Float, |number| Value::float(*number)?, Value::Float(number) => *number;
    bool, Boolean, |flag| Value::Bool(*flag), Value::Bool(flag) => *flag;
    Bytes, Bytes, |bytes| Value::Bytes(bytes[..].into()), Value::Bytes(bytes) => Bytes::copy_from_slice(bytes);
    DateTime, DateTime, |time| Value::DateTime(DateTime::from_micros(time.micros() / 1000 * 1000)?),
        Value::DateTime(time) => *time;
    BigInt, BigInt, |number| Value::Decimal(Decimal::parse_integer(&number.to_string())?),
        Value::Decimal(number) => number.as_str().parse().ok()?;
    BigDecimal, BigDecimal, |number| Value::Decimal(Decimal::parse(&number.to_string())?),
        Value::Decimal(number) => number.as_str().parse().ok()?;
    Json, Json, |json| if json.is_null() { Value::Null } else { Value::Json(Box::new(canonical_json(json.clone()))) },
        Value::Json(json) => (**json).clone();
}

impl<T: Stored> Stored for Option<T> {
    fn kind() -> Kind {
        T::kind()
    }

    fn to_value(&self) -> Result<Value, InvalidValue> {
        self.as_ref().map_or(Ok(Value::Null), T::to_value)
    }

    fn from_value(value: &Value) -> Option<Self> {
        if value.is_null() { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: Stored> Stored for Box<T> {
    fn kind() -> Kind {
        T::kind()
    }

    fn to_value(&self) -> Result<Value, InvalidValue> {
        T::to_value(self)
    }

    fn from_value(value: &Value) -> Option<Self> {
        T::from_value(value).map(Box::new)
    }
}

impl<T: Stored> Stored for Vec<T> {
    fn kind() -> Kind {
        T::kind().list()
    }

    fn to_value(&self) -> Result<Value, InvalidValue> {
        self.iter().map(T::to_value).collect::<Result<_, _>>().map(Value::List)
    }

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::List(items) = value { items.iter().map(T::from_value).collect() } else { None }
    }
}

/// What the code of `entities!` names.
#[doc(hidden)]
pub mod macro_support {
    pub use alloy_primitives::Bytes;
    pub use chainwake_schema::{InvalidValue, Kind, Row, Value};
    pub use serde_json::Value as Json;

    /// Typed JSON leaves its nulls out.
    pub fn object(mut properties: Vec<(&str, Value)>) -> Value {
        properties.retain(|(_, value)| !value.is_null());
        properties.sort_by_key(|(name, _)| *name);
        Value::Json(Box::new(properties.into_iter().map(|(name, value)| (name, value.to_json())).collect()))
    }

    pub fn property<T: super::Stored>(object: &Value, name: &str) -> Option<T> {
        let Value::Json(json) = object else { return None };
        T::from_value(&Value::from_json(&T::kind(), &json[name]).ok()?)
    }
}
