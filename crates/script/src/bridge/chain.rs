//! The native methods of `ctx` that concern the chain: `call`, `track`, `schedule` and `emit`.

use alloy_primitives::B256;
use chainwake_engine::Due;
use chainwake_source::BlockId;
use chainwake_source::evm::decode;
use rquickjs::{Ctx, Exception, Function, IntoJs, Object, Result, Value};
use serde::Deserialize;
use serde_json::Value as Json;

use super::Bridge;
use super::abi::Strings;
use crate::names::parse_address;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ address, args }")]
struct CallOptions {
    #[serde(default, deserialize_with = "given")]
    address: Option<Json>,
    args: Option<Vec<Json>>,
    block: Option<Header>,
}

#[derive(Deserialize)]
#[serde(expecting = "the header of a block in `ctx.blocks`")]
struct Header {
    number: u64,
    hash: B256,
}

#[derive(Deserialize)]
struct Timer {
    block: Option<u64>,
    seconds: u64,
    payload: Json,
}

/// An address that turned out `undefined` must not fall back to the event's.
fn given<'de, D: serde::Deserializer<'de>>(json: D) -> std::result::Result<Option<Json>, D::Error> {
    Json::deserialize(json).map(Some)
}

/// Adds the methods to `native`.
pub(super) fn export<'js>(ctx: &Ctx<'js>, native: &Object<'js>) -> Result<()> {
    type Method<'js> = fn(&Bridge<'js>, &str, &str) -> Result<Value<'js>>;
    let methods: [(&str, Method<'js>); 6] = [
        ("call", Bridge::call_contract),
        ("track", |bridge, contract, address| {
            let address = bridge.or_throw(parse_address(address))?;
            bridge.or_throw(bridge.engine()?.track(contract, address)).and_then(|()| bridge.undefined())
        }),
        ("schedule", |bridge, name, timer| {
            let Timer { block, seconds, payload } = bridge.parse(timer)?;
            let due = block.map_or(Due::Time(seconds), Due::Block);
            bridge.or_throw(bridge.engine()?.schedule(name, due, payload)).and_then(|()| bridge.undefined())
        }),
        ("emit", |bridge, topic, payload| {
            bridge
                .or_throw(bridge.engine()?.emit(topic, bridge.parse(payload)?))
                .and_then(|()| bridge.undefined())
        }),
        ("chain", |bridge, _, _| bridge.engine()?.chain().map(|chain| chain.name).into_js(&bridge.ctx)),
        ("block", |bridge, _, _| {
            let header = bridge.engine()?.block().map(|(block, seconds)| bridge.header(block, seconds));
            header.transpose()?.into_js(&bridge.ctx)
        }),
    ];
    for (name, method) in methods {
        let call =
            move |ctx: Ctx<'js>, first: String, second: String| method(&Bridge::of(&ctx), &first, &second);
        native.set(name, Function::new(ctx.clone(), call)?)?;
    }
    Ok(())
}

impl<'js> Bridge<'js> {
    /// The name tells what the contract did from a mistake in the handler.
    fn fail_call<T>(&self, message: &str) -> Result<T> {
        let error = Exception::from_message(self.ctx.clone(), message)?;
        error.set("name", "CallError")?;
        Err(error.throw())
    }

    fn call_contract(&self, name: &str, options: &str) -> Result<Value<'js>> {
        let (CallOptions { address, args, block }, engine) = (self.parse(options)?, self.engine()?);
        let args = args.unwrap_or_default();
        let (contract, function) = self.or_throw(self.setting.names.function(name, Some(args.len())))?;
        let interests = &self.registry.borrow().interests;
        let own =
            self.shared.borrow().event.filter(|(handler, _)| interests.events[*handler].contract == contract);
        let address =
            match address {
                Some(given) => parse_address(given.as_str().unwrap_or("undefined")),
                None => (own.map(|(_, address)| address).or_else(|| engine.address_of(contract))).ok_or_else(
                    || format!("chainwake.yaml does not say which {contract} is meant; give `address`"),
                ),
            };
        let failed = |cause: String| format!("{name}: {cause}");
        let (address, data) = (self.or_throw(address.map_err(failed))?, function.encode_call(&args.into()));
        // Where a batch ends is chance, so none of its blocks can be the default.
        if block.is_none() && self.shared.borrow().is_batch {
            return self.throw(failed("in onBatch, say at which block: `{ block: block.header }`".into()));
        }
        let block = block.map(|Header { number, hash }| BlockId { number, hash });
        let failed_there = |cause: String| format!("{name} at {address:#x}: {cause}");
        let returned = engine.call(address, self.or_throw(data.map_err(failed))?.into(), block);
        let returned = returned.or_else(|refusal| self.fail_call(&failed_there(refusal.0)))?;
        let results = decode(&function.outputs, &returned).ok_or_else(|| match returned.len() {
            0 => failed_there("it returned nothing; is there a contract at this block?".into()),
            length => failed_there(format!("the {length} bytes that it returned do not fit the ABI")),
        });
        match (&function.outputs[..], &results.or_else(|cause| self.fail_call(&cause))?[..]) {
            ([], _) => self.undefined(),
            ([output], [result]) => self.argument(&output.ty, result, Strings::Text),
            (outputs, results) => self.list(outputs, results),
        }
    }
}
