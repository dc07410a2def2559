//! Makes what each kind of handler gets, and calls it.

use std::sync::Arc;

use alloy_primitives::{Address, B256};
use chainwake_engine::{ChainIdentity, SubmissionEvent, Task};
use chainwake_source::evm::{Event, Log, Receipt, Transaction};
use chainwake_source::graphene::Operation;
use chainwake_source::{Block, BlockId, Kind};
use chainwake_submissions::Submission;
use rquickjs::{Atom, Ctx, IntoJs, Object, Result, Value};
use serde_json::json;

use super::Bridge;
use super::abi::{Strings, has_invalid_text};

pub(super) struct EventKeys<'js>([Atom<'js>; 13]);

/// What an event may have in common with the one before it.
#[derive(Default)]
pub(super) struct Shared<'js> {
    /// The chain's id and the block, with the chain's name and the header.
    block: Option<((u64, BlockId), Value<'js>, Object<'js>)>,
    address: Last<'js, Address>,
    /// By the hashes of the block and the transaction.
    transaction: Last<'js, (Option<B256>, B256)>,
    receipt: Last<'js, (Option<B256>, B256)>,
    /// The start of an id, then the rest of the last one.
    id: String,
    id_prefix_length: usize,
    /// The handler and the address of the event that is being handled.
    pub(super) event: Option<(usize, Address)>,
    pub(super) is_batch: bool,
}

/// The value that was last made, and what from.
#[derive(Default)]
struct Last<'js, Key>(Option<(Key, Value<'js>)>);

impl<'js, Key: PartialEq> Last<'js, Key> {
    fn get(&mut self, key: Key, make: impl FnOnce() -> Result<Value<'js>>) -> Result<Value<'js>> {
        match &self.0 {
            Some((known, value)) if *known == key => Ok(value.clone()),
            _ => Ok(self.0.insert((key, make()?)).1.clone()),
        }
    }
}

impl<'js> EventKeys<'js> {
    pub(super) fn new(ctx: &Ctx<'js>) -> Result<Self> {
        let names = "id chain address args logIndex transactionHash block transactionIndex topics data number hash timestamp";
        let atoms =
            names.split(' ').map(|name| Atom::from_str(ctx.clone(), name)).collect::<Result<Vec<_>>>()?;
        atoms.try_into().map(Self).map_err(|_| rquickjs::Error::Unknown)
    }
}

/// Several times as fast as `write!`, which shows in a profile.
fn push_padded(text: &mut String, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    text.push_str(&"0000000000"[..width.saturating_sub(digits.len())]);
    text.push_str(digits);
}

impl<'js> Bridge<'js> {
    pub(crate) fn handle(&self, task: Task<'_>) -> Result<()> {
        let (registry, context) = (self.registry.borrow(), self.linked().context.clone());
        let mut shared = self.shared.borrow_mut();
        (shared.event, shared.is_batch) = (None, matches!(task, Task::Batch { .. }));
        drop(shared);
        match task {
            Task::Setup => registry.setups.iter().try_for_each(|setup| self.call(setup, (context.clone(),))),
            Task::Event { chain, block, event, transaction, receipt } => {
                let object = self.event(chain, block, event)?;
                self.add_records(&object, transaction, receipt)?;
                self.call(&registry.events[event.handler].function, (object, context))
            }
            Task::Operation { chain, block, operation, handler } => {
                self.call(&registry.operations[handler], (self.operation(chain, block, operation)?, context))
            }
            Task::Batch { blocks, is_head, .. } => {
                let context = Object::new_proto(self.ctx.clone(), Some(&context))?;
                context.set("blocks", self.array(blocks.iter().map(|block| self.raw_block(block)))?)?;
                context.set("isHead", is_head)?;
                registry.batches.iter().try_for_each(|handler| self.call(handler, (context.clone(),)))
            }
            Task::Submission { chain, submission, events } => {
                let handlers = registry.interests.submissions.iter().zip(&registry.submissions);
                handlers.filter(|(kind, _)| **kind == submission.kind).try_for_each(|(_, handler)| {
                    self.call(handler, (self.submission(chain, submission, events)?, context.clone()))
                })
            }
            Task::Timer { name, payload, .. } => {
                match registry.interests.timers.iter().position(|it| it == name) {
                    Some(position) => self.call(&registry.timers[position], (payload.to_string(), context)),
                    None => self.throw("the timer was set by earlier code, and has no handler now"),
                }
            }
            Task::Block { block, interval, .. } => {
                self.call(&registry.intervals[interval], (self.header(block.id(), block.timestamp)?, context))
            }
        }
    }

