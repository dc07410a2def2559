//! Handlers that use all that the engine offers. What they learn goes into digests that depend on its order.

use std::error::Error;
use std::time::Duration;

use alloy_primitives::{Address, B256};
use chainwake_engine::{ChainIdentity, Context, Due, EventInterest, Interests, Interval, Offchain, Task};
use chainwake_source::Block;
use chainwake_source::evm::Abi;
use chainwake_submissions::{Auth, Kind, Status};
use chainwake_testkit::{ChainSpec, REVERTING, SimChain, call_result};
use serde_json::json;

use crate::rig::{cell, set};

pub(crate) const ON_PURPOSE: &str = "fails on purpose";
/// Every simulated chain has these accounts and tokens.
pub(crate) const CHAIN_SEED: u64 = 0;
pub(crate) const TOKENS: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style {
    /// One handler of one event.
    Plain,
    /// Also calls, timers, intervals, tracked contracts, conditions, transactions, receipts and skipped errors.
    Everything,
    /// Batches, with calls and skipped errors.
    Batches,
    /// Submissions and messages, with calls and skipped errors.
    Orders,
}

type Outcome = Result<(), Box<dyn Error>>;

fn sample_chain() -> SimChain {
    SimChain::new(ChainSpec { seed: CHAIN_SEED, accounts: 8, tokens: TOKENS, ..ChainSpec::default() })
}

fn transfers(contract: &str) -> EventInterest {
    let mut abi = Abi::default();
    abi.add_signature("event Transfer(address indexed from, address indexed to, uint256 value)").unwrap();
    EventInterest::new(contract, &abi.events[0])
}

impl Style {
    pub(crate) fn offchain(self) -> Offchain {
        let event = transfers("Token").event;
        let kind = Kind {
            auth: Auth::Token,
            event: Some(("Token".into(), event.signature.clone())),
            drop_after: Duration::from_millis(300),
        };
        match self {
            Self::Orders => Offchain {
                kinds: [("order".into(), kind)].into(),
                events: vec![("Token".into(), event)],
                sinks: [("orders".into(), None)].into(),
                is_passive: false,
            },
            _ => Offchain::default(),
        }
    }

    pub(crate) fn interests(self) -> Interests {
        if self != Self::Everything {
            return Interests {
                events: vec![transfers("Token")],
                takes_batches: self == Self::Batches,
                submissions: self.offchain().kinds.into_keys().collect(),
                ..Interests::default()
            };
        }
        let chain = sample_chain();
        chain.mine(10);
        let some =
            transfers("Token").filtered(&json!({ "to": chain.transfers().next().unwrap().to })).unwrap();
        Interests {
            events: vec![
                transfers("Token"),
                transfers("Child"),
                EventInterest { wants_transaction: true, wants_receipt: true, ..some },
            ],
            timers: vec!["timer".into()],
            intervals: vec![
                Interval { chain: None, every: 23 },
                Interval { chain: Some("chain2".into()), every: 10 },
            ],
            ..Interests::default()
        }
    }
}

/// Adds to a digest of this chain, and gives it.
fn digest(context: &Context, chain: ChainIdentity<'_>, word: &B256) -> Result<u64, Box<dyn Error>> {
    let (id, store) = (format!("digest-{}", chain.id), &mut context.store());
    let value =
        (cell(store, &id)?.unwrap_or(1) * 257 + i64::from(word[31]) + i64::from(word[30]) * 256) % 1_000_003;
    set(store, &id, Some(value))?;
    Ok(value as u64)
}

fn call(context: &Context, chain: ChainIdentity<'_>, block: &Block, argument: u64) -> Outcome {
    let (to, data) = (Address::repeat_byte(7), argument.to_be_bytes());
    let returned = B256::left_padding_from(&context.call(to, data.into(), Some(block.id()))?[..32]);
    assert!(
        context.is_scout() || returned == call_result(block.hash, to, &data),
        "a call was answered at another block"
    );
    digest(context, chain, &returned).map(drop)
}

pub(crate) fn handle(style: Style, task: Task<'_>, context: &Context) -> Outcome {
    match task {
        _ if style == Style::Plain => {}
        Task::Setup | Task::Operation { .. } => {}
        Task::Batch { chain, blocks, .. } => {
            for block in blocks {
                match block.hash[31] % 16 {
                    0 => return Err(ON_PURPOSE.into()),
                    1..5 => call(context, chain, block, 1)?,
                    _ => drop(digest(context, chain, &block.hash)?),
                }
            }
        }
        Task::Submission { chain, submission, events } => {
            // The cell counts the times that it was told of a success, which must be once at most.
            let (id, has_succeeded) =
                (format!("order-{}", submission.hash), submission.status == Status::Succeeded);
            assert_eq!(has_succeeded, !events.is_empty());
            let successes = cell(&mut context.store(), &id)?.unwrap_or(0)
                + i64::from(has_succeeded && !submission.is_final);
            set(&mut context.store(), &id, Some(successes))?;
            let value = digest(context, chain, &submission.hash)?;
            context.emit("orders", json!([submission.data, submission.status, value]))?;
            if value % 4 == 0 {
                digest(
                    context,
                    chain,
                    &B256::left_padding_from(&context.call(Address::repeat_byte(7), [2].into(), None)?[..32]),
                )?;
            }
        }
        Task::Event { chain, block, event, .. } if style == Style::Orders => {
            let value = digest(context, chain, &block.logs[event.log].transaction_hash)?;
            context.emit("orders", json!(value))?;
            if value % 29 == 0 {
                return Err(ON_PURPOSE.into());
            }
        }
        Task::Block { chain, block, .. } => call(context, chain, block, block.timestamp)?,
        Task::Timer { chain, block, payload, .. } => {
            let goal = |key: &str| payload[key].as_u64().unwrap_or(0);
            assert!(block.number >= goal("height") && block.timestamp >= goal("time"), "a timer ran early");
            if digest(context, chain, &block.hash)? % 3 == 0 {
                context.schedule(
                    "timer",
                    Due::Time(block.timestamp + 50),
                    json!({ "time": block.timestamp + 50 }),
                )?;
            }
        }
        Task::Event { chain, block, event, transaction, receipt } => {
            let hash = block.logs[event.log].transaction_hash;
            if event.handler == 2 && !context.is_scout() {
                let found =
                    (transaction.map(|it| (it.hash, it.block_hash)), receipt.map(|it| it.transaction_hash));
                assert_eq!(found, (Some((hash, Some(block.hash))), Some(hash)));
            }
            let value = digest(context, chain, &hash)?;
            let (height, time) = (block.number + value % 9, block.timestamp + value % 200);
            match value % 32 {
                0..3 => call(context, chain, block, 1)?,
                // No scout can foresee this one.
                3 => call(context, chain, block, value)?,
                4 => assert!(context.call(REVERTING, [1].into(), None).is_err() || context.is_scout()),
                5..7 => context.schedule("timer", Due::Block(height), json!({ "height": height }))?,
                7..9 => context.schedule("timer", Due::Time(time), json!({ "time": time }))?,
                9..11 => context.track("Child", sample_chain().token(value as u32 / 32 % TOKENS).parse()?)?,
                _ => {}
            }
            if value % 29 == 0 {
                return Err(ON_PURPOSE.into());
            }
        }
    }
    Ok(())
}
