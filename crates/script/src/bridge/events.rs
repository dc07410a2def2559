//! Makes the `event` that a handler gets.

use alloy_primitives::{Address, I256, U256};
use chainwake_engine::ChainIdentity;
use chainwake_source::Block;
use chainwake_source::evm::{AbiType, Arg, Event, Param};
use rquickjs::{Array, Atom, BigInt, Ctx, IntoJs, Object, Result, Value};

use super::Bridge;

/// Wider integers are `bigint`.
const MAX_NUMBER_BITS: usize = 48;

pub(super) struct EventKeys<'js>([Atom<'js>; 10]);

/// The events of one block, and the values that they share.
pub(crate) struct BlockEvents<'a, 'js> {
    bridge: &'a Bridge<'js>,
    block: &'a Block,
    chain: Value<'js>,
    header: Object<'js>,
    /// The start of an id, then the rest of the last one.
    id: String,
    id_prefix_length: usize,
    last_address: Option<(Address, Value<'js>)>,
}

/// How to give a `string`, which on the chain is any bytes.
#[derive(Clone, Copy, PartialEq)]
enum Strings {
    Text,
    Hex,
}

impl<'js> EventKeys<'js> {
    pub(super) fn new(ctx: &Ctx<'js>) -> Result<Self> {
        let names = [
            "id",
            "chain",
            "address",
            "args",
            "logIndex",
            "transactionHash",
            "block",
            "number",
            "hash",
            "timestamp",
        ];
        let atoms = names.iter().map(|name| Atom::from_str(ctx.clone(), name)).collect::<Result<Vec<_>>>()?;
        atoms.try_into().map(Self).map_err(|_| rquickjs::Error::Unknown)
    }
}

impl<'js> Bridge<'js> {
    pub(crate) fn events_of<'a>(
        &'a self,
        chain: ChainIdentity<'_>,
        block: &'a Block,
    ) -> Result<BlockEvents<'a, 'js>> {
        let [.., number, hash, timestamp] = &self.event_keys.0;
        let header = Object::new(self.ctx.clone())?;
        header.set(number.clone(), self.number(block.number))?;
        header.set(hash.clone(), self.hex(&block.hash.0)?)?;
        header.set(timestamp.clone(), block.timestamp as f64 * 1000.0)?;
        let id = format!("{}-{:012}-", chain.id, block.number);
        let (chain, id_prefix_length) = (chain.name.into_js(&self.ctx)?, id.len());
        Ok(BlockEvents { bridge: self, block, chain, header, id, id_prefix_length, last_address: None })
    }

    fn number(&self, number: u64) -> Value<'js> {
        Value::new_number(self.ctx.clone(), number as f64)
    }

    fn hex<const N: usize>(&self, bytes: &[u8; N]) -> Result<Value<'js>> {
        const_hex::Buffer::<N, true>::new().format(bytes).into_js(&self.ctx)
    }

    fn unsigned(&self, number: &U256) -> Result<Value<'js>> {
        if let Ok(small) = u64::try_from(number) {
            return Ok(BigInt::from_u64(self.ctx.clone(), small)?.into_value());
        }
        match u128::try_from(number) {
            Ok(medium) => self.big_int.call((itoa::Buffer::new().format(medium),)),
            Err(_) => self.big_int.call((self.hex(&number.to_be_bytes::<32>())?,)),
        }
    }

    fn signed(&self, number: &I256) -> Result<Value<'js>> {
        match i64::try_from(*number) {
            Ok(small) => Value::new_big_int(self.ctx.clone(), small),
            Err(_) => self.big_int.call((number.to_string(),)),
        }
    }

    fn argument(&self, ty: &AbiType, arg: &Arg, strings: Strings) -> Result<Value<'js>> {
        let is_narrow = matches!(ty, AbiType::Uint(bits) | AbiType::Int(bits) if *bits <= MAX_NUMBER_BITS);
        match (arg, ty) {
            (Arg::Bool(flag), _) => flag.into_js(&self.ctx),
            (Arg::Address(address), _) => self.hex(&address.0.0),
            (Arg::Uint(number), _) if is_narrow => Ok(self.number(number.to())),
            (Arg::Uint(number), _) => self.unsigned(number),
            (Arg::Int(number), _) if is_narrow => {
                Ok(Value::new_number(self.ctx.clone(), number.as_i64() as f64))
            }
            (Arg::Int(number), _) => self.signed(number),
            (Arg::Bytes(text), AbiType::String) if strings == Strings::Text => {
                String::from_utf8_lossy(text).into_js(&self.ctx)
            }
            (Arg::Bytes(bytes), _) => const_hex::encode_prefixed(bytes).into_js(&self.ctx),
            (Arg::List(members), AbiType::Tuple(params)) => self.named(params, members, strings),
            (Arg::List(items), AbiType::List(item, _)) => {
                self.array(items.iter().map(|arg| self.argument(item, arg, strings)))
            }
            (Arg::List(_), _) => Err(rquickjs::Error::Unknown),
        }
    }

    fn named(&self, params: &[Param], args: &[Arg], strings: Strings) -> Result<Value<'js>> {
        let object = Object::new(self.ctx.clone())?;
        for (param, arg) in params.iter().zip(args) {
            object.set(&param.name, self.argument(&param.ty, arg, strings)?)?;
        }
        Ok(object.into_value())
    }

    pub(super) fn array(&self, items: impl Iterator<Item = Result<Value<'js>>>) -> Result<Value<'js>> {
        let array = Array::new(self.ctx.clone())?;
        for (position, item) in items.enumerate() {
            array.set(position, item?)?;
        }
        Ok(array.into_value())
    }
}

