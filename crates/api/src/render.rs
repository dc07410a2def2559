//! Writes fetched rows as the JSON of a response.

use std::borrow::Cow;

use apollo_compiler::Name;
use chainwake_schema::{Kind, Row, Scalar, Schema, Value};
use serde::Serialize;

use crate::error::{ApiError, Result};
use crate::fetch::{Answer, Fetched};
use crate::plan::{Fetch, Listing, Output, Part, Root, Shape, Source};
use crate::status;

pub(crate) struct Renderer<'a> {
    pub(crate) json: Vec<u8>,
    pub(crate) schema: &'a Schema,
    pub(crate) max_bytes: usize,
}

/// The row that is being written, and the statement that it came from.
#[derive(Clone, Copy)]
struct Place<'a> {
    fetch: &'a Fetch,
    fetched: &'a Fetched,
    row: &'a Row,
    is_in_json: bool,
}

/// The rows of a connection. Its answer has one more if there is a next page.
struct Page<'a> {
    listing: &'a Listing,
    answer: &'a Answer,
    after: u64,
    length: usize,
}

impl Source {
    /// `holder` is the typed JSON that the output is part of, if it is.
    fn read<'a>(&self, row: &'a Row, holder: &Value) -> Result<Cow<'a, Value>> {
        Ok(match (self, holder) {
            (Self::Column(column), _) => Cow::Borrowed(&row[*column]),
            (Self::Typename(name), _) => Cow::Owned(Value::text(name)),
            (Self::Property(name, kind), Value::Json(json)) => {
                Cow::Owned(Value::from_json(kind, &json[name])?)
            }
            (Self::Property(..), _) => Cow::Owned(Value::Null),
        })
    }
}

/// Tells `found` each key for which a child's rows will be written.
pub(crate) fn visit_keys(
    outputs: &[Output],
    row: &Row,
    holder: &Value,
    found: &mut impl FnMut(usize, &Value),
) -> Result<()> {
    fn visit(shape: &Shape, row: &Row, value: &Value, found: &mut impl FnMut(usize, &Value)) -> Result<()> {
        match (shape, value) {
            (_, Value::Null) => Ok(()),
            (Shape::Children(child) | Shape::Child(child), key) => {
                found(*child, key);
                Ok(())
            }
            (Shape::Joined(outputs), _) => visit_keys(outputs, row, value, found),
            (Shape::Json(_, variants), _) => {
                variants.iter().try_for_each(|(_, outputs)| visit_keys(outputs, row, value, found))
            }
            (Shape::List(item), Value::List(items)) => {
                items.iter().try_for_each(|value| visit(item, row, value, found))
            }
            _ => Ok(()),
        }
    }
    let mut composite = outputs.iter().filter(|output| !matches!(output.shape, Shape::Leaf(_)));
    composite.try_for_each(|output| visit(&output.shape, row, &*output.source.read(row, holder)?, found))
}

