//! Finds and keeps the modules of a project.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chainwake_schema::Schema;
use oxc_resolver::{ResolveOptions, Resolver};

use crate::model::model_module;
use crate::transpile::{Compiled, Position, transpile};

/// Sets up the globals and completes the store. It runs before the project's code.
pub(crate) const PRELUDE: &str = "chainwake/prelude";
pub(crate) const MODEL: &str = "chainwake/model";
const BUILT_IN: &[(&str, &str)] = &[
    ("chainwake", include_str!("../js/chainwake.ts")),
    (PRELUDE, include_str!("../js/prelude.ts")),
    ("chainwake/decimal", include_str!("../js/decimal.ts")),
    ("chainwake/shapes", include_str!("../js/shapes.ts")),
    ("chainwake/where", include_str!("../js/where.ts")),
];

/// Modules by name: a path from the project's folder, or a built-in name.
pub(crate) struct Modules {
    directory: PathBuf,
    resolver: Resolver,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    compiled: BTreeMap<String, Arc<Compiled>>,
    resolved: HashMap<(String, String), String>,
    /// Once set, no file is read again.
    is_frozen: bool,
}

fn is_built_in(name: &str) -> bool {
    name == MODEL || BUILT_IN.iter().any(|(built_in, _)| *built_in == name)
}

impl Modules {
    pub(crate) fn new(directory: &Path, schema: &Schema) -> Self {
        let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect::<Vec<_>>();
        let resolver = Resolver::new(ResolveOptions {
            extensions: list(&[".ts", ".js", ".mjs", ".json"]),
            extension_alias: vec![(".js".into(), list(&[".ts", ".js"]))],
            condition_names: list(&["import", "module"]),
            main_fields: list(&["module", "main"]),
            node_path: false,
            ..ResolveOptions::default()
        });
        let compiled =
            BTreeMap::from([(MODEL.to_owned(), Arc::new(Compiled::verbatim(model_module(schema))))]);
        let directory = fs::canonicalize(directory).unwrap_or_else(|_| directory.to_owned());
        Self { directory, resolver, state: Mutex::new(State { compiled, ..State::default() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn freeze(&self) {
        self.state().is_frozen = true;
    }

    /// The name of the module that `importer` means by `request`.
    pub(crate) fn resolve(&self, importer: &str, request: &str) -> Result<String, String> {
        let (mut state, key) = (self.state(), (importer.to_owned(), request.to_owned()));
        if let Some(name) =
            state.resolved.get(&key).cloned().or(is_built_in(request).then(|| request.to_owned()))
        {
            return Ok(name);
        }
        let file = self.directory.join(importer);
        let found = self.resolver.resolve(file.parent().unwrap_or(&self.directory), request);
        let Some(path) = found.ok().filter(|_| !state.is_frozen).map(|found| found.into_path_buf()) else {
            let place = state.place_of_import(Some(importer), request).unwrap_or_else(|| importer.to_owned());
            let hint = if request.starts_with('.') {
                ""
            } else {
                "; if it is a package, install it with npm. The modules of Node.js itself are not available"
            };
            return Err(format!("{place}: cannot import {request:?}{hint}"));
        };
        let name = path.strip_prefix(&self.directory).unwrap_or(&path).to_string_lossy().into_owned();
        state.resolved.insert(key, name.clone());
        Ok(name)
    }

    pub(crate) fn load(&self, name: &str) -> Result<Arc<Compiled>, String> {
        if let Some(compiled) = self.state().compiled.get(name) {
            return Ok(compiled.clone());
        }
        let source = match BUILT_IN.iter().find(|(built_in, _)| *built_in == name) {
            Some((_, source)) => (*source).to_owned(),
            None => {
                fs::read_to_string(self.directory.join(name)).map_err(|error| format!("{name}: {error}"))?
            }
        };
        let source = source.trim_start_matches('\u{feff}');
        let compiled = Arc::new(match name.ends_with(".json") {
            true => transpile(name, &format!("export default {source}"))?,
            false => transpile(name, source)?,
        });
        self.state().compiled.insert(name.to_owned(), compiled.clone());
        Ok(compiled)
    }

    /// The project's own modules, joined.
    pub(crate) fn code(&self) -> String {
        self.state()
            .compiled
            .iter()
            .filter(|(name, _)| !is_built_in(name))
            .map(|(_, module)| &*module.code)
            .collect()
    }

    /// `file:line:column` of the import of this name.
    pub(crate) fn place_of_import(&self, name: &str) -> Option<String> {
        self.state().place_of_import(None, name)
    }

    /// `file:line:column` in the project's own source, for each frame of a stack trace that is in it.
    pub(crate) fn places(&self, stack: &str) -> Vec<String> {
        let state = self.state();
        let place = |frame: &str| {
            let (rest, column) = frame.trim_end_matches(')').rsplit_once(':')?;
            let (rest, line) = rest.rsplit_once(':')?;
            let own = state.compiled.iter().filter(|(name, _)| !is_built_in(name));
            let (name, module) =
                own.filter(|(name, _)| rest.ends_with(*name)).max_by_key(|(name, _)| name.len())?;
            Some(describe(name, module.origin((line.parse().ok()?, column.parse().ok()?))))
        };
        stack.lines().filter_map(place).collect()
    }
}

impl State {
    fn place_of_import(&self, importer: Option<&str>, imported: &str) -> Option<String> {
        let mut modules = self
            .compiled
            .iter()
            .filter(|(name, _)| !is_built_in(name) && importer.is_none_or(|only| only == *name));
        modules.find_map(|(name, module)| {
            module.imports.iter().find(|(known, _)| known == imported).map(|(_, at)| describe(name, *at))
        })
    }
}

fn describe(name: &str, (line, column): Position) -> String {
    format!("{name}:{line}:{column}")
}
