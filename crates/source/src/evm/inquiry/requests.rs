//! Gets the answers out of one node.

use std::sync::Arc;

use alloy_primitives::{B256, Bytes};
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::{Answer, Bounds, Question, Receipt, Transaction};
use crate::BlockId;
use crate::evm::node::{Node, header_call};
use crate::evm::wire::{Header, hex};
use crate::rpc::{Call, Cause, Failure};

#[derive(Deserialize)]
#[serde(untagged)]
enum Outcome {
    Returned(Bytes),
    Reverted { reverted: String },
}

#[derive(Deserialize)]
struct FullBlock {
    transactions: Vec<Transaction>,
}

type Asked = (Question, Bounds);

impl Node {
    /// The answers in order, to questions that are all of one kind.
    pub(super) async fn answer(&self, asked: &[Asked]) -> Result<Vec<Answer>, Failure> {
        self.check_chain_id().await?;
        match asked[0].0 {
            Question::Call { .. } => self.call_results(asked).await,
            Question::FirstBlock { .. } => self.first_blocks(asked).await,
            Question::Senders { .. } => {
                let blocks = asked.iter().filter_map(|(question, _)| question.block());
                let all = try_join_all(blocks.map(|block| self.senders(block))).await?;
                Ok(all.into_iter().map(|senders| Answer::Senders(senders.into())).collect())
            }
            Question::Transaction { .. } => {
                let key = |found: &Transaction| (found.block_hash, found.hash);
                let whole = |block: B256| Call::new("eth_getBlockByHash", json!([block, true]));
                let all = |block: FullBlock| block.transactions;
                let found = self.by_hash(asked, "eth_getTransactionByHash", key, whole, all).await?;
                Ok(found.into_iter().map(Answer::Transaction).collect())
            }
            Question::Receipt { .. } => {
                let key = |found: &Receipt| (found.block_hash, found.transaction_hash);
                let whole = |block: B256| Call::new("eth_getBlockReceipts", json!([block]));
                let found = self.by_hash(asked, "eth_getTransactionReceipt", key, whole, |all| all).await?;
                Ok(found.into_iter().map(Answer::Receipt).collect())
            }
        }
    }

    /// By the block's hash, so that no other fork can answer. A node that does not take one is
    /// asked by height, and then whether those are still the blocks.
    async fn call_results(&self, asked: &[Asked]) -> Result<Vec<Answer>, Failure> {
        let calls = asked.iter().filter_map(|(question, _)| match question {
            Question::Call { block, to, data } => Some((*block, json!({ "to": to, "data": data }))),
            _ => None,
        });
        let calls: Vec<_> = calls.collect();
        let send = async |by_hash: bool| {
            let request = |(block, call): &(BlockId, _)| {
                let at = if by_hash { json!({ "blockHash": block.hash }) } else { json!(hex(block.number)) };
                Call { may_revert: true, ..Call::new("eth_call", json!([call, at])) }
            };
            let outcomes = self.endpoint.batch(&calls.iter().map(request).collect::<Vec<_>>()).await?;
            if !by_hash {
                let mut blocks: Vec<_> = calls.iter().map(|(block, _)| *block).collect();
                blocks.dedup();
                self.check_together(&blocks).await?;
            }
            self.calls_by_hash.get_or_init(|| by_hash);
            Ok::<_, Failure>(outcomes)
        };
        let outcomes = match send(self.calls_by_hash.get() != Some(&false)).await {
            Err(failure) if failure.cause == Cause::Refused && self.calls_by_hash.get().is_none() => {
                send(false).await
            }
            outcomes => outcomes,
        };
        let answer = |outcome| match outcome {
            Some(Outcome::Returned(data)) => Ok(Answer::Returned(data)),
            Some(Outcome::Reverted { reverted }) => Ok(Answer::Reverted(self.endpoint.url.scrub(&reverted))),
            None => Err(Failure::lagging("eth_call: the result is null")),
        };
        outcomes?.into_iter().map(answer).collect()
    }

