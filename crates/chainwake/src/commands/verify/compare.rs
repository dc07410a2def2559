//! Compares two sets of tables, row by row, in little memory.

use std::cmp::Ordering;

use anyhow::{Context, Result};
use chainwake_schema::{EntityId, Row, Schema};
use chainwake_store::{Book, Snapshot, StoreError};
use serde_json::{Map, Value as Json};

const PAGE_ROWS: usize = 5000;
const SHOWN_PER_TABLE: usize = 10;

/// Tables, with the schema that orders their fields.
type Side<'a> = (&'a Schema, &'a mut Snapshot);

/// One table's rows in id order.
struct Cursor<'a> {
    schema: &'a Schema,
    snapshot: &'a mut Snapshot,
    entity: EntityId,
    /// In reverse, so that the next row is the last.
    page: Vec<Row>,
    next_page: Option<String>,
}

/// A line for each of the first rows that differ in each table, and one for the rest.
pub(super) async fn compare_tables(ours: Side<'_>, truth: Side<'_>) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    // A skipped event has its place in the code, which moves with any comment. The others hold data that is never shown.
    let hidden = [Book::Skipped, Book::Submissions, Book::Outbox].map(Book::table);
    for (entity, declared) in truth.0.iter().filter(|(_, entity)| !hidden.contains(&entity.name)) {
        let name = &declared.name;
        let stored = ours.0.entity(name).context("the tables were made from another schema")?;
        let (mut ours, mut truth) =
            (Cursor::new(ours.0, ours.1, stored), Cursor::new(truth.0, truth.1, entity));
        let mut count = 0;
        loop {
            match next_difference(&mut ours, &mut truth).await {
                Ok(None) => break,
                Ok(Some(difference)) => {
                    count += 1;
                    lines.extend((count <= SHOWN_PER_TABLE).then(|| format!("{name} {difference}")));
                }
                // A table that is gone or holds something unreadable. The snapshot may have ended with it.
                Err(StoreError::Refused(cause)) => {
                    return Ok([lines, vec![format!("{name}: {cause}")]].concat());
                }
                Err(error) => return Err(error.into()),
            }
        }
        lines.extend(
            (count > SHOWN_PER_TABLE)
                .then(|| format!("{name}: {} more rows differ", count - SHOWN_PER_TABLE)),
        );
    }
    Ok(lines)
}

async fn next_difference(
    ours: &mut Cursor<'_>,
    truth: &mut Cursor<'_>,
) -> Result<Option<String>, StoreError> {
    loop {
        let order = match (ours.peek().await?, truth.peek().await?) {
            (None, None) => return Ok(None),
            (Some(ours), Some(truth)) => ours.cmp(truth),
            (ours, _) => ours.map_or(Ordering::Greater, |_| Ordering::Less),
        };
        let (found, wanted) = match order {
            Ordering::Less => return Ok(Some(format!("{} should not be there", ours.take()["id"]))),
            Ordering::Greater => return Ok(Some(format!("{} is missing", truth.take()["id"]))),
            Ordering::Equal => (ours.take(), truth.take()),
        };
        if let Some((field, value)) = wanted.iter().find(|(field, value)| found.get(*field) != Some(value)) {
            let [found, value] = [found.get(field).unwrap_or(&Json::Null), value]
                .map(|json| format!("{:.200}", json.to_string()));
            return Ok(Some(format!("{} has {field} {found} instead of {value}", wanted["id"])));
        }
    }
}

impl<'a> Cursor<'a> {
    fn new(schema: &'a Schema, snapshot: &'a mut Snapshot, entity: EntityId) -> Self {
        Self { schema, snapshot, entity, page: Vec::new(), next_page: Some(String::new()) }
    }

    /// The next row's id.
    async fn peek(&mut self) -> Result<Option<&str>, StoreError> {
        if let Some(first_id) = self.next_page.take_if(|_| self.page.is_empty()) {
            self.page = self.snapshot.page(self.entity, &first_id, PAGE_ROWS + 1).await?;
            self.next_page = self
                .page
                .split_off(self.page.len().min(PAGE_ROWS))
                .pop()
                .map(|row| row[0].as_str().to_owned());
            self.page.reverse();
        }
        Ok(self.page.last().map(|row| row[0].as_str()))
    }

    fn take(&mut self) -> Map<String, Json> {
        self.page.pop().map(|row| self.schema[self.entity].row_to_json(&row)).unwrap_or_default()
    }
}
