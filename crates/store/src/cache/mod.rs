//! The write-back cache: when to read, when to write and what to forget.

mod table;
mod uncached;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chainwake_schema::{EntityId, Row, Value};

pub(crate) use self::table::{TableCache, id_of, unique_key};
use self::uncached::successor;
use crate::Book;
use crate::backend::Statement;
use crate::error::Result;
use crate::layout::Layout;
use crate::writer::{Batch, Writer};

const ROWS_PER_SCAN: usize = 1000;
/// The clock ticks this often while as many bytes come in as the cache holds.
const TICKS_PER_FILL: u32 = 32;
/// A row that was used again, or is about to be, outlives the others by this many ticks.
const GRACE: u32 = 4 * TICKS_PER_FILL;

/// Hears of an id that the database must be asked for, and names others of that entity that may follow.
/// It only guesses: no result depends on it.
pub type Foresight = Box<dyn FnMut(EntityId, &str, &mut dyn FnMut(&str))>;

pub(crate) struct Cache {
    pub(crate) foresight: Foresight,
    pub(crate) writer: Writer,
    layout: Arc<Layout>,
    tables: Vec<TableCache>,
    /// Every id in the book of timers, which is read in order before each block.
    pub(crate) timer_ids: BTreeSet<Box<str>>,
    max_bytes: usize,
    /// Ages rows. It ticks each time that a slice of `max_bytes` has come in.
    clock: u32,
    bytes_since_tick: usize,
}

impl Cache {
    pub(crate) fn new(
        mut writer: Writer,
        layout: Arc<Layout>,
        max_bytes: usize,
        tables_are_new: bool,
    ) -> Result<Self> {
        let mut tables: Vec<_> = layout.schema.entities.iter().map(TableCache::new).collect();
        if tables_are_new {
            tables.iter_mut().for_each(|table| table.uncached.add_gap("", None));
        }
        let timers = layout.table(layout.book(Book::Timers)).scan(layout.dialect, "", 1, i32::MAX as usize);
        let timer_ids = writer.query(&timers)?.iter().map(|row| id_of(row).into()).collect();
        let foresight: Foresight = Box::new(|_, _, _| {});
        Ok(Self { foresight, writer, layout, tables, timer_ids, max_bytes, clock: 0, bytes_since_tick: 0 })
    }

    pub(crate) fn table(&self, entity: EntityId) -> &TableCache {
        &self.tables[entity.0]
    }

    pub(crate) fn get(&mut self, entity: EntityId, id: &str) -> Result<Option<Row>> {
        match self.tables[entity.0].get(id, self.clock) {
            Some(known) => Ok(known),
            None => self.fetch(entity, id),
        }
    }

    fn fetch(&mut self, entity: EntityId, id: &str) -> Result<Option<Row>> {
        self.maintain()?;
        if let Some(known) = self.read_ahead(entity, id)? {
            return Ok(known);
        }
        let before = self.tables[entity.0].bytes;
        let pick = self.layout.table(entity).pick(self.layout.dialect, vec![Value::text(id)]);
        let (next, gap_end) =
            match self.writer.can_bypass(entity, id).then(|| self.writer.query_meanwhile(&pick)).flatten() {
                Some(mut rows) => (rows.pop(), Some(successor(id))),
                None => {
                    self.scan_page(entity)?;
                    let next = self.first_from(entity, id, &pick)?;
                    (next.clone(), next.map(|row| id_of(&row).to_owned()))
                }
            };
        let (cache, found) = (&mut self.tables[entity.0], next.filter(|row| id_of(row) == id));
        match &found {
            Some(row) => {
                cache.is_reread = true;
                cache.load(row.clone(), self.clock);
            }
            None if cache.is_complete() => {}
            None => cache.uncached.add_gap(id, gap_end.as_deref()),
        }
        self.bytes_since_tick += cache.bytes - before;
        Ok(found)
    }

    /// The first row from this id on: it is the row, or the end of a gap.
    fn first_from(&mut self, entity: EntityId, id: &str, pick: &Statement) -> Result<Option<Row>> {
        // A range costs more to plan, and a row that the filters know is seldom absent.
        if self.tables[entity.0].uncached.is_in_filters(id)
            && let Some(row) = self.writer.query(pick)?.pop()
        {
            return Ok(Some(row));
        }
        let table = self.layout.table(entity);
        Ok(self.writer.query(&table.scan(self.layout.dialect, id, table.fields.len(), 1))?.pop())
    }

