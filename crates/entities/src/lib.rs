//! The macro that gives handlers in Rust the types of their schema.

use std::path::Path;

use chainwake_schema::names::snake_case;
use chainwake_schema::{Field, Kind, Scalar, Schema, Type, VARIANT_KEY};
use proc_macro::TokenStream;

const ATTRIBUTES: &str = "#[derive(Clone, Debug, PartialEq)] #[allow(missing_docs, non_camel_case_types, unreachable_pub, clippy::all)]";
const SUPPORT: &str = "::chainwake::macro_support";

/// Declares a type for each entity, JSON type, union and enum of a schema, and its text as `SCHEMA`.
///
/// The path starts at the crate's folder: `entities!("schema.graphql");`. Fields are in snake case,
/// and a relation is the id of its row.
#[proc_macro]
pub fn entities(path: TokenStream) -> TokenStream {
    let code = generate(path.to_string().trim_matches('"'))
        .unwrap_or_else(|cause| format!("compile_error!({cause:?});"));
    code.parse().expect("a schema's names are letters and digits")
}

fn generate(file: &str) -> Result<String, String> {
    let path = Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join(file);
    let text =
        std::fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let schema = Schema::parse(&text).map_err(|error| format!("{file}:{error}"))?;
    // Included, so that a change of the file makes Cargo run this again.
    let mut code =
        format!("#[allow(missing_docs, unreachable_pub)] pub const SCHEMA: &str = include_str!({path:?});");
    for (id, entity) in schema.iter() {
        let (name, fields) = (&entity.name, &entity.fields);
        let values = each(fields, |_, field, _| format!("::chainwake::Stored::to_value(&self.{field})?,"));
        let reads = each(fields, |at, field, _| {
            format!("{field}: ::chainwake::Stored::from_value(row.get({at})?)?,")
        });
        code += &structure(&schema, name, fields, false);
        code += &format!(
            "impl ::chainwake::Entity for {name} {{
                const NAME: &'static str = {name:?};
                const POSITION: usize = {};
                fn to_row(&self) -> ::std::result::Result<{SUPPORT}::Row, {SUPPORT}::InvalidValue> {{ Ok([{values}].into()) }}
                fn from_row(row: &[{SUPPORT}::Value]) -> ::std::option::Option<Self> {{ Some(Self {{ {reads} }}) }}
            }}",
            id.0
        );
    }
    for object in &schema.objects {
        let (name, fields) = (&object.name, &object.fields);
        let reads = each(fields, |_, field, key| format!("{field}: {SUPPORT}::property(value, {key:?})?,"));
        code += &structure(&schema, name, fields, true);
        code +=
            &stored(name, "JSON", &object_value("self", fields, ""), &format!("Some(Self {{ {reads} }})"));
    }
    for union in &schema.unions {
        let (mut variants, mut writes, mut reads) = (String::new(), String::new(), String::new());
        for object in union.variants.iter().map(|position| &schema.objects[*position]) {
            let (name, tag) =
                (&object.name, format!("({VARIANT_KEY:?}, {SUPPORT}::Value::text({:?})),", object.name));
            variants += &format!("{name}({name}),");
            writes += &format!("Self::{name}(variant) => {},", object_value("variant", &object.fields, &tag));
            reads += &format!("{name:?} => ::chainwake::Stored::from_value(value).map(Self::{name}),");
        }
        let tag = format!("{SUPPORT}::property::<::std::string::String>(value, {VARIANT_KEY:?})?");
        code += &format!("{ATTRIBUTES} pub enum {} {{ {variants} }}", union.name);
        code += &stored(
            &union.name,
            "JSON",
            &format!("match self {{ {writes} }}"),
            &format!("match &*{tag} {{ {reads} _ => None }}"),
        );
    }
    for declared in &schema.enums {
        let all = |write: fn(String, &String) -> String| {
            declared.values.iter().map(|it| write(identifier(it), it)).collect::<String>()
        };
        let (writes, reads) = (
            all(|it, text| format!("Self::{it} => {text:?},")),
            all(|it, text| format!("{text:?} => Some(Self::{it}),")),
        );
        code += &format!(
            "{ATTRIBUTES} #[derive(Copy, Eq, Hash)] pub enum {} {{ {} }}",
            declared.name,
            all(|it, _| it + ",")
        );
        let (write, read) = (
            format!("{SUPPORT}::Value::text(match self {{ {writes} }})"),
            format!("match value.as_str() {{ {reads} _ => None }}"),
        );
        code += &stored(&declared.name, "TEXT", &write, &read);
    }
    Ok(code)
}

fn identifier(name: &str) -> String {
    if ["self", "Self", "super", "crate", "_"].contains(&name) {
        format!("{name}_")
    } else {
        format!("r#{name}")
    }
}

/// Joins a text for each field, given its position, its name in Rust and its name in the schema.
fn each(fields: &[Field], write: impl Fn(usize, String, &str) -> String) -> String {
    fields
        .iter()
        .enumerate()
        .map(|(at, field)| write(at, identifier(&snake_case(&field.name)), &field.name))
        .collect()
}

fn structure(schema: &Schema, name: &str, fields: &[Field], may_contain_itself: bool) -> String {
    let members = each(fields, |at, field, _| {
        format!("pub {field}: {},", rust_type(schema, &fields[at].ty, may_contain_itself))
    });
    format!("{ATTRIBUTES} pub struct {name} {{ {members} }}")
}

fn object_value(owner: &str, fields: &[Field], first: &str) -> String {
    let values =
        each(fields, |_, field, key| format!("({key:?}, ::chainwake::Stored::to_value(&{owner}.{field})?),"));
    format!("{SUPPORT}::object(::std::vec![{first}{values}])")
}

fn stored(name: &str, kind: &str, write: &str, read: &str) -> String {
    format!(
        "impl ::chainwake::Stored for {name} {{
            fn kind() -> {SUPPORT}::Kind {{ {SUPPORT}::Kind::{kind} }}
            fn to_value(&self) -> ::std::result::Result<{SUPPORT}::Value, {SUPPORT}::InvalidValue> {{ Ok({write}) }}
            fn from_value(value: &{SUPPORT}::Value) -> ::std::option::Option<Self> {{ {read} }}
        }}"
    )
}

fn rust_type(schema: &Schema, ty: &Type, boxes_objects: bool) -> String {
    let name = match &ty.kind {
        Kind::Scalar(Scalar::String) | Kind::Relation(_) => "::std::string::String".into(),
        Kind::Scalar(Scalar::Int) => "i32".into(),
        Kind::Scalar(Scalar::Float) => "f64".into(),
        Kind::Scalar(Scalar::Boolean) => "bool".into(),
        Kind::Scalar(Scalar::Bytes) => format!("{SUPPORT}::Bytes"),
        Kind::Scalar(Scalar::Json) => format!("{SUPPORT}::Json"),
        Kind::Scalar(scalar) => format!("::chainwake::{}", scalar.name()),
        Kind::List(item) => format!("::std::vec::Vec<{}>", rust_type(schema, item, false)),
        Kind::Object(_) | Kind::Union(_) if boxes_objects => {
            format!("::std::boxed::Box<{}>", schema.kind_name(&ty.kind))
        }
        named => schema.kind_name(named),
    };
    if ty.nullable { format!("::std::option::Option<{name}>") } else { name }
}
