//! The `eth_` methods.

use std::ops::RangeInclusive;

use alloy_primitives::{Address, B256, Bytes, address, keccak256};
use fastrand::Rng;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::refusals::Refusal;
use super::{Ledger, LogFilter, LogList, NodeSpec};

/// Every call of this contract reverts. One of the zero address returns nothing.
pub const REVERTING: Address = address!("0x000000000000000000000000000000000000dead");

/// A call whose last word has every bit set is refused. What any other call returns: a number below 2^32 that differs between blocks, forks, contracts and arguments.
pub fn call_result(block: B256, to: Address, data: &[u8]) -> B256 {
    B256::left_padding_from(&keccak256([&block[..], &to[..], data].concat())[..4])
}

/// The chain as one request sees it.
pub(super) struct View<'a> {
    ledger: &'a dyn Ledger,
    spec: &'a NodeSpec,
    head: u64,
    lagging: bool,
    duplicate_logs: bool,
    removed_logs: bool,
}

impl<'a> View<'a> {
    /// The chain as the node sees it when no passing fault strikes.
    pub(super) fn new(ledger: &'a dyn Ledger, spec: &'a NodeSpec) -> Self {
        let head = ledger.head();
        Self { ledger, spec, head, lagging: false, duplicate_logs: false, removed_logs: false }
            .behind(spec.lag)
    }

    pub(super) fn with_faults(mut self, rng: &mut Rng) -> Self {
        let faults = &self.spec.faults;
        self.duplicate_logs = rng.f64() < faults.duplicate_logs;
        self.removed_logs = rng.f64() < faults.removed_logs;
        if rng.f64() < faults.lagging_backend { self.behind(rng.u64(1..=3)) } else { self }
    }

    fn behind(mut self, lag: u64) -> Self {
        let mut heights = (self.ledger.first()..=self.head.saturating_sub(lag)).rev();
        self.head = heights.find(|&number| self.ledger.hash(number).is_some()).unwrap_or(self.ledger.first());
        self.lagging |= lag > 0;
        self
    }

    pub(super) fn write_head(&self, out: &mut Vec<u8>) {
        self.ledger.write_block(self.head, false, out);
    }

    /// Appends the call's result. After a refusal, what was appended is rubbish.
    pub(super) fn answer(&self, method: &str, params: &Value, out: &mut Vec<u8>) -> Result<(), Refusal> {
        match method {
            "eth_chainId" => out.extend(format!("\"{:#x}\"", self.ledger.chain_id()).bytes()),
            "net_version" => out.extend(format!("\"{}\"", self.ledger.chain_id()).bytes()),
            "eth_blockNumber" => out.extend(format!("\"{:#x}\"", self.head).bytes()),
            "eth_getBlockByNumber" | "eth_getBlockByHash" => match self.find(&param::<String>(params, 0)?)? {
                Some(number) => self.ledger.write_block(number, param(params, 1)?, out),
                None => out.extend_from_slice(b"null"),
            },
            "eth_getBlockReceipts" => match self.find(&param::<String>(params, 0)?)? {
                Some(number) => self.ledger.write_receipts(number, self.spec.log_timestamps, out),
                None => out.extend_from_slice(b"null"),
            },
            "eth_getTransactionByHash" | "eth_getTransactionReceipt" => {
                self.write_transaction(param(params, 0)?, method.ends_with("Receipt"), out)
            }
            // No transaction is ever replaced.
            "eth_getTransactionCount" => out.extend_from_slice(b"\"0x0\""),
            "eth_call" => self.write_call(params, out)?,
            "eth_getLogs" => self.write_logs(&param(params, 0)?, out)?,
            _ => {
                return Err(Refusal::new(
                    -32601,
                    format!("the method {method} does not exist/is not available"),
                ));
            }
        }
        Ok(())
    }

    fn write_transaction(&self, hash: B256, as_receipt: bool, out: &mut Vec<u8>) {
        let find = || {
            let (number, mut json) =
                (self.ledger.transaction(hash).filter(|number| *number <= self.head)?, Vec::new());
            let (list, key) = if as_receipt { ("", "transactionHash") } else { ("/transactions", "hash") };
            match as_receipt {
                true => self.ledger.write_receipts(number, self.spec.log_timestamps, &mut json),
                false => self.ledger.write_block(number, true, &mut json),
            }
            let all: Value = serde_json::from_slice(&json).ok()?;
            all.pointer(list)?.as_array()?.iter().find(|item| item[key] == hash.to_string()).cloned()
        };
        out.extend(find().unwrap_or_default().to_string().bytes());
    }

