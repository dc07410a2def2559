//! What a kind of database has to supply: a way to connect, its SQL spellings and its bulk writes.

pub(crate) mod mysql;
mod polling;
pub(crate) mod postgres;
pub(crate) mod sqlite;

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bigdecimal::num_bigint::BigInt;
use bigdecimal::{BigDecimal, Signed};
use chainwake_schema::{Index, Kind, Placement, Row, Value};

use tokio::sync::Notify;

use crate::error::{Result, StoreError};
use crate::layout::Table;

#[async_trait]
pub(crate) trait Backend: Display + Send + Sync {
    fn dialect(&self) -> &'static dyn Dialect;

    async fn connect(&self, role: Role) -> Result<Box<dyn Connection>>;

    /// How many connections serve reads, unless the user says otherwise.
    fn readers(&self) -> usize {
        8
    }

    /// False if connecting to write would create it.
    fn exists(&self) -> bool {
        true
    }

    /// Another database for what is written beside the indexer, if this one takes only one writer.
    fn for_kept_data(&self) -> Option<Arc<dyn Backend>> {
        None
    }

    /// Wakes whenever something may have been committed. It never returns.
    async fn listen(&self, wake: &Notify);
}

#[derive(Clone, Copy)]
pub(crate) enum Role {
    /// The only writer. It holds a lock for as long as the connection lives.
    Writer,
    /// May write beside the writer, and never commits.
    Preview,
    /// Writes what is kept, durably, and takes turns with its like.
    Clerk,
    /// Cannot write, and gives up on a statement after this long.
    Reader(Duration),
}

pub(crate) const LOCK_IS_HELD: &str = "another indexer is writing to it";

#[async_trait]
pub(crate) trait Connection: Send {
    /// Runs statements that have no parameters and no result.
    async fn run(&mut self, sql: &str) -> Result<()>;

    /// Like [`Connection::run`], without waiting where that saves a round trip. It is for statements
    /// that fail only if the connection does, which the next statement then shows.
    async fn send(&mut self, sql: &str) -> Result<()> {
        self.run(sql).await
    }

    /// Runs a statement and collects its result, which may be empty.
    async fn query(&mut self, statement: &Statement, budget: &mut ByteBudget) -> Result<Vec<Row>>;

    /// Adds rows whose ids are not in the table.
    async fn insert(&mut self, table: &Table, rows: &[Row]) -> Result<()>;

    /// Adds rows, or overwrites those with the same ids.
    async fn upsert(&mut self, table: &Table, rows: &[Row]) -> Result<()>;

    fn is_closed(&self) -> bool;
}

/// The spellings that differ among databases. Text compares by bytes and numbers as numbers in all.
pub(crate) trait Dialect: Send + Sync {
    fn begin(&self, role: Role) -> &'static str;