impl Renderer<'_> {
    pub(crate) fn raw(&mut self, text: &str) {
        self.json.extend_from_slice(text.as_bytes());
    }

    pub(crate) fn value(&mut self, value: &(impl Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.json, value).expect("values have string keys");
    }

    /// Writes each item, with commas between them and `brackets` around them.
    pub(crate) fn sequence<T>(
        &mut self,
        brackets: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.raw(&brackets[..1]);
        for (position, item) in items.into_iter().enumerate() {
            self.raw(if position == 0 { "" } else { "," });
            write(self, item)?;
            // Children may be written once for each of many parents, so few rows can make a huge response.
            if self.json.len() > self.max_bytes {
                return Err(ApiError::Failed(format!(
                    "the response passes the limit of {} bytes",
                    self.max_bytes
                )));
            }
        }
        self.raw(&brackets[1..]);
        Ok(())
    }

    /// GraphQL names need no escaping.
    pub(crate) fn key(&mut self, key: &str) {
        ["\"", key, "\":"].into_iter().for_each(|part| self.raw(part));
    }

    /// Any root but introspection, which needs no rows.
    pub(crate) fn root(&mut self, root: &Root, answer: &Answer) -> Result<()> {
        match root {
            Root::Introspection => {}
            Root::Typename(name) => self.value(name.as_str()),
            Root::One(listing) => {
                self.row(&listing.members[0], &answer.members[0], answer.members[0].rows.first())?
            }
            Root::Many(listing) => {
                self.sequence("[]", 0..answer.page.len(), |out, at| out.node(listing, answer, at, 0))?
            }
            Root::Connection { listing, parts, after, first, .. } => {
                let page = Page { listing, answer, after: *after, length: answer.page.len().min(*first) };
                self.parts(parts, &page, 0)?;
            }
            Root::Transaction { fields, .. } => {
                self.value(&status::select_transaction(&answer.transaction, fields))
            }
            Root::Status { is_squid, fields } => {
                self.value(&status::select(*is_squid, &answer.chains, fields))
            }
        }
        Ok(())
    }

    fn node(&mut self, listing: &Listing, answer: &Answer, at: usize, view: usize) -> Result<()> {
        let (member, row) = answer.page[at];
        let (fetch, fetched) = (&listing.members[member], &answer.members[member]);
        self.object(
            &fetch.views[view],
            Place { fetch, fetched, row: &fetched.rows[row], is_in_json: false },
            &Value::Null,
        )
    }

    /// `at` is the edge that the parts belong to, if they belong to one.
    fn parts(&mut self, parts: &[(Name, Part)], page: &Page<'_>, at: usize) -> Result<()> {
        // A cursor is a position counted from 1, and an empty page has none.
        let cursor = |at: usize| {
            if page.length == 0 { String::new() } else { (page.after + at as u64 + 1).to_string() }
        };
        self.sequence("{}", parts, |out, (key, part)| {
            out.key(key);
            match part {
                Part::Typename(name) => out.value(name.as_str()),
                Part::TotalCount => out.value(&page.answer.total),
                Part::PageInfo(parts) => out.parts(parts, page, 0)?,
                Part::Edges(parts) => {
                    out.sequence("[]", 0..page.length, |out, at| out.parts(parts, page, at))?
                }
                Part::Node(view) => out.node(page.listing, page.answer, at, *view)?,
                Part::Cursor => out.value(&cursor(at)),
                Part::EndCursor => out.value(&cursor(page.length.saturating_sub(1))),
                Part::HasNextPage => out.value(&(page.answer.page.len() > page.length)),
                Part::HasPreviousPage => out.value(&(page.after > 0 && page.length > 0)),
            }
            Ok(())
        })
    }

    fn row(&mut self, fetch: &Fetch, fetched: &Fetched, row: Option<&Row>) -> Result<()> {
        let Some(row) = row else {
            self.raw("null");
            return Ok(());
        };
        self.object(&fetch.views[0], Place { fetch, fetched, row, is_in_json: false }, &Value::Null)
    }

    fn object(&mut self, outputs: &[Output], place: Place<'_>, holder: &Value) -> Result<()> {
        self.sequence("{}", outputs, |out, output| {
            out.key(&output.key);
            let start = out.json.len();
            out.shape(&output.shape, place, &*output.source.read(place.row, holder)?)?;
            if !output.nullable && out.json[start..] == *b"null" {
                return Err(ApiError::Failed(format!(
                    "`{}` is required, but its value or its row is missing",
                    output.key
                )));
            }
            Ok(())
        })
    }

    fn shape(&mut self, shape: &Shape, place: Place<'_>, value: &Value) -> Result<()> {
        let child = |child: &usize| {
            let (fetch, child) = (&place.fetch.children[*child], &place.fetched.children[*child]);
            (
                fetch,
                &child.fetched,
                child.by_key.get(value).into_iter().flatten().map(|at| &child.fetched.rows[*at]),
            )
        };
        match (shape, value) {
            (_, Value::Null) => self.raw("null"),
            (Shape::List(item), Value::List(items)) => {
                self.sequence("[]", items, |out, value| out.shape(item, place, value))?
            }
            (Shape::Joined(outputs), _) => self.object(outputs, place, value)?,
            (Shape::Json(kind, variants), Value::Json(json)) => {
                let name = self.schema.object_of(kind, json).map(|object| &object.name);
                let variant = variants.iter().find(|(variant, _)| Some(variant) == name);
                let (_, outputs) =
                    variant.ok_or_else(|| ApiError::Failed("stored JSON names no known variant".into()))?;
                self.object(outputs, Place { is_in_json: true, ..place }, value)?;
            }
            (Shape::Children(position), _) => {
                let (fetch, fetched, rows) = child(position);
                self.sequence("[]", rows, |out, row| out.row(fetch, fetched, Some(row)))?;
            }
            (Shape::Child(position), _) => {
                let (fetch, fetched, mut rows) = child(position);
                self.row(fetch, fetched, rows.next())?;
            }
            (Shape::Leaf(kind), _) => self.leaf(kind, value, place.is_in_json),
            _ => return Err(ApiError::Failed("a stored value does not fit the schema".into())),
        }
        Ok(())
    }

    fn leaf(&mut self, kind: &Kind, value: &Value, is_in_json: bool) {
        match value {
            Value::Text(text) => self.value(text.as_str()),
            Value::Decimal(number) if *kind == Kind::Scalar(Scalar::BigDecimal) => {
                self.value(&number.to_api_string())
            }
            Value::Decimal(number) => self.value(number.as_str()),
            // As Subsquid prints them: a column with six digits, and JSON as it is stored.
            Value::DateTime(time) if !is_in_json => self.value(&format_args!("{time:.6}")),
            Value::Json(json) => self.value(json),
            other => self.value(&other.to_json()),
        }
    }
}
