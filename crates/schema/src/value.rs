//! The values of fields, and their JSON form.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::Value as Json;

use crate::{DateTime, Decimal, Kind, Scalar, Text};

/// One value for each stored field of an entity. The first is the id.
pub type Row = Arc<[Value]>;

/// The value of a field.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    /// No value.
    #[default]
    Null,
    /// A `Boolean`.
    Bool(bool),
    /// An `Int`. Those of an entity fit in 32 bits.
    Int(i64),
    /// A finite `Float`.
    Float(f64),
    /// A `BigInt` or a `BigDecimal`.
    Decimal(Decimal),
    /// A `DateTime`.
    DateTime(DateTime),
    /// A `String`, an enum's name or the id of a related row. It holds no NUL.
    Text(Text),
    /// `Bytes`.
    Bytes(Box<[u8]>),
    /// A `JSON` scalar or typed JSON, as [`canonical_json`] leaves it.
    Json(Box<Json>),
    /// A list.
    List(Box<[Value]>),
}

/// Why something is not a value of its type.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct InvalidValue(pub String);

impl InvalidValue {
    /// Says what was wanted and shows the start of what came.
    pub fn expected(wanted: &str, found: impl ToString) -> Self {
        let found = found.to_string();
        let shown = &found[..found.floor_char_boundary(80)];
        Self(format!("expected {wanted}, got `{shown}{}`", if shown.len() < found.len() { "…" } else { "" }))
    }
}

impl Value {
    /// Text as every store holds it: NUL, which PostgreSQL refuses, becomes U+FFFD.
    pub fn text(text: &str) -> Self {
        Self::Text(if text.contains('\0') { text.replace('\0', "\u{fffd}").into() } else { text.into() })
    }

    /// A finite float. Zero has one sign, as in SQL.
    pub fn float(number: f64) -> Result<Self, InvalidValue> {
        if number.is_finite() {
            Ok(Self::Float(number + 0.0))
        } else {
            Err(InvalidValue::expected("a finite number", number))
        }
    }

