//! Records that the indexer adds with its commits, and that no reorg, rebuild or reset takes away.

use chainwake_schema::{Row, Value};

use crate::backend::Role;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::layout::{Ids, Record, Table, to_records};
use crate::store::begin;
use crate::writer::Batch;
use crate::{Database, Snapshot, Store};

const ROWS_PER_COPY: usize = 2000;

#[derive(Default)]
pub(crate) struct History {
    exists: bool,
    pub(crate) unwritten: Vec<Row>,
}

impl History {
    pub(crate) fn table() -> Table {
        Table::of_records("history")
    }

    pub(crate) fn of(catalog: &Catalog) -> Result<Self> {
        Ok(Self { exists: catalog.has(&Self::table())?, unwritten: Vec::new() })
    }
}

impl Store {
    /// Up to `limit` records of the history, without those that have not been committed.
    pub fn history(&mut self, ids: &Ids, limit: usize) -> Result<Vec<Record>> {
        let statement =
            self.history.exists.then(|| History::table().records(self.layout.dialect, ids, limit));
        statement.map_or(Ok(Vec::new()), |statement| self.cache.writer.query(&statement).map(to_records))
    }

    /// Makes the table of the history if it is not there. That comes before any write, since it may commit.
    pub fn open_history(&mut self) -> Result<()> {
        let is_missing = !std::mem::replace(&mut self.history.exists, true);
        let statements =
            is_missing.then(|| History::table().create(self.layout.dialect)).into_iter().collect();
        self.cache.writer.send(Batch { statements, ..Batch::default() })
    }

    /// Adds a record with a new id at the next commit, even if the writes around it are taken back.
    pub fn add_to_history(&mut self, id: &str, text: &str) {
        self.history.unwritten.push([Value::text(id), Value::text(text)].into());
    }
}

impl Snapshot {
    /// Gives another database this one's history, so that it can be replayed there.
    pub async fn copy_history(&mut self, target: &Database) -> Result<()> {
        let (table, mut ids) = (History::table(), Ids::starting(""));
        if !self.catalog().await?.has(&table)? {
            return Ok(());
        }
        let (mut connection, catalog) = begin(target, Role::Writer).await?;
        if !catalog.has(&table)? {
            connection.run(&table.create(target.dialect())).await?;
        }
        loop {
            let rows = self.query(&table.records(self.layout.dialect, &ids, ROWS_PER_COPY)).await?;
            let Some(last) = rows.last() else { return connection.run("COMMIT").await };
            ids = ids.after(last[0].as_str());
            connection.upsert(&table, &rows).await?;
        }
    }
}
