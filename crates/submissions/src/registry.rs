//! The claims, for good.
//!
//! `claim:ID` holds one. Marks beside it say that the indexer has not seen it (`inbox:ID`), that it can
//! still change (`open:ID`), and that its signer is not known to be the sender (`unproven:ID`).

use std::collections::HashMap;

use alloy_primitives::B256;
use chainwake_schema::canonical_json;
use chainwake_store::{Database, Ids, Kept, StoreError};

use crate::Claim;
use crate::model::parse_record;

/// Anyone can sign a claim for a transaction that does not exist.
const MAX_UNPROVEN: u64 = 10_000;

type Result<T> = std::result::Result<T, StoreError>;

/// The claims of one database.
pub struct Registry(Kept);

/// What came of filing a claim.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filing {
    /// It is stored now.
    New,
    /// It was there.
    Same,
    /// It was there with other data.
    Conflict,
    /// There are too many unproven claims to take another.
    Full,
}

/// Some of a chain's claims.
#[derive(Clone, Copy)]
pub enum Shelf {
    /// All of them.
    All,
    /// Those that can still change.
    Open,
    /// Those that the indexer has not taken.
    Inbox,
}

/// What the indexer notes about a claim.
pub enum Change {
    /// It is following it.
    Taken(String),
    /// A node has shown its transaction.
    Seen(Box<Claim>),
    /// Nothing more will happen to it.
    Closed(String),
    /// It is a stranger's, or was never proven.
    Rejected(String),
    /// Whether all claims of this chain have to be looked at again, since its rows are made anew.
    Reopen(String, bool),
}

fn same_json(left: &str, right: &str) -> bool {
    let read = |text| serde_json::from_str(text).map(canonical_json).ok();
    left == right || read(left) == read(right)
}

fn record(claim: &Claim) -> (String, Option<String>) {
    (format!("claim:{}", claim.id()), serde_json::to_string(claim).ok())
}

fn mark(name: &str, id: &str, is_set: bool) -> (String, Option<String>) {
    (format!("{name}:{id}"), is_set.then(String::new))
}

impl Registry {
    /// Connects to nothing yet.
    pub fn new(database: &Database) -> Self {
        Self(Kept::new(database))
    }

    /// Stores those that are new, durably.
    pub async fn file(&self, claims: &[Claim]) -> Result<Vec<Filing>> {
        let mut kept = self.0.write().await?;
        let stored = kept.get(claims.iter().map(|claim| format!("claim:{}", claim.id()))).await?;
        let stored = stored
            .iter()
            .map(|(id, text)| parse_record::<Claim>(id, text).map(|claim| (claim.id(), claim.data)));
        let mut stored = stored.collect::<Result<HashMap<_, _>>>()?;
        let has_unproven = claims.iter().any(|claim| claim.is_proven().is_none());
        let mut unproven = if has_unproven { kept.count(&Ids::starting("unproven:")).await? } else { 0 };
        let mut changes = Vec::new();
        let file = |claim: &Claim| {
            let (id, is_unproven) = (claim.id(), claim.is_proven().is_none());
            match stored.get(&id) {
                Some(data) if same_json(data, &claim.data) => return Filing::Same,
                Some(_) => return Filing::Conflict,
                None if is_unproven && unproven >= MAX_UNPROVEN => return Filing::Full,
                None => unproven += u64::from(is_unproven),
            }
            changes.extend([record(claim), mark("inbox", &id, true), mark("open", &id, true)]);
            changes.extend(is_unproven.then(|| mark("unproven", &id, true)));
            stored.insert(id, claim.data.clone());
            Filing::New
        };
        let filings = claims.iter().map(file).collect();
        kept.commit(changes).await.map(|()| filings)
    }

    /// Up to `limit` claims of a chain whose ids are after `after`, in id order.
    pub async fn page(&self, shelf: Shelf, chain: &str, after: &str, limit: usize) -> Result<Vec<Claim>> {
        let (name, mut kept) = (["claim", "open", "inbox"][shelf as usize], self.0.read().await?);
        let ids = Ids::starting(&format!("{name}:{chain}:")).after(&format!("{name}:{after}"));
        let mut records = kept.records(&ids, limit).await?;
        if name != "claim" && !records.is_empty() {
            records =
                kept.get(records.into_iter().map(|(id, _)| format!("claim{}", &id[name.len()..]))).await?;
        }
        kept.end().await?;
        records.iter().map(|(id, text)| parse_record(id, text)).collect()
    }

    /// The ids of a transaction's claims that can still change.
    pub async fn open_ids(&self, chain: &str, hash: B256) -> Result<Vec<String>> {
        let mut kept = self.0.read().await?;
        let marks =
            kept.records(&Ids::starting(&format!("open:{}", Claim::prefix(chain, hash))), usize::MAX).await?;
        kept.end().await.map(|()| marks.into_iter().map(|(id, _)| id["open:".len()..].to_owned()).collect())
    }

    /// How many claims can still change.
    pub async fn count_open(&self) -> Result<u64> {
        let mut kept = self.0.read().await?;
        let count = kept.count(&Ids::starting("open:")).await?;
        kept.end().await.map(|()| count)
    }

    /// Its connection, for other things that are kept.
    pub fn kept(&self) -> &Kept {
        &self.0
    }

    /// See [`Change::Reopen`].
    pub async fn must_reopen(&self, chain: &str) -> Result<bool> {
        let mut kept = self.0.read().await?;
        let marks = kept.get([format!("reopen:{chain}")].into_iter()).await?;
        kept.end().await.map(|()| !marks.is_empty())
    }

    /// Stores the changes in order.
    pub async fn apply(&self, changes: Vec<Change>) -> Result<()> {
        let records = changes.into_iter().flat_map(|change| match change {
            Change::Taken(id) => vec![mark("inbox", &id, false), mark("open", &id, true)],
            Change::Seen(claim) => vec![record(&claim), mark("unproven", &claim.id(), false)],
            Change::Closed(id) => ["inbox", "open"].map(|name| mark(name, &id, false)).to_vec(),
            Change::Rejected(id) => {
                ["claim", "inbox", "open", "unproven"].map(|name| mark(name, &id, false)).to_vec()
            }
            Change::Reopen(chain, must) => vec![mark("reopen", &chain, must)],
        });
        self.0.write().await?.commit(records.collect::<Vec<_>>()).await
    }
}
