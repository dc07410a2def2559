//! The native side of the handler API: what JavaScript can call, and the calls into it.

mod abi;
mod chain;
mod query;
mod read;
mod registry;
mod store;
mod tasks;
mod write;

use std::cell::{OnceCell, RefCell};
use std::fmt::Display;
use std::rc::Rc;
use std::sync::Arc;

use chainwake_engine::Context;
use chainwake_schema::Schema;
use rquickjs::function::{Constructor, IntoArgs};
use rquickjs::runtime::UserDataGuard;
use rquickjs::{Atom, Ctx, Exception, Function, JsLifetime, Object, Result, Value};
use serde::de::DeserializeOwned;

use self::registry::Registry;
use self::tasks::{EventKeys, Shared};
use crate::Setting;
use crate::model::ENTITY_KEY;
use crate::watchdog::Watchdog;

/// Lives in the runtime's user data, which is dropped before the runtime and so may hold its values.
pub(crate) struct Bridge<'js> {
    ctx: Ctx<'js>,
    setting: Arc<Setting>,
    engine: Option<Rc<Context>>,
    watchdog: Rc<Watchdog>,
    event_keys: EventKeys<'js>,
    entity_key: Atom<'js>,
    /// The names of each entity's fields. Looking a name up costs more than reading the property.
    field_keys: Vec<Vec<Atom<'js>>>,
    big_int: Function<'js>,
    date: Constructor<'js>,
    get_time: Function<'js>,
    linked: OnceCell<Linked<'js>>,
    pub(crate) registry: RefCell<Registry<'js>>,
    shared: RefCell<Shared<'js>>,
    /// Rejected promises that nothing handles so far, with their reasons.
    rejections: RefCell<Vec<(Value<'js>, Value<'js>)>>,
}

/// What the built-in modules export.
struct Linked<'js> {
    prototypes: Vec<Object<'js>>,
    context: Object<'js>,
    big_decimal: Function<'js>,
    keep_shapes: Function<'js>,
    read_record: Function<'js>,
}

#[expect(unsafe_code, reason = "the derive macro would compile QuickJS a second time")]
// SAFETY: `'js` is the type's only lifetime, and `Changed` is the same type with another.
unsafe impl<'js> JsLifetime<'js> for Bridge<'js> {
    type Changed<'to> = Bridge<'to>;
}

/// Keeps text from a handler or the chain from passing for lines or codes of the log itself.
pub fn one_line(text: &str) -> String {
    let escape =
        |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().take(10_000).map(escape).collect()
}

fn log<'js>(ctx: Ctx<'js>, level: String, text: rquickjs::String<'js>) -> Result<()> {
    // That work is thrown away, and will be done again.
    if Bridge::of(&ctx).engine.as_ref().is_some_and(|engine| engine.is_scout() || engine.is_interrupted()) {
        return Ok(());
    }
    let text = one_line(&text.to_string_lossy()?);
    match level.as_str() {
        "error" => tracing::error!(target: "handlers", "{text}"),
        "warn" => tracing::warn!(target: "handlers", "{text}"),
        "info" => tracing::info!(target: "handlers", "{text}"),
        _ => tracing::debug!(target: "handlers", "{text}"),
    }
    Ok(())
}

