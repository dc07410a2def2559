//! A second connection, on which a row can be read while the first is busy writing.
//!
//! It sees only what is committed, so it is asked only for rows that have not been written since.

use std::hash::BuildHasher;
use std::time::Duration;

use chainwake_schema::{EntityId, Row, Value};
use foldhash::HashSet;
use foldhash::fast::FixedState;

use crate::Database;
use crate::backend::{ByteBudget, Connection, Role, Statement};
use crate::cache::id_of;
use crate::writer::Batch;

/// The writer's own lock on a table could hold a read up for good.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Bypass {
    /// `None` where there is no second connection to be had.
    database: Option<Database>,
    connection: Option<Box<dyn Connection>>,
    /// Hashes of the rows that were sent since the last commit. `None` if any row may have changed.
    written: Option<HashSet<u64>>,
}

fn hash(entity: EntityId, id: &str) -> u64 {
    FixedState::default().hash_one((entity.0, id))
}

impl Bypass {
    pub(crate) fn to(database: &Database) -> Self {
        Self { database: Some(database.clone()), ..Self::default() }
    }

    /// Notes a batch that is about to be written, and whether all before it is committed.
    pub(crate) fn note(&mut self, batch: &Batch, follows_commit: bool) {
        if follows_commit {
            self.written.get_or_insert_default().clear();
        }
        self.written.take_if(|_| !(batch.statements.is_empty() && batch.definitions.is_empty()));
        let Some(written) = &mut self.written else { return };
        for (entity, changes) in &batch.entities {
            let ids = changes.inserts.iter().chain(&changes.upserts).map(id_of);
            written.extend(ids.chain(changes.deletes.iter().map(Value::as_str)).map(|id| hash(*entity, id)));
        }
    }

    pub(crate) fn serves(&self, entity: EntityId, id: &str) -> bool {
        self.database.is_some()
            && self.written.as_ref().is_some_and(|written| !written.contains(&hash(entity, id)))
    }

    /// After a failure the first connection is asked, until the next commit.
    pub(crate) async fn query(&mut self, statement: &Statement) -> Option<Vec<Row>> {
        if self.connection.is_none() {
            self.connection = self.database.as_ref()?.connect(Role::Reader(PATIENCE)).await.ok();
            self.database.take_if(|_| self.connection.is_none());
        }
        let rows = self.connection.as_mut()?.query(statement, &mut ByteBudget::unlimited()).await.ok();
        if rows.is_none() {
            (self.connection, self.written) = (None, None);
        }
        rows
    }
}