    pub(super) fn header(&self, block: BlockId, seconds: u64) -> Result<Object<'js>> {
        let ([.., number, hash, timestamp], header) = (&self.event_keys.0, Object::new(self.ctx.clone())?);
        header.set(number.clone(), self.number(block.number))?;
        match self.engine()?.chain().map(|chain| chain.kind) {
            Some(kind @ Kind::Graphene(_)) => header.set(hash.clone(), kind.spell(block.hash))?,
            _ => header.set(hash.clone(), self.hex(&block.hash.0)?)?,
        }
        header.set(timestamp.clone(), seconds as f64 * 1000.0)?;
        Ok(header)
    }

    fn event(&self, chain: ChainIdentity<'_>, block: &Block, event: &Event) -> Result<Object<'js>> {
        let (registry, log, shared) =
            (self.registry.borrow(), &block.logs[event.log], &mut *self.shared.borrow_mut());
        let (handler, params) =
            (&registry.events[event.handler], &registry.interests.events[event.handler].event.params);
        let arguments = Object::new(self.ctx.clone())?;
        for ((key, param), arg) in handler.argument_keys.iter().zip(params).zip(&event.args) {
            arguments.set(key.clone(), self.argument(&param.ty, arg, Strings::Text)?)?;
        }
        let (_, chain_name, header) = match &mut shared.block {
            Some(known) if known.0 == (chain.id, block.id()) => known,
            other => {
                shared.id = format!("{}-{:012}-", chain.id, block.number);
                shared.id_prefix_length = shared.id.len();
                let header = self.header(block.id(), block.timestamp)?;
                other.insert(((chain.id, block.id()), chain.name.into_js(&self.ctx)?, header))
            }
        };
        shared.id.truncate(shared.id_prefix_length);
        push_padded(&mut shared.id, log.transaction_index, 6);
        shared.id.push('-');
        push_padded(&mut shared.id, log.log_index, 10);
        let emitter = shared.address.get(log.address, || self.hex(&log.address.0.0))?;
        shared.event = Some((event.handler, log.address));

        let [id, chain, address, args, log_index, transaction_hash, block, ..] = &self.event_keys.0;
        let object = Object::new(self.ctx.clone())?;
        object.set(id.clone(), shared.id.as_str())?;
        object.set(chain.clone(), chain_name.clone())?;
        object.set(address.clone(), emitter)?;
        object.set(args.clone(), arguments)?;
        object.set(log_index.clone(), self.number(log.log_index))?;
        object.set(transaction_hash.clone(), self.hex(&log.transaction_hash.0)?)?;
        object.set(block.clone(), header.clone())?;
        if params.iter().zip(&event.args).any(|(param, arg)| has_invalid_text(&param.ty, arg)) {
            object.set("rawArgs", self.named(params, &event.args, Strings::Hex)?)?;
        }
        if !handler.has_run.replace(true) {
            for made in [object.clone(), object.get(args.clone())?, header.clone()] {
                self.linked().keep_shapes.call::<_, ()>((made,))?;
            }
        }
        Ok(object)
    }

    fn operation(
        &self,
        chain: ChainIdentity<'_>,
        block: &Block,
        operation: &Operation,
    ) -> Result<Object<'js>> {
        let object = Object::new(self.ctx.clone())?;
        object.set("id", chain.operation_id(block, operation))?;
        object.set("chain", chain.name)?;
        object.set("type", &*operation.name)?;
        object.set("value", self.ctx.json_parse(&*operation.json)?)?;
        object.set("transactionId", operation.transaction_id.map(const_hex::encode))?;
        object.set("block", self.header(block.id(), block.timestamp)?)?;
        Ok(object)
    }