impl<'js> Bridge<'js> {
    pub(crate) fn install(
        ctx: &Ctx<'js>,
        setting: Arc<Setting>,
        engine: Option<Rc<Context>>,
        watchdog: Rc<Watchdog>,
    ) -> Result<()> {
        let atom = |name: &str| Atom::from_str(ctx.clone(), name);
        let field_keys = setting
            .names
            .schema
            .entities
            .iter()
            .map(|entity| entity.fields.iter().map(|field| atom(&field.name)).collect());
        let date: Constructor = ctx.globals().get("Date")?;
        let bridge = Self {
            ctx: ctx.clone(),
            event_keys: EventKeys::new(ctx)?,
            entity_key: atom(ENTITY_KEY)?,
            field_keys: field_keys.collect::<Result<_>>()?,
            big_int: ctx.globals().get("BigInt")?,
            get_time: date.get::<_, Object>("prototype")?.get("getTime")?,
            date,
            linked: OnceCell::new(),
            registry: RefCell::default(),
            shared: RefCell::default(),
            rejections: RefCell::default(),
            setting,
            engine,
            watchdog,
        };
        ctx.store_userdata(bridge).map_err(|_| rquickjs::Error::Unknown)?;
        let native = Object::new(ctx.clone())?;
        for export in [store::export, registry::export, chain::export, abi::export] {
            export(ctx, &native)?;
        }
        native.set("log", Function::new(ctx.clone(), log)?)?;
        ctx.globals().prop("$native", native)
    }

    pub(crate) fn of<'a>(ctx: &'a Ctx<'js>) -> UserDataGuard<'a, Self> {
        ctx.userdata().expect("the bridge is installed before any code runs")
    }

    pub(crate) fn link(&self, model: &Object<'js>, prelude: &Object<'js>) -> Result<()> {
        let prototype = |name: &str| model.get::<_, Object>(name)?.get("prototype");
        let prototypes =
            self.schema().entities.iter().map(|entity| prototype(&entity.name)).collect::<Result<_>>()?;
        let linked = Linked {
            prototypes,
            context: prelude.get("context")?,
            big_decimal: prelude.get("BigDecimal")?,
            keep_shapes: prelude.get("keepShapes")?,
            read_record: prelude.get("readRecord")?,
        };
        self.linked.get_or_init(|| linked);
        Ok(())
    }

    fn linked(&self) -> &Linked<'js> {
        self.linked.get().expect("the built-in modules are linked before the project's code runs")
    }

    fn schema(&self) -> &Schema {
        &self.setting.names.schema
    }

    fn throw<T>(&self, message: impl AsRef<str>) -> Result<T> {
        Err(Exception::throw_message(&self.ctx, message.as_ref()))
    }

    fn or_throw<T>(&self, outcome: std::result::Result<T, impl Display>) -> Result<T> {
        outcome.or_else(|cause| self.throw(cause.to_string()))
    }

    /// Options and arguments cross as JSON.
    fn parse<T: DeserializeOwned>(&self, json: &str) -> Result<T> {
        self.or_throw(serde_json::from_str(json).map_err(|error| chainwake_source::evm::cause_of(&error)))
    }

    fn engine(&self) -> Result<&Context> {
        self.engine.as_deref().map_or_else(|| self.throw("this can be used only inside a handler"), Ok)
    }

    /// Calls a handler and all that it sets off. Nothing of it is left to run during a later event.
    pub(crate) fn call(&self, handler: &Function<'js>, arguments: impl IntoArgs<'js>) -> Result<()> {
        self.watchdog.start_call();
        if let Some(promise) = handler.call::<_, Value>(arguments)?.as_promise() {
            promise.finish::<Value>()?;
        }
        self.finish_jobs()
    }

    fn finish_jobs(&self) -> Result<()> {
        if let Err(failed) = self.ctx.drain_jobs() {
            return Err(self.ctx.throw(failed.into_value(&self.ctx)?));
        }
        let first = self.rejections.take().into_iter().next();
        first.map_or(Ok(()), |(_, reason)| Err(self.ctx.throw(reason)))
    }

    /// Runs out what a failed handler left queued, whose writes are then taken back with its own.
    pub(crate) fn discard_jobs(&self) {
        while self.ctx.drain_jobs().is_err() && !self.watchdog.poll() {}
        self.rejections.take();
    }

    pub(crate) fn track_rejection(&self, promise: Value<'js>, reason: Value<'js>, is_handled: bool) {
        let mut rejections = self.rejections.borrow_mut();
        if is_handled {
            rejections.retain(|(known, _)| *known != promise)
        } else {
            rejections.push((promise, reason))
        }
    }
}