    fn write_call(&self, params: &Value, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let block = match params[1].get("blockHash").filter(|_| self.spec.calls_by_hash) {
            Some(hash) => hash.as_str().unwrap_or_default().to_owned(),
            None => param(params, 1)?,
        };
        let number = self.find(&block)?.ok_or_else(|| Refusal::new(-32000, "header not found"))?;
        if number < self.spec.state_pruned_below {
            return Err(Refusal::new(-32000, "missing trie node"));
        }
        let (to, data): (Address, Bytes) =
            serde::Deserialize::deserialize(serde_json::json!([params[0]["to"], params[0]["data"]]))
                .map_err(Refusal::invalid_params)?;
        let result = match to {
            _ if to == REVERTING || !self.ledger.has_state() => {
                return Err(Refusal::new(3, "execution reverted: quota exceeded"));
            }
            _ if data.ends_with(&[0xff; 32]) => {
                return Err(Refusal::new(-32000, "execution aborted (timeout = 5s)"));
            }
            Address::ZERO => "0x".to_owned(),
            _ => call_result(self.ledger.hash(number).unwrap_or_default(), to, &data).to_string(),
        };
        out.extend(format!("\"{result}\"").bytes());
        Ok(())
    }

    /// The block with this hash, number or tag, if the node has it.
    fn find(&self, id: &str) -> Result<Option<u64>, Refusal> {
        let number = match id.parse::<B256>() {
            Ok(hash) => self.ledger.number(hash),
            Err(_) => Some(self.height(id)?),
        };
        let Some(number) = number.filter(|&number| number <= self.head) else { return Ok(None) };
        self.check_kept(number)?;
        match self.ledger.hash(number) {
            None if self.spec.faults.seed % 2 == 1 => {
                Err(Refusal::new(12, format!("requested epoch was a null round ({number})")))
            }
            hash => Ok(hash.map(|_| number)),
        }
    }

    fn height(&self, tag: &str) -> Result<u64, Refusal> {
        match tag {
            "latest" | "pending" => Ok(self.head),
            "earliest" => Ok(self.ledger.first()),
            "finalized" | "safe" if self.spec.finalized_tag => Ok(self.ledger.finalized().min(self.head)),
            "finalized" | "safe" => Err(Refusal::new(-32000, format!("{tag} block not found"))),
            _ => (tag.strip_prefix("0x").and_then(|digits| u64::from_str_radix(digits, 16).ok()))
                .ok_or_else(|| Refusal::invalid_params(format!("{tag} is not a block number"))),
        }
    }

    fn check_kept(&self, number: u64) -> Result<(), Refusal> {
        if number < self.spec.pruned_below {
            return Err(Refusal::new(4444, "pruned history unavailable"));
        }
        Ok(())
    }

    fn write_logs(&self, filter: &LogFilter, out: &mut Vec<u8>) -> Result<(), Refusal> {
        let spec = self.spec;
        let (from, to) = self.blocks_asked(filter)?.into_inner();
        self.check_kept(from)?;
        let is_range = filter.block_hash.is_none();
        let mut list = LogList::open(out);
        list.capacity = spec.truncate_at.filter(|_| is_range).unwrap_or(usize::MAX);
        list.duplicates = self.duplicate_logs;
        list.removed_twin = self.removed_logs;
        for number in from.max(self.ledger.first())..=to.min(self.head) {
            let lost = spec.lose_logs_in.as_ref().is_some_and(|blocks| blocks.contains(&number));
            if !lost && self.ledger.hash(number).is_some() {
                self.ledger.write_logs(number, filter, spec.log_timestamps, &mut list);
            }
            if let Some(max) = spec.max_results.filter(|&max| is_range && list.count > max) {
                let last_that_fits = number.saturating_sub(1).max(from);
                return Err(Refusal::too_many_results(spec.faults.seed, from, to, last_that_fits, max));
            }
        }
        list.close();
        Ok(())
    }

    fn blocks_asked(&self, filter: &LogFilter) -> Result<RangeInclusive<u64>, Refusal> {
        if let Some(hash) = filter.block_hash {
            if filter.from_block.is_some() || filter.to_block.is_some() {
                return Err(Refusal::invalid_params("cannot specify both blockHash and fromBlock/toBlock"));
            }
            let number = self.ledger.number(hash).filter(|&number| number <= self.head);
            return number.map(|number| number..=number).ok_or_else(|| Refusal::new(-32000, "unknown block"));
        }
        let from = self.height(filter.from_block.as_deref().unwrap_or("latest"))?;
        let to = self.height(filter.to_block.as_deref().unwrap_or("latest"))?;
        if from > to {
            return Err(Refusal::new(-32602, "invalid block range params"));
        }
        if to > self.head && !self.lagging {
            return Err(Refusal::new(-32602, "block range extends beyond current head block"));
        }
        match self.spec.max_range {
            Some(max) if to - from >= max => {
                Err(Refusal::range_too_wide(self.spec.faults.seed, from, to, max))
            }
            _ => Ok(from..=to),
        }
    }
}

fn param<T: DeserializeOwned>(params: &Value, position: usize) -> Result<T, Refusal> {
    T::deserialize(&params[position]).map_err(Refusal::invalid_params)
}
