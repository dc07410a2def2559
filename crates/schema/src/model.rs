//! What `schema.graphql` declares, with every name resolved.

use std::ops;

use crate::Value;

/// The property of a stored union value that names its variant.
pub const VARIANT_KEY: &str = "isTypeOf";

/// A project's entities and the types of their fields.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    /// The types marked `@entity`, one table each.
    pub entities: Vec<Entity>,
    /// The other object types, which are stored as JSON.
    pub objects: Vec<Object>,
    /// Unions of [`Schema::objects`].
    pub unions: Vec<Union>,
    /// Enums, which are stored by name.
    pub enums: Vec<Enum>,
    /// Interfaces, which shape the API and nothing else.
    pub interfaces: Vec<Interface>,
}

/// A position in [`Schema::entities`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EntityId(pub usize);

/// A type with a table.
#[derive(Clone, Debug, Default)]
pub struct Entity {
    /// The name in the schema.
    pub name: String,
    /// The name in the database.
    pub table: String,
    /// The stored fields, in the order of a [`Row`](crate::Row). The first is `id`.
    pub fields: Vec<Field>,
    /// The `@derivedFrom` fields, which are not stored.
    pub lookups: Vec<Lookup>,
    /// Declared indexes, and one for each relation that none of those starts with.
    pub indexes: Vec<Index>,
    /// The interfaces that it implements.
    pub interfaces: Vec<String>,
    /// The API's field for one row.
    pub by_id_query: String,
    /// The API's field for a list of rows.
    pub list_query: String,
    /// Whether the API keeps it from those without the token.
    pub private: bool,
    /// The doc string.
    pub description: Option<String>,
}

/// A stored field of an entity, or a property of typed JSON.
#[derive(Clone, Debug)]
pub struct Field {
    /// The name in the schema.
    pub name: String,
    /// The name in the database, where it is a field of an entity.
    pub column: String,
    /// What it holds.
    pub ty: Type,
    /// Whether the API keeps it from those without the token.
    pub private: bool,
    /// The doc string.
    pub description: Option<String>,
}

/// The far side of a relation: the rows of `entity` whose `field` points here.
#[derive(Clone, Debug)]
pub struct Lookup {
    /// The name in the schema.
    pub name: String,
    /// The entity that holds the relation.
    pub entity: EntityId,
    /// The relation's position in that entity's fields.
    pub field: usize,
    /// Whether it is a list. Otherwise the relation is unique.
    pub many: bool,
    /// Whether the API keeps it from those without the token.
    pub private: bool,
    /// The doc string.
    pub description: Option<String>,
}

/// Anything that can follow a dot on an entity.
#[derive(Clone, Copy, Debug)]
pub enum Member<'a> {
    /// A stored field and its position in the row.
    Field(usize, &'a Field),
    /// A derived field.
    Lookup(&'a Lookup),
}

/// An index on an entity's table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    /// Positions in the entity's fields.
    pub fields: Vec<usize>,
    /// Whether two rows must differ in them. A null differs from everything.
    pub unique: bool,
}

/// A type that is stored as JSON inside a row.
#[derive(Clone, Debug)]
pub struct Object {
    /// The name in the schema.
    pub name: String,
    /// Its properties.
    pub fields: Vec<Field>,
    /// The interfaces that it implements.
    pub interfaces: Vec<String>,
    /// The doc string.
    pub description: Option<String>,
}

/// One of several objects, told apart by [`VARIANT_KEY`].
#[derive(Clone, Debug)]
pub struct Union {
    /// The name in the schema.
    pub name: String,
    /// Positions in [`Schema::objects`].
    pub variants: Vec<usize>,
    /// The properties of all variants, each nullable, and [`VARIANT_KEY`]: what filters can name.
    pub fields: Vec<Field>,
}

/// A fixed set of names.
#[derive(Clone, Debug)]
pub struct Enum {
    /// The name in the schema.
    pub name: String,
    /// The names that it allows.
    pub values: Vec<String>,
}

/// Fields that several types share.
#[derive(Clone, Debug)]
pub struct Interface {
    /// The name in the schema.
    pub name: String,
    /// Whether it has `@query`, which lists the rows of all its entities together.
    pub is_queryable: bool,
    /// The shared fields.
    pub fields: Vec<Field>,
}

