//! Mining, reorganising, and the truth that an index is compared with.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;
use std::sync::{Arc, RwLock};

use alloy_primitives::{Address, B256, I256, U256};
use const_hex::encode_prefixed as hex;
use fastrand::Rng;
use tokio::sync::watch;

use super::block::{Block, TRANSFER_TOPIC, token_address};
use super::json::{self, LogWriter};
use crate::node::{Ledger, LogFilter, LogList};

/// What a simulated chain looks like. The same spec and the same calls give the same chain.
#[derive(Clone, Debug)]
pub struct ChainSpec {
    /// Decides everything. Chains that differ only in `chain_id` have the same accounts and tokens, but
    /// different blocks.
    pub seed: u64,
    /// Gives other blocks among the same accounts and tokens.
    pub fork_seed: u64,
    /// What `eth_chainId` says.
    pub chain_id: u64,
    /// How many accounts there are. A few of them make most of the transfers.
    pub accounts: u32,
    /// How many logs a block has, unless it is empty.
    pub transfers_per_block: RangeInclusive<u32>,
    /// The share of blocks without logs.
    pub empty_blocks: f64,
    /// The share of heights without a block, as on Filecoin. Below 1.
    pub null_rounds: f64,
    /// How many token contracts there are.
    pub tokens: u32,
    /// Makes token 0 a factory: this many logs open each block, and each is its transfer to a new token. Of the
    /// other logs, half are from the tokens made so far and half from strangers.
    pub children_per_block: u32,
    /// How many blocks follow the finalized one.
    pub finality_depth: u64,
    /// In how many of the latest blocks a transaction can be found by its hash, as in geth.
    pub indexed_blocks: usize,
}

impl Default for ChainSpec {
    fn default() -> Self {
        Self {
            seed: 0,
            fork_seed: 0,
            chain_id: 31337,
            accounts: 100,
            transfers_per_block: 1..=5,
            empty_blocks: 0.1,
            null_rounds: 0.0,
            tokens: 1,
            children_per_block: 0,
            finality_depth: 10,
            indexed_blocks: 64,
        }
    }
}

/// An ERC-20 transfer on the canonical chain. Hashes and addresses are lower-case hex with `0x`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// The id of its chain.
    pub chain_id: u64,
    /// The height of its block.
    pub block_number: u64,
    /// The hash of its block.
    pub block_hash: String,
    /// The time of its block, in seconds.
    pub timestamp: u64,
    /// The position of its transaction in the block.
    pub transaction_index: u32,
    /// Its position among the block's logs.
    pub log_index: u32,
    /// The hash of its transaction.
    pub transaction_hash: String,
    /// The contract that logged it.
    pub token: String,
    /// The sender.
    pub from: String,
    /// The receiver, who may be the sender.
    pub to: String,
    /// The amount.
    pub value: U256,
}

impl Transfer {
    /// The id that chainwake gives this event.
    pub fn event_id(&self) -> String {
        let Self { chain_id, block_number, transaction_index, log_index, .. } = self;
        format!("{chain_id}-{block_number:012}-{transaction_index:06}-{log_index:010}")
    }
}

/// A handle to a simulated chain; clones share it. Lengths and depths count blocks, not null rounds.
#[derive(Clone)]
pub struct SimChain(pub(super) Arc<RwLock<State>>);

impl SimChain {
    /// A chain of one empty block, number 0.
    pub fn new(spec: ChainSpec) -> Self {
        assert!(spec.null_rounds < 1.0, "some heights must have a block");
        let mut rng = Rng::with_seed(spec.seed ^ spec.fork_seed ^ spec.chain_id.rotate_left(32));
        let blocks = vec![Block { number: 0, seed: rng.u64(..), transfers: 0 }];
        let state = State { spec, rng, blocks, finalized_position: 0, changed: watch::Sender::new(()) };
        Self(Arc::new(RwLock::new(state)))
    }

    /// Adds blocks.
    pub fn mine(&self, blocks: u64) {
        self.reorg(0, blocks);
    }

    /// Adds blocks without logs.
    pub fn mine_empty(&self, blocks: u64) {
        self.0.write().unwrap().extend(blocks, 1.0);
    }

    /// Replaces the last `depth` blocks with `new_length` others, in one step. Only a depth that passes the
    /// finalized block moves finality backwards.
    pub fn reorg(&self, depth: u64, new_length: u64) {
        let mut state = self.0.write().unwrap();
        let fork = (state.blocks.len() - 1).checked_sub(depth as usize).expect("block 0 cannot be replaced");
        state.blocks.truncate(fork + 1);
        state.finalized_position = state.finalized_position.min(fork);
        let empty_blocks = state.spec.empty_blocks;
        state.extend(new_length, empty_blocks);
    }

    /// The height of the last block.
    pub fn head(&self) -> u64 {
        self.0.read().unwrap().head()
    }

    /// The height of the finalized block.
    pub fn finalized(&self) -> u64 {
        self.0.read().unwrap().finalized()
    }

    /// The hash of the canonical block at a height, if there is one.
    pub fn block_hash(&self, number: u64) -> Option<String> {
        self.0.read().unwrap().hash(number).map(hex)
    }

