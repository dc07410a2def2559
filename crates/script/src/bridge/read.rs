//! Turns JavaScript values into the values of fields, and refuses those that do not fit.

use chainwake_schema::names::{close_suggestion, suggestion};
use chainwake_schema::{
    DateTime, Decimal, Field, InvalidValue, Kind, Scalar, Type, VARIANT_KEY, Value, canonical_json,
};
use rquickjs::convert::Coerced;
use rquickjs::function::This;
use rquickjs::{Object, Value as Js};
use serde_json::Value as Json;

use super::Bridge;

/// JSON inside typed JSON stays within the 128 levels that can be read back. It also ends the walk
/// through an object that contains itself.
const MAX_DEPTH: usize = 48;

/// A property this like a field is taken for a slip. Others, as from `...event.args`, are ignored.
const LIKENESS_OF_A_TYPO: f64 = 0.75;

/// Why a value could not be read.
pub(super) enum Unfit {
    /// The path inside the field, and the cause.
    Invalid(String, InvalidValue),
    /// A getter threw.
    Thrown(rquickjs::Error),
}

type Result<T> = std::result::Result<T, Unfit>;

impl From<InvalidValue> for Unfit {
    fn from(cause: InvalidValue) -> Self {
        Self::Invalid(String::new(), cause)
    }
}

impl From<rquickjs::Error> for Unfit {
    fn from(error: rquickjs::Error) -> Self {
        Self::Thrown(error)
    }
}

impl Unfit {
    fn inside(self, step: impl FnOnce() -> String) -> Self {
        if let Self::Invalid(path, cause) = self { Self::Invalid(step() + &path, cause) } else { self }
    }
}

/// Lends a string's text. A lone surrogate becomes U+FFFD.
pub(super) fn with_text<T>(
    string: &rquickjs::String<'_>,
    take: impl FnOnce(&str) -> T,
) -> rquickjs::Result<T> {
    match string.clone().to_cstring()?.validate() {
        Ok(text) => Ok(take(&text)),
        Err(_) => Ok(take(&string.to_string_lossy()?)),
    }
}

/// Says so if this property is no field but nearly one, since its value would be lost.
pub(super) fn misspelling(key: &str, fields: &[Field]) -> Option<String> {
    let names = fields.iter().map(|field| &*field.name);
    if names.clone().any(|name| name == key) {
        return None;
    }
    close_suggestion(key, names, LIKENESS_OF_A_TYPO).map(|hint| format!("there is no field {key:?}{hint}"))
}

impl<'js> Bridge<'js> {
    /// Throws an error that names the entity and the field.
    pub(super) fn field_value(
        &self,
        entity: &str,
        field: &str,
        kind: &Kind,
        js: &Js<'js>,
    ) -> rquickjs::Result<Value> {
        self.value(kind, js, 0).or_else(|unfit| match unfit {
            Unfit::Invalid(path, cause) => self.throw(format!("{entity}.{field}{path}: {cause}")),
            Unfit::Thrown(error) => Err(error),
        })
    }

    fn nested(&self, ty: &Type, js: &Js<'js>, depth: usize) -> Result<Value> {
        match self.value(&ty.kind, js, depth + 1)? {
            Value::Null if !ty.nullable => Err(InvalidValue("a value is required".into()).into()),
            value => Ok(value),
        }
    }

    fn value(&self, kind: &Kind, js: &Js<'js>, depth: usize) -> Result<Value> {
        if js.is_null() || js.is_undefined() {
            return Ok(Value::Null);
        }
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        let schema = self.schema();
        match (kind, js.as_string(), js.as_object()) {
            (Kind::Scalar(scalar), ..) => self.scalar(*scalar, js),
            (Kind::Relation(_), Some(id), _) => Ok(with_text(id, Value::text)?),
            (Kind::Relation(entity), _, Some(row)) => {
                let id: Js = row.get(self.field_keys[entity.0][0].clone())?;
                match (id.as_string(), self.entity_of(js)?) {
                    (Some(id), class) if class.is_none_or(|class| class == *entity) => {
                        Ok(with_text(id, Value::text)?)
                    }
                    _ => Err(mismatch(&format!("a {}, its id or {{ id }}", schema[*entity].name), js)),
                }
            }
            (Kind::Enum(position), Some(name), _) => {
                let (declared, name) = (&schema.enums[*position], with_text(name, Value::text)?);
                if declared.values.iter().any(|value| value == name.as_str()) {
                    return Ok(name);
                }
                let hint = suggestion(name.as_str(), declared.values.iter().map(String::as_str));
                Err(InvalidValue(format!(
                    "{}{hint}",
                    InvalidValue::expected(&format!("a {}", declared.name), name.as_str())
                ))
                .into())
            }
            (Kind::List(item), _, Some(list)) if list.is_array() => {
                let items = js.as_array().into_iter().flat_map(|array| array.iter::<Js>()).enumerate();
                let items = items.map(|(at, js)| {
                    self.nested(item, &js?, depth).map_err(|unfit| unfit.inside(|| format!("[{at}]")))
                });
                items.collect::<Result<_>>().map(Value::List)
            }
            (Kind::Object(position), _, Some(object)) => {
                self.object(&schema.objects[*position].fields, None, object, depth)
            }
            (Kind::Union(union), _, Some(object)) => {
                let name: Js = object.get(VARIANT_KEY)?;
                let variant =
                    name.as_string().and_then(|name| schema.variant(*union, &name.to_string().ok()?));
                let unknown = || {
                    mismatch(&format!("a variant of {}", schema.kind_name(kind)), &name)
                        .inside(|| format!(".{VARIANT_KEY}"))
                };
                variant
                    .ok_or_else(unknown)
                    .and_then(|variant| self.object(&variant.fields, Some(&variant.name), object, depth))
            }
            _ => Err(mismatch(&schema.kind_name(kind), js)),
        }
    }