/// What a field or a list item holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Type {
    /// The shape of a value that is not null.
    pub kind: Kind,
    /// Whether null is allowed.
    pub nullable: bool,
}

/// The shape of a value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A built-in scalar.
    Scalar(Scalar),
    /// A position in [`Schema::enums`].
    Enum(usize),
    /// A position in [`Schema::objects`].
    Object(usize),
    /// A position in [`Schema::unions`].
    Union(usize),
    /// The id of a row.
    Relation(EntityId),
    /// A list of items.
    List(Box<Type>),
}

/// The built-in scalars. `ID` is a `String`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names are those of the schema language")]
pub enum Scalar {
    String,
    Int,
    Float,
    Boolean,
    DateTime,
    BigInt,
    BigDecimal,
    Bytes,
    Json,
}

impl Scalar {
    /// Every scalar with its name in a schema.
    pub const NAMED: [(&'static str, Scalar); 10] = [
        ("String", Scalar::String),
        ("ID", Scalar::String),
        ("Int", Scalar::Int),
        ("Float", Scalar::Float),
        ("Boolean", Scalar::Boolean),
        ("DateTime", Scalar::DateTime),
        ("BigInt", Scalar::BigInt),
        ("BigDecimal", Scalar::BigDecimal),
        ("Bytes", Scalar::Bytes),
        ("JSON", Scalar::Json),
    ];

    /// The name in the API.
    pub fn name(self) -> &'static str {
        Self::NAMED.iter().find(|(_, scalar)| *scalar == self).map_or("", |(name, _)| name)
    }
}

impl Kind {
    /// Plain text.
    pub const TEXT: Kind = Kind::Scalar(Scalar::String);
    /// A whole number.
    pub const INT: Kind = Kind::Scalar(Scalar::Int);
    /// Any JSON value.
    pub const JSON: Kind = Kind::Scalar(Scalar::Json);

    /// A list of this kind, which may hold nulls.
    pub fn list(&self) -> Kind {
        Kind::List(Box::new(Type { kind: self.clone(), nullable: true }))
    }

    /// Whether values of this kind can be sorted.
    pub fn is_ordered(&self) -> bool {
        matches!(self, Kind::Scalar(_) | Kind::Enum(_) | Kind::Relation(_)) && *self != Kind::JSON
    }

    /// The items of a flat list, which can be searched. Other lists are opaque JSON.
    pub fn flat_items(&self) -> Option<&Type> {
        match self {
            Kind::List(item) if item.kind.is_ordered() => Some(item),
            _ => None,
        }
    }
}

impl Entity {
    /// The field or lookup with this name.
    pub fn member(&self, name: &str) -> Option<Member<'_>> {
        match self.fields.iter().position(|field| field.name == name) {
            Some(position) => Some(Member::Field(position, &self.fields[position])),
            None => self.lookups.iter().find(|lookup| lookup.name == name).map(Member::Lookup),
        }
    }

    /// The names of its fields and lookups.
    pub fn member_names(&self) -> impl Iterator<Item = &str> {
        self.fields.iter().map(|field| &*field.name).chain(self.lookups.iter().map(|lookup| &*lookup.name))
    }

    /// A row, or the start of one, as an object by field name.
    pub fn row_to_json(&self, row: &[Value]) -> serde_json::Map<String, serde_json::Value> {
        self.fields.iter().zip(row).map(|(field, value)| (field.name.clone(), value.to_json())).collect()
    }

    /// The indexes that are constraints.
    pub fn unique_indexes(&self) -> impl Iterator<Item = &Index> {
        self.indexes.iter().filter(|index| index.unique)
    }
}

impl Schema {
    /// Every entity with its id.
    pub fn iter(&self) -> impl Iterator<Item = (EntityId, &Entity)> {
        self.entities.iter().enumerate().map(|(position, entity)| (EntityId(position), entity))
    }

    /// The entity with this name.
    pub fn entity(&self, name: &str) -> Option<EntityId> {
        self.entities.iter().position(|entity| entity.name == name).map(EntityId)
    }

    /// The properties of typed JSON that a filter or an order can name. Other kinds have none.
    pub fn properties(&self, kind: &Kind) -> &[Field] {
        match kind {
            Kind::Object(object) => &self.objects[*object].fields,
            Kind::Union(union) => &self.unions[*union].fields,
            _ => &[],
        }
    }

