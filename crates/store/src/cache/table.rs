//! The rows of one table that are in memory, and which of them the database has not seen.

use std::hash::BuildHasher;

use chainwake_schema::{Entity, Index, Row, Text, Value};

use foldhash::HashMap;
use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry as Slot;

use super::GRACE;
use super::uncached::Uncached;
use crate::writer::Changes;

pub(crate) struct TableCache {
    entries: HashTable<Entry>,
    hasher: RandomState,
    /// For each unwritten row in the order of first change: what the database has, or else the new row.
    pending: Vec<Row>,
    /// New rows with rising ids, while the table is only ever added to. They skip `entries` altogether.
    appended: Vec<Row>,
    /// For each unique index, the ids of the cached rows by key.
    unique: Vec<(Index, Owners)>,
    pub(super) uncached: Uncached,
    pub(super) bytes: usize,
    pub(super) pending_bytes: usize,
    /// Writes since the last flush that replaced an unwritten one.
    rewrites: usize,
    /// Whether a cached row was ever used again.
    pub(super) is_reread: bool,
}

type Owners = HashMap<Box<[Value]>, Text>;

struct Entry {
    row: Row,
    state: State,
    last_used: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Stored,
    New,
    Changed,
    Removed,
}

pub(crate) fn id_of(row: &Row) -> &str {
    row[0].as_str()
}

/// A row's key in a unique index. One with a null has none, since it collides with nothing.
pub(crate) fn unique_key(index: &Index, row: &Row) -> Option<Box<[Value]>> {
    index.fields.iter().map(|field| Some(row[*field].clone()).filter(|value| !value.is_null())).collect()
}

fn size_of_row(row: &Row) -> usize {
    const OVERHEAD: usize = 64;
    let spilled = row.iter().map(Value::payload_size).filter(|size| *size >= size_of::<Value>());
    OVERHEAD + size_of_val(&**row) + spilled.sum::<usize>()
}

impl TableCache {
    pub(super) fn new(entity: &Entity) -> Self {
        Self {
            entries: HashTable::new(),
            hasher: RandomState::default(),
            pending: Vec::new(),
            appended: Vec::new(),
            unique: entity.unique_indexes().map(|index| (index.clone(), HashMap::default())).collect(),
            uncached: Uncached::default(),
            bytes: 0,
            pending_bytes: 0,
            rewrites: 0,
            // Unique keys are checked against the cache, which counts as reading it.
            is_reread: entity.unique_indexes().next().is_some(),
        }
    }

    /// The row, or that there is none; `None` if only the database knows.
    pub(super) fn get(&mut self, id: &str, now: u32) -> Option<Option<Row>> {
        if !self.is_after_appended(id) {
            self.stop_appending(now);
        }
        match self.entries.find_mut(self.hasher.hash_one(id), |entry| id_of(&entry.row) == id) {
            Some(entry) => {
                (entry.last_used, self.is_reread) = (now.saturating_add(GRACE), true);
                Some((entry.state != State::Removed).then(|| entry.row.clone()))
            }
            None => (!self.uncached.may_hold(id)).then_some(None),
        }
    }

    fn is_after_appended(&self, id: &str) -> bool {
        self.appended.last().is_none_or(|last| id_of(last) < id)
    }

    fn stop_appending(&mut self, now: u32) {
        for row in std::mem::take(&mut self.appended) {
            self.pending.push(row.clone());
            self.add_entry(Entry { row, state: State::New, last_used: now });
        }
    }

    fn add_entry(&mut self, entry: Entry) {
        let hash = |entry: &Entry| self.hasher.hash_one(id_of(&entry.row));
        self.entries.insert_unique(hash(&entry), entry, hash);
    }

    /// Appended rows are not seen. A table with a unique index has none.
    pub(crate) fn holds(&self, id: &str) -> bool {
        self.entries.find(self.hasher.hash_one(id), |entry| id_of(&entry.row) == id).is_some()
    }

    pub(super) fn mean_row_bytes(&self) -> usize {
        1 + self.bytes / (1 + self.entries.len() + self.appended.len())
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.uncached.is_empty()
    }

    /// The id of the cached row that has this key in the unique index at `position`.
    pub(crate) fn owner(&self, position: usize, key: &[Value]) -> Option<&str> {
        self.unique[position].1.get(key).map(Text::as_str)
    }

    /// Remembers a row that was read from the database, unless a newer one is here.
    pub(super) fn load(&mut self, row: Row, now: u32) {
        self.stop_appending(now);
        if !self.holds(id_of(&row)) {
            self.account(&row, true);
            self.add_entry(Entry { row, state: State::Stored, last_used: now });
        }
    }

