//! The blocks. Only their ids and times are held, unless a test has given them operations.

use std::collections::HashMap;
use std::fmt::Write;
use std::sync::{Arc, RwLock};

use const_hex::encode as hex;
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha224};

use super::made_up::{self, Tally};
use super::rules::Accounts;

const IRREVERSIBLE_DEPTH: u64 = 15;
const WITNESS: &str = "witness";

/// Which chain is imitated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Network {
    Golos,
    Hive,
    Steem,
}

/// A handle to a chain; clones share it.
#[derive(Clone)]
pub struct GrapheneChain(pub(super) Arc<RwLock<State>>);

pub(super) struct State {
    pub(super) network: Network,
    /// The height of the first header.
    first: u64,
    headers: Vec<Header>,
    bodies: HashMap<u64, Body>,
    pub(super) irreversible: u64,
    fork: u32,
    skipped_seconds: u32,
    /// Transactions that wait for the next block.
    pub(super) pending: Vec<Json>,
    pub(super) accounts: Accounts,
}

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) id: [u8; 20],
    pub(super) time: u32,
    fork: u32,
    is_made_up: bool,
}

enum Body {
    Transactions(Vec<Json>),
    Recorded(String),
}

pub(super) fn spell_time(seconds: u32) -> jiff::civil::DateTime {
    jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::constant(seconds.into(), 0))
}

fn signature(fork: u32) -> [u8; 65] {
    std::array::from_fn(|at| fork.to_le_bytes()[at % 4])
}

impl GrapheneChain {
    /// A chain without blocks, which began this many seconds ago.
    pub fn new(network: Network, age: u64) -> Self {
        let time =
            (std::time::SystemTime::UNIX_EPOCH.elapsed().expect("it is after 1970").as_secs() - age) as u32;
        let (headers, (bodies, pending, accounts)) =
            (vec![Header { id: [0; 20], time, fork: 0, is_made_up: false }], Default::default());
        let state = State {
            network,
            first: 0,
            headers,
            bodies,
            irreversible: 0,
            fork: 0,
            skipped_seconds: 0,
            pending,
            accounts,
        };
        Self(Arc::new(RwLock::new(state)))
    }

    /// One that has only these blocks in a row, as a real node gave them. All are irreversible.
    /// The id that it gives for its head has only the right height.
    pub fn recorded(network: Network, blocks: &[Json]) -> Self {
        let id = |text: &str| const_hex::decode_to_array(text).expect("an id");
        let chain = Self::new(network, 0);
        let mut state = chain.0.write().unwrap();
        let ids = blocks.iter().map(|block| block["previous"].as_str().expect("a block"));
        state.headers = ids.map(|text| Header { id: id(text), ..state.headers[0] }).collect();
        state.first = u32::from_be_bytes(state.headers[0].id.as_chunks().0[0]).into();
        let id =
            std::array::from_fn(|at| ((state.head() + 1) as u32).to_be_bytes().get(at).copied().unwrap_or(0));
        let last = Header { id, ..state.headers[0] };
        state.headers.push(last);
        state.bodies =
            (state.first + 1..).zip(blocks.iter().map(|block| Body::Recorded(block.to_string()))).collect();
        state.irreversible = state.head();
        drop(state);
        chain
    }

    /// Adds blocks of made-up operations.
    pub fn mine_made_up(&self, blocks: u64) {
        let mut state = self.0.write().unwrap();
        (0..blocks).for_each(|_| state.extend(true));
    }

    /// Adds blocks. The first has what has been broadcast, and the others are empty.
    pub fn mine(&self, blocks: u64) {
        let mut state = self.0.write().unwrap();
        (0..blocks).for_each(|_| state.extend(false));
    }

    /// Adds a block with these operations, in either encoding, without checking them.
    pub fn include(&self, operations: &[Json]) {
        let mut state = self.0.write().unwrap();
        operations.iter().for_each(|operation| state.accounts.note(operation));
        state.pending.extend(operations.iter().map(|operation| json!({ "operations": [operation] })));
        state.extend(false);
    }

    /// Makes the next block this much later.
    pub fn skip(&self, seconds: u32) {
        self.0.write().unwrap().skipped_seconds += seconds;
    }

