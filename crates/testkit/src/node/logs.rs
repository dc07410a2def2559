//! The filter of `eth_getLogs`, and the list that it fills.

use std::hash::Hash;

use alloy_primitives::{Address, B256};
use foldhash::HashSet;
use serde::Deserialize;
use serde_json::Value;

use super::close_array;

/// The parameter of `eth_getLogs`.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LogFilter {
    pub(super) from_block: Option<String>,
    pub(super) to_block: Option<String>,
    pub(super) block_hash: Option<B256>,
    address: Option<Choice<Address>>,
    topics: Option<Vec<Option<Choice<B256>>>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Choice<T: Eq + Hash> {
    One(T),
    AnyOf(HashSet<Option<T>>),
}

impl<T: Copy + Eq + Hash> Choice<T> {
    fn allows(&self, value: &T) -> bool {
        match self {
            Self::One(only) => only == value,
            Self::AnyOf(set) => set.is_empty() || set.contains(&Some(*value)) || set.contains(&None),
        }
    }
}

impl LogFilter {
    /// As on geth, a log needs a topic at every position of the filter, wildcards included.
    pub(crate) fn matches(&self, address: &Address, topics: &[B256]) -> bool {
        let wanted = self.topics.as_deref().unwrap_or_default();
        self.address.as_ref().is_none_or(|choice| choice.allows(address))
            && wanted.len() <= topics.len()
            && wanted
                .iter()
                .zip(topics)
                .all(|(choice, topic)| choice.as_ref().is_none_or(|c| c.allows(topic)))
    }
}

/// A JSON array of logs, written straight into the reply.
pub(crate) struct LogList<'a> {
    out: &'a mut Vec<u8>,
    /// How many logs were offered, written or not.
    pub(super) count: usize,
    /// Logs past this many are left out.
    pub(super) capacity: usize,
    /// Every third log is written twice.
    pub(super) duplicates: bool,
    /// The first log gets a removed twin.
    pub(super) removed_twin: bool,
}

impl<'a> LogList<'a> {
    pub(super) fn open(out: &'a mut Vec<u8>) -> Self {
        out.push(b'[');
        Self { out, count: 0, capacity: usize::MAX, duplicates: false, removed_twin: false }
    }

    /// Adds the one log that `write` appends.
    pub(crate) fn push(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        self.count += 1;
        if self.count > self.capacity {
            return;
        }
        let start = self.out.len();
        write(self.out);
        let end = self.out.len();
        self.out.push(b',');
        if self.duplicates && self.count % 3 == 1 {
            self.out.extend_from_within(start..=end);
        }
        if self.removed_twin && self.count == 1 {
            let mut twin: Value = serde_json::from_slice(&self.out[start..end]).expect("a log is JSON");
            twin["removed"] = true.into();
            // A position of its own, or dropping duplicates would hide it.
            twin["logIndex"] = "0xffff".into();
            self.out.extend_from_slice(format!("{twin},").as_bytes());
        }
    }

    pub(super) fn close(self) {
        close_array(self.out);
    }
}
