//! SQLite's spellings.

use chainwake_schema::{Kind, Placement, Scalar, Value};

use crate::backend::{Dialect, Operand, Parameters, Role, any_case};
use crate::layout::Table;

pub(super) struct SqliteDialect;

impl Dialect for SqliteDialect {
    fn begin(&self, role: Role) -> &'static str {
        if matches!(role, Role::Writer | Role::Clerk) { "BEGIN IMMEDIATE" } else { "BEGIN" }
    }

    fn list_tables(&self) -> &'static str {
        "SELECT lower(name), coalesce(type = 'table' AND instr(sql, 'CONSTRAINT _chainwake') > 0, 0) FROM sqlite_schema"
    }

    fn list_parts(&self) -> &'static str {
        "SELECT lower(t.name), 'column', c.name FROM sqlite_schema t, pragma_table_xinfo(t.name) c WHERE t.type = 'table' AND instr(t.sql, 'CONSTRAINT _chainwake')
         UNION ALL SELECT lower(tbl_name), type, name FROM sqlite_schema WHERE type IN ('index', 'trigger') AND sql IS NOT NULL
         UNION ALL SELECT lower(k.\"table\"), 'foreign key of', t.name FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table'"
    }

    /// By copying, since neither a key nor an index can be renamed. Readers go on with their snapshots.
    fn replace(&self, old: &[&Table], pairs: &[(&Table, &Table)]) -> Vec<String> {
        let copy = |(shadow, live): &(&Table, &Table)| {
            let insert = format!("INSERT INTO {} SELECT * FROM {}", live.quoted(), shadow.quoted());
            let indexes = self.create_indexes(live, &live.indexes.iter().collect::<Vec<_>>());
            [live.create(self), insert, shadow.drop()].into_iter().chain(indexes)
        };
        old.iter().map(|table| table.drop()).chain(pairs.iter().flat_map(copy)).collect()
    }

    fn column_type(&self, kind: &Kind) -> String {
        let name = match kind {
            Kind::Scalar(Scalar::Int | Scalar::Boolean) => "INTEGER",
            Kind::Scalar(Scalar::Float) => "REAL",
            Kind::Scalar(Scalar::Bytes) => "BLOB",
            // The `sqlite3` shell ships a collation of this name, so it sorts them as we do.
            Kind::Scalar(Scalar::BigInt | Scalar::BigDecimal) => "TEXT COLLATE decimal",
            _ => "TEXT",
        };
        name.into()
    }

    fn table_options(&self) -> &'static str {
        " WITHOUT ROWID"
    }

    fn after_indexing(&self) -> &'static str {
        "PRAGMA optimize = 0x10012"
    }

    fn placeholder(&self, number: usize, _: &Kind) -> String {
        format!("?{number}")
    }

    fn items(&self, list: &str, _: &Kind) -> Option<String> {
        Some(format!("json_each({list})"))
    }

    fn turns_exists_around(&self) -> bool {
        false
    }

    fn is_in_list(&self, value: &str, list: &str, kind: &Kind) -> String {
        let item = if let Kind::Scalar(Scalar::Bytes) = kind { "unhex(substr(value, 3))" } else { "value" };
        format!("{value} IN (SELECT {item} FROM json_each({list}))")
    }

    fn property(&self, json: &str, path: &[&str], kind: &Kind) -> String {
        let path = format!("'$.{}'", path.join("."));
        match kind {
            kind if !kind.is_ordered() => format!("({json} -> {path})"),
            Kind::Scalar(Scalar::BigInt | Scalar::BigDecimal) => {
                format!("({json} ->> {path}) COLLATE decimal")
            }
            Kind::Scalar(Scalar::Bytes) => format!("unhex(substr({json} ->> {path}, 3))"),
            _ => format!("({json} ->> {path})"),
        }
    }

    fn pattern(&self, placement: Placement, text: &str) -> (&'static str, String) {
        let literal =
            |letter: char| if "*?[".contains(letter) { format!("[{letter}]") } else { letter.into() };
        let exact = || text.chars().map(literal).collect::<String>();
        let pattern = match placement {
            Placement::Anywhere => format!("*{}*", exact()),
            Placement::AnywhereInAnyCase => format!("*{}*", any_case(text, literal)),
            Placement::Start => format!("{}*", exact()),
            Placement::End => format!("*{}", exact()),
        };
        ("GLOB", pattern)
    }

    fn list_holds(
        &self,
        list: &Operand,
        all: bool,
        items: Vec<Value>,
        parameters: &mut Parameters,
    ) -> String {
        let items = parameters.bind(Value::List(items.into()), &list.kind);
        format!("chainwake_{}({}, {items})", if all { "contains" } else { "overlaps" }, list.sql)
    }

    fn sum(&self, value: &str) -> String {
        format!("chainwake_sum({value}) COLLATE decimal")
    }

    fn average(&self, value: &str) -> String {
        format!("chainwake_average({value}) COLLATE decimal")
    }

    fn extreme(&self, function: &str, value: &str, kind: &Kind) -> String {
        let is_decimal = matches!(kind, Kind::Scalar(Scalar::BigInt | Scalar::BigDecimal));
        format!("{function}({value}){}", if is_decimal { " COLLATE decimal" } else { "" })
    }

    fn json_contains(&self, json: &str, part: &Value, parameters: &mut Parameters) -> String {
        let part = parameters.bind(part.clone(), &Kind::JSON);
        format!("chainwake_contains({json}, {part})")
    }

    fn json_has_key(&self, json: &str, key: &str, parameters: &mut Parameters) -> String {
        let key = parameters.bind(Value::text(key), &Kind::TEXT);
        format!("chainwake_has_key({json}, json_quote({key}))")
    }
}
