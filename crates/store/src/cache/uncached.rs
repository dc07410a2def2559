//! What is known about the rows of a table that are not in memory, so that most misses ask nobody.

use std::hash::BuildHasher;

use chainwake_schema::Value;
use fastbloom::BloomFilter;
use foldhash::HashSet;
use foldhash::quality::FixedState;

const MAX_GAPS: usize = 16;
const MAX_ABSENT: usize = 1 << 14;
/// Ids that grow need one probe for each chain. More than this means that they are random.
const PROBES_BEFORE_SCAN: u32 = 8;
const FIRST_FILTER_IDS: usize = 1 << 16;
/// About 40 MB for 22 million ids. More than that crowd the last filter, so more misses become queries.
const MAX_FILTERS: usize = 5;
const FALSE_POSITIVES: f64 = 0.001;

/// A summary of the ids that are in the database but not in the cache. It never denies one of them.
///
/// Gaps serve ids that grow, such as event ids, at no cost. For random ids, the table is scanned
/// into Bloom filters, a page for each miss, so that the cost stays in proportion to the misses.
#[derive(Default)]
pub(crate) struct Uncached {
    gaps: Vec<Gap>,
    /// Ids that were read ahead and not found. The older set is kept a while, since their turn may be yet to come.
    absent: [HashSet<Box<str>>; 2],
    probes: u32,
    scanned: Scanned,
    /// Each four times the size of the one before. The last takes new ids.
    filters: Vec<BloomFilter>,
    room_in_filter: usize,
}

/// A range of ids that has no uncached row.
struct Gap {
    from: String,
    before: Option<String>,
}

/// Which uncached ids the filters hold.
#[derive(Default, PartialEq)]
enum Scanned {
    #[default]
    Nothing,
    Before(String),
    All,
}

impl Gap {
    fn holds(&self, id: &str) -> bool {
        id >= self.from.as_str() && self.before.as_ref().is_none_or(|before| id < before.as_str())
    }
}

/// Once for all filters, each of which would hash on its own.
fn hash(id: &str) -> u64 {
    FixedState::default().hash_one(id)
}

/// The smallest id after this one. No id holds NUL.
pub(super) fn successor(id: &str) -> String {
    format!("{id}\u{1}")
}

impl Uncached {
    /// Whether the whole table is in memory.
    pub(crate) fn is_empty(&self) -> bool {
        self.gaps.iter().any(|gap| gap.from.is_empty() && gap.before.is_none())
    }

    pub(crate) fn may_hold(&self, id: &str) -> bool {
        !self.gaps.iter().any(|gap| gap.holds(id))
            && !self.absent.iter().any(|ids| ids.contains(id))
            && (!self.was_scanned(id) || self.is_in_filters(id))
    }

    pub(crate) fn is_in_filters(&self, id: &str) -> bool {
        let hash = hash(id);
        self.filters.iter().any(|filter| filter.contains_hash(hash))
    }

    /// Notes that the database has none of these ids. While rows are read ahead, a scan would gain nothing.
    pub(crate) fn add_absent(&mut self, ids: &[Value]) {
        self.probes = 0;
        if self.absent[0].len() > MAX_ABSENT {
            self.absent.reverse();
            self.absent[0].clear();
        }
        self.absent[0].extend(ids.iter().map(|id| id.as_str().into()));
    }

    /// Notes that the database has no id from `from` up to `before`.
    pub(crate) fn add_gap(&mut self, from: &str, before: Option<&str>) {
        self.gaps.truncate(MAX_GAPS - 1);
        self.gaps.insert(0, Gap { from: from.into(), before: before.map(Into::into) });
    }

    /// Notes a row that is only in the database from now on.
    pub(crate) fn add(&mut self, id: &str) {
        for gap in self.gaps.iter_mut().filter(|gap| gap.holds(id)) {
            gap.from = successor(id);
        }
        self.absent.iter_mut().for_each(|ids| _ = ids.remove(id));
        if !self.was_scanned(id) || self.is_in_filters(id) {
            return;
        }
        if self.room_in_filter == 0 && self.filters.len() < MAX_FILTERS {
            self.room_in_filter = FIRST_FILTER_IDS << (2 * self.filters.len());
            self.filters
                .push(BloomFilter::with_false_pos(FALSE_POSITIVES).expected_items(self.room_in_filter));
        }
        self.room_in_filter = self.room_in_filter.saturating_sub(1);
        self.filters.last_mut().map(|filter| filter.insert_hash(hash(id)));
    }

    /// Counts a probe, and gives the id where the next page starts if one should be scanned.
    pub(crate) fn next_page(&mut self) -> Option<String> {
        self.probes = self.probes.saturating_add(1);
        match &self.scanned {
            Scanned::Nothing if self.probes > PROBES_BEFORE_SCAN => Some(String::default()),
            Scanned::Before(id) if self.probes > PROBES_BEFORE_SCAN => Some(id.clone()),
            _ => None,
        }
    }

    /// Extends the scan through `last_id`, or to the end. The caller then caches or adds each id of that page.
    pub(crate) fn scanned_through(&mut self, last_id: Option<&str>) {
        self.scanned = last_id.map_or(Scanned::All, |id| Scanned::Before(successor(id)));
    }

    /// Notes that the whole table is in memory, if a finished scan shows it.
    pub(crate) fn settle(&mut self) {
        if self.scanned == Scanned::All && self.filters.is_empty() {
            *self = Self::default();
            self.add_gap("", None);
        }
    }

    fn was_scanned(&self, id: &str) -> bool {
        match &self.scanned {
            Scanned::Before(end) => id < end.as_str(),
            other => *other == Scanned::All,
        }
    }
}
