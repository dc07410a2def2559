//! Writes the module `chainwake/model` from the schema.

use chainwake_schema::{Field, Schema, VARIANT_KEY};

/// On an entity's class and its prototype: the entity's position in the schema.
pub(crate) const ENTITY_KEY: &str = "$entity";

/// What every object has, and a field may also be called.
const INHERITED: &str =
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf";

/// A class for each entity and each JSON type, and an object for each enum.
///
/// It is safe to put the names into code: GraphQL allows only letters, digits and `_` in them.
/// Nothing global is named, since an entity may be called `Object`.
pub(crate) fn model_module(schema: &Schema) -> String {
    let mut code = String::from(
        "import { keepShapes as _keepShapes } from 'chainwake/shapes';
        const { assign: _assign, defineProperty: _define, freeze: _freeze, hasOwn: _hasOwn } = globalThis.Object;\n",
    );
    for (id, entity) in schema.iter() {
        code += &class(&entity.name, &entity.fields, "");
        for holder in ["", ".prototype"] {
            code += &format!("_define({}{holder}, '{ENTITY_KEY}', {{ value: {} }});\n", entity.name, id.0);
        }
    }
    for (position, object) in schema.objects.iter().enumerate() {
        let is_variant = schema.unions.iter().any(|union| union.variants.contains(&position));
        let tag =
            if is_variant { format!("this.{VARIANT_KEY} = '{}'; ", object.name) } else { String::new() };
        code += &class(&object.name, &object.fields, &tag);
    }
    for declared in &schema.enums {
        let values: String = declared.values.iter().map(|value| format!("{value}: '{value}', ")).collect();
        code += &format!("export const {} = _freeze({{ {values}}});\n", declared.name);
    }
    code
}

/// Copying each field by name is several times as fast as `Object.assign`. That is left for when a
/// field is missing, so that the store sees a misspelt one.
fn class(name: &str, fields: &[Field], first: &str) -> String {
    let copy = |Field { name, .. }: &Field| match INHERITED.split(' ').any(|inherited| inherited == name) {
        true => {
            format!("(this.{name} = _hasOwn(fields, '{name}') ? fields.{name} : undefined) === undefined")
        }
        false => format!("(this.{name} = fields.{name}) === undefined"),
    };
    let is_any_missing = fields.iter().map(copy).collect::<Vec<_>>().join(" | ");
    let copies = format!("if ({is_any_missing}) _assign(this, fields); ");
    let learn = format!("if (_new{name}) {{ _new{name} = false; _keepShapes(fields); _keepShapes(this); }}");
    format!(
        "let _new{name} = true;
        export class {name} {{ constructor(fields) {{ {first}if (fields) {{ {copies}{learn} }} }} }}\n"
    )
}