    /// Reads this row together with those that are likely to be wanted next, if any are.
    fn read_ahead(&mut self, entity: EntityId, id: &str) -> Result<Option<Option<Row>>> {
        let (table, cache) = (self.layout.table(entity), &mut self.tables[entity.0]);
        let mut ids = Vec::new();
        (self.foresight)(entity, id, &mut |next| {
            ids.extend(cache.get(next, self.clock).is_none().then(|| Value::text(next)))
        });
        ids.truncate(self.max_bytes / 8 / cache.mean_row_bytes());
        if ids.is_empty() {
            return Ok(None);
        }
        ids.push(Value::text(id));
        ids.sort_unstable_by(Value::compare);
        ids.dedup();
        let mut rows = None;
        if self.writer.can_bypass(entity, id) {
            ids.retain(|id| self.writer.bypass.serves(entity, id.as_str()));
            rows = self.writer.query_meanwhile(&table.pick(self.layout.dialect, ids.clone()));
        }
        let rows =
            rows.map_or_else(|| self.writer.query(&table.pick(self.layout.dialect, ids.clone())), Ok)?;
        let before = cache.bytes;
        rows.into_iter().for_each(|row| cache.load(row, self.clock.saturating_add(GRACE)));
        self.bytes_since_tick += cache.bytes - before;
        ids.retain(|id| !cache.holds(id.as_str()));
        cache.uncached.add_absent(&ids);
        Ok(cache.get(id, self.clock))
    }

    /// Reads one more page of a table that misses often: whole rows while there is room, else ids.
    fn scan_page(&mut self, entity: EntityId) -> Result<()> {
        let Some(first_id) = self.tables[entity.0].uncached.next_page() else { return Ok(()) };
        let keeps_rows = self.tables[entity.0].is_reread && self.bytes() < self.max_bytes / 2;
        let (table, cache) = (self.layout.table(entity), &mut self.tables[entity.0]);
        let width = if keeps_rows { table.fields.len() } else { 1 };
        let page = self.writer.query(&table.scan(self.layout.dialect, &first_id, width, ROWS_PER_SCAN))?;
        cache.uncached.scanned_through(page.get(ROWS_PER_SCAN - 1).map(id_of));
        for row in page {
            if keeps_rows { cache.load(row, 0) } else { cache.uncached.add(id_of(&row)) }
        }
        cache.uncached.settle();
        Ok(())
    }

    /// Saves the row, or removes the row with its id, which the caller has just read with [`Cache::get`].
    pub(crate) fn write(&mut self, entity: EntityId, row: Row, is_present: bool) -> Result<()> {
        if entity == self.layout.book(Book::Timers) {
            let id = id_of(&row);
            _ = if is_present { self.timer_ids.insert(id.into()) } else { self.timer_ids.remove(id) };
        }
        let table = &mut self.tables[entity.0];
        let before = table.pending_bytes;
        table.write(row, is_present, self.clock);
        self.bytes_since_tick += table.pending_bytes - before;
        self.maintain()
    }

    /// Moves the changes of the chosen tables into a batch.
    pub(crate) fn take_changes(&mut self, is_chosen: impl Fn(EntityId, &TableCache) -> bool) -> Batch {
        let tables = self.tables.iter_mut().enumerate().map(|(position, table)| (EntityId(position), table));
        let chosen = tables.filter(|(entity, table)| table.pending_bytes > 0 && is_chosen(*entity, table));
        Batch {
            entities: chosen.map(|(entity, table)| (entity, table.take_changes())).collect(),
            ..Batch::default()
        }
    }

    /// Hands the changes of the chosen tables to the open transaction.
    pub(crate) fn flush(&mut self, is_chosen: impl Fn(EntityId, &TableCache) -> bool) -> Result<()> {
        let batch = self.take_changes(is_chosen);
        if batch.entities.is_empty() { Ok(()) } else { self.writer.send(batch) }
    }

    fn bytes(&self) -> usize {
        self.tables.iter().map(|table| table.bytes).sum()
    }

    /// Keeps the database busy and the memory bounded. Rows that are written once stream out in
    /// slices; rows that change again and again wait for the commit, to become one write.
    fn maintain(&mut self) -> Result<()> {
        let slice = self.max_bytes / TICKS_PER_FILL as usize;
        if self.bytes_since_tick <= slice {
            return Ok(());
        }
        (self.bytes_since_tick, self.clock) = (0, self.clock.saturating_add(1));
        let [once, again] = [true, false].map(|is_once| {
            let tables = self.tables.iter().filter(|table| table.is_write_once() == is_once);
            tables.map(|table| table.pending_bytes).sum::<usize>()
        });
        let is_crowded = once + again > self.max_bytes / 2;
        if is_crowded || !self.writer.is_busy() {
            // A slow database must not be given the same rows more often.
            let takes_all = is_crowded && again > 3 * once;
            self.flush(|_, table| takes_all || table.is_write_once())?;
            for table in self.tables.iter_mut().filter(|table| !table.is_reread && table.bytes > slice / 2) {
                table.evict(u32::MAX);
            }
        }
        if self.bytes() > self.max_bytes {
            self.evict_oldest(self.bytes() - self.max_bytes / 4 * 3);
        }
        Ok(())
    }

    fn evict_oldest(&mut self, bytes: usize) {
        let mut bytes_by_age = BTreeMap::<u32, usize>::new();
        for (last_used, size) in self.tables.iter().flat_map(TableCache::evictable) {
            *bytes_by_age.entry(last_used).or_default() += size;
        }
        let mut freed = 0;
        let enough = bytes_by_age.into_iter().find_map(|(last_used, size)| {
            freed += size;
            (freed >= bytes).then_some(last_used)
        });
        self.tables.iter_mut().for_each(|table| table.evict(enough.unwrap_or(u32::MAX)));
    }
}
