//! The parts of a node's replies that are used, read leniently. Chains differ in all the rest.

use std::fmt;

use alloy_primitives::{Address, B256, Bytes};
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use smallvec::SmallVec;

use super::Log;
use crate::BlockId;

/// A number: hex by the standard, but some nodes send decimal text or a JSON number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Quantity(pub(super) u64);

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    #[serde(deserialize_with = "quantity")]
    pub(super) number: u64,
    pub(super) hash: B256,
    pub(super) parent_hash: B256,
    #[serde(deserialize_with = "quantity")]
    pub(super) timestamp: u64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct WireLog {
    pub(super) address: Address,
    pub(super) topics: SmallVec<[B256; 4]>,
    data: Option<Bytes>,
    #[serde(deserialize_with = "quantity")]
    pub(super) block_number: u64,
    pub(super) block_hash: B256,
    /// Zero means absent.
    pub(super) block_timestamp: Option<Quantity>,
    transaction_hash: Option<B256>,
    transaction_index: Option<Quantity>,
    #[serde(deserialize_with = "quantity")]
    log_index: u64,
    pub(super) removed: Option<bool>,
}

#[derive(Deserialize)]
pub(super) struct Receipt {
    pub(super) logs: Vec<WireLog>,
}

/// A result in a batch that asks for both. It is told by its first byte, so that logs are read only once.
pub(super) enum HeaderOrLogs {
    Header(Header),
    Logs(Vec<WireLog>),
}

impl Header {
    pub(super) fn id(&self) -> BlockId {
        BlockId { number: self.number, hash: self.hash }
    }
}

impl WireLog {
    /// The order of logs, which also tells them apart.
    pub(super) fn position(&self) -> (u64, u64, u64) {
        (self.block_number, self.transaction_index.unwrap_or_default().0, self.log_index)
    }
}

impl From<WireLog> for Log {
    fn from(log: WireLog) -> Self {
        let (_, transaction_index, log_index) = log.position();
        Self {
            address: log.address,
            topics: log.topics,
            data: log.data.unwrap_or_default(),
            transaction_hash: log.transaction_hash.unwrap_or_default(),
            transaction_index,
            log_index,
        }
    }
}

pub(super) fn hex(number: u64) -> String {
    format!("{number:#x}")
}

fn quantity<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    Quantity::deserialize(deserializer).map(|Quantity(number)| number)
}

impl<'de> Deserialize<'de> for Quantity {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl Visitor<'_> for Quantity {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a quantity")
    }

    /// Handlers see these as JavaScript numbers, and sums of heights must not overflow.
    fn visit_u64<E: Error>(self, number: u64) -> Result<Self, E> {
        if number < 1 << 53 { Ok(Self(number)) } else { Err(E::custom("a quantity is too large")) }
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self, E> {
        let number = match text.strip_prefix("0x") {
            Some("") => Ok(0),
            Some(digits) => u64::from_str_radix(digits, 16),
            None => text.parse(),
        };
        self.visit_u64(number.map_err(E::custom)?)
    }
}

impl<'de> Deserialize<'de> for HeaderOrLogs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::Logs(Vec::new()))
    }
}

impl<'de> Visitor<'de> for HeaderOrLogs {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a block or a list of logs")
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Self, A::Error> {
        Header::deserialize(MapAccessDeserializer::new(fields)).map(Self::Header)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, logs: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(logs)).map(Self::Logs)
    }
}
