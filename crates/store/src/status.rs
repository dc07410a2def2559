//! What is recorded about each chain.

use std::ops::{AddAssign, SubAssign};
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// Starts the id of a chain's row in the state table.
pub(crate) const CHAIN_KEY: &str = "chain:";

/// An indexer that runs writes the status several times within this.
const SILENCE_WHEN_STOPPED: Duration = Duration::from_secs(30);

/// A chain's checkpoint, and its health when that was written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChainStatus {
    /// The name in the config.
    pub name: String,
    /// The id that its nodes report.
    pub id: Option<u64>,
    /// The first block to index.
    pub start: u64,
    /// The last block to index, if there is one.
    pub end: Option<u64>,
    /// The last block whose events are in the tables.
    pub height: Option<u64>,
    /// That block's hash, where it is known.
    pub hash: Option<String>,
    /// The last block that is in the tables for good. Later ones are in the journal.
    pub finalized_height: Option<u64>,
    /// A final block at or above `finalized_height`. While it is canonical, so is all that was indexed below it.
    pub anchor: Option<Anchor>,
    /// The newest block that a node has shown.
    pub head: Option<u64>,
    /// Whether it has reached the head or its end.
    pub caught_up: bool,
    /// What has been read, up to `height`.
    #[serde(flatten)]
    pub counts: Counts,
    /// The speed lately.
    pub blocks_per_second: f64,
    /// The speed lately.
    pub events_per_second: f64,
    /// Why it does not advance.
    pub problem: Option<String>,
    /// Whether the problem has lasted, or has stopped the indexer.
    pub stalled: bool,
    /// What the running indexer has met.
    pub vitals: Vitals,
    /// When this was written, in milliseconds since 1970.
    pub updated_at: u64,
}

/// Figures since the indexer last opened the database.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Vitals {
    /// In the config's order.
    pub endpoints: Vec<EndpointVitals>,
    /// How many reorgs there were.
    pub reorgs: u64,
    /// The last of them, oldest first.
    pub recent_reorgs: Vec<Reorg>,
    /// How often blocks were indexed again because a node had lost logs.
    pub repairs: u64,
    /// The seconds of each [`Stage`], in that order. All chains share them.
    pub seconds: [f64; 4],
    /// The stage that took longest lately.
    pub bottleneck: Stage,
    /// Blocks and events a second, sampled every five seconds, oldest first.
    pub speeds: Vec<[f32; 2]>,
}

/// What the indexer's loop spends its time on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Stage {
    /// Waiting for new blocks to be made.
    #[default]
    Idle,
    /// Waiting for old blocks, or for calls.
    Node,
    /// Running handlers.
    Handlers,
    /// Waiting for the database.
    Database,
}

/// One URL of a chain.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndpointVitals {
    /// Its scheme, host and port.
    pub origin: String,
    /// Each call of a batch counts.
    pub calls: u64,
    /// Requests and calls that failed.
    pub errors: u64,
    /// Whether its last request did.
    pub is_failing: bool,
}

/// Blocks that were undone.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reorg {
    /// The first of them.
    pub first: u64,
    /// The last.
    pub last: u64,
    /// Milliseconds since 1970.
    pub time: u64,
}

impl Stage {
    /// In order.
    pub const ALL: [Self; 4] = [Self::Idle, Self::Node, Self::Handlers, Self::Database];
}

/// A block by number and hash.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchor {
    /// Its height.
    pub number: u64,
    /// Its hash, in hex.
    pub hash: String,
}

/// How much some blocks held.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    /// Logs that the project asked for.
    pub logs: u64,
    /// Events that were given to handlers.
    pub events: u64,
    /// Logs that have a wanted event's signature but do not fit it.
    pub undecodable: u64,
    /// Calls of handlers that failed and were undone, under `onError: skip`.
    pub skipped: u64,
}

impl ChainStatus {
    /// How long ago this was written.
    pub fn age(&self) -> Duration {
        (SystemTime::UNIX_EPOCH + Duration::from_millis(self.updated_at)).elapsed().unwrap_or_default()
    }

    /// Whether an indexer seems to be writing it.
    pub fn is_fresh(&self) -> bool {
        self.age() < SILENCE_WHEN_STOPPED
    }

    /// Whether the rows are up to date: at the end, or kept at the head.
    pub fn is_ready(&self) -> bool {
        (self.end.is_some() && self.height >= self.end)
            || (self.caught_up && !self.stalled && self.is_fresh())
    }

    /// How many blocks are indexed.
    pub fn blocks_done(&self) -> u64 {
        self.height.map_or(0, |height| (height + 1).saturating_sub(self.start))
    }

    /// How many blocks lie between the height and the head or the end, once the head is known.
    pub fn lag(&self) -> Option<u64> {
        let last = self.head?.min(self.end.unwrap_or(u64::MAX));
        Some((last + 1).saturating_sub(self.start + self.blocks_done()))
    }
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.logs += other.logs;
        self.events += other.events;
        self.undecodable += other.undecodable;
        self.skipped += other.skipped;
    }
}

impl SubAssign for Counts {
    fn sub_assign(&mut self, other: Self) {
        self.logs -= other.logs;
        self.events -= other.events;
        self.undecodable -= other.undecodable;
        self.skipped -= other.skipped;
    }
}
