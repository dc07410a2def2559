//! Turns rows into JavaScript values. Each is a copy that the handler is free to change.

use chainwake_schema::{EntityId, Kind, Row, Scalar, VARIANT_KEY, Value};
use rquickjs::{IntoJs, Object, Result, Value as Js};
use serde_json::Value as Json;

use super::Bridge;

impl<'js> Bridge<'js> {
    pub(super) fn instance(&self, entity: EntityId, row: &Row) -> Result<Object<'js>> {
        let object = Object::new_proto(self.ctx.clone(), Some(&self.linked().prototypes[entity.0]))?;
        for ((key, field), value) in
            self.field_keys[entity.0].iter().zip(&self.schema()[entity].fields).zip(&**row)
        {
            object.set(key.clone(), self.js_value(&field.ty.kind, value)?)?;
        }
        Ok(object)
    }

    fn js_value(&self, kind: &Kind, value: &Value) -> Result<Js<'js>> {
        let ctx = &self.ctx;
        match (value, kind) {
            (Value::Text(id), Kind::Relation(entity)) => {
                let reference = Object::new(ctx.clone())?;
                reference.set(self.field_keys[entity.0][0].clone(), id.as_str())?;
                Ok(reference.into_value())
            }
            (Value::Text(text), _) => text.as_str().into_js(ctx),
            (Value::Decimal(number), Kind::Scalar(Scalar::BigDecimal)) => {
                self.linked().big_decimal.call((number.as_str(),))
            }
            (Value::Decimal(number), _) => match number.as_str().parse() {
                Ok(small) => Js::new_big_int(ctx.clone(), small),
                Err(_) => self.big_int.call((number.as_str(),)),
            },
            (Value::Bool(flag), _) => flag.into_js(ctx),
            (Value::Int(number), _) => Ok(Js::new_number(ctx.clone(), *number as f64)),
            (Value::Float(number), _) => number.into_js(ctx),
            (Value::DateTime(time), _) => self.date.construct(((time.micros() / 1000) as f64,)),
            (Value::Bytes(bytes), _) => const_hex::encode_prefixed(bytes).into_js(ctx),
            (Value::List(items), Kind::List(item)) => {
                self.array(items.iter().map(|value| self.js_value(&item.kind, value)))
            }
            (Value::Json(json), Kind::Object(_) | Kind::Union(_)) => self.typed_json(kind, json),
            (Value::Json(json), _) => ctx.json_parse(json.to_string()),
            (Value::Null | Value::List(_), _) => Ok(Js::new_null(ctx.clone())),
        }
    }

    fn typed_json(&self, kind: &Kind, json: &Json) -> Result<Js<'js>> {
        let object = Object::new(self.ctx.clone())?;
        let Some(declared) = self.schema().object_of(kind, json) else {
            return self.throw("stored JSON names no known variant");
        };
        if let Kind::Union(_) = kind {
            object.set(VARIANT_KEY, declared.name.as_str())?;
        }
        for field in &declared.fields {
            let value = Value::from_json(&field.ty.kind, &json[&field.name]);
            let value = value.or_else(|cause| {
                self.throw(format!("the stored {}.{}: {cause}", declared.name, field.name))
            })?;
            object.set(&field.name, self.js_value(&field.ty.kind, &value)?)?;
        }
        Ok(object.into_value())
    }
}
