//! What the API does for submissions and transactions, whatever they come by.

mod pacing;
mod progress;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::{Address, B256};
use chainwake_schema::names::suggestion;
use chainwake_source::evm::{Finder, Sighting, Wanted, cause_of};
use chainwake_store::{Database, StoreError};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use self::pacing::{Batcher, Rate};
pub use self::progress::Progress;
use crate::{Auth, Claim, Filing, Kind, Registry, now_millis, signature};

/// A claim is filed without its sender after this long, and the indexer asks again.
const NODE_PATIENCE: Duration = Duration::from_millis(500);

/// What a [`Reception`] takes.
#[derive(Clone)]
pub struct ReceptionOptions {
    /// Keeps a signature for one project from counting in another.
    pub project: String,
    /// By name.
    pub kinds: BTreeMap<String, Kind>,
    /// By name.
    pub chains: BTreeMap<String, Gate>,
    /// Submissions a second with the token.
    pub trusted_rate: u32,
    /// Signed submissions a second from one address, and as many questions to a node about other transactions.
    pub public_rate: u32,
}

/// One chain, as the API knows it.
#[derive(Clone)]
pub struct Gate {
    /// Its nodes, if this process has their URLs.
    pub finder: Option<Finder>,
    /// The listed addresses of each contract.
    pub contracts: BTreeMap<String, Vec<Address>>,
}

/// Takes in submissions, and tells how far transactions have got. It lives inside a runtime.
pub struct Reception {
    options: ReceptionOptions,
    /// For reading.
    pub registry: Registry,
    filings: Batcher<Claim, Filing>,
    lookups: BTreeMap<String, Batcher<Wanted, Sighting>>,
    trusted_rate: Rate,
    /// By a hash of the client's address, so that one client cannot use up another's.
    signed_rates: [Rate; 256],
    hasher: RandomState,
    lookup_rate: Rate,
}

/// Why a request was refused. No message holds any of its data.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Rejection {
    /// It is wrong in itself.
    #[error("{0}")]
    Malformed(String),
    /// It lacks the token or the signature that its kind needs.
    #[error("{0}")]
    Unauthenticated(&'static str),
    /// Another account sent the transaction.
    #[error(
        "the signature is not that of the transaction's sender for this project, chain, hash, kind and data"
    )]
    NotTheSender,
    /// The same was submitted with other data.
    #[error("this transaction has been submitted with other data")]
    Conflict,
    /// It may work a little later.
    #[error("{0}")]
    TooMany(String),
    /// The database or the node failed.
    #[error("{0}")]
    Unavailable(&'static str),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ chain, hash, kind, data }")]
struct Request<'a> {
    chain: Json,
    hash: Json,
    kind: Json,
    #[serde(borrow)]
    data: &'a RawValue,
    #[serde(default)]
    signature: Json,
}

impl Default for ReceptionOptions {
    fn default() -> Self {
        let (project, kinds, chains) = Default::default();
        Self { project, kinds, chains, trusted_rate: 10_000, public_rate: 200 }
    }
}

/// The database's own words go only to the log.
impl From<StoreError> for Rejection {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::NotIndexed => return Self::Unavailable("nothing is indexed yet"),
            StoreError::Refused(cause) => tracing::error!("{cause}"),
            other => tracing::debug!("{other}"),
        }
        Self::Unavailable("the database is not available")
    }
}

fn parse_hash(text: &str) -> Result<B256, Rejection> {
    let hash = text.parse().ok().filter(|_| text.starts_with("0x"));
    hash.ok_or_else(|| Rejection::Malformed("`hash` is 0x and 64 hex digits".into()))
}

/// The error quotes nothing of the request.
fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Rejection {
    let name = &name[..name.floor_char_boundary(64)];
    Rejection::Malformed(format!("there is no such `{what}`{}", suggestion(name, known.map(String::as_str))))
}

impl Reception {
    /// Connects to nothing yet.
    pub fn new(database: &Database, options: ReceptionOptions) -> Self {
        let clerk = Arc::new(Registry::new(database));
        let file = move |claims: Vec<Claim>| {
            let clerk = clerk.clone();
            async move { Ok(clerk.file(&claims).await?) }
        };
        let lookup = |(name, gate): (&String, &Gate)| {
            let finder = gate.finder.clone()?;
            let find = move |wanted: Vec<Wanted>| {
                let finder = finder.clone();
                async move {
                    let sightings =
                        finder.find(&wanted).await.inspect_err(|cause| tracing::debug!("{cause}"));
                    sightings.map_err(|_| Rejection::Unavailable("the chain's node does not answer"))
                }
            };
            Some((name.clone(), Batcher::new(100, 4, find)))
        };
        Self {
            registry: Registry::new(database),
            filings: Batcher::new(1000, 1, file),
            lookups: options.chains.iter().filter_map(lookup).collect(),
            trusted_rate: Rate::new(options.trusted_rate),
            signed_rates: std::array::from_fn(|_| Rate::new(options.public_rate)),
            hasher: RandomState::new(),
            lookup_rate: Rate::new(options.public_rate),
            options,
        }
    }

