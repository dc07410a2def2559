//! One file of the archive: a zstd frame with a checksum, holding a header and then blocks, all in postcard.

use std::io::{self, Read, Write};
use std::ops::RangeInclusive;

use crate::{Block, BlockId};

/// Most of a log is hashes, so harder compression gains little.
const COMPRESSION_LEVEL: i32 = 1;
/// Above any real segment, which is a few megabytes and one block.
const MAX_DECODED_BYTES: u64 = 512 << 20;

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
        for block in blocks.filter(|block| !block.logs.is_empty()) {
            postcard::to_io(block, &mut self.blocks).expect("a block can be written to memory");
        }
    }

    pub(super) fn encode(&self) -> io::Result<Vec<u8>> {
        let mut frame = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?;
        frame.include_checksum(true)?;
        postcard::to_io(&(self.first, self.last, self.anchor), &mut frame).map_err(io::Error::other)?;
        frame.write_all(&self.blocks)?;
        frame.finish()
    }

    /// The raw blocks in order, and the anchor.
    pub(super) fn decode(file: &[u8], heights: &RangeInclusive<u64>) -> io::Result<(Vec<Block>, BlockId)> {
        let mut bytes = Vec::new();
        zstd::Decoder::with_buffer(file)?.take(MAX_DECODED_BYTES).read_to_end(&mut bytes)?;
        let ((first, last, anchor), mut rest) =
            postcard::take_from_bytes(&bytes).map_err(io::Error::other)?;
        if (first..=last) != *heights || bytes.len() as u64 == MAX_DECODED_BYTES {
            return Err(io::Error::other("it does not hold the heights in its name"));
        }
        let mut blocks = Vec::new();
        while !rest.is_empty() {
            let block;
            (block, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
            blocks.push(block);
        }
        Ok((blocks, anchor))
    }
}