    /// Nodes forget old hashes, and a hash may be in two blocks. Then the whole block is read.
    async fn by_hash<T: DeserializeOwned, Whole: DeserializeOwned>(
        &self,
        asked: &[Asked],
        method: &'static str,
        key: fn(&T) -> (Option<B256>, B256),
        whole: fn(B256) -> Call,
        all: fn(Whole) -> Vec<T>,
    ) -> Result<Vec<Option<Arc<T>>>, Failure> {
        let wanted = asked.iter().filter_map(|(question, _)| match question {
            Question::Transaction { block, hash } | Question::Receipt { block, hash } => {
                Some((block.hash, *hash))
            }
            _ => None,
        });
        let wanted: Vec<_> = wanted.collect();
        let calls: Vec<_> = wanted.iter().map(|(_, hash)| Call::new(method, json!([hash]))).collect();
        let replies = self.endpoint.batch::<T>(&calls).await?;
        let (mut found, mut last_read) = (Vec::new(), (B256::ZERO, Vec::new()));
        for ((block, hash), reply) in wanted.into_iter().zip(replies) {
            let reply = reply.filter(|item| key(item) == (Some(block), hash)).map(Arc::new);
            if reply.is_none() && last_read.0 != block {
                let items = all(self.require(&Call { is_slow: true, ..whole(block) }).await?);
                last_read = (block, items.into_iter().map(Arc::new).collect());
            }
            found.push(reply.or_else(|| last_read.1.iter().find(|item| key(item).1 == hash).cloned()));
        }
        Ok(found)
    }

    async fn first_blocks(&self, asked: &[Asked]) -> Result<Vec<Answer>, Failure> {
        let goals = asked.iter().filter_map(|(question, bounds)| match question {
            Question::FirstBlock { height, time } => Some((bounds.first.max(*height), *time, bounds.witness)),
            _ => None,
        });
        let goals: Vec<_> = goals.collect();
        let calls: Vec<_> = goals.iter().map(|(height, ..)| header_call(&hex(*height))).collect();
        let lowest = match self.endpoint.batch::<Header>(&calls).await {
            Err(failure) if failure.message.contains("null round") => vec![None; calls.len()],
            headers => headers?,
        };
        let search = goals.iter().zip(lowest).map(|(&(height, time, witness), lowest)| {
            self.search_time(height, time, lowest.filter(|header| header.number == height), witness)
        });
        let found = try_join_all(search).await?;
        // Heights name no fork. If the witnesses are still in place, these were read from theirs.
        let mut witnesses: Vec<_> = goals.iter().map(|(.., witness)| *witness).collect();
        witnesses.dedup();
        self.check_together(&witnesses).await?;
        Ok(found.iter().map(|header| Answer::Block(header.id(), header.timestamp)).collect())
    }

    /// The first block from `height` on that is not before `time`. The witness is one such.
    async fn search_time(
        &self,
        height: u64,
        time: u64,
        lowest: Option<Header>,
        witness: BlockId,
    ) -> Result<Header, Failure> {
        let from = async |number: u64| self.first_header(number..=witness.number).await;
        let mut early = if let Some(lowest) = lowest { lowest } else { from(height).await? };
        let mut late = if early.timestamp >= time { early } else { from(witness.number).await? };
        // Most chains keep a steady pace, so a guess is right at once. The middle bounds the worst case.
        let mut untried = early.number + 1..late.number;
        while !untried.is_empty() {
            let seconds = u128::from(late.timestamp.saturating_sub(early.timestamp).max(1));
            let steps = (u128::from(late.number - early.number) * u128::from(time - early.timestamp))
                .div_ceil(seconds);
            let guess = early.number.saturating_add(steps.try_into().unwrap_or(u64::MAX));
            let mut probes = [guess - 1, guess, untried.start.midpoint(untried.end)]
                .map(|probe| probe.clamp(untried.start, untried.end - 1))
                .to_vec();
            probes.sort_unstable();
            probes.dedup();
            for (probe, header) in
                probes.iter().zip(try_join_all(probes.iter().map(|probe| from(*probe))).await?)
            {
                if header.timestamp < time {
                    (early, untried.start) = (header, header.number + 1);
                } else {
                    (late, untried.end) = (header, *probe);
                    break;
                }
            }
        }
        // A height without a header may be lag or a null round. Only the parents can tell.
        while late.number > height && late.parent_hash != early.hash {
            match self.parent(&late).await? {
                parent if parent.number >= height && parent.timestamp >= time => late = parent,
                _ => break,
            }
        }
        match late.timestamp >= time {
            true => Ok(late),
            false => Err(Failure::lagging(format!("block {} changed while it was read", witness.number))),
        }
    }
}
