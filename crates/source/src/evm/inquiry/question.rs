//! What can be asked of a chain besides its logs. On one fork, each question has one answer for ever.

use std::fmt;
use std::sync::Arc;

use alloy_primitives::{Address, B256, Bytes, U64, U256};
use serde::{Deserialize, Serialize};

use crate::BlockId;
use crate::evm::Sent;

/// Something that handlers, or the timers that they set, need to know.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the fields are named as in the JSON-RPC methods")]
pub enum Question {
    /// The result of a call at the end of a block.
    Call { block: BlockId, to: Address, data: Bytes },
    /// A transaction of a block.
    Transaction { block: BlockId, hash: B256 },
    /// Its receipt.
    Receipt { block: BlockId, hash: B256 },
    /// The first block that has at least this height and this time, in seconds.
    FirstBlock { height: u64, time: u64 },
    /// Every transaction of a block, in brief.
    Senders { block: BlockId },
}

/// The answer to a [`Question`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Answer {
    /// What a call returned.
    Returned(Bytes),
    /// Why a call failed, in the node's words.
    Reverted(String),
    /// `None` where the block does not list it, as for some logs of the system.
    Transaction(Option<Arc<Transaction>>),
    /// Likewise.
    Receipt(Option<Arc<Receipt>>),
    /// A block and its time.
    Block(BlockId, u64),
    /// The hash of each transaction, and who sent it.
    Senders(Arc<[(B256, Sent)]>),
}

/// Where on the chain a question comes up.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The first height that is not applied yet. No block that is asked for is below it.
    pub first: u64,
    /// The last height that is being applied.
    pub last: u64,
    /// A block at or above all that is asked about, which fixes the fork.
    pub witness: BlockId,
    /// Whether the witness is final.
    pub is_final: bool,
}

/// The fields of a transaction that most chains have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are named as in the JSON-RPC methods")]
pub struct Transaction {
    pub hash: B256,
    pub block_hash: Option<B256>,
    pub from: Address,
    pub to: Option<Address>,
    pub value: Option<U256>,
    pub input: Option<Bytes>,
    pub nonce: Option<U256>,
    pub gas: Option<U256>,
    pub gas_price: Option<U256>,
    pub max_fee_per_gas: Option<U256>,
    pub max_priority_fee_per_gas: Option<U256>,
}

/// The fields of a receipt that most chains have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are named as in the JSON-RPC methods")]
pub struct Receipt {
    pub transaction_hash: B256,
    pub block_hash: Option<B256>,
    pub status: Option<U64>,
    pub contract_address: Option<Address>,
    pub gas_used: Option<U256>,
    pub cumulative_gas_used: Option<U256>,
    pub effective_gas_price: Option<U256>,
    pub l1_fee: Option<U256>,
    pub logs: Vec<ReceiptLog>,
}

/// A log in a [`Receipt`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are named as in the JSON-RPC methods")]
pub struct ReceiptLog {
    pub address: Address,
    pub topics: Vec<B256>,
    pub data: Option<Bytes>,
    pub log_index: U64,
    pub transaction_index: Option<U64>,
}

impl Question {
    pub(super) fn block(&self) -> Option<BlockId> {
        match self {
            Self::Call { block, .. } | Self::Transaction { block, .. } | Self::Receipt { block, .. } => {
                Some(*block)
            }
            Self::Senders { block } => Some(*block),
            Self::FirstBlock { .. } => None,
        }
    }
}

impl Answer {
    /// Whether a sick node might have given it in place of the truth.
    pub(super) fn is_doubtful(&self) -> bool {
        match self {
            Self::Returned(data) => data.is_empty(),
            Self::Reverted(_) | Self::Transaction(None) | Self::Receipt(None) => true,
            _ => false,
        }
    }

    pub(super) fn block(&self) -> Option<BlockId> {
        if let Self::Block(block, _) = self { Some(*block) } else { None }
    }
}

impl fmt::Display for Question {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Call { block, to, data } => {
                let selector = alloy_primitives::hex::encode_prefixed(&data[..data.len().min(4)]);
                write!(formatter, "the call of {selector} on {to:#x} at block {}", block.number)
            }
            Self::Transaction { hash, .. } => write!(formatter, "the transaction {hash}"),
            Self::Receipt { hash, .. } => write!(formatter, "the receipt of {hash}"),
            Self::Senders { block } => write!(formatter, "the transactions of block {}", block.number),
            Self::FirstBlock { height, time: 0 } => write!(formatter, "the header of block {height}"),
            Self::FirstBlock { time, .. } => write!(formatter, "the first block from the time {time} on"),
        }
    }
}
