//! Real blocks of many networks, read from `shared/evm-blocks` beside the repository.

mod replay;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use alloy_primitives::{B256, U64};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

pub use replay::ReplayNode;

const ORPHANS: &str = "polygon/orphans/";

/// The folder of test data: `shared`, beside the repository.
pub fn shared_dir() -> PathBuf {
    crate::repo_root().with_file_name("shared")
}

/// Recorded blocks of one chain, each the parent of the next.
#[derive(Clone)]
pub struct Run {
    /// The id of their chain.
    pub chain_id: u64,
    /// The first height.
    pub first: u64,
    /// The last height, inclusive.
    pub last: u64,
    /// Their files, named as in `expected.json`.
    pub files: Vec<String>,
    blocks: Vec<Arc<Block>>,
}

impl Run {
    fn new(blocks: &[Arc<Block>]) -> Self {
        Self {
            chain_id: blocks[0].recording.chain_id,
            first: blocks[0].number(),
            last: blocks[blocks.len() - 1].number(),
            files: blocks.iter().map(|block| block.file.clone()).collect(),
            blocks: blocks.to_vec(),
        }
    }
}

/// Every block whose logs were recorded, once, in the longest runs that its directory allows. Each orphan
/// is a run of its own.
pub fn runs() -> Vec<Run> {
    BLOCKS.chunk_by(|parent, child| !child.is_orphan() && child.follows(parent)).map(Run::new).collect()
}

/// Each real reorg of Polygon: the chain that ended in the orphans, and the one that replaced it. Both
/// start at the same height, which for one reorg is that of the fork, as its ancestor was not recorded.
pub fn polygon_reorgs() -> Vec<(Run, Run)> {
    let runs = runs();
    let orphans: Vec<_> = BLOCKS.iter().filter(|block| block.is_orphan()).cloned().collect();
    let reorg = |branch: &[Arc<Block>]| {
        let fork = branch[0].number();
        let canonical = (runs.iter().filter(|run| !run.blocks[0].is_orphan()))
            .find(|run| {
                run.chain_id == branch[0].recording.chain_id && (run.first..=run.last).contains(&fork)
            })
            .expect("the block that replaced an orphan was recorded");
        let common = &canonical.blocks[..(fork - canonical.first) as usize];
        (Run::new(&[common, branch].concat()), canonical.clone())
    };
    orphans.chunk_by(|parent, child| child.follows(parent)).map(reorg).collect()
}

/// The recorded transactions of the Nouns governor, in order. Their blocks were not recorded, so each gets a made-up one.
pub fn governor_run() -> Run {
    let mut transactions: Vec<Value> =
        serde_json::from_slice(&read("governor-logs.json")).expect("parse governor-logs.json");
    transactions.sort_by_key(|transaction| transaction["timestamp"].to_string());
    let block = |(number, mut transaction): (u8, Value)| {
        let (height, hash) = (format!("{number:#x}"), B256::with_last_byte(number));
        for log in transaction["logs"].as_array_mut().into_iter().flatten() {
            (log["blockNumber"], log["blockHash"]) = (json!(height), json!(hash));
        }
        let parent = B256::with_last_byte(number - 1);
        let header = json!({ "number": height, "hash": hash, "parentHash": parent, "timestamp": transaction["timestamp"] });
        let recording =
            json!({ "chainId": 1, "block": header, "receipts": null, "logs": transaction["logs"] });
        Arc::new(Block::parse("", &recording.to_string()).expect("a made-up block is whole"))
    };
    Run::new(&(1..).zip(transactions).map(block).collect::<Vec<_>>())
}

/// The blocks that have logs, by directory and height. A process reads them once.
static BLOCKS: LazyLock<Vec<Arc<Block>>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct Expected {
        files: serde_json::Map<String, serde_json::Value>,
    }
    let Expected { files } = serde_json::from_slice(&read("expected.json")).expect("parse expected.json");
    let blocks = files.keys().map(|file| Block::load(file)).filter(|block| block.recording.logs.is_some());
    let mut blocks: Vec<_> = blocks.map(Arc::new).collect();
    blocks.sort_by(|a, b| (a.directory(), a.number()).cmp(&(b.directory(), b.number())));
    blocks
});

struct Block {
    file: String,
    header: Header,
    recording: Recording,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    number: U64,
    hash: B256,
    parent_hash: B256,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recording {
    chain_id: u64,
    block: Box<RawValue>,
    receipts: Box<RawValue>,
    logs: Option<Vec<Box<RawValue>>>,
}

impl Block {
    fn load(file: &str) -> Self {
        let parse = || -> std::io::Result<Self> {
            let mut json = String::new();
            GzDecoder::new(&read(file)[..]).read_to_string(&mut json)?;
            Ok(Self::parse(file, &json)?)
        };
        parse().unwrap_or_else(|error| panic!("{file}: {error}"))
    }

    fn parse(file: &str, json: &str) -> serde_json::Result<Self> {
        let recording: Recording = serde_json::from_str(json)?;
        Ok(Self { file: file.to_owned(), header: serde_json::from_str(recording.block.get())?, recording })
    }

    fn number(&self) -> u64 {
        self.header.number.to()
    }

    fn directory(&self) -> Option<&Path> {
        Path::new(&self.file).parent()
    }

    fn is_orphan(&self) -> bool {
        self.file.starts_with(ORPHANS)
    }

    fn follows(&self, parent: &Self) -> bool {
        self.directory() == parent.directory()
            && self.number() == parent.number() + 1
            && self.header.parent_hash == parent.header.hash
    }
}

fn read(file: &str) -> Vec<u8> {
    let path = shared_dir().join("evm-blocks").join(file);
    fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