/// Several times as fast as `write!`, which shows in a profile.
fn push_padded(text: &mut String, number: u64, width: usize) {
    let mut buffer = itoa::Buffer::new();
    let digits = buffer.format(number);
    text.push_str(&"0000000000"[..width.saturating_sub(digits.len())]);
    text.push_str(digits);
}

fn has_invalid_text(ty: &AbiType, arg: &Arg) -> bool {
    match (ty, arg) {
        (AbiType::String, Arg::Bytes(text)) => str::from_utf8(text).is_err(),
        (AbiType::List(item, _), Arg::List(items)) => items.iter().any(|arg| has_invalid_text(item, arg)),
        (AbiType::Tuple(params), Arg::List(members)) => {
            params.iter().zip(members).any(|(param, arg)| has_invalid_text(&param.ty, arg))
        }
        _ => false,
    }
}

impl BlockEvents<'_, '_> {
    /// Runs the event's handler to its end.
    pub(crate) fn handle(&mut self, event: &Event) -> Result<()> {
        let (bridge, log) = (self.bridge, &self.block.logs[event.log]);
        let handler = &bridge.handlers.borrow()[event.handler];
        let params = &handler.registration.event.params;
        let arguments = Object::new(bridge.ctx.clone())?;
        for ((key, param), arg) in handler.argument_keys.iter().zip(params).zip(&event.args) {
            arguments.set(key.clone(), bridge.argument(&param.ty, arg, Strings::Text)?)?;
        }
        self.id.truncate(self.id_prefix_length);
        push_padded(&mut self.id, log.transaction_index, 6);
        self.id.push('-');
        push_padded(&mut self.id, log.log_index, 10);
        let emitter = match &self.last_address {
            Some((address, text)) if *address == log.address => text.clone(),
            _ => self.last_address.insert((log.address, bridge.hex(&log.address.0.0)?)).1.clone(),
        };

        let [id, chain, address, args, log_index, transaction_hash, block, ..] = &bridge.event_keys.0;
        let object = Object::new(bridge.ctx.clone())?;
        object.set(id.clone(), self.id.as_str())?;
        object.set(chain.clone(), self.chain.clone())?;
        object.set(address.clone(), emitter)?;
        object.set(args.clone(), arguments)?;
        object.set(log_index.clone(), bridge.number(log.log_index))?;
        object.set(transaction_hash.clone(), bridge.hex(&log.transaction_hash.0)?)?;
        object.set(block.clone(), self.header.clone())?;
        if params.iter().zip(&event.args).any(|(param, arg)| has_invalid_text(&param.ty, arg)) {
            object.set("rawArgs", bridge.named(params, &event.args, Strings::Hex)?)?;
        }
        if !handler.has_run.replace(true) {
            for made in [object.clone(), object.get(args.clone())?, self.header.clone()] {
                bridge.linked().keep_shapes.call::<_, ()>((made,))?;
            }
        }
        bridge.call(&handler.function, (object, bridge.linked().context.clone()))
    }
}
