//! Runs the statements of a plan, one for each list in the query however many rows there are.

use chainwake_schema::{Row, Value};
use chainwake_store::{Parents, Select, Snapshot};
use foldhash::{HashMap, HashSet};

use crate::error::{ApiError, Result};
use crate::plan::Fetch;
use crate::render::visit_keys;

/// The result of a [`Fetch`].
#[derive(Default)]
pub(crate) struct Fetched {
    pub(crate) rows: Vec<Row>,
    pub(crate) children: Vec<Child>,
}

#[derive(Default)]
pub(crate) struct Child {
    pub(crate) fetched: Fetched,
    /// The positions of the rows that belong to each key, in order.
    pub(crate) by_key: HashMap<Value, Vec<usize>>,
}

pub(crate) struct Fetcher {
    pub(crate) snapshot: Snapshot,
    max_rows: u64,
    rows: u64,
}

impl Fetcher {
    pub(crate) fn new(snapshot: Snapshot, max_rows: u64) -> Self {
        Self { snapshot, max_rows, rows: 0 }
    }

    pub(crate) async fn fetch(&mut self, fetch: &Fetch, keys: Option<&[Value]>) -> Result<Fetched> {
        let parents = keys.map(|ids| Parents { field: &fetch.columns[0][0], ids });
        let select = Select { entity: fetch.entity, columns: &fetch.columns, query: &fetch.query, parents };
        // The same bound each time, so that the statement can be prepared once.
        let rows = self.snapshot.select(select, self.max_rows + 1).await?;
        self.rows += rows.len() as u64;
        if self.rows > self.max_rows {
            return Err(ApiError::Failed(format!(
                "the response passes the limit of {} rows; use `limit` and `offset`",
                self.max_rows
            )));
        }
        let mut wanted = vec![HashSet::default(); fetch.children.len()];
        for row in rows.iter().filter(|_| !fetch.children.is_empty()) {
            visit_keys(&fetch.outputs, row, &Value::Null, &mut |child, key| {
                wanted[child].extend([key.clone()])
            })?;
        }
        let mut children = Vec::new();
        for (fetch, keys) in fetch.children.iter().zip(wanted) {
            let mut child = Child::default();
            if !keys.is_empty() {
                child.fetched = Box::pin(self.fetch(fetch, Some(&Vec::from_iter(keys)))).await?;
            }
            for (position, row) in child.fetched.rows.iter().enumerate() {
                child.by_key.entry(row[0].clone()).or_default().push(position);
            }
            children.push(child);
        }
        Ok(Fetched { rows, children })
    }
}
