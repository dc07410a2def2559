//! Counts, sums and other measures, over all rows or over groups.

use chainwake_schema::{Kind, Order, Path, Row, Scalar};

use super::scope::{Scope, invalid};
use super::{Plan, Planner, Select, page};
use crate::backend::Operand;
use crate::error::Result;

/// An order by totals, for a database that cannot sort by them. The keys are the last columns.
pub(crate) struct Sorting {
    keys: Vec<Order>,
    offset: u64,
    limit: Option<u64>,
}

impl Sorting {
    pub(crate) fn apply(&self, mut groups: Vec<Row>) -> Vec<Row> {
        let width = groups.first().map_or(0, |group| group.len() - self.keys.len());
        let compare = |left: &Row, right: &Row| {
            let pairs = self.keys.iter().zip(left[width..].iter().zip(&right[width..]));
            let mut orders = pairs.map(|(key, (left, right))| {
                let by_nulls = (left.is_null() != key.nulls_first).cmp(&(right.is_null() != key.nulls_first));
                by_nulls.then_with(|| if key.descending { right.compare(left) } else { left.compare(right) })
            });
            orders.find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        };
        groups.sort_by(compare);
        let page = groups
            .iter()
            .skip(self.offset as usize)
            .take(self.limit.map_or(usize::MAX, |limit| limit as usize));
        page.map(|group| group[..width].into()).collect()
    }
}

impl Planner<'_> {
    /// Groups come in the query's order, and then in the order of their keys.
    pub(super) fn aggregate(
        mut self,
        select: Select<'_>,
        keys: &[String],
        max_rows: Option<u64>,
    ) -> Result<Plan> {
        let Select { entity, columns, query, .. } = select;
        let mut scope = self.scope(entity);
        let is_total = |key: &Order| ["sum", "avg"].contains(&&*key.path[0]);
        let sorts_here = !self.layout.dialect.sorts_totals() && query.order.iter().any(is_total);
        let (own_keys, order) =
            if sorts_here { (&query.order[..], &[][..]) } else { (&[][..], &query.order[..]) };
        let paths = columns.iter().chain(own_keys.iter().map(|key| &key.path));
        let columns = paths.map(|path| self.measure(&mut scope, keys, path)).collect::<Result<Vec<_>>>()?;
        let condition = self.filter(&mut scope, &query.filter)?;
        let list = columns.iter().map(|column| &*column.sql).collect::<Vec<_>>().join(", ");
        let (mut groups, mut sort_keys) = (Vec::new(), Vec::new());
        for key in order {
            let operand = self.measure(&mut scope, keys, &key.path)?;
            sort_keys.push(self.sort_key(&operand, key));
        }
        for key in keys {
            let ascending = Order { path: vec![key.clone()], descending: false, nulls_first: false };
            let operand = Operand { is_indexed: false, ..self.operand(&mut scope, &ascending.path)? };
            sort_keys.push(self.sort_key(&operand, &ascending));
            groups.push(operand.sql);
        }
        let grouping = if keys.is_empty() {
            String::new()
        } else {
            format!(" GROUP BY {} ORDER BY {}", groups.join(", "), sort_keys.join(", "))
        };
        let (offset, limit) = (query.offset, query.limit.into_iter().chain(max_rows).min());
        let page = if sorts_here { String::new() } else { page(offset, limit) };
        let sql = format!("SELECT {list} FROM {} WHERE {condition}{grouping}{page}", scope.tables());
        let sorting = sorts_here.then(|| Sorting { keys: own_keys.to_vec(), offset, limit });
        Ok(Plan { sorting, ..self.finish(sql, columns.into_iter().map(|column| column.kind).collect()) })
    }

    fn measure(&mut self, scope: &mut Scope, keys: &[String], path: &Path) -> Result<Operand> {
        let [function, field] = &path[..] else {
            return Ok(Operand {
                sql: "count(*)".into(),
                kind: Kind::INT,
                nullable: false,
                is_in_json: false,
                is_indexed: false,
            });
        };
        let (dialect, operand) = (self.layout.dialect, self.operand(scope, &path[1..])?);
        let (sql, kind) = match (function.as_str(), operand.kind) {
            ("key", kind) if keys.contains(field) => (operand.sql, kind),
            ("min" | "max", kind) => (dialect.extreme(function, &operand.sql, &kind), kind),
            ("sum", Kind::INT) => (dialect.sum(&operand.sql), Kind::Scalar(Scalar::BigInt)),
            ("sum", kind) => (dialect.sum(&operand.sql), kind),
            ("avg", _) => (dialect.average(&operand.sql), Kind::Scalar(Scalar::BigDecimal)),
            _ => return Err(invalid(path, "is not a measure")),
        };
        Ok(Operand { sql, kind, nullable: true, is_in_json: false, is_indexed: false })
    }
}
