//! PostgreSQL's spellings.

use chainwake_schema::{Index, Kind, Placement, Row, Scalar, Value};

use crate::backend::{Dialect, Operand, Parameters, Role, like_or_regex};
use crate::layout::Table;

/// A B-tree entry holds about 2,700 bytes.
const MAX_BTREE_KEY_BYTES: usize = 2400;

const GRANTEE: &str = "CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END";

pub(super) struct PostgresDialect;

fn type_name(kind: &Kind) -> String {
    let name = match kind {
        Kind::Scalar(Scalar::String) | Kind::Enum(_) | Kind::Relation(_) => "text",
        Kind::Scalar(Scalar::Int) => "integer",
        Kind::Scalar(Scalar::Float | Scalar::BigInt | Scalar::BigDecimal) => "numeric",
        Kind::Scalar(Scalar::Boolean) => "boolean",
        Kind::Scalar(Scalar::DateTime) => "timestamptz",
        Kind::Scalar(Scalar::Bytes) => "bytea",
        _ => return kind.flat_items().map_or("jsonb".into(), |item| type_name(&item.kind) + "[]"),
    };
    name.into()
}

/// An index on the first column alone, of a kind that takes any length. It keeps the name, so it is not built again.
fn index_long_values(table: &Table, index: &Index) -> String {
    let method = match table.fields[index.fields[0]].ty.kind {
        Kind::Scalar(Scalar::String) => "spgist",
        Kind::Scalar(Scalar::Bytes) => "hash",
        _ => "btree",
    };
    let (name, column) = (table.index_name(&index.fields), table.column(index.fields[0]));
    format!(
        "CREATE INDEX {name} ON {} USING {method} ({column}); COMMENT ON INDEX {name} IS 'for long values'",
        table.quoted()
    )
}

