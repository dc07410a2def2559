//! Reads `schema.graphql`.

mod entity;

use std::collections::HashMap;

use apollo_compiler::ast::{self, Definition, FieldDefinition};
use apollo_compiler::parser::{SourceMap, SourceSpan};
use apollo_compiler::validation::DiagnosticList;
use apollo_compiler::{Name, Node};

use crate::names::{snake_case, suggestion};
use crate::{EntityId, Enum, Field, Interface, Kind, Object, Scalar, Schema, Type, Union, VARIANT_KEY};

/// The schema language's own scalars and directives. GraphQL's validation checks their uses.
const PRELUDE: &str = "
    scalar DateTime scalar BigInt scalar BigDecimal scalar Bytes scalar JSON
    directive @entity(queryName: String, listQueryName: String) on OBJECT
    directive @index(fields: [String!], name: String, unique: Boolean) repeatable on OBJECT | FIELD_DEFINITION
    directive @unique on FIELD_DEFINITION
    directive @derivedFrom(field: String!) on FIELD_DEFINITION
    directive @private on OBJECT | FIELD_DEFINITION
    directive @query on INTERFACE
    directive @fulltext(query: String!) on FIELD_DEFINITION
    directive @cardinality(value: Int!) on OBJECT | FIELD_DEFINITION
    directive @byteWeight(value: Float!) on FIELD_DEFINITION
    type Query { _: Int }";

/// A fault in a schema, and where it is.
#[derive(Debug, thiserror::Error)]
#[error("{line}:{column}: {message}")]
pub struct SchemaError {
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1.
    pub column: usize,
    /// The cause.
    pub message: String,
}

type Result<T> = std::result::Result<T, SchemaError>;

impl Schema {
    /// Reads a schema in Subsquid's dialect.
    pub fn parse(text: &str) -> Result<Self> {
        let document =
            ast::Document::parse(text, "schema").map_err(|invalid| first_error(&invalid.errors))?;
        let mut parser = Parser { sources: &document.sources, kinds: HashMap::new() };
        parser.declare_names(&document)?;
        let mut schema = parser.define_types(&document)?;
        schema.spread_privacy();
        // Last, because the checks above word the common mistakes better.
        let whole = apollo_compiler::Schema::builder().parse(PRELUDE, "prelude").add_ast(&document).build();
        whole.and_then(apollo_compiler::Schema::validate).map_err(|invalid| first_error(&invalid.errors))?;
        if schema.entities.is_empty() {
            return Err(parser.error(None, "the schema has no type marked `@entity`".into()));
        }
        Ok(schema)
    }
}

fn first_error(errors: &DiagnosticList) -> SchemaError {
    let first = errors.iter().next();
    let start = first.as_ref().and_then(|diagnostic| diagnostic.line_column_range()).map(|range| range.start);
    SchemaError {
        line: start.map_or(1, |start| start.line),
        column: start.map_or(1, |start| start.column),
        message: first.map_or_else(String::new, |diagnostic| diagnostic.error.to_string()),
    }
}

struct Parser<'a> {
    sources: &'a SourceMap,
    kinds: HashMap<&'a str, Kind>,
}

impl<'a> Parser<'a> {
    fn error(&self, at: Option<SourceSpan>, message: String) -> SchemaError {
        let start = at.and_then(|span| span.line_column(self.sources));
        SchemaError { line: start.map_or(1, |at| at.line), column: start.map_or(1, |at| at.column), message }
    }

    fn declare_names(&mut self, document: &'a ast::Document) -> Result<()> {
        self.kinds.extend(Scalar::NAMED.map(|(name, scalar)| (name, Kind::Scalar(scalar))));
        let (mut entities, mut objects, mut unions, mut enums) = (0, 0, 0, 0);
        let next = |count: &mut usize| std::mem::replace(count, *count + 1);
        for definition in &document.definitions {
            let (name, kind) = match definition {
                Definition::ObjectTypeDefinition(ty) if ty.directives.has("entity") => {
                    (&ty.name, Some(Kind::Relation(EntityId(next(&mut entities)))))
                }
                Definition::ObjectTypeDefinition(ty) => (&ty.name, Some(Kind::Object(next(&mut objects)))),
                Definition::UnionTypeDefinition(ty) => (&ty.name, Some(Kind::Union(next(&mut unions)))),
                Definition::EnumTypeDefinition(ty) => (&ty.name, Some(Kind::Enum(next(&mut enums)))),
                Definition::InterfaceTypeDefinition(ty) => (&ty.name, None),
                other => {
                    let message = "a schema holds only `type`, `enum`, `union` and `interface` definitions";
                    return Err(self.error(other.location(), message.into()));
                }
            };
            self.check_name(name, "type", char::is_ascii_uppercase, "an upper-case")?;
            let is_reserved = ["Query", "Mutation", "Subscription"].contains(&name.as_str());
            if is_reserved || kind.is_some_and(|kind| self.kinds.insert(name, kind).is_some()) {
                return Err(self.error(name.location(), format!("the name `{name}` is already taken")));
            }
        }
        Ok(())
    }

    fn check_name(&self, name: &Name, what: &str, starts_well: fn(&char) -> bool, case: &str) -> Result<()> {
        if name.starts_with(|first| starts_well(&first)) && !name.contains('_') {
            return Ok(());
        }
        let message =
            format!("the {what} name `{name}` must start with {case} letter and hold no underscore");
        Err(self.error(name.location(), message))
    }

