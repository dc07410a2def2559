//! Which logs were asked for, in a form that can be stored and compared.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use alloy_primitives::{Address, B256};
use serde::{Deserialize, Serialize};

use super::{Subscription, Topics};

#[derive(Serialize, Deserialize)]
pub(crate) struct Scope(BTreeSet<Want>);

/// `None` is any topic or any address.
#[derive(Serialize, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Want {
    topic: Option<B256>,
    addresses: Option<Arc<BTreeSet<Address>>>,
    conditions: Vec<Topics>,
    first: u64,
    last: u64,
}

impl Scope {
    pub(super) fn of<'a>(subscriptions: impl Iterator<Item = &'a Subscription>) -> Self {
        let want = |Subscription { event, addresses, conditions, heights, .. }: &Subscription| Want {
            topic: event.topic,
            addresses: addresses.listed().cloned(),
            conditions: conditions.clone(),
            first: *heights.start(),
            last: *heights.end(),
        };
        Self(subscriptions.map(want).collect())
    }

    /// Whether it includes every log that `other` wants at these heights.
    pub(crate) fn covers(&self, other: &Self, heights: &RangeInclusive<u64>) -> bool {
        other.0.iter().all(|wanted| {
            let (first, last) = (wanted.first.max(*heights.start()), wanted.last.min(*heights.end()));
            let has_addresses = |held: &Want| match (&held.addresses, &wanted.addresses) {
                (Some(held), Some(wanted)) => held.is_superset(wanted),
                (held, _) => held.is_none(),
            };
            let holds = |held: &Want| {
                (held.topic.is_none() || held.topic == wanted.topic)
                    && (held.conditions.is_empty() || held.conditions == wanted.conditions)
                    && held.first <= first
                    && last <= held.last
                    && has_addresses(held)
            };
            first > last || self.0.iter().any(holds)
        })
    }
}
