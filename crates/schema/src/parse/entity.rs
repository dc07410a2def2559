//! Reads the types marked `@entity`: their columns, indexes and derived fields.

use apollo_compiler::Node;
use apollo_compiler::ast::{Directive, FieldDefinition, ObjectTypeDefinition};

use super::{Parser, Result};
use crate::names::{MAX_SQL_NAME, camel_case, is_usable_column, plural, snake_case, suggestion};
use crate::{Entity, EntityId, Field, Index, Kind, Lookup, Member, Type};

impl Parser<'_> {
    pub(super) fn entities(&self, definitions: &[&ObjectTypeDefinition]) -> Result<Vec<Entity>> {
        let mut entities: Vec<Entity> = Vec::new();
        for definition in definitions {
            let entity = self.entity(definition)?;
            let is_taken = entities.iter().any(|other| other.table == entity.table);
            let is_reserved = ["sqlite_", "pg_"].iter().any(|prefix| entity.table.starts_with(prefix));
            if is_taken || is_reserved || entity.table.len() > MAX_SQL_NAME {
                let fault = if is_reserved { "is reserved by a database" } else { "is taken or too long" };
                let message = format!("the table name `{}` {fault}; rename the type", entity.table);
                return Err(self.error(definition.name.location(), message));
            }
            entities.push(entity);
        }
        for (position, definition) in definitions.iter().enumerate() {
            for field in &definition.fields {
                if let Some(directive) = field.directives.get("derivedFrom") {
                    let lookup = self.lookup(EntityId(position), field, directive, &entities)?;
                    entities[position].lookups.push(lookup);
                }
            }
        }
        Ok(entities)
    }

    fn entity(&self, definition: &ObjectTypeDefinition) -> Result<Entity> {
        let name = definition.name.as_str();
        let chosen = |argument| {
            let value = definition.directives.get("entity")?.specified_argument_by_name(argument)?;
            value.as_str().map(str::to_owned)
        };
        let id_type = Type { kind: Kind::TEXT, nullable: false };
        let mut entity = Entity {
            name: name.to_owned(),
            table: snake_case(name),
            fields: vec![Field {
                name: "id".into(),
                column: "id".into(),
                ty: id_type,
                private: false,
                description: None,
            }],
            interfaces: definition.implements_interfaces.iter().map(ToString::to_string).collect(),
            by_id_query: chosen("queryName").unwrap_or_else(|| camel_case(name) + "ById"),
            list_query: chosen("listQueryName").unwrap_or_else(|| plural(&camel_case(name))),
            description: definition.description.as_deref().map(str::to_owned),
            private: definition.directives.has("private"),
            ..Entity::default()
        };
        for declared in definition.fields.iter().filter(|field| !field.directives.has("derivedFrom")) {
            self.add_field(&mut entity, declared)?;
        }
        for directive in definition.directives.get_all("index") {
            let names = directive.specified_argument_by_name("fields").and_then(|fields| fields.as_list());
            let Some(names @ [_, ..]) = names else {
                return Err(self.error(directive.location(), "`@index` on a type needs `fields: […]`".into()));
            };
            let fields = names.iter().map(|name| self.position(&entity, name)).collect::<Result<_>>()?;
            self.add_index(&mut entity, fields, directive)?;
        }
        for (position, field) in entity.fields.iter().enumerate() {
            let is_indexed = entity.indexes.iter().any(|index| index.fields[0] == position);
            if matches!(field.ty.kind, Kind::Relation(_)) && !is_indexed {
                entity.indexes.push(Index { fields: vec![position], unique: false });
            }
        }
        Ok(entity)
    }

    fn add_field(&self, entity: &mut Entity, declared: &Node<FieldDefinition>) -> Result<()> {
        let field = self.field(declared)?;
        let refuse = |message| Err(self.error(declared.name.location(), message));
        if field.name == "id" {
            if field.ty != entity.fields[0].ty || field.private {
                return refuse("`id` must be `ID!`, and cannot be private".into());
            }
            entity.fields[0] = field;
            return Ok(());
        }
        let column = field.column.as_str();
        if !is_usable_column(column) || entity.fields.iter().any(|other| other.column == column) {
            return refuse(format!("the column name `{column}` is taken or too long; rename the field"));
        }
        let position = entity.fields.len();
        entity.fields.push(field);
        for directive in
            declared.directives.iter().filter(|found| ["index", "unique"].contains(&&*found.name))
        {
            if directive.specified_argument_by_name("fields").is_some() {
                return refuse("`@index(fields: …)` belongs on the type, not on a field".into());
            }
            self.add_index(entity, vec![position], directive)?;
        }
        Ok(())
    }

    fn add_index(&self, entity: &mut Entity, fields: Vec<usize>, directive: &Node<Directive>) -> Result<()> {
        if let Some(field) =
            fields.iter().map(|field| &entity.fields[*field]).find(|f| !f.ty.kind.is_ordered())
        {
            let message = format!("`{}` is a list or JSON, which cannot be indexed", field.name);
            return Err(self.error(directive.location(), message));
        }
        let flag = directive.specified_argument_by_name("unique").and_then(|unique| unique.to_bool());
        let unique = directive.name == "unique" || flag == Some(true);
        match entity.indexes.iter_mut().find(|index| index.fields == fields) {
            Some(index) => index.unique |= unique,
            None => entity.indexes.push(Index { fields, unique }),
        }
        Ok(())
    }

    fn position(&self, entity: &Entity, name: &Node<apollo_compiler::ast::Value>) -> Result<usize> {
        let text = name.as_str().unwrap_or_default();
        if let Some(Member::Field(position, _)) = entity.member(text) {
            return Ok(position);
        }
        let hint = suggestion(text, entity.fields.iter().map(|field| &*field.name));
        Err(self.error(name.location(), format!("`{}` has no stored field {}{hint}", entity.name, **name)))
    }

    fn lookup(
        &self,
        owner: EntityId,
        declared: &Node<FieldDefinition>,
        directive: &Node<Directive>,
        entities: &[Entity],
    ) -> Result<Lookup> {
        let Field { name, ty, private, description, .. } = self.field(declared)?;
        let refuse = |message| Err(self.error(directive.location(), message));
        let (kind, many) =
            if let Kind::List(item) = &ty.kind { (&item.kind, true) } else { (&ty.kind, false) };
        let (&Kind::Relation(entity), Some(relation)) = (kind, directive.specified_argument_by_name("field"))
        else {
            return refuse("`@derivedFrom(field: \"…\")` works on an entity or a list of entities".into());
        };
        let holder = &entities[entity.0];
        let field = self.position(holder, relation)?;
        let source = format!("{}.{}", holder.name, holder.fields[field].name);
        if holder.fields[field].ty.kind != Kind::Relation(owner) || name == "id" {
            return refuse(format!(
                "`{name}` cannot derive from `{source}`: that must be a `{}`",
                entities[owner.0].name
            ));
        }
        if !many && !holder.indexes.contains(&Index { fields: vec![field], unique: true }) {
            return refuse(format!(
                "`{name}` is a single row, so `{source}` needs `@unique`; or make it a list"
            ));
        }
        Ok(Lookup { name, entity, field, many, private, description })
    }
}
