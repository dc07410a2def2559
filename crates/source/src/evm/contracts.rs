//! Which logs a project wants from one chain, and which events they are.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use alloy_primitives::{Address, B256};
use serde_json::{Value as Json, json};

use super::{Event, EventType, Scope};
use crate::Block;

/// geth allows 1,000 by default.
const MAX_ADDRESSES_PER_FILTER: usize = 500;

/// One event of one contract.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// Comes back in each [`Event`].
    pub handler: usize,
    /// The contract's name in the config.
    pub contract: String,
    /// The event.
    pub event: EventType,
    /// Where the contract is, or `None` for any address.
    pub addresses: Option<Arc<BTreeSet<Address>>>,
    /// The blocks in which it counts.
    pub heights: RangeInclusive<u64>,
}

/// The subscriptions on one chain.
pub struct Contracts {
    /// By the first topic. An anonymous event has none.
    by_topic: HashMap<Option<B256>, Vec<Subscription>>,
    filters: Vec<LogFilter>,
}

/// The `address` and `topics` of one `eth_getLogs`. Empty means any.
pub(super) struct LogFilter {
    addresses: Vec<Address>,
    topics: Vec<B256>,
    heights: RangeInclusive<u64>,
}

impl LogFilter {
    pub(super) fn matches(&self, address: &Address, topic: Option<&B256>) -> bool {
        (self.addresses.is_empty() || self.addresses.contains(address))
            && (self.topics.is_empty() || topic.is_some_and(|topic| self.topics.contains(topic)))
    }

    pub(super) fn add_to(&self, query: &mut Json) {
        match &self.addresses[..] {
            [] => {}
            [only] => query["address"] = json!(only),
            several => query["address"] = json!(several),
        }
        if !self.topics.is_empty() {
            query["topics"] = json!([self.topics]);
        }
    }
}

impl Contracts {
    /// A log that fits several subscriptions is an event of each, in the order of their handlers.
    pub fn new(subscriptions: Vec<Subscription>) -> Self {
        let filters = filters(&subscriptions);
        let mut by_topic = HashMap::<_, Vec<_>>::new();
        for subscription in subscriptions {
            by_topic.entry(subscription.event.topic).or_default().push(subscription);
        }
        Self { by_topic, filters }
    }

    /// Every subscription, in no order.
    pub fn subscriptions(&self) -> impl Iterator<Item = &Subscription> {
        self.by_topic.values().flatten()
    }

    pub(crate) fn scope(&self) -> Scope {
        Scope::of(self.subscriptions())
    }

    pub(super) fn filters(&self, heights: &RangeInclusive<u64>) -> impl Iterator<Item = &LogFilter> {
        let (first, last) = (*heights.start(), *heights.end());
        self.filters
            .iter()
            .filter(move |filter| *filter.heights.start() <= last && first <= *filter.heights.end())
    }

    fn candidates<'a>(
        &'a self,
        height: u64,
        address: &'a Address,
        topic: Option<&B256>,
    ) -> impl Iterator<Item = &'a Subscription> {
        let named = topic.and_then(|topic| self.by_topic.get(&Some(*topic)));
        let anonymous =
            if self.by_topic.len() == 1 && named.is_some() { None } else { self.by_topic.get(&None) };
        named.into_iter().chain(anonymous).flatten().filter(move |subscription| {
            subscription.heights.contains(&height)
                && subscription.addresses.as_ref().is_none_or(|set| set.contains(address))
        })
    }

    pub(super) fn wants(&self, height: u64, address: &Address, topic: Option<&B256>) -> bool {
        self.candidates(height, address, topic).next().is_some()
    }

    /// Fills in the block's events, and the logs that have a wanted signature but fit no event.
    pub fn decode(&self, block: &mut Block) {
        (block.events, block.undecodable) = (Vec::with_capacity(block.logs.len()), Vec::new());
        for (position, log) in block.logs.iter().enumerate() {
            let (known, mut has_signature) = (block.events.len(), false);
            for Subscription { handler, event, .. } in
                self.candidates(block.number, &log.address, log.topics.first())
            {
                has_signature |= event.topic.is_some();
                block.events.extend(event.decode(&log.topics, &log.data).map(|args| Event {
                    log: position,
                    handler: *handler,
                    args,
                }));
            }
            block.events[known..].sort_by_key(|event| event.handler);
            if has_signature && block.events.len() == known {
                block.undecodable.push(position);
            }
        }
    }
}

/// Few filters that match nothing unwanted: addresses share one where they want the same events.
fn filters(subscriptions: &[Subscription]) -> Vec<LogFilter> {
    type Wanted = (BTreeSet<Option<B256>>, u64, u64);
    fn widen(wanted: &mut Wanted, topics: impl IntoIterator<Item = Option<B256>>, first: u64, last: u64) {
        wanted.0.extend(topics);
        (wanted.1, wanted.2) = (wanted.1.min(first), wanted.2.max(last));
    }
    let nothing = || (BTreeSet::new(), u64::MAX, 0);
    let mut by_address = BTreeMap::<Option<Address>, Wanted>::new();
    for Subscription { event, addresses, heights, .. } in subscriptions {
        let listed = addresses.iter().flat_map(|set| set.iter().copied().map(Some));
        for address in listed.chain(addresses.is_none().then_some(None)) {
            widen(
                by_address.entry(address).or_insert_with(nothing),
                [event.topic],
                *heights.start(),
                *heights.end(),
            );
        }
    }
    let mut groups = BTreeMap::<_, (Vec<Address>, Wanted)>::new();
    for (address, (topics, first, last)) in by_address {
        let (addresses, wanted) =
            groups.entry((address.is_none(), topics.clone())).or_insert_with(|| (Vec::new(), nothing()));
        addresses.extend(address);
        widen(wanted, topics, first, last);
    }
    let split = |(addresses, (topics, first, last)): (Vec<Address>, Wanted)| {
        let topics: Vec<B256> = topics.into_iter().collect::<Option<_>>().unwrap_or_default();
        let chunks =
            addresses.chunks(MAX_ADDRESSES_PER_FILTER).chain(addresses.is_empty().then_some(&[][..]));
        let filter = |chunk: &[Address]| LogFilter {
            addresses: chunk.to_vec(),
            topics: topics.clone(),
            heights: first..=last,
        };
        chunks.map(filter).collect::<Vec<_>>()
    };
    groups.into_values().flat_map(split).collect()
}
