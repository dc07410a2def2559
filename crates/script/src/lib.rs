//! Runs a project's TypeScript handlers in QuickJS, with no Node.js and no build step.
//!
//! `modules` finds files and strips their types. A `machine` is one running copy of the code, and
//! its `bridge` carries events and rows across. The rest of the API is TypeScript, in `js/`.
//! `types` describes a project to an editor, and `testing` runs the project's own tests.

mod bridge;
mod machine;
mod model;
mod modules;
mod names;
mod testing;
mod types;
mod watchdog;

use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use chainwake_engine::{Context, HandlerError, Handlers, Interests, Program};

pub use crate::bridge::one_line;
use crate::machine::Machine;
use crate::modules::Modules;
pub use crate::names::Names;
pub use crate::testing::TestFile;
pub use crate::types::type_files;
pub use crate::watchdog::Limits;

/// The stack that a thread needs to run handlers.
pub const STACK_BYTES: usize = 32 << 20;
/// A scout works with made-up values, on which a sound handler may never end.
const SCOUT_TIME: Duration = Duration::from_secs(1);

/// A project's handlers, read and checked once. Later changes to its files have no effect.
pub struct Script {
    setting: Arc<Setting>,
    interests: Interests,
}

/// What every machine of a script is made from.
struct Setting {
    modules: Modules,
    entry: String,
    names: Names,
    limits: Limits,
}

impl Setting {
    fn new(directory: &Path, entry: &str, names: Names, limits: Limits) -> Arc<Self> {
        Arc::new(Self {
            modules: Modules::new(directory, &names.schema),
            entry: entry.to_owned(),
            names,
            limits,
        })
    }
}

impl Script {
    /// Reads `entry` in `directory` and all that it imports, and runs it once to learn what it handles.
    pub fn load(directory: &Path, entry: &str, names: Names, limits: Limits) -> Result<Self, HandlerError> {
        let setting = Setting::new(directory, entry, names, limits);
        let machine = Machine::start(setting.clone(), None, limits.time)?;
        if !machine.has_handlers() {
            let example = "on(\"Contract.Event\", (event, ctx) => { … })";
            return Err(HandlerError(format!("{entry}: there is no handler; add one with `{example}`")));
        }
        setting.modules.freeze();
        Ok(Self { interests: machine.interests(), setting })
    }

    /// The project's code without comments, types or layout.
    pub fn code(&self) -> String {
        self.setting.modules.code()
    }

    fn start_machine(&self, context: Rc<Context>, time: Duration) -> Result<Box<dyn Handlers>, HandlerError> {
        let machine = Machine::start(self.setting.clone(), Some(context), time)?;
        if machine.interests() != self.interests {
            let entry = &self.setting.entry;
            return Err(HandlerError(format!("{entry} must add the same handlers each time it runs")));
        }
        Ok(Box::new(machine))
    }
}

impl Program for Script {
    fn interests(&self) -> &Interests {
        &self.interests
    }

    fn start(&self, context: Rc<Context>) -> Result<Box<dyn Handlers>, HandlerError> {
        self.start_machine(context, self.setting.limits.time)
    }

    fn start_scout(&self, context: Rc<Context>) -> Option<Box<dyn Handlers>> {
        self.start_machine(context, SCOUT_TIME).ok()
    }
}
