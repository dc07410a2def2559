//! Runs the statements of a plan, one for each list in the query however many rows there are.

use std::cmp::Ordering;

use chainwake_schema::{Row, Value};
use chainwake_store::{ChainStatus, Parents, Select, Snapshot};
use chainwake_submissions::Progress;
use foldhash::{HashMap, HashSet};

use crate::error::{ApiError, Result};
use crate::plan::{Fetch, Listing, Root, SortKey};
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

/// What was read for a field at the root.
#[derive(Default)]
pub(crate) struct Answer {
    /// One for each member of the listing.
    pub(crate) members: Vec<Fetched>,
    /// The page, as positions of a member and of its row.
    pub(crate) page: Vec<(usize, usize)>,
    pub(crate) total: u64,
    pub(crate) chains: Vec<ChainStatus>,
    pub(crate) transaction: Option<Progress>,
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

    pub(crate) async fn answer(&mut self, root: &Root) -> Result<Answer> {
        let mut answer = Answer::default();
        let (listing, needs_rows, needs_total) = match root {
            Root::Typename(_) | Root::Introspection | Root::Transaction { .. } => return Ok(answer),
            Root::Status { .. } => return Ok(Answer { chains: self.snapshot.chains().await?, ..answer }),
            Root::One(listing) | Root::Many(listing) => (listing, true, false),
            Root::Connection { listing, needs_rows, needs_total, .. } => (listing, *needs_rows, *needs_total),
        };
        for member in &listing.members {
            answer.members.push(if needs_rows {
                self.fetch(member, None).await?
            } else {
                Fetched::default()
            });
            if needs_total {
                answer.total += self.snapshot.count(member.entity, &member.query.filter).await?;
            }
        }
        answer.page = listing.merge(&answer.members);
        Ok(answer)
    }

    async fn fetch(&mut self, fetch: &Fetch, keys: Option<&[Value]>) -> Result<Fetched> {
        let parents = keys.map(|ids| Parents { field: &fetch.columns[0][0], ids });
        let select = Select {
            entity: fetch.entity,
            columns: &fetch.columns,
            query: &fetch.query,
            parents,
            group_by: fetch.group_by.as_deref(),
        };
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
            for outputs in &fetch.views {
                visit_keys(outputs, row, &Value::Null, &mut |child, key| {
                    wanted[child].extend([key.clone()])
                })?;
            }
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

impl Listing {
    /// The entities of an interface each gave their first rows, and the page is cut from all of those.
    fn merge(&self, members: &[Fetched]) -> Vec<(usize, usize)> {
        let all = members
            .iter()
            .enumerate()
            .flat_map(|(member, fetched)| (0..fetched.rows.len()).map(move |row| (member, row)));
        let mut page: Vec<_> = all.collect();
        let compare = |key: &SortKey, left: &(usize, usize), right: &(usize, usize)| {
            let value = |(member, row): (usize, usize)| {
                key.columns.get(member).map(|column| &members[member].rows[row][*column])
            };
            let order = match value(*left).zip(value(*right)) {
                Some((left, right)) if left.is_null() || right.is_null() => {
                    let nulls_last = left.is_null().cmp(&right.is_null());
                    return if key.nulls_first { nulls_last.reverse() } else { nulls_last };
                }
                Some((left, right)) => left.compare(right),
                None => left.0.cmp(&right.0),
            };
            if key.descending { order.reverse() } else { order }
        };
        page.sort_by(|left, right| {
            self.order
                .iter()
                .map(|key| compare(key, left, right))
                .find(|order| order.is_ne())
                .unwrap_or(Ordering::Equal)
        });
        page.into_iter().skip(self.skip).take(self.take).collect()
    }
}
