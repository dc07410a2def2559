//! Resolves paths to SQL expressions, joining the tables that they pass through.

use chainwake_schema::{EntityId, Kind, Member};

use super::Planner;
use crate::backend::Operand;
use crate::error::{Result, StoreError};

/// One `FROM` clause: a table and what is joined to it.
pub(super) struct Scope {
    root: Source,
    tables: String,
    /// Each join by its condition, so that a relation is joined once.
    joins: Vec<((EntityId, usize, String), Source)>,
}

#[derive(Clone)]
pub(super) struct Source {
    pub(super) entity: EntityId,
    pub(super) alias: String,
}

/// Where a path has led so far.
pub(super) enum Place<'a> {
    Row(Source),
    /// A column, or a property at this path inside one.
    Value(Operand, String, Vec<&'a str>),
}

impl Scope {
    pub(super) fn alias(&self) -> &str {
        &self.root.alias
    }

    pub(super) fn tables(&self) -> &str {
        &self.tables
    }
}

pub(super) fn invalid(path: &[String], problem: &str) -> StoreError {
    StoreError::Refused(format!("`{}` {problem}", path.join(".")))
}

impl<'a> Planner<'a> {
    pub(super) fn scope(&mut self, entity: EntityId) -> Scope {
        let (root, tables) = self.source(entity);
        Scope { root, tables, joins: Vec::new() }
    }

    fn source(&mut self, entity: EntityId) -> (Source, String) {
        let alias = format!("t{}", self.entities.len());
        self.entities.push(entity);
        let table = format!("{} AS {alias}", self.layout.table(entity).quoted());
        (Source { entity, alias }, table)
    }

    /// Joins the row of `entity` whose `field` equals `key`.
    fn join(&mut self, scope: &mut Scope, entity: EntityId, field: usize, key: String) -> Source {
        let condition = (entity, field, key);
        if let Some((_, source)) = scope.joins.iter().find(|(known, _)| *known == condition) {
            return source.clone();
        }
        let (source, table) = self.source(entity);
        let column = self.layout.table(entity).column(field);
        scope.tables += &format!(" LEFT JOIN {table} ON {}.{column} = {}", source.alias, condition.2);
        scope.joins.push((condition, source.clone()));
        source
    }

    /// The value at a path. For a relation that is the related id.
    pub(super) fn operand(&mut self, scope: &mut Scope, path: &[String]) -> Result<Operand> {
        Ok(match self.walk(scope, path)? {
            Place::Value(operand, ..) => operand,
            Place::Row(source) => self.column(scope, &source, 0),
        })
    }

    /// The row at a path.
    pub(super) fn row(&mut self, scope: &mut Scope, path: &[String]) -> Result<Source> {
        let place = self.walk(scope, path)?;
        self.enter(scope, place).ok_or_else(|| invalid(path, "is not a relation"))
    }

    fn enter(&mut self, scope: &mut Scope, place: Place<'a>) -> Option<Source> {
        match place {
            Place::Row(source) => Some(source),
            Place::Value(Operand { kind: Kind::Relation(entity), sql, .. }, ..) => {
                Some(self.join(scope, entity, 0, sql))
            }
            Place::Value(..) => None,
        }
    }

    pub(super) fn column(&mut self, scope: &Scope, source: &Source, position: usize) -> Operand {
        let table = self.layout.table(source.entity);
        let ty = &table.fields[position].ty;
        self.searched.push((source.entity, position));
        Operand {
            sql: format!("{}.{}", source.alias, table.column(position)),
            kind: ty.kind.clone(),
            nullable: ty.nullable || source.alias != scope.root.alias,
            is_in_json: false,
            is_indexed: table.indexes.iter().any(|index| index.fields.contains(&position)),
        }
    }

    fn walk(&mut self, scope: &mut Scope, path: &[String]) -> Result<Place<'a>> {
        let schema = &*self.layout.schema;
        let unknown = || invalid(path, "is not a single value");
        let mut place = Place::Row(scope.root.clone());
        for name in path {
            place = match place {
                // The relation's own column has the id, with no join.
                Place::Value(operand, column, inside)
                    if matches!(operand.kind, Kind::Relation(_)) && name == "id" =>
                {
                    Place::Value(Operand { kind: Kind::TEXT, ..operand }, column, inside)
                }
                Place::Value(operand, column, mut inside) if !matches!(operand.kind, Kind::Relation(_)) => {
                    let field = schema.properties(&operand.kind).iter().find(|field| field.name == *name);
                    let field = field.ok_or_else(unknown)?;
                    inside.push(&field.name);
                    let sql = self.layout.dialect.property(&column, &inside, &field.ty.kind);
                    Place::Value(
                        Operand {
                            sql,
                            kind: field.ty.kind.clone(),
                            nullable: true,
                            is_in_json: true,
                            is_indexed: false,
                        },
                        column,
                        inside,
                    )
                }
                place => {
                    let source = self.enter(scope, place).ok_or_else(unknown)?;
                    match schema[source.entity].member(name) {
                        Some(Member::Field(position, _)) => {
                            let operand = self.column(scope, &source, position);
                            Place::Value(operand.clone(), operand.sql, Vec::new())
                        }
                        Some(Member::Lookup(lookup)) if !lookup.many => Place::Row(self.join(
                            scope,
                            lookup.entity,
                            lookup.field,
                            format!("{}.id", source.alias),
                        )),
                        _ => return Err(unknown()),
                    }
                }
            };
        }
        Ok(place)
    }
}
