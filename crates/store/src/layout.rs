//! The tables of one index, and the SQL that is the same on every database.

use std::collections::BTreeSet;
use std::sync::Arc;

use chainwake_schema::{Entity, EntityId, Field, Index, Kind, Row, Schema, Type, Value};

use crate::backend::{Dialect, Parameters, Statement};
use crate::books::with_books;

/// Every table of ours has a primary key whose name starts with this. It is how we know our own.
pub(crate) const PREFIX: &str = "_chainwake";
/// Starts the names of the tables of a rebuild.
pub(crate) const SHADOW_PREFIX: &str = "_chainwake_next_";

/// An id and its text.
pub type Record = (String, String);

/// A range of ids, which are in ASCII.
#[derive(Clone)]
pub struct Ids {
    from: String,
    before: String,
}

impl Ids {
    /// Those that start with `prefix`.
    pub fn starting(prefix: &str) -> Self {
        Self { from: prefix.to_owned(), before: format!("{prefix}\u{7f}") }
    }

    /// Only those after this id.
    pub fn after(self, id: &str) -> Self {
        Self { from: self.from.max(format!("{id}\u{1}")), ..self }
    }

    /// Only those before this id.
    pub fn before(self, id: &str) -> Self {
        Self { before: self.before.min(id.to_owned()), ..self }
    }
}

pub(crate) fn to_records(rows: Vec<Row>) -> Vec<Record> {
    rows.iter().map(|row| (row[0].as_str().to_owned(), row[1].as_str().to_owned())).collect()
}

/// Where a schema's rows and the indexer's own records are.
pub(crate) struct Layout {
    /// With the books.
    pub(crate) schema: Arc<Schema>,
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) entities: Vec<Table>,
    /// The manifest and each chain's status.
    pub(crate) state: Table,
    pub(crate) journal: Table,
    /// During a rebuild: the tables that readers see, which these will replace.
    pub(crate) live: Option<Box<Layout>>,
    /// Until a rebuild to another schema has ended: the tables that are there in the place of some of these.
    pub(crate) replaced: Vec<Table>,
    /// Drops the indexes that the other tables no longer have.
    pub(crate) stale_indexes: Vec<String>,
    /// The names of those that are there as they should be.
    kept: Option<Vec<String>>,
}

pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) fields: Vec<Field>,
    pub(crate) indexes: Vec<Index>,
    /// Starts the names of its key and its indexes.
    stem: String,
}

pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

impl Layout {
    pub(crate) fn new(schema: &Schema, dialect: &'static dyn Dialect) -> Self {
        let schema = Arc::new(with_books(schema));
        let entities = schema.entities.iter().map(Table::of).collect();
        Self {
            schema,
            dialect,
            entities,
            state: Table::of_records("state"),
            journal: Table::of_records("journal"),
            live: None,
            replaced: Vec::new(),
            stale_indexes: Vec::new(),
            kept: None,
        }
    }

    /// The same tables under other names, to be filled beside these.
    pub(crate) fn shadow(self) -> Self {
        Self {
            schema: self.schema.clone(),
            dialect: self.dialect,
            entities: self.entities.iter().map(Table::shadow).collect(),
            state: self.state.shadow(),
            journal: self.journal.shadow(),
            live: Some(Box::new(self)),
            replaced: Vec::new(),
            stale_indexes: Vec::new(),
            kept: None,
        }
    }

    /// Notes that the tables which are there are those of another schema. Where tables cannot be
    /// replaced in the transaction that changes the others, all of them are.
    pub(crate) fn replace(&mut self, old: Self) {
        let is_kept = |old: &Table| {
            self.dialect.has_transactional_ddl()
                && self.tables().any(|table| table.shape(self.dialect) == old.shape(self.dialect))
        };
        let (kept, replaced): (Vec<_>, _) =
            old.entities.into_iter().chain([old.state, old.journal]).partition(is_kept);
        self.stale_indexes = self.drop_indexes_of(&kept);
        (self.kept, self.replaced) = (Some(kept.into_iter().map(|table| table.name).collect()), replaced);
    }

    /// Drops each index of these tables, from an older schema, that this one lacks.
    pub(crate) fn drop_indexes_of(&self, older: &[Table]) -> Vec<String> {
        let names = |table: &Table| -> Vec<_> {
            table.indexes.iter().map(|index| table.index_name(&index.fields)).collect()
        };
        let wanted: BTreeSet<_> = self.tables().flat_map(names).collect();
        let drop = |table: &Table| {
            let stale =
                table.indexes.iter().filter(|index| !wanted.contains(&table.index_name(&index.fields)));
            self.dialect.drop_indexes(table, &stale.collect::<Vec<_>>())
        };
        older.iter().flat_map(drop).collect()
    }

