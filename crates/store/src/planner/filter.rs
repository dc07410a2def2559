//! Turns a filter into a SQL condition.

use chainwake_schema::{Comparison, EntityId, Filter, Kind, Member, Test, Value};

use super::Planner;
use super::scope::{Scope, invalid};
use crate::backend::Operand;
use crate::error::Result;

impl Planner<'_> {
    pub(super) fn filter(&mut self, scope: &mut Scope, filter: &Filter) -> Result<String> {
        Ok(match filter {
            Filter::And(parts) => self.combine(scope, parts, "AND", "TRUE")?,
            Filter::Or(parts) => self.combine(scope, parts, "OR", "FALSE")?,
            Filter::Not(inner) => format!("NOT ({})", self.filter(scope, inner)?),
            Filter::NotTrue(inner) => format!("({}) IS NOT TRUE", self.filter(scope, inner)?),
            Filter::Test(path, test) => {
                let operand = self.operand(scope, path)?;
                self.test(&operand, test)
            }
            Filter::Any(path, inner) => self.any_child(scope, path, inner)?,
        })
    }

    /// A balanced tree, since SQLite limits the depth of an expression.
    fn combine(
        &mut self,
        scope: &mut Scope,
        parts: &[Filter],
        operator: &str,
        empty: &str,
    ) -> Result<String> {
        match parts {
            [] => Ok(empty.into()),
            [only] => self.filter(scope, only),
            _ => {
                let (left, right) = parts.split_at(parts.len() / 2);
                let left = self.combine(scope, left, operator, empty)?;
                Ok(format!("({left} {operator} {})", self.combine(scope, right, operator, empty)?))
            }
        }
    }

    fn any_child(&mut self, scope: &mut Scope, path: &[String], filter: &Filter) -> Result<String> {
        let not_a_list = || invalid(path, "is not a derived list");
        let (name, owner) = path.split_last().ok_or_else(not_a_list)?;
        let parent = self.row(scope, owner)?;
        let Some(Member::Lookup(lookup)) = self.layout.schema[parent.entity].member(name) else {
            return Err(not_a_list());
        };
        let mut children = self.scope(lookup.entity);
        let child = self.row(&mut children, &[])?;
        let relation = self.column(&children, &child, lookup.field).sql;
        let condition = self.filter(&mut children, filter)?;
        let (tables, id) = (children.tables(), format!("{}.id", parent.alias));
        Ok(if !self.layout.dialect.turns_exists_around() && self.has_indexed_key(lookup.entity, filter) {
            // A null on either side would make it unknown, where `EXISTS` is false.
            let parents =
                format!("SELECT {relation} FROM {tables} WHERE {relation} IS NOT NULL AND {condition}");
            format!("({id} IS NOT NULL AND {id} IN ({parents}))")
        } else {
            format!("EXISTS (SELECT 1 FROM {tables} WHERE {relation} = {id} AND {condition})")
        })
    }

    /// Whether a filter names the values of a field that starts an index, so that it likely picks few rows.
    fn has_indexed_key(&self, entity: EntityId, filter: &Filter) -> bool {
        match filter {
            Filter::And(parts) => parts.iter().any(|part| self.has_indexed_key(entity, part)),
            Filter::Or(parts) => parts.iter().all(|part| self.has_indexed_key(entity, part)),
            Filter::Test(path, Test::Compare(Comparison::Equal, _) | Test::In(_)) => {
                let table = self.layout.table(entity);
                let mut keys = table.indexes.iter().map(|index| index.fields[0]).chain([0]);
                path.iter().skip(1).all(|name| name == "id")
                    && keys.any(|key| path.first() == Some(&table.fields[key].name))
            }
            _ => false,
        }
    }

    fn test(&mut self, operand: &Operand, test: &Test) -> String {
        let (dialect, Operand { sql, kind, .. }) = (self.layout.dialect, operand);
        let parameters = &mut self.parameters;
        match test {
            Test::IsNull => format!("{sql} IS NULL"),
            Test::Compare(comparison, value) => {
                let value = parameters.bind(dialect.comparable_value(value), kind);
                format!("{} {} {value}", dialect.comparable(operand), operator(*comparison))
            }
            Test::In(values) if values.len() == 1 => {
                self.test(operand, &Test::Compare(Comparison::Equal, values[0].clone()))
            }
            Test::In(values) => {
                let values = values.iter().map(|value| dialect.comparable_value(value)).collect();
                parameters.is_in_list(&dialect.comparable(operand), values, kind)
            }
            Test::Substring(placement, text) => {
                let (operator, pattern) = dialect.pattern(*placement, text);
                format!("{sql} {operator} {}", parameters.bind(Value::text(&pattern), &Kind::TEXT))
            }
            Test::ContainsAll(items) | Test::ContainsAny(items) => {
                let all = matches!(test, Test::ContainsAll(_));
                let present: Vec<_> = items.iter().filter(|item| !item.is_null()).cloned().collect();
                // No list holds a null item; and a null list leaves even that unknown.
                if if all { present.len() < items.len() } else { present.is_empty() } {
                    return format!("({sql} IS NULL AND NULL)");
                }
                dialect.list_holds(operand, all, present, parameters)
            }
            Test::JsonContains(part) => dialect.json_contains(sql, part, parameters),
            Test::JsonHasKey(key) => dialect.json_has_key(sql, key, parameters),
        }
    }
}

fn operator(comparison: Comparison) -> &'static str {
    match comparison {
        Comparison::Equal => "=",
        Comparison::Greater => ">",
        Comparison::GreaterOrEqual => ">=",
        Comparison::Less => "<",
        Comparison::LessOrEqual => "<=",
    }
}
