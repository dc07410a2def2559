//! Writes the API's schema from the entities.

use chainwake_schema::names::plural;
use chainwake_schema::{Entity, Field, Kind, Lookup, Scalar, Schema};

use crate::roots::{Form, MEASURES, RootField, Roots, measure_kind};
use crate::{Access, status};

const COMPARISONS: [&str; 4] = ["gt", "gte", "lt", "lte"];
const SUBSTRINGS: [&str; 4] = ["contains", "containsInsensitive", "startsWith", "endsWith"];
const DIRECTIONS: [&str; 6] =
    ["ASC", "DESC", "ASC_NULLS_FIRST", "ASC_NULLS_LAST", "DESC_NULLS_FIRST", "DESC_NULLS_LAST"];

pub(crate) fn api_schema(schema: &Schema, roots: &Roots, access: Access) -> String {
    let mut sdl = Sdl { schema, access, text: String::new() };
    sdl.text += "scalar DateTime scalar BigInt scalar BigDecimal scalar Bytes scalar JSON
        type PageInfo { hasNextPage: Boolean! hasPreviousPage: Boolean! startCursor: String! endCursor: String! }\n";
    sdl.text += &status::types(access);
    sdl.add_declared_types();
    schema
        .entities
        .iter()
        .filter(|entity| access.sees(entity.private))
        .for_each(|entity| sdl.add_entity(entity));
    let fields: Vec<_> = roots.iter().map(|(name, root)| root_field(name, root)).collect();
    sdl.add("type Query", fields.clone());
    sdl.add("type Subscription", fields);
    sdl.text
}

struct Sdl<'a> {
    schema: &'a Schema,
    access: Access,
    text: String,
}

/// A JSON string is also a GraphQL string.
fn described(description: &Option<String>, definition: String) -> String {
    description
        .as_deref()
        .map_or_else(|| definition.clone(), |text| format!("{} {definition}", serde_json::Value::from(text)))
}

fn type_header(name: &str, interfaces: &[String]) -> String {
    format!(
        "type {name}{}{}",
        if interfaces.is_empty() { "" } else { " implements " },
        interfaces.join(" & ")
    )
}

fn list(field: &str, of: &str) -> String {
    format!("{field}(where: {of}WhereInput, orderBy: [{of}OrderByInput!], offset: Int, limit: Int): [{of}!]!")
}

fn root_field(name: &str, RootField { form, ty, .. }: &RootField) -> String {
    match form {
        Form::List => list(name, ty),
        Form::ById => format!("{name}(id: String!): {ty}"),
        Form::Connection => {
            format!(
                "{name}(orderBy: [{ty}OrderByInput!]!, after: String, first: Int, where: {ty}WhereInput): {}Connection!",
                plural(ty)
            )
        }
        Form::Aggregate => format!(
            "{name}(where: {ty}WhereInput, groupBy: [{ty}GroupByInput!], orderBy: [{ty}AggregateOrderByInput!], offset: Int, limit: Int): [{ty}Aggregate!]!"
        ),
        Form::SquidStatus => format!("{name}: SquidStatus"),
        Form::Transaction => format!("{name}(chain: String!, hash: String!): {ty}!"),
        Form::ChainStatus => format!("{name}: [ChainStatus!]!"),
    }
}

