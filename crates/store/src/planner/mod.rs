//! Turns a query into one SQL statement, for any dialect.

mod aggregate;
mod filter;
mod scope;

use chainwake_schema::{EntityId, Filter, Kind, Order, Path, Query, Value};

use self::aggregate::Sorting;
use self::scope::Scope;
use crate::backend::{Operand, Parameters, Statement};
use crate::error::Result;
use crate::layout::Layout;

const DEEP_PAGE: u64 = 100;

/// Columns of the rows that a query picks.
#[derive(Clone, Copy)]
pub struct Select<'a> {
    /// Whose rows.
    pub entity: EntityId,
    /// What to read from each.
    pub columns: &'a [Path],
    /// Which rows, in which order.
    pub query: &'a Query,
    /// Restricts it to the children of these rows. The query's limit and offset then count for each.
    pub parents: Option<Parents<'a>>,
    /// Makes it one row for each group with the same values in these fields, or for all rows if there is no
    /// field. A path is then `count`, or one of `key`, `sum`, `avg`, `min` and `max` followed by a field.
    pub group_by: Option<&'a [String]>,
}

/// The rows that a relation must point at.
#[derive(Clone, Copy)]
pub struct Parents<'a> {
    /// The relation's name on the children.
    pub field: &'a str,
    /// The parents' ids, each once.
    pub ids: &'a [Value],
}

/// A statement and what it reads.
pub(crate) struct Plan {
    pub(crate) statement: Statement,
    pub(crate) entities: Vec<EntityId>,
    /// The fields that it searches, joins or sorts by, which an index would serve.
    pub(crate) searched: Vec<(EntityId, usize)>,
    /// What is left to do with its rows.
    pub(crate) sorting: Option<Sorting>,
}

pub(crate) struct Planner<'a> {
    layout: &'a Layout,
    parameters: Parameters,
    /// One for each alias, so that the length numbers the next.
    entities: Vec<EntityId>,
    searched: Vec<(EntityId, usize)>,
}

impl<'a> Planner<'a> {
    pub(crate) fn new(layout: &'a Layout) -> Self {
        Self {
            layout,
            parameters: Parameters::new(layout.dialect),
            entities: Vec::new(),
            searched: Vec::new(),
        }
    }

    /// `max_rows` bounds the whole result.
    pub(crate) fn select(mut self, select: Select<'_>, max_rows: Option<u64>) -> Result<Plan> {
        let Select { entity, columns, query, parents, group_by } = select;
        if let Some(keys) = group_by {
            return self.aggregate(select, keys, max_rows);
        }
        let mut scope = self.scope(entity);
        let columns =
            columns.iter().map(|path| self.operand(&mut scope, path)).collect::<Result<Vec<_>>>()?;
        self.searched.clear();
        let (mut from, mut offset, mut limit) = (String::new(), query.offset, query.limit);
        let condition = match parents {
            Some(parents) if parents.ids.len() > 1 && (offset > 0 || limit.is_some()) => {
                let list = self.parameters.bind(Value::List(parents.ids.into()), &Kind::TEXT.list());
                let items = self.layout.dialect.items(&list, &Kind::TEXT);
                from.extend(items.iter().map(|items| format!("{items} AS parent CROSS JOIN ")));
                (offset, limit) = (0, None);
                let page = self.pages(entity, parents.field, query, items.is_none().then_some(&list))?;
                self.layout.dialect.is_in(&format!("{}.id", scope.alias()), &page)
            }
            Some(Parents { field, ids }) => {
                let of_parents = Filter::field(field, chainwake_schema::Test::In(ids.to_vec()));
                format!(
                    "{} AND {}",
                    self.filter(&mut scope, &of_parents)?,
                    self.filter(&mut scope, &query.filter)?
                )
            }
            // The rows that are skipped need none of the joins for the columns.
            None if offset >= DEEP_PAGE && self.entities.len() > 1 => {
                let mut inner = self.scope(entity);
                let (condition, order) =
                    (self.filter(&mut inner, &query.filter)?, self.order(&mut inner, &query.order)?);
                let (alias, tables) = (inner.alias(), inner.tables());
                let page = page(std::mem::take(&mut offset), limit.into_iter().chain(max_rows).min());
                from = format!(
                    "(SELECT {alias}.id FROM {tables} WHERE {condition} ORDER BY {order}{page}) AS page CROSS JOIN "
                );
                format!("{}.id = page.id", scope.alias())
            }
            None => self.filter(&mut scope, &query.filter)?,
        };
        let order = self.order(&mut scope, &query.order)?;
        let page = page(offset, limit.into_iter().chain(max_rows).min());
        let list = columns.iter().map(|column| &*column.sql).collect::<Vec<_>>().join(", ");
        let sql =
            format!("SELECT {list} FROM {from}{} WHERE {condition} ORDER BY {order}{page}", scope.tables());
        Ok(self.finish(sql, columns.into_iter().map(|column| column.kind).collect()))
    }