    /// Whether this one of its tables is there, to take the rows of a rebuild.
    pub(crate) fn keeps(&self, table: &Table) -> bool {
        self.kept.as_ref().is_none_or(|kept| kept.contains(&table.name))
    }

    pub(crate) fn table(&self, entity: EntityId) -> &Table {
        &self.entities[entity.0]
    }

    /// The state comes first.
    pub(crate) fn tables(&self) -> impl Iterator<Item = &Table> {
        [&self.state, &self.journal].into_iter().chain(&self.entities)
    }
}

impl Table {
    fn of(entity: &Entity) -> Self {
        let (name, stem) = (entity.table.clone(), format!("{PREFIX}_{}", entity.table));
        Self { name, stem, fields: entity.fields.clone(), indexes: entity.indexes.clone() }
    }

    /// A table of JSON documents by id.
    pub(crate) fn of_records(name: &str) -> Self {
        let field = |name: &str| {
            let ty = Type { kind: Kind::TEXT, nullable: false };
            Field { name: name.into(), column: name.into(), ty, private: false, description: None }
        };
        let name = format!("{PREFIX}_{name}");
        Self { stem: format!("{name}_"), name, fields: vec![field("id"), field("data")], indexes: Vec::new() }
    }

    pub(crate) fn shadow(&self) -> Self {
        let name = format!("{SHADOW_PREFIX}{:.36}_{:08x}", self.name, crc32fast::hash(self.name.as_bytes()));
        Self { stem: format!("{name}_"), name, fields: self.fields.clone(), indexes: self.indexes.clone() }
    }

    /// Makes this table equal to `shadow`. Only rows that differ are written, so readers are not
    /// blocked and whatever users have built on the table stays.
    pub(crate) fn absorb(&self, shadow: &Self, dialect: &dyn Dialect) -> [String; 3] {
        let (live, next, list) = (self.quoted(), shadow.quoted(), self.column_list());
        let same = |fields: &mut dyn Iterator<Item = usize>| -> String {
            fields
                .map(|field| format!(" AND {live}.{0} {1} {next}.{0}", self.column(field), dialect.is_same()))
                .collect()
        };
        // A row whose unique key changes goes out and in again, since another row may be taking that key.
        let same_keys = same(
            &mut self.indexes.iter().filter(|index| index.unique).flat_map(|index| index.fields.clone()),
        );
        let (same_id, same_values) = (format!("{live}.id = {next}.id"), same(&mut (1..self.fields.len())));
        let columns: Vec<_> = (0..self.fields.len()).map(|field| self.column(field)).collect();
        [
            format!("DELETE FROM {live} WHERE NOT EXISTS (SELECT 1 FROM {next} WHERE {same_id}{same_keys})"),
            dialect.update_from(&live, &next, &columns, &format!("{same_id} AND NOT (TRUE{same_values})")),
            format!(
                "INSERT INTO {live} ({list}) SELECT {list} FROM {next} WHERE NOT EXISTS (SELECT 1 FROM {live} WHERE {same_id})"
            ),
        ]
    }

    /// All that its definition says, but for the order of columns and the indexes that can be added later.
    fn shape(&self, dialect: &dyn Dialect) -> BTreeSet<String> {
        let columns = (0..self.fields.len()).flat_map(|position| dialect.columns(self, position));
        let keys =
            self.indexes.iter().filter(|index| index.unique).map(|index| self.index_name(&index.fields));
        columns.chain(keys).chain([self.name.clone()]).collect()
    }

    pub(crate) fn drop(&self) -> String {
        format!("DROP TABLE {}", self.quoted())
    }

    pub(crate) fn quoted(&self) -> String {
        quote(&self.name)
    }

    pub(crate) fn column(&self, position: usize) -> String {
        quote(&self.fields[position].column)
    }

    pub(crate) fn column_list(&self) -> String {
        (0..self.fields.len()).map(|position| self.column(position)).collect::<Vec<_>>().join(", ")
    }

    /// The clause that turns an insert into an upsert.
    pub(crate) fn on_conflict(&self) -> String {
        let set = |position| format!("{0} = excluded.{0}", self.column(position));
        match (1..self.fields.len()).map(set).collect::<Vec<_>>().join(", ") {
            assignments if assignments.is_empty() => "ON CONFLICT (id) DO NOTHING".into(),
            assignments => format!("ON CONFLICT (id) DO UPDATE SET {assignments}"),
        }
    }

