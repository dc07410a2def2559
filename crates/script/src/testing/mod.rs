//! Runs a project's `*.test.ts` files.

mod stage;

use std::cell::RefCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;

use chainwake_engine::{HandlerError, Project};
use chainwake_store::Database;
use rquickjs::{Ctx, Exception, Function, Module, Object};
use tokio::runtime::Handle;

use self::stage::Stage;
use crate::bridge::{Bridge, one_line};
use crate::machine::Machine;
use crate::{Limits, Names, Setting};

/// A file of tests that has been read.
pub struct TestFile {
    setting: Arc<Setting>,
    /// The name of each test.
    pub tests: Vec<String>,
}

fn tests<'js>(ctx: &Ctx<'js>) -> rquickjs::Result<Vec<Object<'js>>> {
    Module::import(ctx, "chainwake/test")?.finish::<Object>()?.get("$tests")
}

impl TestFile {
    /// Reads `file` in `directory`, and runs its top-level code.
    pub fn load(directory: &Path, file: &str, names: Names) -> Result<Self, HandlerError> {
        let setting = Setting::new(directory, file, names, Limits::default());
        let name = |test: &Object<'_>| test.get::<_, String>("name").map(|name| one_line(&name));
        let machine = Machine::start(setting.clone(), None, setting.limits.time)?;
        Ok(Self { tests: machine.run(|ctx| tests(ctx)?.iter().map(name).collect())?, setting })
    }

    /// Runs the test at this position, with new handlers on empty tables in `scratch`.
    pub fn run(
        &self,
        test: usize,
        project: &Project,
        runtime: &Handle,
        scratch: &Database,
    ) -> Result<(), HandlerError> {
        let stage =
            Stage::new(project, self.setting.names.clone(), runtime, scratch).map_err(HandlerError)?;
        let machine = Machine::start(self.setting.clone(), Some(stage.context()), self.setting.limits.time)?;
        let stage = Rc::new(RefCell::new(stage));
        machine.run(|ctx| {
            let actions = Object::new(ctx.clone())?;
            for (name, action) in Stage::ACTIONS {
                let stage = stage.clone();
                let perform = move |ctx: Ctx<'_>, name: String, options: String| {
                    let outcome = action(&mut stage.borrow_mut(), &name, &options);
                    outcome
                        .map(|json| json.to_string())
                        .map_err(|cause| Exception::throw_message(&ctx, &cause))
                };
                actions.set(name, Function::new(ctx.clone(), perform)?)?;
            }
            ctx.globals().prop("$stage", actions)?;
            let test = tests(ctx)?.into_iter().nth(test).ok_or(rquickjs::Error::Unknown)?;
            Bridge::of(ctx).call(&test.get("body")?, ())
        })
    }
}
