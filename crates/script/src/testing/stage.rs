//! The made-up chains of one test.

use std::cell::RefCell;
use std::rc::Rc;

use alloy_primitives::{Address, B256, Bytes, U64, keccak256};
use chainwake_engine::{Context, Project, Rehearsal};
use chainwake_source::evm::{Addresses, Answer, Log, Question, ReceiptLog, cause_of, encode};
use chainwake_source::graphene::Operation;
use chainwake_source::{Block, Chain, Kind};
use chainwake_store::Database;
use chainwake_submissions::{Status, Submission};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::runtime::Handle;

use crate::Names;

const FIRST_TIME: u64 = 1_700_000_000;
const BLOCK_SECONDS: u32 = 12;
const MAX_BLOCKS_AT_ONCE: u32 = 10_000_000;

type Result<T> = std::result::Result<T, String>;
type Action = fn(&mut Stage, &str, &str) -> Result<Json>;

pub(super) struct Stage {
    rehearsal: Rehearsal,
    chains: Vec<Chain>,
    /// The height and the time of each chain's last block.
    tips: Vec<(u64, u64)>,
    mocks: Rc<RefCell<Mocks>>,
}

/// What stands in for the nodes.
struct Mocks {
    names: Names,
    /// The address if it matters, the start of the data, and the answer. The last that fits wins.
    calls: Vec<(Option<Address>, Vec<u8>, Answer)>,
    transaction: Answer,
    receipt: Answer,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Emit {
    args: Json,
    address: Option<Address>,
    chain: Option<String>,
    transaction: Option<serde_json::Map<String, Json>>,
    receipt: Option<serde_json::Map<String, Json>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ blocks, seconds, chain }")]
struct Mine {
    blocks: Option<u32>,
    seconds: Option<u32>,
    chain: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MockCall {
    address: Option<Address>,
    args: Option<Vec<Json>>,
    #[serde(default)]
    result: Json,
    revert: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submit {
    hash: B256,
    data: Json,
    status: Option<Status>,
    #[serde(default)]
    r#final: bool,
    from: Option<Address>,
    chain: Option<String>,
    #[serde(default)]
    events: Vec<Emitted>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Emitted {
    name: String,
    args: Json,
    address: Option<Address>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Operate {
    value: Json,
    chain: Option<String>,
}

fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|error| cause_of(&error))
}

fn with_defaults<T: DeserializeOwned>(
    mut defaults: Json,
    given: Option<serde_json::Map<String, Json>>,
) -> Result<T> {
    given.into_iter().flatten().for_each(|(key, value)| defaults[key] = value);
    parse(&defaults.to_string())
}

impl Mocks {
    fn answer(&self, question: &Question) -> Result<Answer> {
        let (to, data) = match question {
            Question::Call { to, data, .. } => (to, data),
            Question::Transaction { .. } => return Ok(self.transaction.clone()),
            Question::Receipt { .. } => return Ok(self.receipt.clone()),
            Question::FirstBlock { .. } | Question::Senders { .. } => {
                return Err(format!("a test has no way to give {question}"));
            }
        };
        let fits = |(address, start, _): &&(Option<Address>, Vec<u8>, _)| {
            address.is_none_or(|address| address == *to) && data.starts_with(start)
        };
        self.calls.iter().rfind(fits).map(|(.., answer)| answer.clone()).ok_or_else(|| {
            let mut functions =
                self.names.abis.iter().flat_map(|(name, abi)| abi.functions.iter().map(move |it| (name, it)));
            let called = functions.find(|(_, function)| data.starts_with(&function.selector[..]));
            let name = called
                .map_or_else(String::new, |(contract, function)| format!("{contract}.{}", function.name));
            format!("a handler calls {name} at {to:#x}; give it a result with `mockCall`")
        })
    }
}

impl Stage {
    pub(super) const ACTIONS: [(&str, Action); 5] = [
        ("emit", Self::emit),
        ("mine", Self::mine),
        ("operate", Self::operate),
        ("submit", Self::submit),
        ("mockCall", Self::mock_call),
    ];

    pub(super) fn new(project: &Project, names: Names, runtime: &Handle, scratch: &Database) -> Result<Self> {
        let (transaction, receipt) = (Answer::Transaction(None), Answer::Receipt(None));
        let mocks = Rc::new(RefCell::new(Mocks { names, calls: Vec::new(), transaction, receipt }));
        let asked = mocks.clone();
        let rehearsal =
            Rehearsal::start(project, runtime, scratch, move |question| asked.borrow().answer(question));
        // The first block is one in which every contract counts.
        let tip = |chain: &Chain| {
            let starts = chain.contracts.subscriptions().map(|subscription| *subscription.heights.start());
            (starts.fold(chain.start, u64::max).saturating_sub(1), FIRST_TIME)
        };
        let (chains, tips) = (project.chains.clone(), project.chains.iter().map(tip).collect());
        Ok(Self { rehearsal: rehearsal.map_err(|error| error.to_string())?, chains, tips, mocks })
    }

    pub(super) fn context(&self) -> Rc<Context> {
        self.rehearsal.context()
    }

    fn chain(&self, name: Option<String>) -> Result<Option<usize>> {
        name.map(|name| self.mocks.borrow().names.chain(&name)).transpose()
    }

    fn tip(&self, chain: usize) -> Block {
        let (number, timestamp) = self.tips[chain];
        Block {
            number,
            hash: keccak256([chain as u64, number].map(u64::to_be_bytes).concat()),
            timestamp,
            ..Block::default()
        }
    }

    /// Gives the block as handlers see it.
    fn add_block(
        &mut self,
        chain: usize,
        seconds: u32,
        Block { logs, operations, .. }: Block,
    ) -> Result<Json> {
        self.tips[chain] = (self.tips[chain].0 + 1, self.tips[chain].1 + u64::from(seconds));
        let block @ Block { number, hash, timestamp, .. } = Block { logs, operations, ..self.tip(chain) };
        self.rehearsal.apply(chain, block).map_err(|error| error.to_string())?;
        Ok(json!({ "number": number, "hash": hash, "timestamp": timestamp * 1000 }))
    }

    fn mine(&mut self, _: &str, options: &str) -> Result<Json> {
        let Mine { blocks, seconds, chain } = parse(options)?;
        let (chain, blocks) = (self.chain(chain)?.unwrap_or(0), blocks.unwrap_or(1));
        if !(1..=MAX_BLOCKS_AT_ONCE).contains(&blocks) {
            return Err(format!("`blocks` is from 1 to {MAX_BLOCKS_AT_ONCE}"));
        }
        (0..blocks).try_fold(Json::Null, |_, _| {
            self.add_block(chain, seconds.unwrap_or(BLOCK_SECONDS), Block::default())
        })
    }

    /// The log of an event, and the position of its chain.
    fn log(&self, Emitted { name, args, address }: Emitted, chain: Option<usize>) -> Result<(Log, usize)> {
        let mocks = self.mocks.borrow();
        let (contract, events) = mocks.names.events(&name)?;
        let (topics, data) = events[0].encode(&args).map_err(|cause| format!("{name}: {cause}"))?;
        let chain =
            chain.or(self.chains.iter().position(|it| it.deployments.contains_key(contract))).unwrap_or(0);
        let listed = self.chains[chain].deployments.get(contract).and_then(Addresses::listed);
        let address = address.or(listed.and_then(|listed| listed.first().copied()));
        let address = address
            .ok_or_else(|| format!("chainwake.yaml lists no address for {contract}; give `address`"))?;
        let (topics, data, transaction_hash) =
            (topics.into(), Bytes::from(data), keccak256(format!("{chain} {}", self.tips[chain].0)));
        Ok((Log { address, topics, data, transaction_hash, transaction_index: 0, log_index: 0 }, chain))
    }

    fn operate(&mut self, name: &str, options: &str) -> Result<Json> {
        let Operate { value, chain } = parse(options)?;
        let first = self.chains.iter().position(|chain| matches!(chain.kind, Kind::Graphene(_)));
        let chain =
            self.chain(chain)?.or(first).ok_or("chainwake.yaml has no chain with `kind: graphene`")?;
        let operation = Operation {
            name: name.into(),
            json: value.to_string().into(),
            transaction_index: 0,
            index: 0,
            transaction_id: None,
        };
        self.add_block(chain, BLOCK_SECONDS, Block { operations: vec![operation], ..Block::default() })
    }

    fn submit(&mut self, kind: &str, options: &str) -> Result<Json> {
        let Submit { hash, data, status, r#final, from, chain, events } = parse(options)?;
        let (chain, status) = (self.chain(chain)?.unwrap_or(0), status.unwrap_or(Status::Pending));
        let log = |(event, position)| {
            let (Log { address, topics, data, .. }, _) = self.log(event, Some(chain))?;
            Ok(ReceiptLog {
                address,
                topics: topics.to_vec(),
                data: Some(data),
                log_index: U64::from(position),
                transaction_index: None,
            })
        };
        let logs = events.into_iter().zip(0u64..).map(log).collect::<Result<_>>()?;
        self.add_block(chain, BLOCK_SECONDS, Block::default())?;
        let tip = self.tip(chain);
        let block =
            (![Status::Pending, Status::Dropped].contains(&status)).then(|| (tip.id(), tip.timestamp));
        let submission = Submission {
            status,
            is_final: r#final,
            from,
            block,
            logs,
            ..Submission::pending(hash, kind, &data.to_string())
        };
        self.rehearsal
            .deliver(chain, tip, &submission)
            .map(|()| Json::Null)
            .map_err(|error| error.to_string())
    }

    fn emit(&mut self, name: &str, options: &str) -> Result<Json> {
        let Emit { args, address, chain, transaction, receipt } = parse(options)?;
        let (log, chain) = self.log(Emitted { name: name.to_owned(), args, address }, self.chain(chain)?)?;
        let (hash, address, mut mocks) = (log.transaction_hash, log.address, self.mocks.borrow_mut());
        let sent = json!({ "hash": hash, "from": Address::ZERO, "to": address, "value": 0, "input": "0x", "nonce": 0, "gas": 0 });
        mocks.transaction = Answer::Transaction(with_defaults(sent, transaction)?);
        let mined =
            json!({ "transactionHash": hash, "status": 1, "gasUsed": 0, "cumulativeGasUsed": 0, "logs": [] });
        mocks.receipt = Answer::Receipt(with_defaults(mined, receipt)?);
        drop(mocks);
        let block =
            self.add_block(chain, BLOCK_SECONDS, Block { logs: vec![log.clone()], ..Block::default() })?;
        Ok(
            json!({ "id": self.context().chain().map(|it| it.event_id(&self.tip(chain), &log)), "block": block }),
        )
    }

    fn mock_call(&mut self, name: &str, options: &str) -> Result<Json> {
        let (MockCall { address, args, result, revert }, mut mocks) =
            (parse(options)?, self.mocks.borrow_mut());
        let (_, function) = mocks.names.function(name, args.as_ref().map(Vec::len))?;
        let failed = |cause| format!("{name}: {cause}");
        let data = args.map_or(Ok(function.selector.to_vec()), |args| function.encode_call(&args.into()));
        let results = match function.outputs.len() {
            0 => json!([]),
            1 => json!([result]),
            _ => result,
        };
        let answer = match revert {
            Some(cause) => Answer::Reverted(cause),
            None => Answer::Returned(encode(&function.outputs, &results).map_err(failed)?.into()),
        };
        mocks.calls.push((address, data.map_err(failed)?, answer));
        Ok(Json::Null)
    }
}