    /// A name of at most 63 bytes that no other table and columns share.
    pub(crate) fn index_name(&self, fields: &[usize]) -> String {
        let columns: Vec<_> = fields.iter().map(|field| &*self.fields[*field].column).collect();
        let checksum = crc32fast::hash(format!("{} {columns:?}", self.stem).as_bytes());
        format!("{:.54}_{checksum:08x}", format!("{}_{}", self.stem, columns.join("_")))
    }

    /// Creates the table and its constraints. Other indexes come after the backfill.
    pub(crate) fn create(&self, dialect: &dyn Dialect) -> String {
        let columns: Vec<_> =
            (0..self.fields.len()).flat_map(|position| dialect.columns(self, position)).collect();
        let key = format!("CONSTRAINT {} PRIMARY KEY (id)", self.index_name(&[]));
        let table = format!(
            "CREATE TABLE {} ({}, {key}){}",
            self.quoted(),
            columns.join(", "),
            dialect.table_options()
        );
        let unique: Vec<_> = self.indexes.iter().filter(|index| index.unique).collect();
        [table].into_iter().chain(dialect.create_indexes(self, &unique)).collect::<Vec<_>>().join("; ")
    }

    pub(crate) fn define_column(&self, position: usize, ty: &str) -> String {
        format!(
            "{} {ty}{}",
            self.column(position),
            if self.fields[position].ty.nullable { "" } else { " NOT NULL" }
        )
    }

    pub(crate) fn create_index(&self, index: &Index) -> String {
        let columns: Vec<_> = index.fields.iter().map(|field| self.column(*field)).collect();
        let (unique, name) = (if index.unique { "UNIQUE " } else { "" }, self.index_name(&index.fields));
        format!("CREATE {unique}INDEX IF NOT EXISTS {name} ON {} ({})", self.quoted(), columns.join(", "))
    }

    /// Selects the first `width` columns of up to `limit` rows, in id order from `first_id` on.
    pub(crate) fn scan(
        &self,
        dialect: &'static dyn Dialect,
        first_id: &str,
        width: usize,
        limit: usize,
    ) -> Statement {
        let columns: Vec<_> = (0..width).map(|position| self.column(position)).collect();
        let (columns, table, first) =
            (columns.join(", "), self.quoted(), dialect.placeholder(1, &Kind::TEXT));
        Statement {
            sql: format!("SELECT {columns} FROM {table} WHERE id >= {first} ORDER BY id LIMIT {limit}"),
            parameters: vec![Value::text(first_id)],
            columns: self.fields[..width].iter().map(|field| field.ty.kind.clone()).collect(),
        }
    }

    /// Selects the rows with these ids.
    pub(crate) fn pick(&self, dialect: &'static dyn Dialect, ids: Vec<Value>) -> Statement {
        let mut parameters = Parameters::new(dialect);
        let is_wanted = parameters.is_in_list("id", ids, &Kind::TEXT);
        Statement {
            sql: format!("SELECT {} FROM {} WHERE {is_wanted}", self.column_list(), self.quoted()),
            parameters: parameters.values,
            columns: self.fields.iter().map(|field| field.ty.kind.clone()).collect(),
        }
    }

    /// Selects up to `limit` records, in id order.
    pub(crate) fn records(&self, dialect: &'static dyn Dialect, ids: &Ids, limit: usize) -> Statement {
        let statement = self.select(dialect, "id, data", ids, vec![Kind::TEXT; 2]);
        Statement {
            sql: format!("{} ORDER BY id LIMIT {}", statement.sql, limit.min(i32::MAX as usize)),
            ..statement
        }
    }

    pub(crate) fn count(&self, dialect: &'static dyn Dialect, ids: &Ids) -> Statement {
        self.select(dialect, "count(*)", ids, vec![Kind::INT])
    }

    fn select(&self, dialect: &'static dyn Dialect, what: &str, ids: &Ids, columns: Vec<Kind>) -> Statement {
        let mut parameters = Parameters::new(dialect);
        let [from, before] = [&ids.from, &ids.before].map(|id| parameters.bind(Value::text(id), &Kind::TEXT));
        let sql = format!("SELECT {what} FROM {} WHERE id >= {from} AND id < {before}", self.quoted());
        Statement { sql, parameters: parameters.values, columns }
    }

    pub(crate) fn delete(&self, dialect: &'static dyn Dialect, ids: Vec<Value>) -> Statement {
        let mut parameters = Parameters::new(dialect);
        let sql =
            format!("DELETE FROM {} WHERE {}", self.quoted(), parameters.is_in_list("id", ids, &Kind::TEXT));
        Statement { sql, parameters: parameters.values, columns: Vec::new() }
    }
}