    /// Nulls are left out, so that a missing property and a null one are stored alike.
    fn object(
        &self,
        fields: &[Field],
        variant: Option<&str>,
        object: &Object<'js>,
        depth: usize,
    ) -> Result<Value> {
        let mut json: serde_json::Map<_, _> =
            variant.map(|name| (VARIANT_KEY.to_owned(), name.into())).into_iter().collect();
        for key in object.keys::<String>() {
            misspelling(&key?, fields).map_or(Ok(()), |cause| Err(InvalidValue(cause)))?;
        }
        for field in fields {
            let value = self.nested(&field.ty, &object.get(&field.name)?, depth);
            match value.map_err(|unfit| unfit.inside(|| format!(".{}", field.name)))? {
                Value::Null => {}
                value => drop(json.insert(field.name.clone(), value.to_json())),
            }
        }
        json.sort_keys();
        Ok(Value::Json(Box::new(json.into())))
    }

    fn scalar(&self, scalar: Scalar, js: &Js<'js>) -> Result<Value> {
        let digits = |parse: fn(&str) -> std::result::Result<Decimal, InvalidValue>| {
            Ok(Value::Decimal(with_text(&js.get::<Coerced<rquickjs::String>>()?.0, parse)??))
        };
        let integer = js.as_number().filter(|number| number.fract() == 0.0 && number.abs() < 2f64.powi(53));
        match (scalar, js.as_string()) {
            (Scalar::String, Some(text)) => Ok(with_text(text, Value::text)?),
            (Scalar::Bytes | Scalar::BigDecimal, Some(text)) => {
                Ok(with_text(text, |text| Value::parse(scalar, text))??)
            }
            (Scalar::BigInt | Scalar::BigDecimal, _) if js.is_big_int() || integer.is_some() => {
                digits(Decimal::parse_integer)
            }
            (Scalar::BigInt, _) => Err(mismatch("a bigint", js)),
            (Scalar::BigDecimal, _)
                if js.as_object().is_some_and(|number| number.is_instance_of(&self.linked().big_decimal)) =>
            {
                digits(Decimal::parse)
            }
            (Scalar::BigDecimal, _) => Err(mismatch("a BigDecimal or a string", js)),
            (Scalar::Int, _) => (integer.and_then(|number| i32::try_from(number as i64).ok()))
                .map(|number| Value::Int(number.into()))
                .ok_or_else(|| mismatch("a whole number of 32 bits (BigInt holds larger ones)", js)),
            (Scalar::Float, _) => Ok(Value::float(js.as_number().ok_or_else(|| mismatch("a number", js))?)?),
            (Scalar::Boolean, _) => js.as_bool().map(Value::Bool).ok_or_else(|| mismatch("a boolean", js)),
            (Scalar::DateTime, _) => match self.get_time.call::<_, f64>((This(js.clone()),)) {
                Ok(millis) if millis.is_finite() => {
                    Ok(Value::DateTime(DateTime::from_micros((millis as i64).saturating_mul(1000))?))
                }
                _ => {
                    self.ctx.catch();
                    Err(mismatch("a valid Date", js))
                }
            },
            (Scalar::Json, _) => self.json(js),
            (Scalar::String, None) => Err(mismatch("a string", js)),
            (Scalar::Bytes, None) => Err(mismatch("a 0x string", js)),
        }
    }

    fn json(&self, js: &Js<'js>) -> Result<Value> {
        let invalid = |cause: String| Unfit::from(InvalidValue(format!("it is not JSON: {cause}")));
        let text = match self.ctx.json_stringify(js) {
            Ok(text) => text.ok_or_else(|| mismatch("JSON", js))?.to_string()?,
            Err(_) => return Err(invalid(self.ctx.catch().get::<Coerced<String>>()?.0)),
        };
        let json: Json = serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))?;
        if depth_of(&json) > MAX_DEPTH {
            return Err(too_deep());
        }
        Ok(if json.is_null() { Value::Null } else { Value::Json(Box::new(canonical_json(json))) })
    }
}

fn depth_of(json: &Json) -> usize {
    let items = json
        .as_array()
        .into_iter()
        .flatten()
        .chain(json.as_object().into_iter().flat_map(|map| map.values()));
    items.map(|item| 1 + depth_of(item)).max().unwrap_or(0)
}

fn too_deep() -> Unfit {
    InvalidValue(format!("it is nested more than {MAX_DEPTH} deep")).into()
}

fn mismatch(wanted: &str, js: &Js<'_>) -> Unfit {
    let text = || js.get::<Coerced<String>>().map(|text| text.0).unwrap_or_default();
    let found = match js.type_of() {
        rquickjs::Type::String => format!("{:?}", text()),
        rquickjs::Type::BigInt => text() + "n",
        _ if js.is_object() || js.is_symbol() => js.type_name().to_owned(),
        _ => text(),
    };
    InvalidValue::expected(wanted, found).into()
}