    /// Begins a reader's snapshot, in which no table is replaced.
    fn hold(&self) -> &'static str {
        self.begin(Role::Reader(Duration::ZERO))
    }

    /// Commits. For the writer, it also tells those who listen.
    fn commit(&self, _role: Role) -> &'static str {
        "COMMIT"
    }

    /// Whether a table or an index can be made inside a transaction, without committing it.
    fn has_transactional_ddl(&self) -> bool {
        true
    }

    /// Selects `name` and `is_ours` for everything that takes up a table's name.
    fn list_tables(&self) -> &'static str;

    /// Selects the table, the kind and the name of each column, and of all else that would go with its table.
    fn list_parts(&self) -> &'static str;

    /// Drops the `old` tables, and makes each shadow the live table that it is paired with, all at once.
    fn replace(&self, old: &[&Table], pairs: &[(&Table, &Table)]) -> Vec<String>;

    fn column_type(&self, kind: &Kind) -> String;

    /// What `CREATE TABLE` says of the field at this position.
    fn columns(&self, table: &Table, position: usize) -> Vec<String> {
        vec![table.define_column(position, &self.column_type(&table.fields[position].ty.kind))]
    }

    /// What follows the columns in `CREATE TABLE`.
    fn table_options(&self) -> &'static str {
        ""
    }

    /// Creates those that are not there.
    fn create_indexes(&self, table: &Table, indexes: &[&Index]) -> Vec<String> {
        indexes.iter().map(|index| table.create_index(index)).collect()
    }

    /// Drops those that are there.
    fn drop_indexes(&self, table: &Table, indexes: &[&Index]) -> Vec<String> {
        indexes
            .iter()
            .map(|index| format!("DROP INDEX IF EXISTS {}", table.index_name(&index.fields)))
            .collect()
    }

    /// Takes back the rights that the database gives others to a new table.
    fn seclude(&self, _: &Table) -> Option<String> {
        None
    }

    /// Sets columns of `table` from the rows of `source` that meet the condition.
    fn update_from(&self, table: &str, source: &str, columns: &[String], condition: &str) -> String {
        let set: Vec<_> = columns.iter().map(|column| format!("{column} = {source}.{column}")).collect();
        format!("UPDATE {table} SET {} FROM {source} WHERE {condition}", set.join(", "))
    }

    /// The operator for equality in which null equals null.
    fn is_same(&self) -> &'static str {
        "IS NOT DISTINCT FROM"
    }

    /// Statements that must run before these rows are written.
    fn make_room(&self, _table: &Table, _rows: &[Row]) -> Vec<String> {
        Vec::new()
    }

    /// What to run once the indexes are built.
    fn after_indexing(&self) -> &'static str {
        ""
    }

    /// The parameter with this number, counted from 1.
    fn placeholder(&self, number: usize, kind: &Kind) -> String;

    /// A table of the items of a list parameter, in a column `value`. `None` if a subquery with a
    /// limit cannot be run for each of them.
    fn items(&self, list: &str, kind: &Kind) -> Option<String>;

    /// An expression that compares and sorts as the operand should.
    fn comparable(&self, operand: &Operand) -> String {
        operand.sql.clone()
    }

    /// A value as such an expression would give it.
    fn comparable_value(&self, value: &Value) -> Value {
        value.clone()
    }

    /// A key of `ORDER BY` that may be null.
    fn sort_with_nulls(&self, key: &str, direction: &str, nulls_first: bool) -> String {
        format!("{key}{direction} NULLS {}", if nulls_first { "FIRST" } else { "LAST" })
    }

    /// Whether it can answer `EXISTS` by finding the inner rows first.
    fn turns_exists_around(&self) -> bool {
        true
    }

    /// The value is a result of this subquery.
    fn is_in(&self, value: &str, subquery: &str) -> String {
        format!("{value} IN ({subquery})")
    }

    /// The value is an item of this list parameter.
    fn is_in_list(&self, value: &str, list: &str, kind: &Kind) -> String;

    /// A property of typed JSON, comparable to a column of that kind. Lists stay JSON.
    fn property(&self, json: &str, path: &[&str], kind: &Kind) -> String;

    /// The operator and the pattern that find literal text.
    fn pattern(&self, placement: Placement, text: &str) -> (&'static str, String);

    /// The list holds all, or else any, of `items`, which are not null.
    fn list_holds(&self, list: &Operand, all: bool, items: Vec<Value>, parameters: &mut Parameters)
    -> String;

    /// The exact sum, as a decimal number.
    fn sum(&self, value: &str) -> String;

    /// The mean to 18 places, with halves rounded away from zero.
    fn average(&self, value: &str) -> String;

    /// Whether the database can sort by those two.
    fn sorts_totals(&self) -> bool {
        true
    }

    /// `min` or `max`, comparable as its argument is.
    fn extreme(&self, function: &str, value: &str, _kind: &Kind) -> String {
        format!("{function}({value})")
    }

    fn json_contains(&self, json: &str, part: &Value, parameters: &mut Parameters) -> String;

    fn json_has_key(&self, json: &str, key: &str, parameters: &mut Parameters) -> String;
}

