//! Simulated blocks as geth spells them. The node shares its cores with what is being measured, so this
//! appends bytes and formats nothing.

use alloy_primitives::B256;
use fastrand::Rng;

use super::ChainSpec;
use super::block::{Block, Log, TRANSFER_TOPIC, random_word};
use crate::node::close_array;

const GAS_PER_TRANSACTION: u64 = 52_000;

/// Appends each piece to a buffer: text as it is, bytes and numbers as hex digits.
macro_rules! put {
    ($out:expr, $($piece:expr),+ $(,)?) => {{ $($piece.put($out);)+ }};
}

trait Piece {
    fn put(&self, out: &mut Vec<u8>);
}

impl Piece for str {
    fn put(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.as_bytes());
    }
}

impl<const N: usize> Piece for [u8; N] {
    fn put(&self, out: &mut Vec<u8>) {
        const_hex::Buffer::<N>::new().format(self).put(out);
    }
}

impl Piece for u64 {
    fn put(&self, out: &mut Vec<u8>) {
        let digits = self.checked_ilog2().unwrap_or(0) / 4 + 1;
        out.extend((0..digits).rev().map(|digit| b"0123456789abcdef"[(self >> (4 * digit)) as usize & 15]));
    }
}

impl Piece for u32 {
    fn put(&self, out: &mut Vec<u8>) {
        u64::from(*self).put(out);
    }
}

/// Writes the logs of one block, spelling what they share only once.
pub(super) struct LogWriter {
    opening: Vec<u8>,
}

impl LogWriter {
    pub(super) fn new(block: &Block, timestamps: bool) -> Self {
        let mut opening = Vec::with_capacity(256);
        let out = &mut opening;
        put!(out, r#"{"blockHash":"0x"#, block.hash(), r#"","blockNumber":"0x"#, block.number);
        if timestamps {
            put!(out, r#"","blockTimestamp":"0x"#, block.timestamp());
        }
        put!(out, r#"","topics":["0x"#, TRANSFER_TOPIC, r#"","0x000000000000000000000000"#);
        Self { opening }
    }

    pub(super) fn write(&self, log: &Log, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.opening);
        put!(out, log.from, r#"","0x000000000000000000000000"#, log.to, r#""],"address":"0x"#, log.token);
        put!(out, r#"","data":"0x00000000000000000000000000000000"#, log.value.to_be_bytes());
        put!(out, r#"","transactionHash":"0x"#, log.transaction_hash);
        put!(out, r#"","transactionIndex":"0x"#, log.transaction_index);
        put!(out, r#"","logIndex":"0x"#, log.index, r#"","removed":false}"#);
    }
}

pub(super) fn write_block(block: &Block, parent: B256, spec: &ChainSpec, full: bool, out: &mut Vec<u8>) {
    put!(out, r#"{"number":"0x"#, block.number, r#"","hash":"0x"#, block.hash());
    put!(out, r#"","parentHash":"0x"#, parent, r#"","timestamp":"0x"#, block.timestamp());
    let mut rng = Rng::with_seed(block.seed.rotate_left(1));
    for field in ["stateRoot", "transactionsRoot", "receiptsRoot", "withdrawalsRoot", "sha3Uncles", "mixHash"]
    {
        put!(out, r#"",""#, field, r#"":"0x"#, random_word(&mut rng));
    }
    put!(out, r#"","miner":"0x"#, [0xc0_u8; 20], r#"","logsBloom":"0x"#, bloom(block));
    put!(
        out,
        r#"","difficulty":"0x0","totalDifficulty":"0x0","nonce":"0x0000000000000000","extraData":"0x""#
    );
    put!(out, r#","gasLimit":"0x2255100","baseFeePerGas":"0x3b9aca00","uncles":[],"withdrawals":[]"#);
    put!(out, r#","transactions":["#);
    let mut transactions = 0;
    for log in block.logs(spec) {
        if u64::from(log.transaction_index) < transactions {
            continue;
        }
        transactions += 1;
        if full {
            write_transaction(block, &log, spec, out);
        } else {
            put!(out, r#""0x"#, log.transaction_hash, r#"","#);
        }
    }
    close_array(out);
    put!(out, r#","gasUsed":"0x"#, transactions * GAS_PER_TRANSACTION);
    put!(out, r#"","size":"0x"#, 580 + transactions * 180, r#""}"#);
}

pub(super) fn write_receipts(block: &Block, spec: &ChainSpec, log_timestamps: bool, out: &mut Vec<u8>) {
    let writer = LogWriter::new(block, log_timestamps);
    let logs: Vec<_> = block.logs(spec).collect();
    out.push(b'[');
    for transaction in logs.chunk_by(|a, b| a.transaction_index == b.transaction_index) {
        let first = &transaction[0];
        open_transaction(block, first, "transactionHash", out);
        put!(out, r#"","status":"0x1","contractAddress":null,"effectiveGasPrice":"0x77359400""#);
        put!(out, r#","gasUsed":"0x"#, GAS_PER_TRANSACTION, r#"","cumulativeGasUsed":"0x"#);
        put!(out, u64::from(first.transaction_index + 1) * GAS_PER_TRANSACTION);
        put!(out, r#"","logsBloom":"0x"#, bloom(block), r#"","logs":["#);
        for log in transaction {
            writer.write(log, out);
            out.push(b',');
        }
        close_array(out);
        put!(out, "},");
    }
    close_array(out);
}

/// A call of `transfer` that matches the transaction's first log.
fn write_transaction(block: &Block, log: &Log, spec: &ChainSpec, out: &mut Vec<u8>) {
    open_transaction(block, log, "hash", out);
    // Some indexers keep a nonce in 32 bits.
    let nonce = (block.number << 16 | u64::from(log.index)) % i32::MAX as u64;
    put!(out, r#"","chainId":"0x"#, spec.chain_id, r#"","nonce":"0x"#, nonce);
    put!(out, r#"","input":"0xa9059cbb"#, log.to.into_word(), [0_u8; 16], log.value.to_be_bytes());
    put!(out, r#"","value":"0x0","gas":"0x186a0","gasPrice":"0x77359400","maxFeePerGas":"0xb2d05e00""#);
    put!(out, r#","maxPriorityFeePerGas":"0x3b9aca00","accessList":[],"v":"0x1","yParity":"0x1""#);
    put!(out, r#","r":"0x"#, [0x11_u8; 32], r#"","s":"0x"#, [0x22_u8; 32], r#""},"#);
}

/// The fields that a transaction and its receipt share. The last string is left open.
fn open_transaction(block: &Block, log: &Log, hash_field: &str, out: &mut Vec<u8>) {
    put!(out, r#"{"type":"0x2",""#, hash_field, r#"":"0x"#, log.transaction_hash);
    put!(out, r#"","blockHash":"0x"#, block.hash(), r#"","blockNumber":"0x"#, block.number);
    put!(out, r#"","transactionIndex":"0x"#, log.transaction_index);
    put!(out, r#"","from":"0x"#, log.from, r#"","to":"0x"#, log.token);
}

/// A full bloom is true of any logs, and takes no hashing.
fn bloom(block: &Block) -> [u8; 256] {
    [if block.transfers == 0 { 0 } else { 0xff }; 256]
}
