//! A node that serves recorded blocks.

use std::collections::BTreeMap;
use std::sync::{Arc, RwLock};

use alloy_primitives::{Address, B256};
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use super::{Block, Run};
use crate::node::{Ledger, LogFilter, LogList, NodeSpec, Server};

/// Serves a [`Run`] as it was recorded. Its last block is both head and finalized, other heights are `null`,
/// and so are receipts that were not recorded. It stops when dropped.
pub struct ReplayNode {
    server: Server,
    replay: Arc<RwLock<Replay>>,
}

impl ReplayNode {
    /// Starts serving on a free loopback port.
    pub fn start(run: &Run) -> Self {
        let replay = Arc::new(RwLock::new(Replay { run: run.clone(), changed: watch::Sender::new(()) }));
        Self { server: Server::start(replay.clone(), NodeSpec::default()), replay }
    }

    /// Its HTTP endpoint.
    pub fn url(&self) -> String {
        self.server.url("http")
    }

    /// Its WebSocket endpoint.
    pub fn ws_url(&self) -> String {
        self.server.url("ws")
    }

    /// How often each method was called.
    pub fn calls(&self) -> BTreeMap<String, u64> {
        self.server.calls()
    }

    /// Serves another run from now on, as after a reorg.
    pub fn switch_to(&self, run: &Run) {
        let mut replay = self.replay.write().unwrap();
        replay.run = run.clone();
        replay.changed.send_replace(());
    }
}

struct Replay {
    run: Run,
    changed: watch::Sender<()>,
}

impl Replay {
    fn block(&self, number: u64) -> &Block {
        &self.run.blocks[(number - self.run.first) as usize]
    }
}

impl Ledger for Replay {
    fn chain_id(&self) -> u64 {
        self.run.chain_id
    }

    fn first(&self) -> u64 {
        self.run.first
    }

    fn head(&self) -> u64 {
        self.run.last
    }

    fn finalized(&self) -> u64 {
        self.run.last
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    fn hash(&self, number: u64) -> Option<B256> {
        (self.run.first..=self.run.last).contains(&number).then(|| self.block(number).header.hash)
    }

    fn number(&self, hash: B256) -> Option<u64> {
        self.run.blocks.iter().find(|block| block.header.hash == hash).map(|block| block.number())
    }

    fn has_state(&self) -> bool {
        false
    }

    fn transaction(&self, hash: B256) -> Option<u64> {
        let (hash, mut blocks) = (hash.to_string(), self.run.blocks.iter());
        blocks.find(|block| block.recording.block.get().contains(&hash)).map(|block| block.number())
    }

    fn write_block(&self, number: u64, full_transactions: bool, out: &mut Vec<u8>) {
        let recorded = self.block(number).recording.block.get();
        if full_transactions {
            return out.extend_from_slice(recorded.as_bytes());
        }
        let mut block: Value = serde_json::from_str(recorded).expect("a recorded block is JSON");
        for transaction in block["transactions"].as_array_mut().into_iter().flatten() {
            *transaction = transaction["hash"].take();
        }
        serde_json::to_writer(out, &block).expect("write to memory");
    }

    fn write_receipts(&self, number: u64, _log_timestamps: bool, out: &mut Vec<u8>) {
        out.extend_from_slice(self.block(number).recording.receipts.get().as_bytes());
    }

    fn write_logs(&self, number: u64, filter: &LogFilter, _log_timestamps: bool, list: &mut LogList) {
        #[derive(Deserialize)]
        struct Log {
            address: Address,
            topics: Vec<B256>,
        }
        for recorded in self.block(number).recording.logs.iter().flatten() {
            let log: Log = serde_json::from_str(recorded.get()).expect("a log has an address and topics");
            if filter.matches(&log.address, &log.topics) {
                list.push(|out| out.extend_from_slice(recorded.get().as_bytes()));
            }
        }
    }
}