    /// What `eth_chainId` says.
    pub fn chain_id(&self) -> u64 {
        self.0.read().unwrap().chain_id()
    }

    /// The address of a token contract.
    pub fn token(&self, index: u32) -> String {
        let spec = &self.0.read().unwrap().spec;
        assert!(index < spec.tokens, "the chain has {} tokens", spec.tokens);
        hex(token_address(spec.seed, index))
    }

    /// Every transfer of the chain as it is now, in order.
    pub fn transfers(&self) -> impl Iterator<Item = Transfer> + use<> {
        self.transfers_from(0)
    }

    /// Those from this height up.
    pub fn transfers_from(&self, height: u64) -> impl Iterator<Item = Transfer> + use<> {
        let state = self.0.read().unwrap();
        let first = state.blocks.partition_point(|block| block.number < height);
        let (spec, blocks) = (state.spec.clone(), state.blocks[first..].to_vec());
        blocks.into_iter().flat_map(move |block| {
            let (chain_id, block_hash) = (spec.chain_id, hex(block.hash()));
            block.logs(&spec).map(move |log| Transfer {
                chain_id,
                block_number: block.number,
                block_hash: block_hash.clone(),
                timestamp: block.timestamp(),
                transaction_index: log.transaction_index,
                log_index: log.index,
                transaction_hash: hex(log.transaction_hash),
                token: hex(log.token),
                from: hex(log.from),
                to: hex(log.to),
                value: U256::from(log.value),
            })
        })
    }

    /// Received minus sent, over all tokens, for each account that has a transfer. It may be negative.
    pub fn balances(&self) -> BTreeMap<String, I256> {
        let state = self.0.read().unwrap();
        let mut balances = HashMap::<Address, I256>::new();
        for log in state.blocks.iter().flat_map(|block| block.logs(&state.spec)) {
            let value = I256::from_raw(U256::from(log.value));
            *balances.entry(log.from).or_default() -= value;
            *balances.entry(log.to).or_default() += value;
        }
        balances.into_iter().map(|(account, balance)| (hex(account), balance)).collect()
    }
}

pub(super) struct State {
    spec: ChainSpec,
    /// Never rewound, so that a fork never repeats a block.
    rng: Rng,
    blocks: Vec<Block>,
    finalized_position: usize,
    changed: watch::Sender<()>,
}

impl State {
    fn extend(&mut self, count: u64, empty_blocks: f64) {
        for _ in 0..count {
            let mut number = self.head() + 1;
            while self.rng.f64() < self.spec.null_rounds {
                number += 1;
            }
            let is_empty = self.rng.f64() < empty_blocks;
            let transfers = if is_empty { 0 } else { self.rng.u32(self.spec.transfers_per_block.clone()) };
            self.blocks.push(Block { number, seed: self.rng.u64(..), transfers });
        }
        let settled = (self.blocks.len() - 1).saturating_sub(self.spec.finality_depth as usize);
        self.finalized_position = self.finalized_position.max(settled);
        self.changed.send_replace(());
    }

    fn position(&self, number: u64) -> Option<usize> {
        self.blocks.binary_search_by_key(&number, |block| block.number).ok()
    }

    fn block(&self, number: u64) -> &Block {
        &self.blocks[self.position(number).expect("the height has a block")]
    }
}

impl Ledger for State {
    fn chain_id(&self) -> u64 {
        self.spec.chain_id
    }

    fn first(&self) -> u64 {
        0
    }

    fn head(&self) -> u64 {
        self.blocks[self.blocks.len() - 1].number
    }

    fn finalized(&self) -> u64 {
        self.blocks[self.finalized_position].number
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    fn hash(&self, number: u64) -> Option<B256> {
        self.position(number).map(|position| self.blocks[position].hash())
    }

    fn number(&self, hash: B256) -> Option<u64> {
        Some(Block::height_in(hash)).filter(|&number| self.hash(number) == Some(hash))
    }

    fn transaction(&self, hash: B256) -> Option<u64> {
        let mut latest = self.blocks.iter().rev().take(self.spec.indexed_blocks);
        latest
            .find(|block| block.logs(&self.spec).any(|log| log.transaction_hash == hash))
            .map(|block| block.number)
    }

    fn write_block(&self, number: u64, full_transactions: bool, out: &mut Vec<u8>) {
        let parent = (0..number).rev().find_map(|height| self.hash(height)).unwrap_or_default();
        json::write_block(self.block(number), parent, &self.spec, full_transactions, out);
    }

    fn write_receipts(&self, number: u64, log_timestamps: bool, out: &mut Vec<u8>) {
        json::write_receipts(self.block(number), &self.spec, log_timestamps, out);
    }

    fn write_logs(&self, number: u64, filter: &LogFilter, log_timestamps: bool, list: &mut LogList) {
        let block = self.block(number);
        let writer = LogWriter::new(block, log_timestamps);
        for log in block.logs(&self.spec) {
            if filter.matches(&log.token, &[TRANSFER_TOPIC, log.from.into_word(), log.to.into_word()]) {
                list.push(|out| writer.write(&log, out));
            }
        }
    }
}