    fn add_records(
        &self,
        event: &Object<'js>,
        transaction: Option<&Transaction>,
        receipt: Option<&Receipt>,
    ) -> Result<()> {
        let read = |json: serde_json::Value| self.linked().read_record.call::<_, Value>((json.to_string(),));
        let mut shared = self.shared.borrow_mut();
        if let Some(found) = transaction {
            event.set(
                "transaction",
                shared.transaction.get((found.block_hash, found.hash), || read(json!(found)))?,
            )?;
        }
        if let Some(found) = receipt {
            event.set(
                "receipt",
                shared.receipt.get((found.block_hash, found.transaction_hash), || read(json!(found)))?,
            )?;
        }
        Ok(())
    }

    fn submission(
        &self,
        chain: ChainIdentity<'_>,
        submission: &Submission,
        events: &[SubmissionEvent<'_>],
    ) -> Result<Object<'js>> {
        let Submission { hash, kind, data, from, status, is_final, block, replaced_by, .. } = submission;
        let plain = json!({ "chain": chain.name, "hash": hash, "kind": kind, "from": from, "status": status, "final": is_final, "replacedBy": replaced_by, "block": null });
        let object: Object = self.ctx.json_parse(plain.to_string())?.get()?;
        object.set("data", self.ctx.json_parse(data.as_str())?)?;
        block.map(|(block, seconds)| object.set("block", self.header(block, seconds)?)).transpose()?;
        let event = |SubmissionEvent { contract, event, log, args }: &SubmissionEvent<'_>| {
            let (height, position) =
                (block.map_or(0, |(block, _)| block.number), log.transaction_index.unwrap_or_default());
            let id = chain.log_id(height, position.to(), log.log_index.to());
            let plain = json!({ "id": id, "name": format!("{contract}.{}", event.name), "address": log.address, "logIndex": log.log_index.to::<u64>() });
            let object: Object = self.ctx.json_parse(plain.to_string())?.get()?;
            object.set("args", self.named(&event.params, args, Strings::Text)?).map(|()| object.into_value())
        };
        object.set("events", self.array(events.iter().map(event))?)?;
        Ok(object)
    }

    /// As Subsquid's processor gives it, ids included.
    fn raw_block(&self, raw: &Arc<Block>) -> Result<Value<'js>> {
        let [id, _, address, _, log_index, transaction_hash, block, transaction_index, topics, data, ..] =
            &self.event_keys.0;
        let block_id = format!("{:010}-{:.5}", raw.number, const_hex::encode(&raw.hash[..3]));
        let header = self.header(raw.id(), raw.timestamp)?;
        header.set(id.clone(), block_id.as_str())?;
        header.set("height", self.number(raw.number))?;
        let log = |log: &Log| {
            let object = Object::new(self.ctx.clone())?;
            object.set(id.clone(), format!("{block_id}-{:06}", log.log_index))?;
            object.set(log_index.clone(), self.number(log.log_index))?;
            object.set(transaction_index.clone(), self.number(log.transaction_index))?;
            object.set(transaction_hash.clone(), self.hex(&log.transaction_hash.0)?)?;
            object.set(address.clone(), self.hex(&log.address.0.0)?)?;
            object.set(topics.clone(), self.array(log.topics.iter().map(|topic| self.hex(&topic.0)))?)?;
            object.set(data.clone(), self.bytes(&log.data)?)?;
            object.set(block.clone(), header.clone())?;
            Ok(object.into_value())
        };
        let object = Object::new(self.ctx.clone())?;
        object.set("logs", self.array(raw.logs.iter().map(log))?)?;
        object.set("header", header)?;
        Ok(object.into_value())
    }
}
