//! Solidity's values in JavaScript, and the helpers that hash and code them.

use alloy_primitives::{I256, U256, keccak256};
use chainwake_source::evm::{AbiType, Arg, Param, decode, encode, parse_params};
use rquickjs::{Array, BigInt, Ctx, Function, IntoJs, Object, Result, Value};

use super::Bridge;
use super::read::with_text;
use crate::names::parse_address;

/// How to give a `string`, which on the chain is any bytes.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Strings {
    Text,
    Hex,
}

/// Adds the helpers to `native`. Bytes cross as 0x strings.
pub(super) fn export<'js>(ctx: &Ctx<'js>, native: &Object<'js>) -> Result<()> {
    type Helper<'js> = fn(&Bridge<'js>, &str, &str) -> Result<Value<'js>>;
    let helpers: [(&str, Helper<'js>); 6] = [
        ("keccak256", |bridge, bytes, _| bridge.hex(&keccak256(bridge.unhex(bytes)?).0)),
        ("encodeText", |bridge, text, _| bridge.bytes(text.as_bytes())),
        ("decodeText", |bridge, bytes, _| {
            String::from_utf8_lossy(&bridge.unhex(bytes)?).into_js(&bridge.ctx)
        }),
        ("checksum", |bridge, address, _| {
            bridge.or_throw(parse_address(address))?.to_string().into_js(&bridge.ctx)
        }),
        ("encodeAbi", |bridge, types, values| {
            let params = bridge.or_throw(parse_params(types))?;
            bridge.bytes(&bridge.or_throw(encode(&params, &bridge.parse(values)?))?)
        }),
        ("decodeAbi", |bridge, types, bytes| {
            let params = bridge.or_throw(parse_params(types))?;
            let values = decode(&params, &bridge.unhex(bytes)?)
                .ok_or_else(|| format!("the data does not hold ({types})"));
            bridge.list(&params, &bridge.or_throw(values)?)
        }),
    ];
    for (name, helper) in helpers {
        let call =
            move |ctx: Ctx<'js>, first: rquickjs::String<'js>, second: rquickjs::function::Opt<String>| {
                with_text(&first, |first| helper(&Bridge::of(&ctx), first, &second.0.unwrap_or_default()))?
            };
        native.set(name, Function::new(ctx.clone(), call)?)?;
    }
    Ok(())
}

impl<'js> Bridge<'js> {
    fn unhex(&self, text: &str) -> Result<Box<[u8]>> {
        self.or_throw(chainwake_schema::parse_bytes(text))
    }

    pub(super) fn bytes(&self, bytes: &[u8]) -> Result<Value<'js>> {
        const_hex::encode_prefixed(bytes).into_js(&self.ctx)
    }

    /// An array that also has its values under their names, unless arrays use those.
    pub(super) fn list(&self, params: &[Param], args: &[Arg]) -> Result<Value<'js>> {
        let list = Array::new(self.ctx.clone())?;
        for (position, (param, arg)) in params.iter().zip(args).enumerate() {
            let value = self.argument(&param.ty, arg, Strings::Text)?;
            if !list.as_object().contains_key(&param.name)? {
                list.as_object().prop(&param.name, value.clone())?;
            }
            list.set(position, value)?;
        }
        Ok(list.into_value())
    }

    pub(super) fn number(&self, number: u64) -> Value<'js> {
        Value::new_number(self.ctx.clone(), number as f64)
    }

    pub(super) fn hex<const N: usize>(&self, bytes: &[u8; N]) -> Result<Value<'js>> {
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

    pub(super) fn argument(&self, ty: &AbiType, arg: &Arg, strings: Strings) -> Result<Value<'js>> {
        let is_narrow = ty.is_narrow();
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
            (Arg::Bytes(bytes), _) => self.bytes(bytes),
            (Arg::List(members), AbiType::Tuple(params)) => self.named(params, members, strings),
            (Arg::List(items), AbiType::List(item, _)) => {
                self.array(items.iter().map(|arg| self.argument(item, arg, strings)))
            }
            (Arg::List(_), _) => Err(rquickjs::Error::Unknown),
        }
    }

    pub(super) fn named(&self, params: &[Param], args: &[Arg], strings: Strings) -> Result<Value<'js>> {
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

pub(super) fn has_invalid_text(ty: &AbiType, arg: &Arg) -> bool {
    match (ty, arg) {
        (AbiType::String, Arg::Bytes(text)) => str::from_utf8(text).is_err(),
        (AbiType::List(item, _), Arg::List(items)) => items.iter().any(|arg| has_invalid_text(item, arg)),
        (AbiType::Tuple(params), Arg::List(members)) => {
            params.iter().zip(members).any(|(param, arg)| has_invalid_text(&param.ty, arg))
        }
        _ => false,
    }
}
