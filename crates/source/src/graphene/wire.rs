//! A block as nodes send it, in the legacy or the typed encoding.

use alloy_primitives::{B256, FixedBytes};
use jiff::civil::DateTime;
use jiff::tz::Offset;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;
use serde_json::value::RawValue;
use sha2::{Digest, Sha224};

use super::{Id, Operation, Operations};
use crate::Block;

#[derive(Deserialize)]
pub(super) struct WireBlock {
    pub(super) previous: Id,
    #[serde(deserialize_with = "time")]
    timestamp: u64,
    witness: String,
    transaction_merkle_root: Id,
    extensions: Vec<Tagged<Json, Json>>,
    witness_signature: FixedBytes<65>,
    transactions: Vec<Transaction>,
    block_id: Option<Id>,
    #[serde(default)]
    transaction_ids: Vec<Id>,
}

#[derive(Deserialize)]
struct Transaction {
    operations: Vec<Tagged<String, Box<RawValue>>>,
}

/// `[tag, value]` or `{ "type": tag, "value": value }`: serde reads a struct from either.
#[derive(Deserialize)]
struct Tagged<Tag, Value> {
    #[serde(rename = "type")]
    tag: Tag,
    value: Value,
}

fn parse_time(text: &str) -> Option<u32> {
    Offset::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok()?.as_second().try_into().ok()
}

/// Seconds since 1970, from UTC without a zone mark.
pub(super) fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    parse_time(&String::deserialize(deserializer)?)
        .map(u64::from)
        .ok_or_else(|| D::Error::custom("a time is malformed"))
}

pub(super) fn to_hash(id: Id) -> B256 {
    B256::right_padding_from(&id.0)
}

pub(super) fn height_in(id: Id) -> u64 {
    u32::from_be_bytes(id.0.as_chunks().0[0]).into()
}

fn version(json: &Json) -> Option<[u8; 4]> {
    let mut parts = json.as_str()?.split('.').map(|part| part.parse::<u32>().ok());
    Some((parts.next()?? << 24 | parts.next()?? << 16 | parts.next()??).to_le_bytes())
}

/// JSON may spell half of a surrogate pair, which no string can hold.
fn without_lone_surrogates(json: Box<str>) -> Box<str> {
    if !json.contains("\\u") {
        return json;
    }
    let unit = |text: &str| u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok();
    let (mut mended, mut rest) = (String::with_capacity(json.len()), &*json);
    while let Some(at) = rest.find('\\') {
        let (length, is_lone) = match (unit(&rest[at..]), rest.get(at + 6..).and_then(unit)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => (12, false),
            (Some(0xd800..0xe000), _) => (6, true),
            _ => (2, false),
        };
        mended += &rest[..at];
        mended += if is_lone { "\\ufffd" } else { &rest[at..at + length] };
        rest = &rest[at + length..];
    }
    (mended + rest).into()
}

impl WireBlock {
    pub(super) fn number(&self) -> u64 {
        height_in(self.previous) + 1
    }

    /// Golos does not send it. `None` for a header with an unknown extension.
    fn id(&self) -> Option<Id> {
        // Both lengths fit one byte of a varint.
        let length =
            |length: usize| u8::try_from(length).ok().filter(|length| *length < 0x80).map(|length| [length]);
        let mut header =
            Sha224::new_with_prefix(self.previous).chain_update((self.timestamp as u32).to_le_bytes());
        header = header.chain_update(length(self.witness.len())?).chain_update(&self.witness);
        header =
            header.chain_update(self.transaction_merkle_root).chain_update(length(self.extensions.len())?);
        for Tagged { tag, value } in &self.extensions {
            header = match tag.as_u64()? {
                0 => header.chain_update([0]),
                1 => header.chain_update([1]).chain_update(version(value)?),
                2 => (header.chain_update([2]).chain_update(version(&value["hf_version"])?))
                    .chain_update(parse_time(value["hf_time"].as_str()?)?.to_le_bytes()),
                _ => return None,
            };
        }
        let mut id = Id::from_slice(&header.chain_update(self.witness_signature).finalize()[..20]);
        id[..4].copy_from_slice(&(self.number() as u32).to_be_bytes());
        Some(id)
    }

    pub(super) fn into_block(self, wanted: &Operations) -> Option<Block> {
        let (number, hash, mut operations) =
            (self.number(), to_hash(self.block_id.or_else(|| self.id())?), Vec::new());
        for (transaction, transaction_index) in self.transactions.into_iter().zip(0..) {
            let transaction_id = self.transaction_ids.get(transaction_index as usize).copied();
            for (Tagged { tag, value }, index) in transaction.operations.into_iter().zip(0..) {
                let name = tag.strip_suffix("_operation").unwrap_or(&tag);
                if wanted.include(name) {
                    let json = without_lone_surrogates(value.into());
                    operations.push(Operation {
                        name: name.into(),
                        json,
                        transaction_index,
                        index,
                        transaction_id,
                    });
                }
            }
        }
        Some(Block { number, hash, timestamp: self.timestamp, operations, ..Block::default() })
    }
}