    /// The variant of a union that has this name.
    pub fn variant(&self, union: usize, name: &str) -> Option<&Object> {
        self.unions[union]
            .variants
            .iter()
            .map(|object| &self.objects[*object])
            .find(|object| object.name == name)
    }

    /// The type of a stored value of an object or a union.
    pub fn object_of(&self, kind: &Kind, json: &serde_json::Value) -> Option<&Object> {
        match kind {
            Kind::Object(object) => Some(&self.objects[*object]),
            Kind::Union(union) => self.variant(*union, json[VARIANT_KEY].as_str()?),
            _ => None,
        }
    }

    /// The kind as a schema spells it.
    pub fn kind_name(&self, kind: &Kind) -> String {
        match kind {
            Kind::Scalar(scalar) => scalar.name().to_owned(),
            Kind::Enum(position) => self.enums[*position].name.clone(),
            Kind::Object(position) => self.objects[*position].name.clone(),
            Kind::Union(position) => self.unions[*position].name.clone(),
            Kind::Relation(entity) => self[*entity].name.clone(),
            Kind::List(item) => format!("[{}]", self.type_name(item)),
        }
    }

    /// The type as a schema spells it.
    pub fn type_name(&self, ty: &Type) -> String {
        self.kind_name(&ty.kind) + if ty.nullable { "" } else { "!" }
    }

    /// Everything that decides what is stored, and nothing else: two schemas with the same outline
    /// can read each other's tables.
    pub fn outline(&self) -> String {
        self.outline_of(&self.entities)
    }

    /// Whether rows of the older schema are rows of this one: it adds only entities, fields that may be
    /// null, and indexes that are not unique.
    pub fn extends(&self, older: &Self) -> bool {
        let essence = |schema: &Self| {
            let strip = |entity: &Entity| {
                let known = &older[older.entity(&entity.name)?];
                let is_added =
                    |field: &Field| field.ty.nullable && known.fields.iter().all(|it| it.name != field.name);
                let blank = |field: &Field| {
                    if is_added(field) {
                        Field { name: String::new(), ..field.clone() }
                    } else {
                        field.clone()
                    }
                };
                let indexes = entity.indexes.iter().filter(|index| index.unique).cloned().collect();
                Some(Entity { fields: entity.fields.iter().map(blank).collect(), indexes, ..entity.clone() })
            };
            schema.outline_of(&schema.entities.iter().filter_map(strip).collect::<Vec<_>>())
        };
        let ours = essence(self);
        essence(older).lines().all(|line| ours.lines().any(|own| own == line))
    }

    /// A field without a name is left out.
    fn outline_of(&self, entities: &[Entity]) -> String {
        let fields = |fields: &[Field]| -> Vec<String> {
            let named = fields.iter().filter(|field| !field.name.is_empty());
            named.map(|field| format!("{}: {}", field.name, self.type_name(&field.ty))).collect()
        };
        let entities = entities.iter().map(|entity| {
            let indexes = entity.indexes.iter().map(|index| {
                let names: Vec<_> = index.fields.iter().map(|field| &*entity.fields[*field].name).collect();
                format!("@{}({})", if index.unique { "unique" } else { "index" }, names.join(" "))
            });
            (&entity.name, fields(&entity.fields).into_iter().chain(indexes).collect())
        });
        let objects = self.objects.iter().map(|object| (&object.name, fields(&object.fields)));
        let enums = self.enums.iter().map(|declared| (&declared.name, declared.values.clone()));
        let unions = self.unions.iter().map(|union| {
            (&union.name, union.variants.iter().map(|object| self.objects[*object].name.clone()).collect())
        });
        let mut lines: Vec<_> = (entities.chain(objects).chain(enums).chain(unions))
            .map(|(name, mut members): (_, Vec<String>)| {
                members.sort();
                format!("{name} {{ {} }}", members.join(", "))
            })
            .collect();
        lines.sort();
        lines.join("\n")
    }
}

impl ops::Index<EntityId> for Schema {
    type Output = Entity;

    fn index(&self, entity: EntityId) -> &Entity {
        &self.entities[entity.0]
    }
}