    /// The text, or an empty string for any other value.
    pub fn as_str(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// The `Int`, if it is one.
    pub fn as_int(&self) -> Option<i64> {
        if let Self::Int(number) = self { Some(*number) } else { None }
    }

    /// The order of two values of one sortable type, as every store has it.
    pub fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Bool(left), Self::Bool(right)) => left.cmp(right),
            (Self::Int(left), Self::Int(right)) => left.cmp(right),
            (Self::Float(left), Self::Float(right)) => left.total_cmp(right),
            (Self::Decimal(left), Self::Decimal(right)) => {
                Decimal::compare_text(left.as_str(), right.as_str())
            }
            (Self::DateTime(left), Self::DateTime(right)) => left.cmp(right),
            (Self::Bytes(left), Self::Bytes(right)) => left.cmp(right),
            _ => self.as_str().cmp(other.as_str()),
        }
    }

    /// Whether there is no value.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The length of its text or bytes. For JSON and lists, about the memory that they take.
    pub fn payload_size(&self) -> usize {
        fn json_size(json: &Json) -> usize {
            size_of::<Json>()
                + match json {
                    Json::String(text) => text.len(),
                    Json::Array(items) => items.iter().map(json_size).sum(),
                    Json::Object(map) => map.iter().map(|(key, item)| 40 + key.len() + json_size(item)).sum(),
                    _ => 0,
                }
        }
        match self {
            Self::Text(text) => text.len(),
            Self::Decimal(number) => number.as_str().len(),
            Self::Bytes(bytes) => bytes.len(),
            Self::Json(json) => json_size(json),
            Self::List(items) => items.iter().map(|item| size_of::<Self>() + item.payload_size()).sum(),
            _ => 0,
        }
    }

    /// The form that it has inside typed JSON: big numbers, times and bytes are strings.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Int(number) => (*number).into(),
            Self::Float(number) => canonical_json((*number).into()),
            Self::Decimal(number) => number.as_str().into(),
            Self::DateTime(time) => time.to_string().into(),
            Self::Text(text) => text.as_str().into(),
            Self::Bytes(bytes) => const_hex::encode_prefixed(bytes).into(),
            Self::Json(json) => (**json).clone(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
        }
    }

    /// The reverse of [`Value::to_json`]. Big numbers may also be JSON numbers.
    pub fn from_json(kind: &Kind, json: &Json) -> Result<Self, InvalidValue> {
        let mismatch = |wanted| InvalidValue::expected(wanted, json);
        let scalar = match (kind, json) {
            (_, Json::Null) => return Ok(Self::Null),
            (Kind::List(item), Json::Array(items)) => {
                let items = items.iter().map(|json| Self::from_json(&item.kind, json));
                return items.collect::<Result<_, _>>().map(Self::List);
            }
            (Kind::List(_), _) => return Err(mismatch("a list")),
            (Kind::Object(_) | Kind::Union(_), _) => Scalar::Json,
            (Kind::Enum(_) | Kind::Relation(_), _) => Scalar::String,
            (Kind::Scalar(scalar), _) => *scalar,
        };
        match (scalar, json) {
            (Scalar::Json, _) => Ok(Self::Json(Box::new(canonical_json(json.clone())))),
            (Scalar::Boolean, Json::Bool(flag)) => Ok(Self::Bool(*flag)),
            (Scalar::Int, _) => json.as_i64().map(Self::Int).ok_or_else(|| mismatch("Int")),
            (Scalar::Float, _) => Self::float(json.as_f64().ok_or_else(|| mismatch("Float"))?),
            (Scalar::BigInt | Scalar::BigDecimal, Json::Number(number)) => {
                Self::parse(scalar, &number.to_string())
            }
            (_, Json::String(text)) => Self::parse(scalar, text),
            _ => Err(mismatch(scalar.name())),
        }
    }

    /// Reads a scalar that is spelled as a string.
    pub fn parse(scalar: Scalar, text: &str) -> Result<Self, InvalidValue> {
        match scalar {
            Scalar::String => Ok(Self::text(text)),
            Scalar::BigInt => Decimal::parse_integer(text).map(Self::Decimal),
            Scalar::BigDecimal => Decimal::parse(text).map(Self::Decimal),
            Scalar::DateTime => DateTime::parse(text).map(Self::DateTime),
            Scalar::Bytes => parse_bytes(text).map(Self::Bytes),
            _ => Err(InvalidValue::expected(scalar.name(), Json::from(text))),
        }
    }
}

/// Floats are finite, so every value equals itself.
impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Null => {}
            Self::Bool(flag) => flag.hash(state),
            Self::Int(number) => number.hash(state),
            Self::Float(number) => number.to_bits().hash(state),
            Self::Decimal(number) => number.hash(state),
            Self::DateTime(time) => time.hash(state),
            Self::Text(text) => text.hash(state),
            Self::Bytes(bytes) => bytes.hash(state),
            Self::Json(json) => json.hash(state),
            Self::List(items) => items.hash(state),
        }
    }
}

/// Reads `0x` and an even number of hex digits.
pub fn parse_bytes(text: &str) -> Result<Box<[u8]>, InvalidValue> {
    (text.starts_with("0x").then(|| const_hex::decode(text).ok()).flatten())
        .map(Vec::into_boxed_slice)
        .ok_or_else(|| InvalidValue::expected("0x and an even number of hex digits", text))
}

/// One spelling for equal documents, the same on every store: sorted keys, `1` for `1.0`, no NUL.
pub fn canonical_json(json: Json) -> Json {
    let without_nul = |text: String| text.replace('\0', "\u{fffd}");
    match json {
        Json::String(text) => Json::String(without_nul(text)),
        Json::Number(number) => match number.as_f64() {
            Some(float) if float.fract() == 0.0 && float.abs() <= 2f64.powi(53) => (float as i64).into(),
            float => float.into(),
        },
        Json::Array(items) => items.into_iter().map(canonical_json).collect(),
        Json::Object(map) => {
            let mut map: serde_json::Map<_, _> =
                map.into_iter().map(|(key, item)| (without_nul(key), canonical_json(item))).collect();
            map.sort_keys();
            Json::Object(map)
        }
        other => other,
    }
}
