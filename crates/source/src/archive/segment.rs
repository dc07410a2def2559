//! A file with all wanted blocks of some heights.

use std::io;
use std::ops::RangeInclusive;

use super::frame;
use crate::{Block, BlockId};

/// A segment that is being filled.
pub(super) struct Segment {
    pub(super) first: u64,
    pub(super) last: u64,
    /// A final block at or above `last`. If it leaves the chain, the segment may be of a dead fork.
    anchor: BlockId,
    blocks: Vec<u8>,
}

impl Segment {
    pub(super) fn new(first: u64, anchor: BlockId) -> Self {
        Self { first, last: first, anchor, blocks: Vec::new() }
    }

    pub(super) fn size(&self) -> usize {
        self.blocks.len()
    }

    pub(super) fn extend<'a>(&mut self, last: u64, blocks: impl Iterator<Item = &'a Block>, anchor: BlockId) {
        (self.last, self.anchor) = (last, anchor);
        blocks.for_each(|block| frame::append(&mut self.blocks, block));
    }

    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        frame::pack(&(self.first, self.last, self.anchor), &self.blocks)
    }

    /// The raw blocks in order, and the anchor.
    pub(super) fn decode(file: &[u8], heights: &RangeInclusive<u64>) -> io::Result<(Vec<Block>, BlockId)> {
        let ((first, last, anchor), blocks) = frame::unpack(file)?;
        if (first..=last) != *heights {
            return Err(io::Error::other("it does not hold the heights in its name"));
        }
        Ok((blocks, anchor))
    }
}
