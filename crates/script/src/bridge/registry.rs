//! The handlers that a project adds while it loads.

use std::cell::{Cell, RefMut};

use chainwake_engine::{EventInterest, Interests, Interval};
use rquickjs::{Atom, Ctx, Function, Object, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use super::Bridge;

#[derive(Default)]
pub(crate) struct Registry<'js> {
    pub(crate) interests: Interests,
    /// These five are in the order of the interests.
    pub(super) events: Vec<EventHandler<'js>>,
    pub(super) timers: Vec<Function<'js>>,
    pub(super) intervals: Vec<Function<'js>>,
    pub(super) submissions: Vec<Function<'js>>,
    pub(super) operations: Vec<Function<'js>>,
    pub(super) batches: Vec<Function<'js>>,
    pub(super) setups: Vec<Function<'js>>,
    is_closed: bool,
}

pub(super) struct EventHandler<'js> {
    pub(super) function: Function<'js>,
    pub(super) argument_keys: Vec<Atom<'js>>,
    pub(super) has_run: Cell<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "an object of options")]
struct EventOptions {
    r#where: Json,
    transaction: bool,
    receipt: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "{ chain, every }")]
struct BlockOptions {
    chain: Option<String>,
    every: Option<f64>,
}

/// Adds the functions to `native`.
pub(super) fn export<'js>(ctx: &Ctx<'js>, native: &Object<'js>) -> Result<()> {
    type Method<'js> = fn(&Bridge<'js>, &str, &str, Function<'js>) -> Result<()>;
    let methods: [(&str, Method<'js>); 7] = [
        ("on", Bridge::on),
        ("onBlock", Bridge::on_block),
        ("onOperation", Bridge::on_operation),
        ("onSubmission", Bridge::on_submission),
        ("onTimer", Bridge::on_timer),
        ("onBatch", |bridge, _, _, handler| bridge.open_registry().map(|mut it| it.batches.push(handler))),
        ("onSetup", |bridge, _, _, handler| bridge.open_registry().map(|mut it| it.setups.push(handler))),
    ];
    for (name, method) in methods {
        let add = move |ctx: Ctx<'js>, name: String, options: String, handler| {
            method(&Bridge::of(&ctx), &name, &options, handler)
        };
        native.set(name, Function::new(ctx.clone(), add)?)?;
    }
    Ok(())
}

impl Registry<'_> {
    pub(crate) fn has_handlers(&self) -> bool {
        self.interests != Interests::default() || !self.setups.is_empty()
    }
}

impl<'js> Bridge<'js> {
    pub(crate) fn finish_loading(&self) -> Result<()> {
        self.finish_jobs()?;
        let mut registry = self.open_registry()?;
        registry.is_closed = true;
        if registry.batches.is_empty() {
            return Ok(());
        }
        if !registry.events.is_empty() {
            drop(registry);
            return self.throw("a project uses `on` or `onBatch`, not both");
        }
        let abis = self.setting.names.abis.iter();
        let events =
            abis.flat_map(|(name, abi)| abi.events.iter().map(|event| EventInterest::new(name, event)));
        (registry.interests.events, registry.interests.takes_batches) = (events.collect(), true);
        Ok(())
    }

    fn open_registry(&self) -> Result<RefMut<'_, Registry<'js>>> {
        match self.registry.try_borrow_mut() {
            Ok(registry) if !registry.is_closed => Ok(registry),
            _ => self.throw("handlers are added while the file loads, not from another handler"),
        }
    }

    fn on(&self, name: &str, options: &str, function: Function<'js>) -> Result<()> {
        let options: EventOptions = self.parse(options)?;
        let (contract, events) = self.or_throw(self.setting.names.events(name))?;
        for event in events {
            let interest = EventInterest {
                wants_transaction: options.transaction,
                wants_receipt: options.receipt,
                ..self.or_throw(EventInterest::new(contract, event).filtered(&options.r#where))?
            };
            let keys = event.params.iter().map(|param| Atom::from_str(self.ctx.clone(), &param.name));
            let (function, argument_keys) = (function.clone(), keys.collect::<Result<_>>()?);
            let mut registry = self.open_registry()?;
            registry.interests.events.push(interest);
            registry.events.push(EventHandler { function, argument_keys, has_run: Cell::new(false) });
        }
        Ok(())
    }

    fn on_block(&self, _: &str, options: &str, function: Function<'js>) -> Result<()> {
        let BlockOptions { chain, every } = self.parse(options)?;
        self.or_throw(chain.as_deref().map(|name| self.setting.names.chain(name)).transpose())?;
        let every =
            Some(every.unwrap_or(1.0)).filter(|every| every.fract() == 0.0 && (1.0..1e15).contains(every));
        let every = self.or_throw(every.ok_or("`every` is a whole number of blocks, 1 or more"))? as u64;
        let mut registry = self.open_registry()?;
        registry.interests.intervals.push(Interval { chain, every });
        registry.intervals.push(function);
        Ok(())
    }

    fn on_operation(&self, name: &str, _: &str, function: Function<'js>) -> Result<()> {
        let mut registry = self.open_registry()?;
        registry.interests.operations.push(name.trim_end_matches("_operation").to_owned());
        registry.operations.push(function);
        Ok(())
    }

    fn on_submission(&self, kind: &str, _: &str, function: Function<'js>) -> Result<()> {
        let mut registry = self.open_registry()?;
        registry.interests.submissions.push(kind.to_owned());
        registry.submissions.push(function);
        Ok(())
    }

    fn on_timer(&self, name: &str, _: &str, function: Function<'js>) -> Result<()> {
        if self.open_registry()?.interests.timers.iter().any(|known| known == name) {
            return self.throw(format!("the timer {name:?} already has a handler"));
        }
        let mut registry = self.open_registry()?;
        registry.interests.timers.push(name.to_owned());
        registry.timers.push(function);
        Ok(())
    }
}
