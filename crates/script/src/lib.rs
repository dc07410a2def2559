//! Runs a project's TypeScript handlers in QuickJS, with no Node.js and no build step.
//!
//! `modules` finds files and `transpile` strips their types. A `machine` is one running copy of
//! the code, and its `bridge` carries events and rows across. The rest of the API is TypeScript, in `js/`.

mod bridge;
mod machine;
mod model;
mod modules;
mod transpile;
mod watchdog;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use chainwake_engine::{HandlerError, Handlers, Program, SharedStore};
use chainwake_schema::Schema;
use chainwake_source::evm::{Abi, EventType};

use crate::machine::Machine;
use crate::modules::Modules;
pub use crate::watchdog::Limits;

/// The stack that a thread needs to run handlers.
pub const STACK_BYTES: usize = 32 << 20;

/// A project's handlers, read and checked once. Later changes to its files have no effect.
pub struct Script {
    setting: Arc<Setting>,
    registrations: Vec<Registration>,
}

/// One call of `on`. Its position among them is the `handler` of its events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Registration {
    /// The contract's name in the config.
    pub contract: String,
    /// The event.
    pub event: EventType,
}

/// What every machine of a script is made from.
struct Setting {
    modules: Modules,
    entry: String,
    schema: Arc<Schema>,
    abis: BTreeMap<String, Abi>,
    limits: Limits,
}

impl Script {
    /// Reads `entry` in `directory` and all that it imports, and runs it once to learn what it handles.
    /// `abis` are the contracts by name.
    pub fn load(
        directory: &Path,
        entry: &str,
        schema: Arc<Schema>,
        abis: BTreeMap<String, Abi>,
        limits: Limits,
    ) -> Result<Self, HandlerError> {
        let modules = Modules::new(directory, &schema);
        let setting = Arc::new(Setting { modules, entry: entry.to_owned(), schema, abis, limits });
        let registrations = Machine::start(setting.clone(), None)?.registrations();
        setting.modules.freeze();
        Ok(Self { setting, registrations })
    }

    /// The events that it handles.
    pub fn registrations(&self) -> &[Registration] {
        &self.registrations
    }

    /// The project's code without comments, types or layout.
    pub fn code(&self) -> String {
        self.setting.modules.code()
    }
}

impl Program for Script {
    fn start(&self, store: SharedStore) -> Result<Box<dyn Handlers>, HandlerError> {
        let machine = Machine::start(self.setting.clone(), Some(store))?;
        if machine.registrations() != self.registrations {
            return Err(HandlerError(format!(
                "{} must call `on` in the same way each time it runs",
                self.setting.entry
            )));
        }
        Ok(Box::new(machine))
    }
}
