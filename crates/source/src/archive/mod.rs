//! Final blocks on disk, so that a rebuild need not ask a node for them. It is only a cache.
//!
//! A chain's folder has a shelf for each set of logs or operations that was ever wanted: `shelf.json` says which,
//! and each `FIRST-LAST.segment` holds all such logs of those heights. Any shelf that has what is
//! wanted now can be read. Beside the shelves are the `answers` that handlers got.

mod answers;
mod frame;
#[cfg(feature = "fuzzing")]
pub(crate) mod fuzzing;
mod segment;

use std::fs;
use std::io;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use alloy_primitives::keccak256;
use serde::{Deserialize, Serialize};

pub(crate) use self::answers::Answers;
use self::segment::Segment;
use crate::evm::Scope;
use crate::graphene::Operations;
use crate::{Block, BlockId, Chain};

/// The version of everything that is stored in an archive.
pub const ARCHIVE_FORMAT_VERSION: u32 = 1;
const SHELF_FILE: &str = "shelf.json";
const SEGMENT_BYTES: usize = 2 << 20;
/// The most that a crash costs in blocks that have to be fetched again.
const SEGMENT_AGE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct Archive {
    /// The chain whose segments these are.
    pub(crate) chain_id: Option<u64>,
    /// The segments that have all wanted logs of their heights.
    entries: Vec<Entry>,
    /// Where new segments go and what describes them, until writing fails.
    shelf: Option<(PathBuf, Vec<u8>)>,
    unwritten: Option<(Segment, Instant)>,
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub(crate) heights: RangeInclusive<u64>,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Shelf {
    format: u32,
    chain_id: u64,
    scope: Scope,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    operations: Option<Arc<Operations>>,
}

fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|child| child.path())
}

/// The files whose names start with their first and last height.
fn entries_in(folder: &Path, extension: &'static str) -> impl Iterator<Item = Entry> + use<> {
    children(folder).filter_map(move |path| {
        let mut numbers = path.file_name()?.to_str()?.strip_suffix(extension)?.split('-').map(str::parse);
        Some(Entry { heights: numbers.next()?.ok()?..=numbers.next()?.ok()?, path })
    })
}

fn segments_in(shelf: &Path) -> impl Iterator<Item = Entry> + use<> {
    entries_in(shelf, ".segment")
}

/// A shelf that cannot be read is as good as absent, unless a newer release wrote it.
fn read_shelf(folder: &Path) -> Result<Option<Shelf>, String> {
    let bytes = fs::read(folder.join(SHELF_FILE)).unwrap_or_default();
    let json: serde_json::Value = serde_json::from_slice(&bytes).unwrap_or_default();
    match json["format"].as_u64().filter(|format| *format > ARCHIVE_FORMAT_VERSION.into()) {
        Some(format) => {
            Err(format!("the archive {} has format {format}, from a newer chainwake", folder.display()))
        }
        None => Ok(serde_json::from_slice(&bytes).ok()),
    }
}

/// So that a reader never sees half a file.
fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let partial = path.with_extension(format!("{}.partial", std::process::id()));
    fs::write(&partial, bytes).and_then(|()| fs::rename(&partial, path))
}

/// Evicts every segment and answer of a chain's archive, and copies in those of `fresh`. Other files stay.
pub fn replace_archive(folder: &Path, fresh: &Path) -> io::Result<()> {
    children(folder)
        .flat_map(|shelf| segments_in(&shelf).chain(entries_in(&shelf, answers::EXTENSION)))
        .try_for_each(|entry| fs::remove_file(entry.path))?;
    for file in children(fresh).flat_map(|shelf| children(&shelf)) {
        let target = folder.join(file.strip_prefix(fresh).map_err(io::Error::other)?);
        fs::create_dir_all(target.parent().unwrap_or(folder))?;
        fs::copy(&file, &target)?;
    }
    Ok(())
}

