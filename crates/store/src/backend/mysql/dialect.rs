//! The spellings of MySQL and MariaDB.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use chainwake_schema::{Decimal, Index, Kind, Placement, Scalar, Value};

use super::{BY_BYTES, json, numbers};
use crate::backend::{Dialect, Operand, Parameters, Role, like_or_regex};
use crate::layout::{SHADOW_PREFIX, Table, quote};

/// Of one index in InnoDB.
const MAX_KEY_BYTES: usize = 3072;
/// How much of a text or bytes of any length is indexed.
const PREFIX_LENGTH: usize = 191;
const ID_LENGTH: usize = 512;

pub(super) struct MySqlDialect;

fn is_big_number(kind: &Kind) -> bool {
    matches!(kind, Kind::Scalar(Scalar::BigInt | Scalar::BigDecimal))
}

/// The hidden column by which a big number is indexed.
fn key_column(table: &Table, position: usize) -> String {
    quote(&format!("_{}", table.fields[position].column))
}

/// None is unique: a prefix could not be, and the store checks that itself.
fn index_columns(table: &Table, index: &Index) -> String {
    let kind = |position: usize| &table.fields[position].ty.kind;
    let is_long = |position: usize| {
        !matches!(
            kind(position),
            Kind::Scalar(Scalar::Int | Scalar::Float | Scalar::Boolean | Scalar::DateTime)
        )
    };
    let long = index.fields.iter().filter(|position| is_long(**position)).count();
    let bytes = (MAX_KEY_BYTES - 8 * (index.fields.len() - long)) / long.max(1);
    let part = |&position: &usize| match kind(position) {
        _ if !is_long(position) => table.column(position),
        kind if is_big_number(kind) => {
            format!("{}({})", key_column(table, position), bytes.min(numbers::KEY_BYTES))
        }
        Kind::Relation(_) => format!("{}({})", table.column(position), ID_LENGTH.min(bytes / 4)),
        _ => format!("{}({})", table.column(position), PREFIX_LENGTH.min(bytes / 4)),
    };
    index.fields.iter().map(part).collect::<Vec<_>>().join(", ")
}

/// MySQL has no `IF EXISTS` for an index, so `clauses` gives one for an index that is there and one for an
/// index that is not. One statement for all of them reads the table once.
fn alter_indexes(table: &Table, indexes: &[&Index], clauses: fn(&str, &str) -> String) -> Vec<String> {
    let change = |index: &&Index| {
        // It has to stay right when the table is renamed.
        let (columns, table) = (index_columns(table, index), &table.name);
        let name = format!("_chainwake_{:08x}", crc32fast::hash(columns.as_bytes()));
        let known = format!(
            "information_schema.statistics WHERE table_schema = DATABASE() AND table_name = '{table}' AND index_name = '{name}'"
        );
        format!("IF(EXISTS (SELECT 1 FROM {known}), {})", clauses(&name, &columns))
    };
    let changes: BTreeSet<_> = indexes.iter().map(change).collect();
    let statement = format!(
        "SET @changes = CONCAT_WS(', ', {}); SET @changes = IF(@changes = '', 'DO 0', CONCAT('ALTER TABLE {} ', @changes));
         PREPARE changes FROM @changes; EXECUTE changes",
        Vec::from_iter(changes).join(", "),
        table.quoted()
    );
    if indexes.is_empty() { Vec::new() } else { vec![statement] }
}

