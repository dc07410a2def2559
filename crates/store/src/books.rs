//! The engine's own rows. They are entities like the project's, so they are cached, committed,
//! undone and rebuilt in the same way.

use chainwake_schema::{Entity, EntityId, Schema, Value};

use crate::layout::{Layout, Table};
use crate::{Store, StoreError, WriteError};

/// A table of texts by id.
#[derive(Clone, Copy)]
pub enum Book {
    /// What has been scheduled and has not run.
    Timers,
    /// The contracts that handlers have added.
    Tracked,
    /// The events whose handlers failed, under `onError: skip`.
    Skipped,
    /// Where each submission stands.
    Submissions,
    /// The messages that handlers have emitted.
    Outbox,
}

/// In the order of [`Book`].
const NAMES: [&str; 5] = ["timer", "tracked", "skipped", "submission", "outbox"];

/// The schema with the books after its own entities, whose ids stay what they are.
pub(crate) fn with_books(schema: &Schema) -> Schema {
    let mut schema = schema.clone();
    schema.entities.extend(NAMES.map(Table::of_records).map(|Table { name, fields, .. }| Entity {
        table: name.clone(),
        name,
        fields,
        ..Entity::default()
    }));
    schema
}

impl Book {
    /// The name of its table, and of its entity.
    pub fn table(self) -> String {
        Table::of_records(NAMES[self as usize]).name
    }
}

impl Layout {
    pub(crate) fn book(&self, book: Book) -> EntityId {
        EntityId(self.entities.len() - NAMES.len() + book as usize)
    }
}

impl Store {
    /// The text under this id.
    pub fn look_up(&mut self, book: Book, id: &str) -> Result<Option<Value>, StoreError> {
        Ok(self.get(self.layout.book(book), id)?.map(|row| row[1].clone()))
    }

    /// Sets the text under this id, or removes it.
    pub fn enter(&mut self, book: Book, id: &str, text: Option<&str>) -> Result<(), WriteError> {
        match text {
            Some(text) => self.upsert(self.layout.book(book), &[[Value::text(id), Value::text(text)].into()]),
            None => self.remove(self.layout.book(book), &[Value::text(id)]),
        }
    }

    /// The ids in [`Book::Timers`] that start with `prefix`, in order. They are all in memory.
    pub fn timer_ids<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        let from = (std::ops::Bound::Included(prefix), std::ops::Bound::Unbounded);
        self.cache
            .timer_ids
            .range::<str, _>(from)
            .map(|id| &**id)
            .take_while(move |id| id.starts_with(prefix))
    }
}
