//! How every file of the archive is packed: one zstd frame with a checksum.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

/// Most of a log is hashes, so harder compression gains little.
const COMPRESSION_LEVEL: i32 = 1;
/// Above any real file, which is a few megabytes and one block.
const MAX_DECODED_BYTES: u64 = 512 << 20;

/// Adds an item to those of a file, in postcard.
pub(super) fn append(items: &mut Vec<u8>, item: &impl Serialize) {
    postcard::to_io(item, items).expect("an item can be written to memory");
}

pub(super) fn pack(header: &impl Serialize, items: &[u8]) -> io::Result<Vec<u8>> {
    let mut frame = zstd::Encoder::new(Vec::new(), COMPRESSION_LEVEL)?;
    frame.include_checksum(true)?;
    postcard::to_io(header, &mut frame).map_err(io::Error::other)?;
    frame.write_all(items)?;
    frame.finish()
}

pub(super) fn unpack<H: DeserializeOwned, T: DeserializeOwned>(file: &[u8]) -> io::Result<(H, Vec<T>)> {
    let mut bytes = Vec::new();
    zstd::Decoder::with_buffer(file)?.take(MAX_DECODED_BYTES).read_to_end(&mut bytes)?;
    if bytes.len() as u64 == MAX_DECODED_BYTES {
        return Err(io::Error::other("it is too large"));
    }
    let (header, mut rest) = postcard::take_from_bytes(&bytes).map_err(io::Error::other)?;
    let mut items = Vec::new();
    while !rest.is_empty() {
        let item;
        (item, rest) = postcard::take_from_bytes(rest).map_err(io::Error::other)?;
        items.push(item);
    }
    Ok((header, items))
}