impl Dialect for PostgresDialect {
    fn begin(&self, role: Role) -> &'static str {
        match role {
            Role::Writer | Role::Preview => "BEGIN ISOLATION LEVEL READ COMMITTED",
            Role::Clerk => {
                "BEGIN ISOLATION LEVEL READ COMMITTED;
                 SELECT pg_advisory_xact_lock(hashtext('chainwake kept'), hashtext(coalesce(current_schema(), '')))"
            }
            Role::Reader(_) => "BEGIN ISOLATION LEVEL REPEATABLE READ",
        }
    }

    /// The lock comes before the snapshot, and a switch of tables waits for it.
    fn hold(&self) -> &'static str {
        "BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK TABLE _chainwake_state IN ACCESS SHARE MODE"
    }

    fn commit(&self, role: Role) -> &'static str {
        if let Role::Writer = role { "NOTIFY chainwake; COMMIT" } else { "COMMIT" }
    }

    fn list_tables(&self) -> &'static str {
        "SELECT relname::text, EXISTS (SELECT FROM pg_constraint
             WHERE conrelid = pg_class.oid AND contype = 'p' AND starts_with(conname, '_chainwake'))
         FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = current_schema()"
    }

    fn list_parts(&self) -> &'static str {
        "SELECT relname::text, kind, name::text FROM pg_class JOIN (
             SELECT attrelid, 'column', attname FROM pg_attribute WHERE attnum > 0 AND NOT attisdropped
             UNION ALL SELECT indrelid, 'index', relname FROM pg_index JOIN pg_class ON pg_class.oid = indexrelid
             UNION ALL SELECT tgrelid, 'trigger', tgname FROM pg_trigger WHERE NOT tgisinternal
             UNION ALL SELECT unnest(ARRAY[conrelid, confrelid]), 'constraint', conname FROM pg_constraint WHERE contype IN ('c', 'f')
             UNION ALL SELECT refobjid, 'materialized view', relname FROM pg_depend JOIN pg_rewrite ON objid = pg_rewrite.oid
                 JOIN pg_class ON pg_class.oid = ev_class WHERE relkind = 'm'
             UNION ALL SELECT oid, 'row security of', relname FROM pg_class WHERE relrowsecurity
             UNION ALL SELECT prrelid, 'publication', pubname FROM pg_publication_rel JOIN pg_publication ON pg_publication.oid = prpubid
         ) AS parts (owner, kind, name) ON owner = pg_class.oid WHERE relnamespace = to_regnamespace(quote_ident(current_schema()))"
    }

    /// Views and grants move to the new table. Readers wait for the locks, so the slow work comes before those.
    fn replace(&self, old: &[&Table], pairs: &[(&Table, &Table)]) -> Vec<String> {
        let build = |(shadow, _): &(&Table, &Table)| {
            self.create_indexes(shadow, &shadow.indexes.iter().collect::<Vec<_>>())
        };
        let mut statements: Vec<_> = pairs.iter().flat_map(build).collect();
        statements.push("SET LOCAL lock_timeout = 3000; LOCK TABLE _chainwake_state".into());
        for (shadow, live) in pairs {
            let (name, next) = (live.quoted(), shadow.quoted());
            let rename = format!("ALTER TABLE {next} RENAME TO {name}");
            statements.push(match old.iter().any(|table| table.name == live.name) {
                false => rename,
                true => format!(
                    "DO $$ DECLARE step text; steps text[] := ARRAY(
                         SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', oid::regclass, 'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(oid))
                         FROM pg_class WHERE relkind = 'v' AND oid IN (SELECT ev_class FROM pg_rewrite JOIN pg_depend ON objid = pg_rewrite.oid WHERE refobjid = '{name}'::regclass)
                         UNION ALL SELECT format('GRANT %s %s ON {name} TO %s %s', privilege_type, part, {GRANTEE}, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
                         FROM (SELECT NULL, relacl FROM pg_class WHERE oid = '{name}'::regclass
                             UNION ALL SELECT format('(%I)', attname), attacl FROM pg_attribute WHERE attrelid = '{name}'::regclass
                                 AND attname IN (SELECT attname FROM pg_attribute WHERE attrelid = '{next}'::regclass)
                         ) AS rights (part, list), aclexplode(list));
                     BEGIN ALTER TABLE {name} RENAME TO _chainwake_replaced; {rename};
                         FOREACH step IN ARRAY steps LOOP EXECUTE step; END LOOP; DROP TABLE _chainwake_replaced;
                     END $$"
                ),
            });
            let keys = live.indexes.iter().map(|index| &index.fields[..]).chain([&[][..]]);
            statements.extend(keys.map(|fields| {
                format!("ALTER INDEX {} RENAME TO {}", shadow.index_name(fields), live.index_name(fields))
            }));
        }
        let is_gone = |table: &&&Table| pairs.iter().all(|(_, live)| live.name != table.name);
        statements.into_iter().chain(old.iter().filter(is_gone).map(|table| table.drop())).collect()
    }

    fn seclude(&self, table: &Table) -> Option<String> {
        let name = table.quoted();
        Some(format!(
            "DO $$ DECLARE other text; BEGIN
                 FOR other IN SELECT DISTINCT {GRANTEE} FROM pg_class, aclexplode(relacl) WHERE oid = '{name}'::regclass AND grantee <> relowner
                 LOOP EXECUTE 'REVOKE ALL ON {name} FROM ' || other; END LOOP;
             END $$"
        ))
    }

    fn column_type(&self, kind: &Kind) -> String {
        let name = type_name(kind);
        if name.starts_with("text") { name + " COLLATE \"C\"" } else { name }
    }

    /// A B-tree cannot hold long values, so it is replaced when the first one comes.
    fn make_room(&self, table: &Table, rows: &[Row]) -> Vec<String> {
        let key_size = |index: &Index, row: &Row| {
            index.fields.iter().map(|field| 16 + row[*field].payload_size()).sum::<usize>()
        };
        let overflows = |index: &&Index| {
            !index.unique && rows.iter().any(|row| key_size(index, row) > MAX_BTREE_KEY_BYTES)
        };
        let replace = |index: &Index| {
            let name = table.index_name(&index.fields);
            format!(
                "DO $$ BEGIN IF obj_description(to_regclass('{name}'), 'pg_class') IS NULL THEN
                     DROP INDEX IF EXISTS {name}; {};
                 END IF; END $$",
                index_long_values(table, index)
            )
        };
        table.indexes.iter().filter(overflows).map(replace).collect()
    }

    /// Asks first, since `IF NOT EXISTS` waits for a lock on the table even when there is nothing to do.
    /// Without statistics the new index would be passed over, and autovacuum takes up to a minute to gather full ones.
    fn create_indexes(&self, table: &Table, indexes: &[&Index]) -> Vec<String> {
        let create = |index: &&Index| {
            let (name, create) = (table.index_name(&index.fields), table.create_index(index));
            let analyze = format!("ANALYZE {} ({})", table.quoted(), table.column(index.fields[0]));
            format!(
                "DO $$ BEGIN IF to_regclass('{name}') IS NULL THEN
                     {create}; SET LOCAL default_statistics_target = 20; {analyze};
                 END IF;
                 EXCEPTION WHEN program_limit_exceeded THEN {}; END $$",
                index_long_values(table, index)
            )
        };
        indexes.iter().map(create).collect()
    }

    fn placeholder(&self, number: usize, kind: &Kind) -> String {
        format!("${number}::{}", type_name(kind))
    }

    fn items(&self, list: &str, _: &Kind) -> Option<String> {
        Some(format!("(SELECT unnest({list}) AS value)"))
    }

    /// As an array, so that it runs once for each outer row and then probes an index.
    fn is_in(&self, value: &str, subquery: &str) -> String {
        format!("{value} = ANY (ARRAY({subquery}))")
    }

    fn is_in_list(&self, value: &str, list: &str, _: &Kind) -> String {
        format!("{value} = ANY ({list})")
    }

    fn property(&self, json: &str, path: &[&str], kind: &Kind) -> String {
        let path = format!("'{{\"{}\"}}'", path.join("\",\""));
        match (kind, type_name(kind).as_str()) {
            (kind, _) if !kind.is_ordered() => format!("({json} #> {path})"),
            (_, "text") => format!("(({json} #>> {path}) COLLATE \"C\")"),
            (_, "bytea") => format!("decode(substr({json} #>> {path}, 3), 'hex')"),
            (_, name) => format!("({json} #>> {path})::{name}"),
        }
    }

    fn pattern(&self, placement: Placement, text: &str) -> (&'static str, String) {
        like_or_regex(placement, text, "~")
    }

    fn list_holds(
        &self,
        list: &Operand,
        all: bool,
        items: Vec<Value>,
        parameters: &mut Parameters,
    ) -> String {
        let items = Value::List(items.into());
        let (operator, operand) = match (list.is_in_json, all) {
            (false, true) => ("@>", parameters.bind(items, &list.kind)),
            (false, false) => ("&&", parameters.bind(items, &list.kind)),
            (true, true) => ("@>", parameters.bind(items, &Kind::JSON)),
            (true, false) => (
                "@>",
                format!("ANY (ARRAY(SELECT jsonb_array_elements({})))", parameters.bind(items, &Kind::JSON)),
            ),
        };
        format!("{} {operator} {operand}", list.sql)
    }

    fn sum(&self, value: &str) -> String {
        format!("sum({value})::numeric")
    }

    /// In whole numbers, since the precision of `/` depends on its operands.
    fn average(&self, value: &str) -> String {
        let (sum, count) = (self.sum(value), format!("count({value})"));
        format!("(div(abs({sum}) * 2e18 + {count}, 2 * nullif({count}, 0)) * sign({sum}) * 1e-18)")
    }

    fn json_contains(&self, json: &str, part: &Value, parameters: &mut Parameters) -> String {
        let part = parameters.bind(part.clone(), &Kind::JSON);
        format!("{json} @> {part}")
    }

    fn json_has_key(&self, json: &str, key: &str, parameters: &mut Parameters) -> String {
        let key = parameters.bind(Value::text(key), &Kind::TEXT);
        format!("{json} ? {key}")
    }
}