impl Sdl<'_> {
    fn add(&mut self, header: &str, members: impl IntoIterator<Item = String>) {
        self.text +=
            &format!("{header} {{\n  {}\n}}\n", members.into_iter().collect::<Vec<_>>().join("\n  "));
    }

    /// What is left out of the schema cannot be selected, filtered, sorted, summed or subscribed to.
    fn visible<'a>(&self, fields: &'a [Field]) -> impl Iterator<Item = &'a Field> + use<'a> {
        let access = self.access;
        fields.iter().filter(move |field| access.sees(field.private))
    }

    fn outputs(&self, fields: &[Field]) -> Vec<String> {
        let output = |field: &Field| {
            described(&field.description, format!("{}: {}", field.name, self.schema.type_name(&field.ty)))
        };
        self.visible(fields).map(output).collect()
    }

    fn add_declared_types(&mut self) {
        let schema = self.schema;
        for declared in &schema.enums {
            self.add(&format!("enum {}", declared.name), declared.values.clone());
        }
        for interface in &schema.interfaces {
            self.add(&format!("interface {}", interface.name), self.outputs(&interface.fields));
            if interface.is_queryable {
                let keys = [self.sort_keys(&interface.fields, true), vec!["_type".into()]].concat();
                self.add_listing_types(&interface.name, self.filters(&interface.fields), &keys);
            }
        }
        for object in &schema.objects {
            self.add(
                &described(&object.description, type_header(&object.name, &object.interfaces)),
                self.outputs(&object.fields),
            );
            self.add(&format!("input {}WhereInput", object.name), self.filters(&object.fields));
        }
        for union in &schema.unions {
            let variants: Vec<_> =
                union.variants.iter().map(|variant| &*schema.objects[*variant].name).collect();
            self.text += &format!("union {} = {}\n", union.name, variants.join(" | "));
            self.add(&format!("input {}WhereInput", union.name), self.filters(&union.fields));
        }
    }

    fn add_entity(&mut self, entity: &Entity) {
        let (schema, name) = (self.schema, &entity.name);
        let mut outputs = self.outputs(&entity.fields);
        let mut filters = self.filters(&entity.fields);
        let mut keys = self.sort_keys(&entity.fields, true);
        for Lookup { name, entity, many, description, .. } in
            entity.lookups.iter().filter(|it| self.access.sees(it.private))
        {
            let of = &schema[*entity].name;
            outputs
                .push(described(description, if *many { list(name, of) } else { format!("{name}: {of}") }));
            if *many {
                filters.extend(
                    ["every", "some", "none"]
                        .map(|quantifier| format!("{name}_{quantifier}: {of}WhereInput")),
                );
            } else {
                filters.extend(self.filters_of(name, &Kind::Relation(*entity)));
                keys.extend(self.sort_keys_of(name, &Kind::Relation(*entity), true));
            }
        }
        self.add(&described(&entity.description, type_header(name, &entity.interfaces)), outputs);
        self.add_listing_types(name, filters, &keys);
        self.add_aggregate_types(entity);
    }

    fn add_aggregate_types(&mut self, entity: &Entity) {
        let (name, mut outputs, mut keys) =
            (&entity.name, vec!["count: Int!".to_owned()], vec!["count".to_owned()]);
        for (measure, suffix) in MEASURES {
            let measured = self
                .visible(&entity.fields)
                .filter_map(|field| Some((&field.name, measure_kind(measure, &field.ty.kind)?)));
            let (names, fields): (Vec<_>, Vec<_>) = measured
                .map(|(name, kind)| (name.clone(), format!("{name}: {}", self.schema.kind_name(&kind))))
                .unzip();
            if measure == "key" {
                self.add(
                    &format!("enum {name}GroupByInput"),
                    names.iter().filter(|name| !["true", "false", "null"].contains(&name.as_str())).cloned(),
                );
            }
            if !names.is_empty() {
                self.add(&format!("type {name}Aggregate{suffix}"), fields);
                outputs.push(format!("{measure}: {name}Aggregate{suffix}!"));
                keys.extend(names.iter().map(|field| format!("{measure}_{field}")));
            }
        }
        self.add(&format!("type {name}Aggregate"), outputs);
        self.add(
            &format!("enum {name}AggregateOrderByInput"),
            keys.iter().flat_map(|key| [format!("{key}_ASC"), format!("{key}_DESC")]),
        );
    }

    fn add_listing_types(&mut self, name: &str, mut filters: Vec<String>, keys: &[String]) {
        filters.extend(["AND", "OR", "NOT"].map(|operator| format!("{operator}: [{name}WhereInput!]")));
        self.add(&format!("input {name}WhereInput"), filters);
        let directed = keys.iter().flat_map(|key| DIRECTIONS.map(|direction| format!("{key}_{direction}")));
        self.add(&format!("enum {name}OrderByInput"), directed);
        self.text += &format!(
            "type {}Connection {{ edges: [{name}Edge!]! pageInfo: PageInfo! totalCount: Int! }}
            type {name}Edge {{ node: {name}! cursor: String! }}\n",
            plural(name)
        );
    }

    fn filters(&self, fields: &[Field]) -> Vec<String> {
        self.visible(fields).flat_map(|field| self.filters_of(&field.name, &field.ty.kind)).collect()
    }

    fn filters_of(&self, name: &str, kind: &Kind) -> Vec<String> {
        let ty = self.schema.kind_name(kind);
        let mut filters = vec![format!("{name}_isNull: Boolean")];
        let mut add = |operators: &[&str], prefixes: &[&str], ty: &str| {
            for operator in operators {
                filters.extend(prefixes.iter().map(|prefix| format!("{name}_{prefix}{operator}: {ty}")));
            }
        };
        let (plain, both) = (&[""][..], &["", "not_"][..]);
        match kind {
            Kind::List(_) if kind.flat_items().is_some() => {
                add(&["containsAll", "containsAny", "containsNone"], plain, &ty)
            }
            Kind::List(_) => {}
            Kind::Object(_) | Kind::Union(_) | Kind::Relation(_) => {
                filters.push(format!("{name}: {ty}WhereInput"))
            }
            Kind::Scalar(Scalar::Boolean | Scalar::Bytes) => add(&["eq"], both, &ty),
            Kind::Scalar(Scalar::Json) => {
                add(&["eq"], both, &ty);
                add(&["jsonContains", "jsonHasKey"], plain, &ty);
            }
            Kind::Enum(_) | Kind::Scalar(_) => {
                add(&["eq"], both, &ty);
                add(if matches!(kind, Kind::Scalar(_)) { &COMPARISONS } else { &[] }, plain, &ty);
                add(&["in"], both, &format!("[{ty}!]"));
                add(if *kind == Kind::TEXT { &SUBSTRINGS } else { &[] }, both, &ty);
            }
        }
        filters
    }

    /// An order reaches one relation or one JSON object deep.
    fn sort_keys(&self, fields: &[Field], may_descend: bool) -> Vec<String> {
        self.visible(fields)
            .flat_map(|field| self.sort_keys_of(&field.name, &field.ty.kind, may_descend))
            .collect()
    }

    fn sort_keys_of(&self, name: &str, kind: &Kind, may_descend: bool) -> Vec<String> {
        let inner = match kind {
            Kind::Relation(entity) => &self.schema[*entity].fields,
            kind if kind.is_ordered() => return vec![name.to_owned()],
            kind => self.schema.properties(kind),
        };
        self.sort_keys(if may_descend { inner } else { &[] }, false)
            .iter()
            .map(|key| format!("{name}_{key}"))
            .collect()
    }
}
