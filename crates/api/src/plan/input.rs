//! The values of arguments, from literals and variables alike.

use apollo_compiler::ast;
use apollo_compiler::executable::Field;
use apollo_compiler::response::JsonValue;
use chainwake_schema::{InvalidValue, Kind, Scalar, Value};
use serde_json::Value as Json;

use super::Planner;
use crate::error::{ApiError, Result};

/// Like JSON, but a number keeps all of its digits.
pub(super) enum Input<'a> {
    Null,
    Bool(bool),
    Number(String),
    Text(&'a str),
    List(Vec<Input<'a>>),
    Object(Vec<(&'a str, Input<'a>)>),
}

impl<'a> Planner<'a> {
    /// An argument that is given and not null.
    pub(super) fn argument(&self, field: &'a Field, name: &str) -> Option<Input<'a>> {
        self.input(field.specified_argument_by_name(name)?).filter(|input| !matches!(input, Input::Null))
    }

    /// `None` for a variable that was not set, which is as if nothing were written.
    pub(super) fn input(&self, value: &'a ast::Value) -> Option<Input<'a>> {
        Some(match value {
            ast::Value::Variable(name) => self.variables.get(name.as_str())?.into(),
            ast::Value::Null => Input::Null,
            ast::Value::Boolean(flag) => Input::Bool(*flag),
            ast::Value::Int(number) => Input::Number(number.as_str().into()),
            ast::Value::Float(number) => Input::Number(number.as_str().into()),
            ast::Value::String(text) => Input::Text(text),
            ast::Value::Enum(name) => Input::Text(name),
            ast::Value::List(items) => {
                Input::List(items.iter().map(|item| self.input(item).unwrap_or(Input::Null)).collect())
            }
            ast::Value::Object(fields) => Input::Object(
                fields.iter().filter_map(|(name, item)| Some((name.as_str(), self.input(item)?))).collect(),
            ),
        })
    }
}

impl<'a> From<&'a JsonValue> for Input<'a> {
    fn from(json: &'a JsonValue) -> Self {
        match json {
            JsonValue::Null => Self::Null,
            JsonValue::Bool(flag) => Self::Bool(*flag),
            JsonValue::Number(number) => Self::Number(number.to_string()),
            JsonValue::String(text) => Self::Text(text.as_str()),
            JsonValue::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            JsonValue::Object(map) => {
                Self::Object(map.iter().map(|(name, item)| (name.as_str(), item.into())).collect())
            }
        }
    }
}

impl Input<'_> {
    /// Where a list is wanted, one value is a list of one.
    pub(super) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            Self::Null => &[],
            single => std::slice::from_ref(single),
        }
    }

    pub(super) fn as_str(&self) -> &str {
        if let Self::Text(text) = self { text } else { "" }
    }

    /// The error names the argument.
    pub(super) fn value(&self, argument: &str, kind: &Kind) -> Result<Value> {
        let value = match (self, kind) {
            (Self::Number(digits), Kind::Scalar(scalar @ (Scalar::BigInt | Scalar::BigDecimal))) => {
                Value::parse(*scalar, digits)
            }
            _ => self.to_json().and_then(|json| Value::from_json(kind, &json)),
        };
        value.map_err(|cause| ApiError::invalid(format!("`{argument}`: {cause}")))
    }

    fn to_json(&self) -> Result<Json, InvalidValue> {
        Ok(match self {
            Self::Null => Json::Null,
            Self::Bool(flag) => (*flag).into(),
            Self::Number(digits) => {
                Json::Number(digits.parse().map_err(|_| InvalidValue::expected("a finite number", digits))?)
            }
            Self::Text(text) => (*text).into(),
            Self::List(items) => items.iter().map(Self::to_json).collect::<Result<_, _>>()?,
            Self::Object(fields) => {
                let fields = fields.iter().map(|(name, item)| Ok((name.to_string(), item.to_json()?)));
                Json::Object(fields.collect::<Result<_, InvalidValue>>()?)
            }
        })
    }
}
