//! What handlers have asked about final blocks, in files by the heights at which they asked.

use std::fs;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::time::Instant;

use alloy_primitives::keccak256;

use super::{ARCHIVE_FORMAT_VERSION, Entry, SEGMENT_AGE, SEGMENT_BYTES, entries_in, frame, write_whole};
use crate::evm::{Answer, Question};

pub(super) const EXTENSION: &str = ".answers";

/// A height, and what was asked and answered there.
pub(crate) type Filed = (u64, Question, Answer);

pub(crate) struct Answers {
    /// Until writing fails.
    folder: Option<PathBuf>,
    /// The files that have not been read, the lowest last.
    unread: Vec<Entry>,
    unwritten: Option<(RangeInclusive<u64>, Vec<u8>, Instant)>,
}

impl Answers {
    pub(crate) fn open(archive: Option<&Path>, chain_id: u64) -> Self {
        let folder = archive.map(|archive| archive.join(format!("{chain_id}-answers")));
        let mut unread: Vec<_> = folder.iter().flat_map(|folder| entries_in(folder, EXTENSION)).collect();
        unread.sort_by_key(|entry| std::cmp::Reverse(*entry.heights.start()));
        Self { folder, unread, unwritten: None }
    }

    /// One more file that has answers at these heights, which only ever rise. A damaged one is evicted.
    pub(crate) fn read_next(&mut self, heights: RangeInclusive<u64>) -> Option<(Entry, Vec<Filed>)> {
        while let Some(entry) = self.unread.pop_if(|entry| entry.heights.start() <= heights.end()) {
            if entry.heights.end() < heights.start() {
                continue;
            }
            match fs::read(&entry.path).and_then(|bytes| frame::unpack::<u32, Filed>(&bytes)) {
                Ok((ARCHIVE_FORMAT_VERSION, answers)) => return Some((entry, answers)),
                Ok(_) => {}
                Err(cause) => {
                    tracing::warn!("the archive file {} is damaged: {cause}", entry.path.display());
                    entry.evict();
                }
            }
        }
        None
    }

    pub(crate) fn add(&mut self, filed: &Filed) {
        let height = filed.0;
        let (heights, items, started) =
            self.unwritten.get_or_insert_with(|| (height..=height, Vec::new(), Instant::now()));
        *heights = height.min(*heights.start())..=height.max(*heights.end());
        frame::append(items, filed);
        if items.len() >= SEGMENT_BYTES || started.elapsed() >= SEGMENT_AGE {
            self.flush();
        }
    }

    /// Writes what has been added. Indexing does not depend on it, so a failure is only shown.
    pub(crate) fn flush(&mut self) {
        let (Some((heights, items, _)), Some(folder)) = (self.unwritten.take(), &self.folder) else { return };
        let write = || -> io::Result<()> {
            let (file, (first, last)) = (frame::pack(&ARCHIVE_FORMAT_VERSION, &items)?, heights.into_inner());
            let name = format!("{first:012}-{last:012}-{:.8}{EXTENSION}", format!("{:x}", keccak256(&file)));
            fs::create_dir_all(folder).and_then(|()| write_whole(&folder.join(name), &file))
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write the archive {}: {error}; going on without it", folder.display());
            self.folder = None;
        }
    }
}

impl Drop for Answers {
    fn drop(&mut self) {
        self.flush();
    }
}
