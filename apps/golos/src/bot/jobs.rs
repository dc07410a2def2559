//! A confirmed list on its way into the chain.
//!
//! A transaction is stored before it is sent, and only those same bytes are ever sent again. Its targets
//! go into a new one only once the node has refused it, or it has expired unseen. So nothing is done twice.

use std::collections::HashMap;

use anyhow::Result;
use chainwake::graphene::{Network, Properties};
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::plans::{Action, Plan};
use super::words::Obstacle;
use crate::signing::{PrivateKey, Transaction};

const LIFETIME_SECONDS: u64 = 120;
const MAX_LOSSES: u8 = 3;
/// More targets than this that fail alone are not the targets' fault.
const MAX_SKIPPED: usize = 10;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) plan: Plan,
    /// All that it does is in later blocks.
    pub(super) since: u64,
    pub(super) flights: Vec<Flight>,
    pub(super) obstacle: Option<Obstacle>,
    skipped: Vec<String>,
    /// The last refusal of a single target.
    pub(super) complaint: Option<String>,
    /// One bad target fails a whole transaction, so after a refusal they go in halves.
    most_at_once: Option<usize>,
    losses: u8,
}

/// A transaction that may or may not be in a block.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Flight {
    pub(super) transaction: Json,
    targets: Vec<String>,
    expires: u64,
    /// The head when it was found to have expired.
    expired_at: Option<u64>,
}

/// The block in which each target was followed or unfollowed.
pub(super) type Landed = HashMap<String, u64>;

impl Flight {
    pub(super) fn has_landed(&self, landed: &Landed) -> bool {
        self.targets.iter().any(|target| landed.contains_key(target))
    }
}

impl Job {
    pub(super) fn new(plan: Plan, since: u64) -> Self {
        Self {
            plan,
            since,
            flights: Vec::new(),
            obstacle: None,
            skipped: Vec::new(),
            complaint: None,
            most_at_once: None,
            losses: 0,
        }
    }

    /// Drops the flights whose fate can no longer change.
    pub(super) fn settle(&mut self, landed: &Landed, chain: &Properties, final_height: u64) {
        for mut flight in std::mem::take(&mut self.flights) {
            flight.expired_at = flight.expired_at.or((chain.time > flight.expires).then_some(chain.head));
            let is_safe = |target: &String| landed.get(target).is_some_and(|block| *block <= final_height);
            if flight.targets.iter().any(is_safe) {
                // The chain ignores a target that it does not know.
                self.skipped.extend(flight.targets.into_iter().filter(|target| !landed.contains_key(target)));
            } else if flight.expired_at.is_some_and(|height| height <= final_height) {
                self.losses += 1;
            } else {
                self.flights.push(flight);
            }
        }
        if self.losses >= MAX_LOSSES {
            self.obstacle.get_or_insert(Obstacle::Expired);
        }
    }

    /// The targets for the next transaction.
    pub(super) fn next_targets(&self, landed: &Landed, network: Network) -> Vec<String> {
        let is_taken = |target: &String| {
            landed.contains_key(target)
                || self.skipped.contains(target)
                || self.flights.iter().any(|flight| flight.targets.contains(target))
        };
        // Steem takes one target in an operation, and five operations of an account in a block.
        let most = self.most_at_once.unwrap_or(if network == Network::Steem { 5 } else { 100 });
        self.plan
            .targets
            .iter()
            .filter(|target| self.obstacle.is_none() && !is_taken(target))
            .take(most)
            .cloned()
            .collect()
    }

    pub(super) fn sign(
        &mut self,
        targets: Vec<String>,
        chain: &Properties,
        key: &PrivateKey,
    ) -> Result<Json> {
        let (account, what) = (
            &self.plan.account,
            if self.plan.action == Action::Follow { json!(["blog"]) } else { json!([]) },
        );
        let follow = |following: Json| json!(["follow", { "follower": account, "following": following, "what": what }]);
        let singly = targets.iter().map(|target| follow(json!(target)));
        let bodies = match chain.network {
            Network::Golos => vec![singly.collect()],
            Network::Hive => vec![follow(json!(targets))],
            Network::Steem => singly.collect(),
        };
        let operation = |body: Json| {
            (
                "custom_json".into(),
                json!({ "required_auths": [], "required_posting_auths": [account], "id": "follow", "json": body.to_string() }),
            )
        };
        let expires = chain.time + LIFETIME_SECONDS;
        let transaction =
            Transaction::new(chain.head_id.0, expires, bodies.into_iter().map(operation).collect())?;
        let transaction = transaction.signed(key, chain.network.chain_id().0)?;
        self.flights.push(Flight { transaction: transaction.clone(), targets, expires, expired_at: None });
        Ok(transaction)
    }

    /// The node has refused the newest flight, the first time that it was sent.
    pub(super) fn refused(&mut self, cause: String) {
        let targets = self.flights.pop().map(|flight| flight.targets).unwrap_or_default();
        self.most_at_once = Some(targets.len() / 2).filter(|half| *half > 0);
        if self.most_at_once.is_none() {
            self.skipped.extend(targets);
            self.obstacle = (self.skipped.len() > MAX_SKIPPED).then(|| Obstacle::Refused(cause.clone()));
            self.complaint = Some(cause);
        }
    }
}
