//! The native side of the handler API: what JavaScript can call, and the calls into it.

mod events;
mod query;
mod read;
mod store;
mod write;

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::sync::Arc;

use chainwake_engine::SharedStore;
use chainwake_schema::Schema;
use chainwake_schema::names::suggestion;
use rquickjs::function::{Constructor, IntoArgs};
use rquickjs::runtime::UserDataGuard;
use rquickjs::{Atom, Ctx, Exception, Function, JsLifetime, Object, Result, Value};

use self::events::EventKeys;
use crate::model::ENTITY_KEY;
use crate::watchdog::Watchdog;
use crate::{Registration, Setting};

/// Lives in the runtime's user data, which is dropped before the runtime and so may hold its values.
pub(crate) struct Bridge<'js> {
    ctx: Ctx<'js>,
    setting: Arc<Setting>,
    store: Option<SharedStore>,
    watchdog: Rc<Watchdog>,
    event_keys: EventKeys<'js>,
    entity_key: Atom<'js>,
    /// The names of each entity's fields. Looking a name up costs more than reading the property.
    field_keys: Vec<Vec<Atom<'js>>>,
    big_int: Function<'js>,
    date: Constructor<'js>,
    get_time: Function<'js>,
    linked: OnceCell<Linked<'js>>,
    handlers: RefCell<Vec<Handler<'js>>>,
    setups: RefCell<Vec<Function<'js>>>,
    is_loaded: Cell<bool>,
    /// Rejected promises that nothing handles so far, with their reasons.
    rejections: RefCell<Vec<(Value<'js>, Value<'js>)>>,
}

/// What the built-in modules export.
struct Linked<'js> {
    prototypes: Vec<Object<'js>>,
    context: Object<'js>,
    big_decimal: Function<'js>,
    keep_shapes: Function<'js>,
}

struct Handler<'js> {
    registration: Registration,
    function: Function<'js>,
    argument_keys: Vec<Atom<'js>>,
    has_run: Cell<bool>,
}

#[expect(unsafe_code, reason = "the derive macro would compile QuickJS a second time")]
// SAFETY: `'js` is the type's only lifetime, and `Changed` is the same type with another.
unsafe impl<'js> JsLifetime<'js> for Bridge<'js> {
    type Changed<'to> = Bridge<'to>;
}

/// Keeps text from a handler or the chain from passing for lines or codes of the log itself.
pub(crate) fn one_line(text: &str) -> String {
    let escape =
        |letter: char| if letter.is_control() { letter.escape_default().to_string() } else { letter.into() };
    text.chars().take(10_000).map(escape).collect()
}

fn log(level: String, text: rquickjs::String<'_>) -> Result<()> {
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
        store: Option<SharedStore>,
        watchdog: Rc<Watchdog>,
    ) -> Result<()> {
        let atom = |name: &str| Atom::from_str(ctx.clone(), name);
        let field_keys = setting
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
            handlers: RefCell::default(),
            setups: RefCell::default(),
            is_loaded: Cell::new(false),
            rejections: RefCell::default(),
            setting,
            store,
            watchdog,
        };
        ctx.store_userdata(bridge).map_err(|_| rquickjs::Error::Unknown)?;
        let native = Object::new(ctx.clone())?;
        store::export(ctx, &native)?;
        native.set("log", Function::new(ctx.clone(), log)?)?;
        native.set(
            "on",
            Function::new(ctx.clone(), |ctx: Ctx<'js>, name: String, handler| {
                Self::of(&ctx).on(&name, handler)
            })?,
        )?;
        native.set(
            "onSetup",
            Function::new(ctx.clone(), |ctx: Ctx<'js>, handler| Self::of(&ctx).on_setup(handler))?,
        )?;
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
        };
        self.linked.get_or_init(|| linked);
        Ok(())
    }

    fn linked(&self) -> &Linked<'js> {
        self.linked.get().expect("the built-in modules are linked before the project's code runs")
    }

    fn schema(&self) -> &Schema {
        &self.setting.schema
    }

    fn throw<T>(&self, message: impl AsRef<str>) -> Result<T> {
        Err(Exception::throw_message(&self.ctx, message.as_ref()))
    }

    pub(crate) fn finish_loading(&self) -> Result<()> {
        self.finish_jobs()?;
        if self.handlers.borrow().is_empty() && self.setups.borrow().is_empty() {
            return self
                .throw("there is no handler; add one with `on(\"Contract.Event\", (event, ctx) => { … })`");
        }
        self.is_loaded.set(true);
        Ok(())
    }

    pub(crate) fn registrations(&self) -> Vec<Registration> {
        self.handlers.borrow().iter().map(|handler| handler.registration.clone()).collect()
    }

    fn check_loading(&self) -> Result<()> {
        if self.is_loaded.get() {
            self.throw("handlers are added while the file loads, not from another handler")
        } else {
            Ok(())
        }
    }

    fn on(&self, name: &str, function: Function<'js>) -> Result<()> {
        self.check_loading()?;
        let abis = &self.setting.abis;
        let (contract, event) = name.split_once('.').unwrap_or((name, ""));
        let Some(abi) = abis.get(contract) else {
            let hint = suggestion(contract, abis.keys().map(String::as_str));
            return self
                .throw(format!("`{name}` is not `Contract.Event` for a contract in chainwake.yaml{hint}"));
        };
        let events: Vec<_> = abi.events_named(event).collect();
        if events.is_empty() {
            let hint = suggestion(event, abi.events.iter().map(|event| &*event.name));
            return self.throw(format!("the ABI of {contract} has no event `{event}`{hint}"));
        }
        if events.iter().any(|event| event.signature != events[0].signature) {
            let choices: Vec<_> =
                events.iter().map(|event| format!("`{contract}.{}`", event.signature)).collect();
            return self.throw(format!("`{name}` is overloaded; choose {}", choices.join(" or ")));
        }
        // One signature may be declared with different parameters indexed, and the handler gets them all.
        for event in events {
            let argument_keys = event
                .params
                .iter()
                .map(|param| Atom::from_str(self.ctx.clone(), &param.name))
                .collect::<Result<_>>()?;
            let registration = Registration { contract: contract.to_owned(), event: event.clone() };
            self.handlers.borrow_mut().push(Handler {
                registration,
                function: function.clone(),
                argument_keys,
                has_run: Cell::new(false),
            });
        }
        Ok(())
    }

    fn on_setup(&self, function: Function<'js>) -> Result<()> {
        self.check_loading().map(|()| self.setups.borrow_mut().push(function))
    }

    pub(crate) fn run_setup(&self) -> Result<()> {
        self.setups.borrow().iter().try_for_each(|setup| self.call(setup, (self.linked().context.clone(),)))
    }

    /// Calls a handler and all that it sets off. Nothing of it is left to run during a later event.
    fn call(&self, handler: &Function<'js>, arguments: impl IntoArgs<'js>) -> Result<()> {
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

    pub(crate) fn track_rejection(&self, promise: Value<'js>, reason: Value<'js>, is_handled: bool) {
        let mut rejections = self.rejections.borrow_mut();
        if is_handled {
            rejections.retain(|(known, _)| *known != promise)
        } else {
            rejections.push((promise, reason))
        }
    }
}