    /// Whether the project takes any.
    pub fn takes_submissions(&self) -> bool {
        !self.options.kinds.is_empty()
    }

    /// What a front end needs to know of each chain whose id is known: its contracts, and what to sign.
    pub fn describe(&self, ids: &BTreeMap<String, u64>) -> Json {
        let chain = |(name, gate): (&String, &Gate)| {
            let typed_data = signature::typed_data(&self.options.project, *ids.get(name)?);
            Some((
                name.clone(),
                json!({ "id": ids[name], "contracts": gate.contracts, "typedData": typed_data }),
            ))
        };
        json!({ "chains": self.options.chains.iter().filter_map(chain).collect::<serde_json::Map<_, _>>() })
    }

    /// Files the submission in this JSON, durably, and says whether it is new. `ids` gives the chains' ids.
    pub async fn submit(
        &self,
        body: &[u8],
        (client, has_token): (IpAddr, bool),
        ids: impl Future<Output = Result<BTreeMap<String, u64>, StoreError>>,
    ) -> Result<bool, Rejection> {
        let request = read_request(body)?;
        let [chain, hash, kind] =
            [&request.chain, &request.hash, &request.kind].map(|it| it.as_str().unwrap_or_default());
        let ReceptionOptions { project, kinds, chains, .. } = &self.options;
        let auth = kinds.get(kind).ok_or_else(|| unknown("kind", kind, kinds.keys()))?.auth;
        match (auth, request.signature.is_string()) {
            (Auth::Token, _) if has_token => self.trusted_rate.take()?,
            (Auth::Token, _) => {
                return Err(Rejection::Unauthenticated("this kind needs `Authorization: Bearer TOKEN`"));
            }
            (Auth::Signature, true) => {
                self.signed_rates[usize::from(self.hasher.hash_one(client) as u8)].take()?
            }
            (Auth::Signature, false) => {
                return Err(Rejection::Unauthenticated("this kind needs a `signature`"));
            }
        }
        chains.get(chain).ok_or_else(|| unknown("chain", chain, chains.keys()))?;
        let (hash, data) = (parse_hash(hash)?, request.data.get());
        let signer = match request.signature.as_str().filter(|_| auth == Auth::Signature) {
            Some(signed) => {
                let id = *ids
                    .await?
                    .get(chain)
                    .ok_or(Rejection::Unavailable("the chain's id is not known yet"))?;
                let signer = signature::signer(project, id, (hash, kind, data), signed);
                Some(signer.ok_or(Rejection::Unauthenticated(
                    "`signature` is 65 bytes in hex, as a wallet gives it",
                ))?)
            }
            None => None,
        };
        let sent = self.sender_of(chain, hash).await.and_then(|sighting| sighting.sent);
        let claim = Claim {
            chain: chain.into(),
            hash,
            kind: kind.into(),
            signer,
            data: data.into(),
            received: now_millis(),
            unseen_since: None,
            sent,
        };
        if claim.is_proven() == Some(false) {
            return Err(Rejection::NotTheSender);
        }
        match self.filings.ask(claim).await? {
            Filing::Conflict => Err(Rejection::Conflict),
            Filing::Full => Err(Rejection::TooMany(
                "too many claims wait for their transactions; submit it once the node has it".into(),
            )),
            filing => Ok(filing == Filing::New),
        }
    }

    /// It is asked now, since a transaction that is replaced soon leaves no trace of its sender.
    async fn sender_of(&self, chain: &str, hash: B256) -> Option<Sighting> {
        let lookup = self.lookups.get(chain)?.ask(Wanted { hash, sent: None, tip: None });
        tokio::time::timeout(NODE_PATIENCE, lookup).await.ok()?.ok()
    }
}

fn read_request(body: &[u8]) -> Result<Request<'_>, Rejection> {
    let malformed =
        |cause: String| Rejection::Malformed(format!("the request is not a submission in JSON: {cause}"));
    // As a whole first, which limits the depth of its data. Neither kind of error below quotes a value.
    match serde_json::from_slice::<Json>(body).map_err(|error| malformed(error.to_string()))? {
        Json::Object(_) => {
            serde_json::from_slice(body).map_err(|error| malformed(format!("{:.200}", cause_of(&error))))
        }
        _ => Err(malformed("expected { chain, hash, kind, data }".into())),
    }
}
