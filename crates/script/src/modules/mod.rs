//! Finds and keeps the modules of a project.

mod common_js;
mod transpile;

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use chainwake_schema::Schema;
use oxc_resolver::{ResolveError, ResolveOptions, Resolver};

use self::common_js::SEPARATOR;
use self::transpile::{Compiled, Position, transpile};
use crate::model::model_module;

/// Sets up the globals and completes the store. It runs before the project's code.
pub(crate) const PRELUDE: &str = "chainwake/prelude";
pub(crate) const MODEL: &str = "chainwake/model";
/// What a package gets for a module that its build for browsers leaves out.
const EMPTY: &str = "chainwake/empty";

macro_rules! sources {
    ($($file:literal),+) => { &[$(($file, include_str!(concat!("../../js/", $file, ".ts")))),+] };
}

/// By the names of their files. Each is the module `chainwake/NAME`, and the first is also `chainwake`.
pub(crate) const BUILT_IN: &[(&str, &str)] = sources!(
    "chainwake",
    "abi",
    "chain",
    "decimal",
    "globals",
    "json",
    "prelude",
    "shapes",
    "store",
    "test",
    "where"
);

/// Modules by name: a path from the project's folder, or a built-in name.
pub(crate) struct Modules {
    directory: PathBuf,
    resolver: Resolver,
    /// For a package that can only be required.
    fallback: Resolver,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    compiled: BTreeMap<String, Arc<Compiled>>,
    resolved: HashMap<(String, String), String>,
    /// Once set, no file is read again.
    is_frozen: bool,
}

fn built_in(name: &str) -> Option<&'static str> {
    let file = if name == "chainwake" { name } else { name.strip_prefix("chainwake/")? };
    BUILT_IN
        .iter()
        .find(|(known, _)| *known == file)
        .map(|(_, source)| *source)
        .or((name == EMPTY).then_some("export default {}"))
}

fn is_built_in(name: &str) -> bool {
    name == MODEL || built_in(name).is_some()
}

impl Modules {
    pub(crate) fn new(directory: &Path, schema: &Schema) -> Self {
        let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect::<Vec<_>>();
        let resolver = Resolver::new(ResolveOptions {
            extensions: list(&[".ts", ".js", ".mjs", ".cjs", ".json"]),
            extension_alias: vec![(".js".into(), list(&[".ts", ".js"]))],
            // Builds for browsers do without the modules of Node.js.
            condition_names: list(&["browser", "import", "module"]),
            alias_fields: vec![list(&["browser"])],
            main_fields: list(&["module", "main"]),
            node_path: false,
            ..ResolveOptions::default()
        });
        let compiled =
            BTreeMap::from([(MODEL.to_owned(), Arc::new(Compiled::verbatim(model_module(schema))))]);
        let directory = fs::canonicalize(directory).unwrap_or_else(|_| directory.to_owned());
        let condition_names = list(&["browser", "require"]);
        let fallback =
            resolver.clone_with_options(ResolveOptions { condition_names, ..resolver.options().clone() });
        Self { directory, resolver, fallback, state: Mutex::new(State { compiled, ..State::default() }) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn freeze(&self) {
        self.state().is_frozen = true;
    }

    /// The name of the module that `importer` means by `request`.
    pub(crate) fn resolve(&self, importer: &str, request: &str) -> Result<String, String> {
        let (state, key) = (self.state(), (importer.to_owned(), request.to_owned()));
        if let Some(name) =
            state.resolved.get(&key).cloned().or(is_built_in(request).then(|| request.to_owned()))
        {
            return Ok(name);
        }
        let from = state.compiled.get(importer).cloned().unwrap_or_default();
        if let Some((wrapped, _)) = importer.split_once(SEPARATOR) {
            return Ok(wrapped.to_owned());
        }
        let Some(mut name) = self.find(importer, request, from.is_common_js).filter(|_| !state.is_frozen)
        else {
            let place = state.place_of_import(Some(importer), request).unwrap_or_else(|| importer.to_owned());
            let hint = if state.is_frozen {
                "; import it at the top of the file, since no file is read once handlers run"
            } else if request.starts_with('.') {
                ""
            } else {
                "; if it is a package, install it with npm. The modules of Node.js itself are not available"
            };
            return Err(format!("{place}: cannot import {request:?}{hint}"));
        };
        drop(state);
        if !from.is_common_js && self.load(&name)?.is_common_js {
            let taken = from.taken.iter().filter(|(from, _)| from == request).map(|(_, name)| &**name);
            name = format!("{name}{SEPARATOR}{}", taken.collect::<Vec<_>>().join(","));
        }
        self.state().resolved.insert(key, name.clone());
        Ok(name)
    }

    fn find(&self, importer: &str, request: &str, is_required: bool) -> Option<String> {
        let file = self.directory.join(importer);
        let (folder, mut resolvers) =
            (file.parent().unwrap_or(&self.directory), [&self.resolver, &self.fallback]);
        resolvers.rotate_left(usize::from(is_required));
        match resolvers[0].resolve(folder, request).or_else(|_| resolvers[1].resolve(folder, request)) {
            Ok(found) => Some(
                found.path().strip_prefix(&self.directory).unwrap_or(found.path()).to_string_lossy().into(),
            ),
            Err(ResolveError::Ignored(_)) => Some(EMPTY.into()),
            Err(_) => None,
        }
    }

    pub(crate) fn load(&self, name: &str) -> Result<Arc<Compiled>, String> {
        if let Some(compiled) = self.state().compiled.get(name) {
            return Ok(compiled.clone());
        }
        let source = match (built_in(name), name.split_once(SEPARATOR)) {
            (Some(source), _) => source.to_owned(),
            (None, Some((wrapped, taken))) => common_js::facade(wrapped, taken, &self.load(wrapped)?.code),
            (None, None) => {
                fs::read_to_string(self.directory.join(name)).map_err(|error| format!("{name}: {error}"))?
            }
        };
        let source = source.trim_start_matches('\u{feff}');
        let mut compiled = match name.ends_with(".json") {
            true => transpile(name, &format!("export default {source}"))?,
            false => transpile(name, source)?,
        };
        if compiled.is_common_js {
            let requests = common_js::requests(&compiled.code).into_iter();
            let found: Vec<_> = requests.filter(|request| self.find(name, request, true).is_some()).collect();
            compiled.code = common_js::wrap(&compiled.code, &found);
        }
        let compiled = Arc::new(compiled);
        self.state().compiled.insert(name.to_owned(), compiled.clone());
        Ok(compiled)
    }

    /// The project's own modules, joined.
    pub(crate) fn code(&self) -> String {
        self.state()
            .compiled
            .iter()
            .filter(|(name, _)| !is_built_in(name) && !name.contains(SEPARATOR))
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
        // The project's own frames first, since that is where a user can act.
        let mut places: Vec<_> = stack.lines().filter_map(place).collect();
        places.sort_by_key(|place| place.contains("node_modules/"));
        places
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