impl Archive {
    /// Without a folder it holds nothing. Without an id, all shelves must be of one chain.
    pub(crate) fn open(chain: &Chain, mut chain_id: Option<u64>) -> Result<Self, String> {
        let (folder, scope, operations) =
            (chain.archive.as_deref(), chain.contracts.scope(), chain.kind.operations().cloned());
        let (mut entries, is_id_given) = (Vec::new(), chain_id.is_some());
        for path in folder.into_iter().flat_map(children) {
            let Some(shelf) = read_shelf(&path)? else { continue };
            let has_operations = match (&shelf.operations, &operations) {
                (Some(held), Some(wanted)) => held.cover(wanted),
                (held, wanted) => held.is_none() && wanted.is_none(),
            };
            if *chain_id.get_or_insert(shelf.chain_id) == shelf.chain_id {
                entries.extend(
                    segments_in(&path)
                        .filter(|entry| has_operations && shelf.scope.covers(&scope, &entry.heights)),
                );
            } else if !is_id_given {
                return Err("its archive holds several chains; choose one with `id`".into());
            }
        }
        let shelf = folder.zip(chain_id).map(|(folder, chain_id)| {
            let shelf = Shelf { format: ARCHIVE_FORMAT_VERSION, chain_id, scope, operations };
            let description = serde_json::to_vec_pretty(&shelf).expect("a shelf has string keys");
            (folder.join(format!("{chain_id}-{:.16}", format!("{:x}", keccak256(&description)))), description)
        });
        Ok(Self { chain_id, entries, shelf, unwritten: None })
    }

    /// Of the segments with this height, the one that reaches furthest. It is not offered again.
    pub(crate) fn take(&mut self, height: u64) -> Option<Entry> {
        self.entries.retain(|entry| *entry.heights.end() >= height);
        let holding = self.entries.iter().enumerate().filter(|(_, entry)| entry.heights.contains(&height));
        let (position, _) = holding.max_by_key(|(_, entry)| *entry.heights.end())?;
        Some(self.entries.swap_remove(position))
    }

    /// Offers a segment again that could not be checked.
    pub(crate) fn put_back(&mut self, entry: Entry) {
        self.entries.push(entry);
    }

    /// The first archived height above this one.
    pub(crate) fn next_start(&self, height: u64) -> Option<u64> {
        self.entries.iter().map(|entry| *entry.heights.start()).filter(|start| *start > height).min()
    }

    /// The last archived height.
    pub(crate) fn last_height(&self) -> Option<u64> {
        self.entries.iter().map(|entry| *entry.heights.end()).max()
    }

    /// Records that these are all the wanted blocks of these final heights.
    pub(crate) fn add<'a>(
        &mut self,
        heights: RangeInclusive<u64>,
        blocks: impl Iterator<Item = &'a Block>,
        anchor: BlockId,
    ) {
        if self.unwritten.as_ref().is_some_and(|(segment, _)| segment.last + 1 != *heights.start()) {
            self.flush();
        }
        if self.shelf.is_some() {
            let (segment, started) = self
                .unwritten
                .get_or_insert_with(|| (Segment::new(*heights.start(), anchor), Instant::now()));
            segment.extend(*heights.end(), blocks, anchor);
            if segment.size() >= SEGMENT_BYTES || started.elapsed() >= SEGMENT_AGE {
                self.flush();
            }
        }
    }

    /// Writes what has been added. Indexing does not depend on it, so a failure is only shown.
    pub(crate) fn flush(&mut self) {
        let (Some((segment, _)), Some((folder, description))) = (self.unwritten.take(), &self.shelf) else {
            return;
        };
        let write = || {
            fs::create_dir_all(folder)?;
            write_whole(&folder.join(SHELF_FILE), description)?;
            // What these heights replace could not be used, or they would not have been fetched.
            let is_replaced = |old: &Entry| {
                old.heights.contains(&segment.first)
                    || (segment.first..=segment.last).contains(old.heights.start())
            };
            segments_in(folder).filter(is_replaced).for_each(|old| old.evict());
            write_whole(
                &folder.join(format!("{:012}-{:012}.segment", segment.first, segment.last)),
                &segment.encode()?,
            )
        };
        if let Err(error) = write() {
            tracing::warn!("cannot write the archive {}: {error}; going on without it", folder.display());
            self.shelf = None;
        }
    }
}

impl Drop for Archive {
    fn drop(&mut self) {
        self.flush();
    }
}

impl Entry {
    /// The raw blocks, and a final block on their fork.
    pub(crate) fn read(&self) -> Result<(Vec<Block>, BlockId), String> {
        let segment = fs::read(&self.path).and_then(|bytes| Segment::decode(&bytes, &self.heights));
        segment.map_err(|cause| format!("the archive segment {} is damaged: {cause}", self.path.display()))
    }

    /// One that cannot be removed is found wrong again the next time.
    pub(crate) fn evict(&self) {
        let _ = fs::remove_file(&self.path);
    }
}
