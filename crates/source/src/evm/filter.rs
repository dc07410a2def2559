//! The filters of `eth_getLogs` that find what a project wants.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use alloy_primitives::{Address, B256};
use serde_json::{Value as Json, json};

use super::{Subscription, Topics};

/// Of addresses, and of values of one topic. geth allows 1,000 by default.
const MAX_CHOICES: usize = 500;

/// The `address` and `topics` of one request. No address means any.
pub(super) struct LogFilter {
    addresses: Vec<Address>,
    topics: Topics,
    pub(super) heights: RangeInclusive<u64>,
}

/// Signatures, where `None` is an anonymous event, and the first and the last height.
type Wanted = (BTreeSet<Option<B256>>, u64, u64);

impl LogFilter {
    pub(super) fn matches(&self, address: &Address, topics: &[B256]) -> bool {
        (self.addresses.is_empty() || self.addresses.contains(address)) && self.topics.allow(topics)
    }

    pub(super) fn add_to(&self, query: &mut Json) {
        match &self.addresses[..] {
            [] => {}
            [only] => query["address"] = json!(only),
            several => query["address"] = json!(several),
        }
        if let Some(last) = self.topics.0.iter().rposition(|set| !set.is_empty()) {
            query["topics"] =
                self.topics.0[..=last].iter().map(|set| json!((!set.is_empty()).then_some(set))).collect();
        }
    }
}

fn nothing() -> Wanted {
    (BTreeSet::new(), u64::MAX, 0)
}

fn widen(wanted: &mut Wanted, (signatures, first, last): Wanted) {
    wanted.0.extend(signatures);
    (wanted.1, wanted.2) = (wanted.1.min(first), wanted.2.max(last));
}

/// Few filters that match little else: addresses share one where they want the same events on the same condition.
pub(super) fn filters(subscriptions: &[Subscription]) -> Vec<LogFilter> {
    let unconditional = [Topics::default()];
    let mut by_address = BTreeMap::<(&Topics, Option<Address>), Wanted>::new();
    for Subscription { event, addresses, conditions, heights, .. } in subscriptions {
        let listed = addresses.listed().into_iter().flat_map(|set| set.iter().copied().map(Some));
        for address in listed.chain(addresses.listed().is_none().then_some(None)) {
            for condition in if conditions.is_empty() { &unconditional[..] } else { conditions } {
                let wanted = ([event.topic].into(), *heights.start(), *heights.end());
                widen(by_address.entry((condition, address)).or_insert_with(nothing), wanted);
            }
        }
    }
    let mut groups = BTreeMap::<_, (Vec<Address>, Wanted)>::new();
    for ((condition, address), wanted) in by_address {
        let key = (condition, address.is_none(), wanted.0.clone());
        let (addresses, shared) = groups.entry(key).or_insert_with(|| (Vec::new(), nothing()));
        addresses.extend(address);
        widen(shared, wanted);
    }
    let mut filters = Vec::new();
    for ((condition, ..), (addresses, (signatures, first, last))) in groups {
        // A longer list is checked here and not by the node.
        let mut topics = Topics(
            condition.0.clone().map(|set| if set.len() > MAX_CHOICES { BTreeSet::new() } else { set }),
        );
        if let Some(signatures) = signatures.into_iter().collect::<Option<_>>() {
            topics.0[0] = signatures;
        }
        let chunks = addresses.chunks(MAX_CHOICES).chain(addresses.is_empty().then_some(&[][..]));
        let filter = |chunk: &[_]| LogFilter {
            addresses: chunk.to_vec(),
            topics: topics.clone(),
            heights: first..=last,
        };
        filters.extend(chunks.map(filter));
    }
    filters
}