    /// Replaces the last `depth` blocks with made-up ones.
    pub fn reorg(&self, depth: u64, new_length: u64) {
        let mut state = self.0.write().unwrap();
        let kept = state.head() - depth;
        state.headers.truncate(kept as usize + 1);
        state.bodies.retain(|height, _| *height <= kept);
        (state.fork, state.irreversible) = (state.fork + 1, state.irreversible.min(kept));
        (0..new_length).for_each(|_| state.extend(true));
    }

    /// The height of the last block.
    pub fn head(&self) -> u64 {
        self.0.read().unwrap().head()
    }

    /// The id of the last block.
    pub fn head_id(&self) -> String {
        let state = self.0.read().unwrap();
        hex(state.headers[state.headers.len() - 1].id)
    }

    /// What its made-up blocks hold.
    pub fn tally(&self) -> Tally {
        let (state, mut tally) = (self.0.read().unwrap(), Tally::default());
        for (height, header) in (state.first..).zip(&state.headers).filter(|(_, header)| header.is_made_up) {
            made_up::operations(height, header.fork, |name, _| tally.add(name));
        }
        tally
    }

    /// Gives an account this posting key, and lets these other accounts post for it.
    pub fn set_account(&self, name: &str, key: &str, grantees: &[&str]) {
        self.0.write().unwrap().accounts.set(name, key, grantees);
    }

    /// Every transaction that a node has taken.
    pub fn broadcasts(&self) -> Vec<Json> {
        self.0.read().unwrap().accounts.taken.clone()
    }

    /// Forgets the transactions that wait for a block.
    pub fn lose_pending(&self) {
        self.0.write().unwrap().pending.clear();
    }
}

impl State {
    pub(super) fn head(&self) -> u64 {
        self.first + self.headers.len() as u64 - 1
    }

    pub(super) fn header(&self, height: u64) -> Option<&Header> {
        self.headers.get(height.checked_sub(self.first)? as usize)
    }

    fn extend(&mut self, is_made_up: bool) {
        let (height, before) = (self.head() + 1, self.headers[self.headers.len() - 1]);
        let time = before.time + 3 + std::mem::take(&mut self.skipped_seconds);
        let header = Sha224::new_with_prefix(before.id)
            .chain_update(time.to_le_bytes())
            .chain_update([WITNESS.len() as u8]);
        let digest =
            header.chain_update(WITNESS).chain_update([0; 21]).chain_update(signature(self.fork)).finalize();
        let id =
            std::array::from_fn(|at| (height as u32).to_be_bytes().get(at).copied().unwrap_or(digest[at]));
        self.headers.push(Header { id, time, fork: self.fork, is_made_up });
        if !is_made_up && !self.pending.is_empty() {
            self.bodies.insert(height, Body::Transactions(std::mem::take(&mut self.pending)));
        }
        self.irreversible = self.irreversible.max(height.saturating_sub(IRREVERSIBLE_DEPTH));
    }

    /// The block as JSON, if there is one at this height.
    pub(super) fn block(&self, height: u64, is_typed: bool) -> Option<String> {
        let (before, header) = (self.header(height.checked_sub(1)?)?, self.header(height)?);
        let (time, signature, root) = (spell_time(header.time), hex(signature(header.fork)), hex([0; 20]));
        let mut out = format!(
            r#"{{"previous":"{}","timestamp":"{time}","witness":"{WITNESS}","transaction_merkle_root":"{root}","extensions":[],"witness_signature":"{signature}","#,
            hex(before.id)
        );
        if self.network != Network::Golos {
            out += &format!(r#""block_id":"{}","#, hex(header.id));
        }
        out += r#""transactions":["#;
        match self.bodies.get(&height) {
            Some(Body::Recorded(block)) => return Some(block.clone()),
            Some(Body::Transactions(all)) => {
                all.iter().for_each(|transaction| out += &format!("{transaction},"))
            }
            None if header.is_made_up => {
                let start = format!(
                    r#"{{"ref_block_num":1,"ref_block_prefix":1,"expiration":"{time}","extensions":[],"signatures":["{signature}"],"operations":["#
                );
                made_up::operations(height, header.fork, |name, value| {
                    let _ = match is_typed {
                        true => write!(out, r#"{start}{{"type":"{name}_operation","value":{value}}}]}},"#),
                        false => write!(out, r#"{start}["{name}",{value}]]}},"#),
                    };
                });
            }
            None => {}
        }
        out.truncate(out.trim_end_matches(',').len());
        Some(out + "]}")
    }
}
