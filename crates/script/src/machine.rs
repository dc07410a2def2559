//! One running copy of a project's code.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use chainwake_engine::{HandlerError, Handlers, Interests, Task};
use rquickjs::convert::Coerced;
use rquickjs::loader::{ImportAttributes, Loader, Resolver};
use rquickjs::module::Declared;
use rquickjs::{Context, Ctx, Error, Exception, Module, Object, Runtime};

use crate::bridge::{Bridge, one_line};
use crate::modules::{MODEL, PRELUDE};
use crate::watchdog::Watchdog;
use crate::{STACK_BYTES, Setting};

pub(crate) struct Machine {
    context: Context,
    setting: Arc<Setting>,
    watchdog: Rc<Watchdog>,
    is_out_of_memory: Cell<bool>,
}

struct Importer(Arc<Setting>);

impl Machine {
    /// Runs the project's top-level code. Without an engine, handlers can be listed but not called.
    pub(crate) fn start(
        setting: Arc<Setting>,
        engine: Option<Rc<chainwake_engine::Context>>,
        time: Duration,
    ) -> Result<Self, HandlerError> {
        let no_engine = |error| HandlerError(format!("cannot start the JavaScript engine: {error}"));
        let runtime = Runtime::new().map_err(no_engine)?;
        runtime.set_memory_limit(setting.limits.memory_bytes);
        runtime.set_max_stack_size(STACK_BYTES / 8);
        runtime.set_loader(Importer(setting.clone()), Importer(setting.clone()));
        runtime.set_host_promise_rejection_tracker(Some(Box::new(|ctx, promise, reason, is_handled| {
            Bridge::of(&ctx).track_rejection(promise, reason, is_handled);
        })));
        let watchdog = Rc::new(Watchdog::new(time, engine.clone()));
        let polled = watchdog.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || polled.poll())));
        let context = Context::full(&runtime).map_err(no_engine)?;
        let machine = Self { context, setting, watchdog, is_out_of_memory: Cell::new(false) };
        machine.run(|ctx| {
            let import = |name: &str| Module::import(ctx, name)?.finish::<Object>();
            Bridge::install(ctx, machine.setting.clone(), engine, machine.watchdog.clone())?;
            Bridge::of(ctx).link(&import(MODEL)?, &import(PRELUDE)?)?;
            import(&format!("./{}", machine.setting.entry))?;
            Bridge::of(ctx).finish_loading()
        })?;
        Ok(machine)
    }

    pub(crate) fn interests(&self) -> Interests {
        self.context.with(|ctx| Bridge::of(&ctx).registry.borrow().interests.clone())
    }

    pub(crate) fn has_handlers(&self) -> bool {
        self.context.with(|ctx| Bridge::of(&ctx).registry.borrow().has_handlers())
    }

    /// Whatever `work` set off is over when this returns, even after an error.
    pub(crate) fn run<T>(
        &self,
        work: impl FnOnce(&Ctx<'_>) -> rquickjs::Result<T>,
    ) -> Result<T, HandlerError> {
        self.context.with(|ctx| {
            work(&ctx).map_err(|error| {
                let cause = self.describe(&ctx, error);
                ctx.userdata::<Bridge>().into_iter().for_each(|bridge| bridge.discard_jobs());
                HandlerError(cause)
            })
        })
    }

    /// One line: the place in the project's source, the cause, and the callers.
    fn describe(&self, ctx: &Ctx<'_>, error: Error) -> String {
        let Setting { modules, entry, limits, .. } = &*self.setting;
        let thrown = ctx.catch();
        let property = |name| thrown.as_object()?.get::<_, Option<String>>(name).ok()?;
        let (message, mut places) =
            (property("message").unwrap_or_default(), modules.places(&property("stack").unwrap_or_default()));
        if property("name").as_deref() == Some(IMPORT_ERROR) {
            return one_line(&message);
        }
        let is_out_of_memory = message == "out of memory"
            || matches!(error, Error::Allocation)
            || (thrown.is_null() && error.is_exception());
        self.is_out_of_memory.set(is_out_of_memory);
        let cause = match error {
            _ if self.watchdog.has_fired.get() => {
                format!("the code ran for more than {:?}; is there an endless loop?", self.watchdog.limit)
            }
            _ if is_out_of_memory => {
                format!("the code uses more than {} MB of memory", limits.memory_bytes >> 20)
            }
            Error::WouldBlock => "the code waits for a promise that nothing will resolve".into(),
            Error::Exception => {
                thrown.get::<Coerced<String>>().map_or_else(|_| "an exception".into(), |text| text.0)
            }
            other => other.to_string(),
        };
        let missing_export =
            message.strip_prefix("Could not find export '").and_then(|rest| rest.split('\'').next());
        places.extend(missing_export.and_then(|name| modules.place_of_import(name)));
        places.dedup();
        let callers: String =
            places.iter().skip(1).take(4).map(|place| format!(", called from {place}")).collect();
        one_line(&format!("{}: {cause}{callers}", places.first().unwrap_or(entry)))
    }
}

impl Handlers for Machine {
    fn handle(&mut self, task: Task<'_>) -> Result<(), HandlerError> {
        self.run(|ctx| Bridge::of(ctx).handle(task))
    }

    fn is_spent(&self) -> bool {
        self.watchdog.has_fired.get() || self.is_out_of_memory.get()
    }
}

/// The name of errors whose message already says where they are.
const IMPORT_ERROR: &str = "ImportError";

fn import_error(ctx: &Ctx<'_>, message: &str) -> Error {
    let named = |exception: Exception<'_>| exception.set("name", IMPORT_ERROR).map(|()| exception.throw());
    Exception::from_message(ctx.clone(), message).and_then(named).unwrap_or_else(|error| error)
}

impl Resolver for Importer {
    fn resolve<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        base: &str,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<String> {
        let importer = if base.is_empty() { &self.0.entry } else { base };
        self.0.modules.resolve(importer, name).map_err(|message| import_error(ctx, &message))
    }
}

impl Loader for Importer {
    fn load<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        name: &str,
        _: Option<ImportAttributes<'js>>,
    ) -> rquickjs::Result<Module<'js, Declared>> {
        let compiled = self.0.modules.load(name).map_err(|message| import_error(ctx, &message))?;
        Module::declare(ctx.clone(), name, compiled.code.as_str())
    }
}