    pub(crate) fn count(mut self, entity: EntityId, filter: &Filter) -> Result<Plan> {
        let mut scope = self.scope(entity);
        let condition = self.filter(&mut scope, filter)?;
        let sql = format!("SELECT count(*) FROM {} WHERE {condition}", scope.tables());
        Ok(self.finish(sql, vec![Kind::INT]))
    }

    fn finish(self, sql: String, columns: Vec<Kind>) -> Plan {
        let statement = Statement { sql, parameters: self.parameters.values, columns };
        Plan { statement, entities: self.entities, searched: self.searched, sorting: None }
    }

    /// Selects the ids on the page of children of the row `parent`, or else of each parent in a list.
    fn pages(
        &mut self,
        entity: EntityId,
        field: &str,
        query: &Query,
        list: Option<&String>,
    ) -> Result<String> {
        let mut scope = self.scope(entity);
        let relation = self.operand(&mut scope, &[field.to_owned()])?.sql;
        let (condition, order) =
            (self.filter(&mut scope, &query.filter)?, self.order(&mut scope, &query.order)?);
        let (alias, tables, page) = (scope.alias(), scope.tables(), page(query.offset, query.limit));
        let Some(list) = list else {
            return Ok(format!(
                "SELECT {alias}.id FROM {tables} WHERE {relation} = parent.value AND {condition} ORDER BY {order}{page}"
            ));
        };
        let is_child = self.layout.dialect.is_in_list(&relation, list, &Kind::TEXT);
        let places =
            query.offset.saturating_add(1)..=query.offset.saturating_add(query.limit.unwrap_or(u64::MAX));
        Ok(format!(
            "SELECT id FROM (SELECT {alias}.id, row_number() OVER (PARTITION BY {relation} ORDER BY {order}) AS place
             FROM {tables} WHERE {is_child} AND {condition}) AS placed WHERE place BETWEEN {} AND {}",
            places.start(),
            places.end()
        ))
    }

    fn order(&mut self, scope: &mut Scope, order: &[Order]) -> Result<String> {
        let id = format!("{}.\"id\"", scope.alias());
        let mut keys = String::new();
        for key in order {
            let operand = self.operand(scope, &key.path)?;
            if !operand.kind.is_ordered() {
                return Err(scope::invalid(&key.path, "cannot be sorted by"));
            }
            keys += &self.sort_key(&operand, key);
            if operand.sql == id {
                return Ok(keys);
            }
            keys += ", ";
        }
        Ok(keys + &id)
    }

    fn sort_key(&self, operand: &Operand, order: &Order) -> String {
        let (key, direction) =
            (self.layout.dialect.comparable(operand), if order.descending { " DESC" } else { "" });
        // Nulls are left out where they cannot matter, so that an index serves either direction.
        match operand.nullable {
            true => self.layout.dialect.sort_with_nulls(&key, direction, order.nulls_first),
            false => key + direction,
        }
    }
}

/// Written out, not bound, so that a prepared plan knows how few rows are wanted.
fn page(offset: u64, limit: Option<u64>) -> String {
    let most = i64::MAX as u64 / 2;
    match (offset.min(most), limit.unwrap_or(most).min(most)) {
        (0, limit) if limit == most => String::new(),
        (0, limit) => format!(" LIMIT {limit}"),
        (offset, limit) => format!(" LIMIT {limit} OFFSET {offset}"),
    }
}
