//! Counts, sums and other measures, over all rows or over groups.

use chainwake_schema::{Kind, Path, Scalar};

use super::scope::{Scope, invalid};
use super::{Plan, Planner, Select, page};
use crate::backend::Operand;
use crate::error::Result;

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
        let columns =
            columns.iter().map(|path| self.measure(&mut scope, keys, path)).collect::<Result<Vec<_>>>()?;
        let condition = self.filter(&mut scope, &query.filter)?;
        let list = columns.iter().map(|column| &*column.sql).collect::<Vec<_>>().join(", ");
        let (mut groups, mut order) = (Vec::new(), Vec::new());
        for key in &query.order {
            order.push(super::sort_key(&self.measure(&mut scope, keys, &key.path)?, key));
        }
        for key in keys {
            let sql = self.operand(&mut scope, std::slice::from_ref(key))?.sql;
            order.push(format!("{sql} NULLS LAST"));
            groups.push(sql);
        }
        let grouping = if keys.is_empty() {
            String::new()
        } else {
            format!(" GROUP BY {} ORDER BY {}", groups.join(", "), order.join(", "))
        };
        let page = page(query.offset, query.limit.into_iter().chain(max_rows).min());
        let sql = format!("SELECT {list} FROM {} WHERE {condition}{grouping}{page}", scope.tables());
        Ok(self.finish(sql, columns.into_iter().map(|column| column.kind).collect()))
    }

    fn measure(&mut self, scope: &mut Scope, keys: &[String], path: &Path) -> Result<Operand> {
        let [function, field] = &path[..] else {
            return Ok(Operand {
                sql: "count(*)".into(),
                kind: Kind::INT,
                nullable: false,
                is_in_json: false,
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
        Ok(Operand { sql, kind, nullable: true, is_in_json: false })
    }
}