    fn define_types(&self, document: &ast::Document) -> Result<Schema> {
        let mut schema = Schema::default();
        let (mut entities, mut unions) = (Vec::new(), Vec::new());
        for definition in &document.definitions {
            match definition {
                Definition::ObjectTypeDefinition(ty) if ty.directives.has("entity") => entities.push(&**ty),
                Definition::ObjectTypeDefinition(ty) if ty.directives.has("private") => {
                    return Err(
                        self.error(ty.name.location(), "`@private` works on an entity or a field".into())
                    );
                }
                Definition::ObjectTypeDefinition(ty) => schema.objects.push(Object {
                    name: ty.name.to_string(),
                    fields: ty.fields.iter().map(|field| self.property(field)).collect::<Result<_>>()?,
                    interfaces: ty.implements_interfaces.iter().map(Name::to_string).collect(),
                    description: ty.description.as_deref().map(str::to_owned),
                }),
                Definition::InterfaceTypeDefinition(ty) => schema.interfaces.push(Interface {
                    is_queryable: ty.directives.has("query"),
                    name: ty.name.to_string(),
                    fields: ty.fields.iter().map(|field| self.property(field)).collect::<Result<_>>()?,
                }),
                Definition::EnumTypeDefinition(ty) => schema.enums.push(Enum {
                    name: ty.name.to_string(),
                    values: ty.values.iter().map(|value| value.value.to_string()).collect(),
                }),
                Definition::UnionTypeDefinition(ty) => unions.push(ty),
                _ => {}
            }
        }
        schema.unions =
            unions.into_iter().map(|ty| self.union(ty, &schema.objects)).collect::<Result<_>>()?;
        schema.entities = self.entities(&entities)?;
        Ok(schema)
    }

    fn union(&self, definition: &ast::UnionTypeDefinition, objects: &[Object]) -> Result<Union> {
        let nullable = |name: &str, kind: &Kind| Field {
            name: name.to_owned(),
            column: String::new(),
            ty: Type { kind: kind.clone(), nullable: true },
            private: false,
            description: None,
        };
        let mut fields = vec![nullable(VARIANT_KEY, &Kind::TEXT)];
        let mut variants = Vec::new();
        for member in &definition.members {
            let Kind::Object(variant) = self.kind(member)? else {
                let message = format!("`{member}` cannot be in a union: only types without `@entity` can");
                return Err(self.error(member.location(), message));
            };
            variants.push(variant);
            for field in &objects[variant].fields {
                match fields.iter().find(|known| known.name == field.name) {
                    None => fields.push(nullable(&field.name, &field.ty.kind)),
                    Some(known) if known.ty.kind == field.ty.kind => {}
                    Some(_) => {
                        let message = format!("`{}` has another type elsewhere in this union", field.name);
                        return Err(self.error(member.location(), message));
                    }
                }
            }
        }
        Ok(Union { name: definition.name.to_string(), variants, fields })
    }

    fn property(&self, definition: &Node<FieldDefinition>) -> Result<Field> {
        let needs_table = ["index", "unique", "derivedFrom"];
        if let Some(directive) = needs_table.iter().find_map(|name| definition.directives.get(name)) {
            let message = format!("`@{}` works only on a type marked `@entity`", directive.name);
            return Err(self.error(directive.location(), message));
        }
        self.field(definition)
    }

    fn field(&self, definition: &Node<FieldDefinition>) -> Result<Field> {
        let name = &definition.name;
        self.check_name(name, "field", char::is_ascii_lowercase, "a lower-case")?;
        if !definition.arguments.is_empty() {
            return Err(self.error(name.location(), format!("the field `{name}` cannot take arguments")));
        }
        let ty = self.ty(&definition.ty)?;
        let named = self.kind(definition.ty.inner_named_type())?;
        if definition.ty.is_list()
            && matches!(named, Kind::Relation(_))
            && !definition.directives.has("derivedFrom")
        {
            let message = format!("`{name}` is a list of entities, so it needs `@derivedFrom(field: \"…\")`");
            return Err(self.error(name.location(), message));
        }
        let suffix = if matches!(ty.kind, Kind::Relation(_)) { "_id" } else { "" };
        let description = definition.description.as_deref().map(str::to_owned);
        Ok(Field {
            name: name.to_string(),
            column: snake_case(name) + suffix,
            ty,
            private: definition.directives.has("private"),
            description,
        })
    }

    fn ty(&self, ty: &ast::Type) -> Result<Type> {
        let kind = match ty {
            ast::Type::Named(name) | ast::Type::NonNullNamed(name) => self.kind(name)?,
            ast::Type::List(item) | ast::Type::NonNullList(item) => Kind::List(Box::new(self.ty(item)?)),
        };
        Ok(Type { kind, nullable: !ty.is_non_null() })
    }

    fn kind(&self, name: &Name) -> Result<Kind> {
        self.kinds.get(name.as_str()).cloned().ok_or_else(|| {
            let hint = suggestion(name, self.kinds.keys().copied());
            self.error(name.location(), format!("`{name}` is not a scalar, an enum, a union or a type{hint}"))
        })
    }
}