impl Dialect for MySqlDialect {
    fn begin(&self, role: Role) -> &'static str {
        match role {
            // Without the lock, the subquery has two rows and fails.
            Role::Clerk => {
                "SET @turn = GET_LOCK(CONCAT('chainwake kept ', LEFT(SHA2(DATABASE(), 256), 40)), 20);
                 SET @turn = (SELECT 1 UNION ALL SELECT 1 FROM DUAL WHERE @turn IS NOT TRUE); START TRANSACTION"
            }
            _ => "START TRANSACTION",
        }
    }

    fn commit(&self, role: Role) -> &'static str {
        if let Role::Clerk = role { "COMMIT; DO RELEASE_ALL_LOCKS()" } else { "COMMIT" }
    }

    fn has_transactional_ddl(&self) -> bool {
        false
    }

    /// A primary key has no name here, so a comment marks our tables.
    fn list_tables(&self) -> &'static str {
        "SELECT table_name, table_comment = 'chainwake' FROM information_schema.tables WHERE table_schema = DATABASE()"
    }

    fn list_parts(&self) -> &'static str {
        "SELECT table_name, 'column', column_name FROM information_schema.columns WHERE table_schema = DATABASE()
         UNION ALL SELECT table_name, 'index', index_name FROM information_schema.statistics WHERE table_schema = DATABASE() AND index_name <> 'PRIMARY'
         UNION ALL SELECT table_name, 'constraint', constraint_name FROM information_schema.table_constraints WHERE table_schema = DATABASE() AND constraint_type IN ('CHECK', 'FOREIGN KEY')
         UNION ALL SELECT event_object_table, 'trigger', trigger_name FROM information_schema.triggers WHERE event_object_schema = DATABASE()
         UNION ALL SELECT referenced_table_name, 'foreign key of', table_name FROM information_schema.key_column_usage WHERE referenced_table_schema = DATABASE()"
    }

    /// One `RENAME TABLE`. If a crash leaves the old tables, they are dropped like those of any rebuild that was given up.
    fn replace(&self, old: &[&Table], pairs: &[(&Table, &Table)]) -> Vec<String> {
        let retired: Vec<_> =
            (0..old.len()).map(|position| format!("{SHADOW_PREFIX}old_{position}")).collect();
        let out = old.iter().zip(&retired).map(|(table, retired)| format!("{} TO {retired}", table.quoted()));
        let renamings: Vec<_> = out
            .chain(pairs.iter().map(|(shadow, live)| format!("{} TO {}", shadow.quoted(), live.quoted())))
            .collect();
        let indexes = pairs
            .iter()
            .flat_map(|(shadow, _)| self.create_indexes(shadow, &shadow.indexes.iter().collect::<Vec<_>>()));
        indexes
            .chain([
                format!("RENAME TABLE {}", renamings.join(", ")),
                format!("DROP TABLE {}", retired.join(", ")),
            ])
            .collect()
    }

    fn column_type(&self, kind: &Kind) -> String {
        let name = match kind {
            Kind::Scalar(Scalar::Int) => "INT",
            Kind::Scalar(Scalar::Boolean) => "BOOLEAN",
            Kind::Scalar(Scalar::Float) => "DOUBLE",
            Kind::Scalar(Scalar::DateTime) => "DATETIME(3)",
            Kind::Scalar(Scalar::Bytes) => "LONGBLOB",
            Kind::Scalar(Scalar::BigInt | Scalar::BigDecimal) | Kind::Enum(_) => "TEXT",
            Kind::Relation(_) => return format!("VARCHAR({ID_LENGTH})"),
            _ => "LONGTEXT",
        };
        name.into()
    }

    fn columns(&self, table: &Table, position: usize) -> Vec<String> {
        let kind = &table.fields[position].ty.kind;
        let ty = if position == 0 { format!("VARCHAR({ID_LENGTH})") } else { self.column_type(kind) };
        let key = is_big_number(kind).then(|| {
            let (name, size) = (key_column(table, position), numbers::KEY_BYTES);
            format!(
                "{name} VARBINARY({size}) AS (LEFT({}, {size})) VIRTUAL INVISIBLE",
                numbers::key_of(&table.column(position))
            )
        });
        [table.define_column(position, &ty)].into_iter().chain(key).collect()
    }

    fn table_options(&self) -> &'static str {
        static OPTIONS: LazyLock<String> = LazyLock::new(|| {
            format!(" ENGINE InnoDB ROW_FORMAT DYNAMIC COMMENT 'chainwake' CHARACTER SET utf8mb4 {BY_BYTES}")
        });
        &OPTIONS
    }

    fn create_indexes(&self, table: &Table, indexes: &[&Index]) -> Vec<String> {
        alter_indexes(table, indexes, |name, columns| format!("NULL, 'ADD INDEX {name} ({columns})'"))
    }

    fn drop_indexes(&self, table: &Table, indexes: &[&Index]) -> Vec<String> {
        alter_indexes(table, indexes, |name, _| format!("'DROP INDEX {name}', NULL"))
    }

    fn update_from(&self, table: &str, source: &str, columns: &[String], condition: &str) -> String {
        let set: Vec<_> =
            columns.iter().map(|column| format!("{table}.{column} = {source}.{column}")).collect();
        format!("UPDATE {table}, {source} SET {} WHERE {condition}", set.join(", "))
    }

    fn is_same(&self) -> &'static str {
        "<=>"
    }

    fn placeholder(&self, number: usize, _: &Kind) -> String {
        format!("?{number}")
    }

    fn items(&self, _: &str, _: &Kind) -> Option<String> {
        None
    }

    fn comparable(&self, operand: &Operand) -> String {
        match (is_big_number(&operand.kind), operand.is_indexed) {
            (true, true) => operand.sql.replacen('"', "\"_", 1),
            // A sort pads each key to the length that its expression may have.
            (true, false) => format!("LEFT({}, {})", numbers::key_of(&operand.sql), Decimal::MAX_DIGITS + 16),
            (false, _) => operand.sql.clone(),
        }
    }

    fn comparable_value(&self, value: &Value) -> Value {
        if let Value::Decimal(number) = value { Value::text(&numbers::key(number)) } else { value.clone() }
    }

    /// Here null is the least value.
    fn sort_with_nulls(&self, key: &str, direction: &str, nulls_first: bool) -> String {
        match direction.is_empty() == nulls_first {
            true => format!("{key}{direction}"),
            false => format!("{key} IS NULL{direction}, {key}{direction}"),
        }
    }

    fn is_in_list(&self, value: &str, list: &str, _: &Kind) -> String {
        format!("{value} IN {list}")
    }

    fn property(&self, json: &str, path: &[&str], kind: &Kind) -> String {
        let found = format!("JSON_EXTRACT({json}, '$.\"{}\"')", path.join("\".\""));
        let text = format!(
            "(CONVERT(/*M! JSON_VALUE({found}, '$') */ /*!80017 JSON_UNQUOTE({found}) */ USING utf8mb4) {BY_BYTES})"
        );
        match kind {
            kind if !kind.is_ordered() => found,
            Kind::Scalar(Scalar::Int) => format!("CAST({text} AS SIGNED)"),
            Kind::Scalar(Scalar::Float) => format!("CAST({text} AS DOUBLE)"),
            Kind::Scalar(Scalar::Boolean) => format!("(CAST({found} AS CHAR) = 'true')"),
            Kind::Scalar(Scalar::DateTime) => format!("CAST(REPLACE({text}, 'Z', '') AS DATETIME(3))"),
            Kind::Scalar(Scalar::Bytes) => format!("UNHEX(SUBSTR({text}, 3))"),
            _ => text,
        }
    }

    fn pattern(&self, placement: Placement, text: &str) -> (&'static str, String) {
        like_or_regex(placement, text, "REGEXP")
    }

    fn list_holds(
        &self,
        list: &Operand,
        all: bool,
        items: Vec<Value>,
        parameters: &mut Parameters,
    ) -> String {
        let items = json::bind(&Value::List(items.into()).to_json(), parameters);
        format!("JSON_{}({}, {items})", if all { "CONTAINS" } else { "OVERLAPS" }, list.sql)
    }

    fn sum(&self, value: &str) -> String {
        numbers::total("sum", value)
    }

    fn average(&self, value: &str) -> String {
        numbers::total("avg", value)
    }

    fn sorts_totals(&self) -> bool {
        false
    }

    fn extreme(&self, function: &str, value: &str, kind: &Kind) -> String {
        match is_big_number(kind) {
            true => format!(
                "CAST(SUBSTRING_INDEX({function}(CONCAT({}, ' ', {value})), ' ', -1) AS CHAR)",
                numbers::key_of(value)
            ),
            false => format!("{function}({value})"),
        }
    }

    fn json_contains(&self, json: &str, part: &Value, parameters: &mut Parameters) -> String {
        json::contains(json, &part.to_json(), parameters)
    }

    fn json_has_key(&self, json: &str, key: &str, parameters: &mut Parameters) -> String {
        json::has_key(json, key, parameters)
    }
}