    /// Saves the row, or removes the row with its id. If the database has that id, it is in the cache.
    pub(super) fn write(&mut self, row: Row, is_present: bool, now: u32) {
        if is_present && !self.is_reread && self.entries.is_empty() && self.is_after_appended(id_of(&row)) {
            self.pending_bytes += self.account(&row, true);
            return self.appended.push(row);
        }
        self.stop_appending(now);
        let (hasher, id) = (&self.hasher, id_of(&row));
        let slot = self.entries.entry(
            hasher.hash_one(id),
            |e| id_of(&e.row) == id,
            |e| hasher.hash_one(id_of(&e.row)),
        );
        let old = match slot {
            Slot::Vacant(_) if !is_present => return,
            Slot::Vacant(slot) => {
                slot.insert(Entry { row: row.clone(), state: State::New, last_used: now });
                None
            }
            Slot::Occupied(slot) if slot.get().state == State::New && !is_present => Some(slot.remove().0),
            Slot::Occupied(slot) => {
                let state = match slot.get().state {
                    State::New => State::New,
                    _ if is_present => State::Changed,
                    _ => State::Removed,
                };
                let new = Entry { row: row.clone(), state, last_used: slot.get().last_used };
                Some(std::mem::replace(slot.into_mut(), new))
            }
        };
        if let Some(old) = old.as_ref().filter(|old| old.state != State::Removed) {
            self.account(&old.row, false);
        }
        let size = if is_present { self.account(&row, true) } else { size_of_row(&row) };
        match old {
            Some(old) if old.state != State::Stored => self.rewrites += 1,
            old => {
                self.pending_bytes += size;
                self.pending.push(old.map_or(row, |stored| stored.row));
            }
        }
    }

    /// Keeps the size and the unique keys right as a row comes or goes, and returns its size.
    fn account(&mut self, row: &Row, comes: bool) -> usize {
        let size = size_of_row(row);
        self.bytes = if comes { self.bytes + size } else { self.bytes - size };
        for (index, owners) in &mut self.unique {
            let Some(key) = unique_key(index, row) else { continue };
            if comes {
                owners.insert(key, id_of(row).into());
            } else {
                owners.remove(&key);
            }
        }
        size
    }

    /// Whether waiting would save few writes, because rows are seldom written twice.
    pub(super) fn is_write_once(&self) -> bool {
        self.rewrites * 16 <= self.pending.len()
    }

    /// What the database must do to match the cache: one write for each row that differs.
    pub(super) fn take_changes(&mut self) -> Changes {
        let mut changes = Changes { inserts: std::mem::take(&mut self.appended), ..Changes::default() };
        if !changes.inserts.is_empty() {
            // From the last, which moves a gap's start past them all at once.
            changes.inserts.iter().rev().for_each(|row| self.uncached.add(id_of(row)));
            self.bytes = 0;
        }
        for stored in self.pending.drain(..) {
            let id = id_of(&stored);
            let Ok(mut slot) = self.entries.find_entry(self.hasher.hash_one(id), |e| id_of(&e.row) == id)
            else {
                continue;
            };
            let row = slot.get().row.clone();
            let rekeyed =
                |(index, _): &(Index, _)| index.fields.iter().any(|field| row[*field] != stored[*field]);
            match std::mem::replace(&mut slot.get_mut().state, State::Stored) {
                State::New => changes.inserts.push(row),
                // Out and in again, so that rows which trade keys never hold the same one.
                State::Changed if self.unique.iter().any(rekeyed) => {
                    changes.deletes.push(row[0].clone());
                    changes.inserts.push(row);
                }
                State::Changed if row != stored => changes.upserts.push(row),
                State::Removed => {
                    changes.deletes.push(row[0].clone());
                    slot.remove();
                }
                State::Changed | State::Stored => {}
            }
        }
        (self.pending_bytes, self.rewrites) = (0, 0);
        changes
    }

    /// When each row that could be evicted was last used, and its size.
    pub(super) fn evictable(&self) -> impl Iterator<Item = (u32, usize)> {
        let stored = self.entries.iter().filter(|entry| entry.state == State::Stored);
        stored.map(|entry| (entry.last_used, size_of_row(&entry.row)))
    }

    /// Forgets the rows that the database has and that were not used after `last_used`.
    pub(super) fn evict(&mut self, last_used: u32) {
        let is_idle = |entry: &mut Entry| entry.state == State::Stored && entry.last_used <= last_used;
        let mut entries = std::mem::take(&mut self.entries);
        for entry in entries.extract_if(is_idle) {
            self.uncached.add(id_of(&entry.row));
            self.account(&entry.row, false);
        }
        if entries.is_empty() {
            // Drops the marks that removals leave behind.
            entries.clear();
        }
        self.entries = entries;
    }
}