/// A SQL expression and what it holds.
#[derive(Clone)]
pub(crate) struct Operand {
    pub(crate) sql: String,
    pub(crate) kind: Kind,
    pub(crate) nullable: bool,
    pub(crate) is_in_json: bool,
    /// Whether it is a column of some index.
    pub(crate) is_indexed: bool,
}

/// A statement, its parameters and the kinds of its result's columns.
#[derive(Default)]
pub(crate) struct Statement {
    pub(crate) sql: String,
    pub(crate) parameters: Vec<Value>,
    pub(crate) columns: Vec<Kind>,
}

/// The parameters of a statement under construction. Values reach SQL in no other way.
pub(crate) struct Parameters {
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) values: Vec<Value>,
}

impl Parameters {
    pub(crate) fn new(dialect: &'static dyn Dialect) -> Self {
        Self { dialect, values: Vec::new() }
    }

    pub(crate) fn bind(&mut self, value: Value, kind: &Kind) -> String {
        self.values.push(value);
        self.dialect.placeholder(self.values.len(), kind)
    }

    pub(crate) fn is_in_list(&mut self, value: &str, items: Vec<Value>, kind: &Kind) -> String {
        let list = self.bind(Value::List(items.into()), &kind.list());
        self.dialect.is_in_list(value, &list, kind)
    }
}

/// How many more bytes of rows may be read.
pub(crate) struct ByteBudget {
    limit: usize,
    used: usize,
}

impl ByteBudget {
    pub(crate) fn new(limit: usize) -> Self {
        Self { limit, used: 0 }
    }

    pub(crate) fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    fn spend(&mut self, row: Vec<Value>) -> Result<Row> {
        self.used += row.iter().map(|value| size_of::<Value>().max(value.payload_size())).sum::<usize>();
        if self.used > self.limit {
            return Err(StoreError::OverLimit(format!(
                "the rows for one response pass the limit of {} bytes",
                self.limit
            )));
        }
        Ok(row.into())
    }
}

/// A pattern that matches `text` in any letter case, whatever the database's locale.
/// `literal` spells a character that has no other case.
fn any_case(text: &str, literal: impl Fn(char) -> String) -> String {
    fn single(mut letters: impl ExactSizeIterator<Item = char>) -> Option<char> {
        if letters.len() == 1 { letters.next() } else { None }
    }
    let spell = |letter: char| {
        let upper = single(letter.to_uppercase()).unwrap_or(letter);
        let lower = single(upper.to_lowercase()).unwrap_or(letter);
        let final_sigma = if upper == 'Σ' { "ς" } else { "" };
        if upper == lower { literal(letter) } else { format!("[{letter}{upper}{lower}{final_sigma}]") }
    };
    text.chars().map(spell).collect()
}

/// The mean that [`Dialect::average`] describes.
fn average(sum: BigDecimal, count: u64) -> BigDecimal {
    let (doubled, _) = sum.abs().double().with_scale(18).into_bigint_and_scale();
    BigDecimal::new(
        (doubled + count) / (BigInt::from(count) * 2) * sum.signum().with_scale(0).into_bigint_and_scale().0,
        18,
    )
}

/// Text that matches itself in `LIKE` and in a regular expression.
fn escaped(letter: char) -> String {
    if letter.is_ascii_punctuation() { format!("\\{letter}") } else { letter.into() }
}

/// [`Dialect::pattern`] by `LIKE`, or by this operator for regular expressions.
fn like_or_regex(placement: Placement, text: &str, regex: &'static str) -> (&'static str, String) {
    let exact = || text.chars().map(escaped).collect::<String>();
    match placement {
        Placement::AnywhereInAnyCase if !text.is_empty() => (regex, any_case(text, escaped)),
        Placement::Anywhere | Placement::AnywhereInAnyCase => ("LIKE", format!("%{}%", exact())),
        Placement::Start => ("LIKE", format!("{}%", exact())),
        Placement::End => ("LIKE", format!("%{}", exact())),
    }
}
