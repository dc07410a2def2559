//! Turns a validated operation into statements to run and the shape of the response.

mod arguments;
mod input;
mod root;
mod selection;

use apollo_compiler::executable::Field;
use apollo_compiler::response::JsonMap;
use apollo_compiler::{ExecutableDocument, Name};
use chainwake_schema::{EntityId, Kind, Member, Path, Query, Schema};

use self::selection::{Group, Selections};
use crate::Limits;
use crate::error::Result;
use crate::roots::Roots;

pub(crate) use self::root::{Listing, Part, Plan, Root, SortKey};

/// One statement, and those that depend on its rows.
pub(crate) struct Fetch {
    pub(crate) entity: EntityId,
    pub(crate) query: Query,
    /// Single relations are joined, so a path may pass through them.
    pub(crate) columns: Vec<Path>,
    /// The ways in which its rows are written. Only a connection can have more than one.
    pub(crate) views: Vec<Vec<Output>>,
    /// See [`Select::group_by`](chainwake_store::Select::group_by).
    pub(crate) group_by: Option<Vec<String>>,
    /// Each is narrowed to the rows whose first column holds one of its parents' keys.
    pub(crate) children: Vec<Fetch>,
}

/// A field of the response.
pub(crate) struct Output {
    pub(crate) key: Name,
    pub(crate) source: Source,
    pub(crate) shape: Shape,
    pub(crate) nullable: bool,
}

pub(crate) enum Source {
    Typename(String),
    Column(usize),
    /// Of the typed JSON that holds this output.
    Property(String, Kind),
}

/// How to write a value that is not null.
pub(crate) enum Shape {
    Leaf(Kind),
    List(Box<Shape>),
    /// A joined row, whose outputs come from the same result row.
    Joined(Vec<Output>),
    /// Typed JSON, with the outputs of each variant by name.
    Json(Kind, Vec<(String, Vec<Output>)>),
    /// The rows of this child that have the value as their key.
    Children(usize),
    /// The one row of this child that has the value as its id.
    Child(usize),
}

pub(crate) struct Planner<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) api: &'a apollo_compiler::Schema,
    pub(crate) document: &'a ExecutableDocument,
    pub(crate) variables: &'a JsonMap,
    pub(crate) roots: &'a Roots,
    pub(crate) limits: &'a Limits,
}

impl Fetch {
    /// `key` is its first column.
    fn new(entity: EntityId, key: &str, query: Query) -> Self {
        Self {
            entity,
            query,
            columns: vec![vec![key.to_owned()]],
            views: Vec::new(),
            group_by: None,
            children: Vec::new(),
        }
    }

    fn column(&mut self, prefix: &Path, name: &str) -> usize {
        self.column_at([prefix.clone(), vec![name.to_owned()]].concat())
    }

    fn column_at(&mut self, path: Path) -> usize {
        self.columns.iter().position(|known| *known == path).unwrap_or_else(|| {
            self.columns.push(path);
            self.columns.len() - 1
        })
    }

    fn adopt(&mut self, child: Fetch) -> usize {
        self.children.push(child);
        self.children.len() - 1
    }
}

impl<'a> Planner<'a> {
    fn fetch(&self, entity: EntityId, key: &str, query: Query, selections: &Selections<'a>) -> Result<Fetch> {
        let mut fetch = Fetch::new(entity, key, query);
        self.add_view(&mut fetch, selections).map(|()| fetch)
    }

    fn add_view(&self, fetch: &mut Fetch, selections: &Selections<'a>) -> Result<()> {
        let outputs = self.row_outputs(fetch, fetch.entity, &Path::new(), selections)?;
        fetch.views.push(outputs);
        Ok(())
    }

    /// The outputs of the row at `prefix`, whose columns are added to `fetch`.
    fn row_outputs(
        &self,
        fetch: &mut Fetch,
        entity: EntityId,
        prefix: &Path,
        selections: &Selections<'a>,
    ) -> Result<Vec<Output>> {
        let declared = &self.schema[entity];
        let mut outputs = Vec::new();
        for Group { key, field, selections } in self.collect(&declared.name, selections) {
            let joined = |fetch: &mut Fetch, related| {
                let path = [prefix.clone(), vec![field.name.to_string()]].concat();
                self.row_outputs(fetch, related, &path, &selections).map(Shape::Joined)
            };
            let (column, shape) = match declared.member(&field.name) {
                None => {
                    outputs.push(typename(key, &declared.name));
                    continue;
                }
                Some(Member::Field(_, stored)) => match stored.ty.kind {
                    Kind::Relation(related) => (&*stored.name, joined(fetch, related)?),
                    ref kind => (&*stored.name, self.shape(fetch, kind, &selections)?),
                },
                Some(Member::Lookup(lookup)) if !lookup.many => {
                    (&*lookup.name, joined(fetch, lookup.entity)?)
                }
                Some(Member::Lookup(lookup)) => {
                    let relation = &self.schema[lookup.entity].fields[lookup.field].name;
                    let child =
                        self.fetch(lookup.entity, relation, self.query(lookup.entity, field)?, &selections)?;
                    ("id", Shape::Children(fetch.adopt(child)))
                }
            };
            outputs.push(output(key, field, Source::Column(fetch.column(prefix, column)), shape));
        }
        Ok(outputs)
    }

    /// The shape of a stored value. A relation gets here only from inside JSON.
    fn shape(&self, fetch: &mut Fetch, kind: &Kind, selections: &Selections<'a>) -> Result<Shape> {
        let variants = match kind {
            Kind::Scalar(_) | Kind::Enum(_) => return Ok(Shape::Leaf(kind.clone())),
            Kind::List(item) => return Ok(Shape::List(Box::new(self.shape(fetch, &item.kind, selections)?))),
            Kind::Relation(entity) => {
                return Ok(Shape::Child(fetch.adopt(self.fetch(
                    *entity,
                    "id",
                    Query::default(),
                    selections,
                )?)));
            }
            Kind::Object(object) => std::slice::from_ref(object),
            Kind::Union(union) => &self.schema.unions[*union].variants,
        };
        let mut shapes = Vec::new();
        for object in variants.iter().map(|variant| &self.schema.objects[*variant]) {
            let mut outputs = Vec::new();
            for Group { key, field, selections } in self.collect(&object.name, selections) {
                outputs.push(match object.fields.iter().find(|property| field.name == *property.name) {
                    Some(property) => {
                        let source = Source::Property(property.name.clone(), property.ty.kind.clone());
                        output(key, field, source, self.shape(fetch, &property.ty.kind, &selections)?)
                    }
                    None => typename(key, &object.name),
                });
            }
            shapes.push((object.name.clone(), outputs));
        }
        Ok(Shape::Json(kind.clone(), shapes))
    }
}

fn output(key: &Name, field: &Field, source: Source, shape: Shape) -> Output {
    Output { key: key.clone(), source, shape, nullable: !field.ty().is_non_null() }
}

fn typename(key: &Name, name: &str) -> Output {
    Output {
        key: key.clone(),
        source: Source::Typename(name.to_owned()),
        shape: Shape::Leaf(Kind::TEXT),
        nullable: false,
    }
}
