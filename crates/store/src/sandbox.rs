//! Writes that are made only to see what a handler does next.

use chainwake_schema::{EntityId, Row, Value};
use foldhash::HashMap;

use crate::Store;

/// The rows as they would be, where `None` is removed. Nothing checks them, and only `get` sees them.
#[derive(Default)]
pub(crate) struct Sandbox(HashMap<(EntityId, Value), Option<Row>>);

impl Sandbox {
    pub(crate) fn get(&self, entity: EntityId, id: &str) -> Option<Option<Row>> {
        self.0.get(&(entity, Value::text(id))).cloned()
    }

    pub(crate) fn save(&mut self, entity: EntityId, rows: &[Row]) {
        self.0.extend(rows.iter().map(|row| ((entity, row[0].clone()), Some(row.clone()))));
    }

    pub(crate) fn remove(&mut self, entity: EntityId, ids: &[Value]) {
        self.0.extend(ids.iter().map(|id| ((entity, id.clone()), None)));
    }
}

impl Store {
    /// From `true` until `false`, writes are set aside, and then they are thrown away.
    pub fn set_sandboxed(&mut self, is_sandboxed: bool) {
        self.sandbox = is_sandboxed.then(Sandbox::default);
    }
}
