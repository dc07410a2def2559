//! What to read from a table. Handlers and GraphQL both ask in these terms.

use crate::Value;

/// Member names from an entity, through single relations and typed JSON.
/// A missing related row is like a row of nulls.
pub type Path = Vec<String>;

/// Which rows of one entity, in which order.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The condition on a row.
    pub filter: Filter,
    /// Sort keys. Ties always go by id, so every store gives the same order.
    pub order: Vec<Order>,
    /// Rows to skip.
    pub offset: u64,
    /// The most rows to return.
    pub limit: Option<u64>,
}

/// A condition on a row. As in SQL, a null passes neither a test nor its negation.
#[derive(Clone, Debug)]
pub enum Filter {
    /// All hold. With none it is true.
    And(Vec<Filter>),
    /// One holds. With none it is false.
    Or(Vec<Filter>),
    /// The negation.
    Not(Box<Filter>),
    /// False or unknown, where [`Filter::Not`] would leave out the unknown.
    NotTrue(Box<Filter>),
    /// A test of the value at a path.
    Test(Path, Test),
    /// Some row of the derived list at the path passes the filter.
    Any(Path, Box<Filter>),
}

/// A test of one value.
#[derive(Clone, Debug)]
pub enum Test {
    /// It is null.
    IsNull,
    /// It stands in this relation to the operand.
    Compare(Comparison, Value),
    /// It is one of these.
    In(Vec<Value>),
    /// The text holds this text, taken literally.
    Substring(Placement, String),
    /// The list holds all of these.
    ContainsAll(Vec<Value>),
    /// The list holds one of these.
    ContainsAny(Vec<Value>),
    /// The JSON contains this document, as PostgreSQL's `@>` defines it.
    JsonContains(Value),
    /// The JSON has this top-level key, array item or string.
    JsonHasKey(String),
}

/// How a value relates to an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Comparison {
    Equal,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
}

/// Where a piece of text must stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Placement {
    Anywhere,
    AnywhereInAnyCase,
    Start,
    End,
}

/// A sort key.
#[derive(Clone, Debug)]
pub struct Order {
    /// The value to sort by.
    pub path: Path,
    /// Whether the greatest comes first.
    pub descending: bool,
    /// Whether nulls come before all values.
    pub nulls_first: bool,
}

impl Default for Filter {
    fn default() -> Self {
        Self::And(Vec::new())
    }
}

impl Filter {
    /// A test of one of the entity's own fields.
    pub fn field(name: &str, test: Test) -> Self {
        Self::Test(vec![name.to_owned()], test)
    }

    /// The field equals the value.
    pub fn equal(name: &str, value: Value) -> Self {
        Self::field(name, Test::Compare(Comparison::Equal, value))
    }

    /// The id starts with this text, as a range that the primary key serves.
    pub fn id_prefix(prefix: &str) -> Self {
        let bound = |comparison, id: &str| Self::field("id", Test::Compare(comparison, Value::text(id)));
        Self::And(vec![
            bound(Comparison::GreaterOrEqual, prefix),
            bound(Comparison::Less, &format!("{prefix}{}", char::MAX)),
        ])
    }

    /// Whether it asks for nothing.
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::And(parts) if parts.iter().all(Self::is_empty))
    }
}

impl std::ops::Not for Filter {
    type Output = Self;

    fn not(self) -> Self {
        Self::Not(Box::new(self))
    }
}

impl From<Filter> for Query {
    fn from(filter: Filter) -> Self {
        Self { filter, ..Self::default() }
    }
}
