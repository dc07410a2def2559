//! What is submitted, and where it stands.

use std::time::{Duration, SystemTime};

use alloy_primitives::{Address, B256};
use chainwake_source::BlockId;
use chainwake_source::evm::{ReceiptLog, Sent};
use chainwake_store::StoreError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A kind of submission, as the config declares it.
#[derive(Clone, Debug)]
pub struct Kind {
    /// Who may submit.
    pub auth: Auth,
    /// A contract and the signature of an event, without which a transaction does not count.
    pub event: Option<(String, String)>,
    /// How long a transaction may be unseen.
    pub drop_after: Duration,
}

/// Who may submit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Auth {
    /// The transaction's sender, by an EIP-712 signature.
    Signature,
    /// Whoever has the project's token.
    Token,
}

/// What somebody has handed in. It has no `Debug`, so that its data cannot end up in a log.
#[derive(Clone, Serialize, Deserialize)]
pub struct Claim {
    /// The name in the config.
    pub chain: String,
    /// The transaction.
    pub hash: B256,
    /// The name of its [`Kind`].
    pub kind: String,
    /// Who signed it. There is none where the token vouches for it.
    pub signer: Option<Address>,
    /// JSON, as it came.
    pub data: String,
    /// Milliseconds since 1970.
    pub received: u64,
    /// Once a node has shown the transaction.
    pub sent: Option<Sent>,
    /// Since when, after that, no node has shown it.
    pub unseen_since: Option<u64>,
}

/// Where a claim stands that has been accepted. A reorg undoes it with the rows.
#[derive(Clone, Serialize, Deserialize)]
pub struct Submission {
    /// The transaction.
    pub hash: B256,
    /// The name of its [`Kind`].
    pub kind: String,
    /// JSON.
    pub data: String,
    /// Whether anyone could have sent it.
    pub is_signed: bool,
    /// The sender, once that is known.
    pub from: Option<Address>,
    /// What has become of it.
    pub status: Status,
    /// Whether that can no longer change.
    pub is_final: bool,
    /// The block that decided it, and its time in seconds.
    pub block: Option<(BlockId, u64)>,
    /// The transaction that used its nonce.
    pub replaced_by: Option<B256>,
    /// Whether it is [`Status::Reverted`] only because it lacks its kind's event.
    pub lacks_event: bool,
    /// The transaction's logs that are events of the project's contracts.
    pub logs: Vec<ReceiptLog>,
    /// The height at which it last changed.
    pub changed_at: u64,
}

/// What has become of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    /// It is in no block.
    Pending,
    /// It is in a block.
    Succeeded,
    /// It is in a block, and failed.
    Reverted,
    /// Another transaction used its nonce.
    Replaced,
    /// No node has shown it for a long time. A block may still have it.
    Dropped,
    /// Nobody has submitted it, and the node does not know it.
    Unknown,
}

impl Kind {
    /// Unless the config says otherwise.
    pub const DROP_AFTER: Duration = Duration::from_secs(1800);
}

impl Claim {
    /// The start of the ids of a transaction's claims.
    pub fn prefix(chain: &str, hash: B256) -> String {
        format!("{chain}:{hash}:")
    }

    /// Each signer has a claim of its own, so that a stranger's never stands in the way of the sender's.
    pub fn id(&self) -> String {
        let signer = self.signer.map_or_else(String::new, |signer| format!("{signer:#x}"));
        format!("{}{}:{signer}", Self::prefix(&self.chain, self.hash), self.kind)
    }

    /// Whether it is known to be the sender's. `None` until a node has shown the transaction.
    pub fn is_proven(&self) -> Option<bool> {
        self.signer.map_or(Some(true), |signer| self.sent.map(|sent| sent.from == signer))
    }
}

impl Submission {
    /// One that has just been accepted.
    pub fn pending(hash: B256, kind: &str, data: &str) -> Self {
        Self {
            hash,
            kind: kind.to_owned(),
            data: data.to_owned(),
            is_signed: false,
            from: None,
            status: Status::Pending,
            is_final: false,
            block: None,
            replaced_by: None,
            lacks_event: false,
            logs: Vec::new(),
            changed_at: 0,
        }
    }

    /// Reads a record of the book of submissions.
    pub fn parse(id: &str, text: &str) -> Result<Self, StoreError> {
        parse_record(id, text)
    }

    /// Whether a block can still decide it.
    pub fn is_open(&self) -> bool {
        self.block.is_none() && !self.is_final
    }
}

/// The error does not quote the record.
pub(crate) fn parse_record<T: DeserializeOwned>(id: &str, text: &str) -> Result<T, StoreError> {
    serde_json::from_str(text)
        .map_err(|_| StoreError::Refused(format!("the submission {id} in the database is damaged")))
}

/// Milliseconds since 1970.
pub fn now_millis() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_millis() as u64)
}
