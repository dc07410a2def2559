//! Which logs a project wants from one chain, and which events they are.

use std::collections::{BTreeSet, HashMap};
use std::ops::RangeInclusive;
use std::sync::Arc;

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Serialize};

use super::filter::{LogFilter, filters};
use super::{Event, EventType, Log, Scope};
use crate::Block;

/// One event of one contract.
#[derive(Clone, Debug)]
pub struct Subscription {
    /// Comes back in each [`Event`].
    pub handler: usize,
    /// The contract's name in the config.
    pub contract: String,
    /// The event.
    pub event: EventType,
    /// Where the contract is.
    pub addresses: Addresses,
    /// A log must meet one of these, unless there are none.
    pub conditions: Vec<Topics>,
    /// The blocks in which it counts.
    pub heights: RangeInclusive<u64>,
}

/// Where a contract is on one chain.
#[derive(Clone, Debug)]
pub enum Addresses {
    /// At these addresses.
    Listed(Arc<BTreeSet<Address>>),
    /// At every address.
    Any,
    /// Where handlers find it. Logs of every address are fetched, and the engine picks among them,
    /// so what a source sends never depends on what handlers have done.
    Tracked,
}

/// The values that each topic of a log may have. An empty set allows any.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Topics(pub [BTreeSet<B256>; 4]);

/// The subscriptions on one chain.
pub struct Contracts {
    /// By the first topic. An anonymous event has none.
    by_topic: HashMap<Option<B256>, Vec<Subscription>>,
    filters: Vec<LogFilter>,
}

impl Addresses {
    /// The addresses, if the config lists them.
    pub fn listed(&self) -> Option<&Arc<BTreeSet<Address>>> {
        if let Self::Listed(addresses) = self { Some(addresses) } else { None }
    }
}

impl Topics {
    pub(super) fn allow(&self, topics: &[B256]) -> bool {
        let allows = |(at, set): (usize, &BTreeSet<B256>)| {
            set.is_empty() || topics.get(at).is_some_and(|topic| set.contains(topic))
        };
        self.0.iter().enumerate().all(allows)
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

    /// The subscriptions that ask for such a log, whether or not it fits their events.
    pub fn candidates<'a>(
        &'a self,
        height: u64,
        address: &'a Address,
        topics: &'a [B256],
    ) -> impl Iterator<Item = &'a Subscription> {
        let named = topics.first().and_then(|topic| self.by_topic.get(&Some(*topic)));
        let anonymous =
            if self.by_topic.len() == 1 && named.is_some() { None } else { self.by_topic.get(&None) };
        named.into_iter().chain(anonymous).flatten().filter(move |subscription| {
            let Subscription { heights, addresses, conditions, .. } = subscription;
            heights.contains(&height)
                && addresses.listed().is_none_or(|set| set.contains(address))
                && (conditions.is_empty() || conditions.iter().any(|condition| condition.allow(topics)))
        })
    }

    pub(super) fn wants(&self, height: u64, address: &Address, topics: &[B256]) -> bool {
        self.candidates(height, address, topics).next().is_some()
    }

    /// Drops the logs that are not wanted, and decodes the rest.
    pub fn pick_and_decode(&self, block: &mut Block) {
        block.logs.retain(|Log { address, topics, .. }| self.wants(block.number, address, topics));
        self.decode(block);
    }

    /// Fills in the block's events, and the logs that have a wanted signature but fit no event.
    pub fn decode(&self, block: &mut Block) {
        (block.events, block.undecodable) = (Vec::with_capacity(block.logs.len()), Vec::new());
        for (position, log) in block.logs.iter().enumerate() {
            let (known, mut has_signature) = (block.events.len(), false);
            for Subscription { handler, event, .. } in
                self.candidates(block.number, &log.address, &log.topics)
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
