//! The steps that may still have to be undone.

use std::collections::VecDeque;

use chainwake_schema::{Row, Schema, Value};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::Store;
use crate::cache::id_of;
use crate::catalog::{parse_record, record};
use crate::error::{Result, StoreError};
use crate::store::Undo;

/// Steps in the order that they were applied, each with a `T` that says what it was and with the
/// rows as they were before it. Its changes commit with the rows of the [`Store`] that is passed in.
pub struct Journal<T> {
    steps: VecDeque<Step<T>>,
    next_number: u64,
}

struct Step<T> {
    id: String,
    content: T,
    undo: Vec<Undo>,
}

#[derive(Serialize, Deserialize)]
struct StoredStep<T> {
    content: T,
    undo: Vec<StoredUndo>,
}

/// By name, so that the order of a schema's types and fields does not matter.
#[derive(Serialize, Deserialize)]
struct StoredUndo {
    entity: String,
    row: Map<String, Json>,
    existed: bool,
}

impl<T: Serialize + DeserializeOwned> Journal<T> {
    /// Reads the journal as it was last committed. `revive` fills in what a `T` does not serialize.
    pub fn load(store: &mut Store, revive: impl Fn(&mut T) -> Result<()>) -> Result<Self> {
        let layout = store.layout.clone();
        let step = |row: &Row| {
            let mut stored: StoredStep<T> = parse_record(row)?;
            revive(&mut stored.content)?;
            let undo = stored.undo.iter().map(|undo| undo.restore(&layout.schema)).collect::<Result<_>>()?;
            Ok(Step { id: id_of(row).to_owned(), content: stored.content, undo })
        };
        let steps: VecDeque<_> =
            store.records(&layout.journal, "")?.iter().map(step).collect::<Result<_>>()?;
        let last = steps.back().map(|step| step.id.parse::<u64>()).transpose();
        let last = last.map_err(|cause| StoreError::damaged("the journal", cause))?;
        Ok(Self { steps, next_number: last.map_or(0, |last| last + 1) })
    }

    /// Records the store's writes since they were last kept as one step.
    pub fn push(&mut self, store: &mut Store, content: T) {
        let undo: Vec<_> = store.take_first_undos().into_iter().map(Undo::slim).collect();
        let id = format!("{:016}", self.next_number);
        let stored = undo.iter().map(|undo| StoredUndo::new(undo, store.schema())).collect();
        store.journal_changes.upserts.push(record(&id, &StoredStep { content: &content, undo: stored }));
        self.steps.push_back(Step { id, content, undo });
        self.next_number += 1;
    }

    /// Undoes the newest step and returns it.
    pub fn undo_last(&mut self, store: &mut Store) -> Result<Option<T>> {
        let Some(step) = self.steps.pop_back() else { return Ok(None) };
        forget(store, &step.id);
        store.take_back(step.undo)?;
        Ok(Some(step.content))
    }

    /// Drops the oldest steps for as long as `is_final` says that they will never be undone, and returns them.
    pub fn prune(&mut self, store: &mut Store, is_final: impl Fn(&T) -> bool) -> Vec<T> {
        let steps = std::iter::from_fn(|| self.steps.pop_front_if(|step| is_final(&step.content)));
        steps.inspect(|step| forget(store, &step.id)).map(|step| step.content).collect()
    }

    /// The steps, oldest first.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator {
        self.steps.iter().map(|step| &step.content)
    }
}

fn forget(store: &mut Store, id: &str) {
    let changes = &mut store.journal_changes;
    match changes.upserts.binary_search_by(|row| id_of(row).cmp(id)) {
        Ok(unwritten) => drop(changes.upserts.remove(unwritten)),
        Err(_) => changes.deletes.push(Value::text(id)),
    }
}

impl Undo {
    /// A row that did not exist is known by its id alone.
    fn slim(self) -> Self {
        if self.existed { self } else { Self { row: self.row[..1].into(), ..self } }
    }
}

impl StoredUndo {
    fn new(undo: &Undo, schema: &Schema) -> Self {
        let entity = &schema[undo.entity];
        Self { entity: entity.name.clone(), row: entity.row_to_json(&undo.row), existed: undo.existed }
    }

    fn restore(&self, schema: &Schema) -> Result<Undo> {
        let entity =
            schema.entity(&self.entity).ok_or_else(|| StoreError::damaged("the journal", &self.entity))?;
        let values = schema[entity]
            .fields
            .iter()
            .map(|field| Value::from_json(&field.ty.kind, self.row.get(&field.name).unwrap_or(&Json::Null)));
        let row =
            values.collect::<Result<_, _>>().map_err(|cause| StoreError::damaged("the journal", cause))?;
        Ok(Undo { entity, row, existed: self.existed }.slim())
    }
}
