//! A project's folder, read and checked before any database or node is touched.

mod chains;
mod codeless;
mod editor;
mod fingerprint;
mod offchain;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Result, anyhow, bail, ensure};
use chainwake_api::Api;
use chainwake_engine::{Error, Interests, Program, Project};
use chainwake_schema::Schema;
use chainwake_script::{Limits, Names, Script};
use chainwake_source::{Source, graphene};
use chainwake_store::{Database, Definition};
use walkdir::{DirEntry, WalkDir};

use self::codeless::Codeless;
pub(crate) use self::codeless::type_name;
use crate::App;
use crate::cli::Node;
use crate::config::{CONFIG_FILE, ChainConfig, Config, Environment, read_text};

const SCHEMA_FILE: &str = "schema.graphql";
const HANDLERS_FILE: &str = "handlers.ts";
pub(crate) const PUBLIC_FOLDER: &str = "public";

/// Where a project is.
#[derive(Clone, Default)]
pub(crate) struct ProjectFiles {
    pub(crate) directory: PathBuf,
    /// The URL of a database to use instead of the config's. A relative path starts at the working directory.
    pub(crate) database: Option<String>,
    pub(crate) node: Node,
    /// Handlers and a schema that are compiled in, and take the place of the folder's.
    pub(crate) app: Option<Arc<App>>,
}

/// What a project declares, apart from its code.
struct Declared {
    config: Config,
    names: Names,
    schema_text: String,
    /// Whether the schema has one entity for each event, because the project has none of its own.
    is_derived: bool,
}

impl ProjectFiles {
    /// The folder's config, or else the one that is compiled in.
    pub(crate) fn config(&self) -> Result<Config> {
        let advice = "name the project's folder after the command, or make one with `chainwake init DIR`";
        ensure!(self.has_config(), "there is no {CONFIG_FILE} in {}; {advice}", self.directory.display());
        let text = match self.app.as_ref().and_then(|app| app.config).filter(|_| !self.has(CONFIG_FILE)) {
            Some(built_in) => built_in.to_owned(),
            None => read_text(&self.directory, CONFIG_FILE)?,
        };
        Config::parse(&self.directory, &text, self.node.clone())
    }

    pub(crate) fn has_config(&self) -> bool {
        self.has(CONFIG_FILE) || self.app.as_ref().is_some_and(|app| app.config.is_some())
    }

    /// The nodes of each Graphene chain whose URLs are known.
    pub(crate) fn graphene_clients(&self) -> BTreeMap<String, graphene::Client> {
        let chains = self.config().and_then(|config| config.chains(true)).unwrap_or_default();
        let client = |chain: ChainConfig| {
            Some((
                chain.name.clone(),
                Source::new(chains::subscribe(chain, &Interests::default())).ok()?.graphene()?,
            ))
        };
        chains.into_iter().filter_map(client).collect()
    }

    /// The project's database. With an override, no file is read.
    pub(crate) fn database(&self) -> Result<Database> {
        match &self.database {
            Some(url) => {
                Database::from_url(url, Path::new("")).map_err(|error| anyhow!("--database: {error}"))
            }
            None if !self.has_config()
                && let Some(url) = Environment::read(&self.directory)?.subsquid_database()? =>
            {
                Ok(Database::from_url(&url, &self.directory)?)
            }
            None => self.config()?.database(),
        }
    }

    /// The project's own schema, which a server can do without.
    pub(crate) fn schema_if_present(&self) -> Result<Option<Arc<Schema>>> {
        self.schema_text()?.as_deref().map(parse_schema).transpose()
    }

    fn has(&self, file: &str) -> bool {
        self.directory.join(file).exists()
    }

    fn schema_text(&self) -> Result<Option<String>> {
        match &self.app {
            Some(app) => Ok(Some(app.schema.to_owned())),
            None => self.has(SCHEMA_FILE).then(|| read_text(&self.directory, SCHEMA_FILE)).transpose(),
        }
    }

    fn declared(&self) -> Result<Declared> {
        let config = self.config()?;
        let (abis, chains, own) = (config.abis()?, config.chain_names()?, self.schema_text()?);
        let is_derived = own.is_none();
        ensure!(
            !is_derived || !abis.is_empty(),
            "a project needs at least one contract, or a {SCHEMA_FILE} and a {HANDLERS_FILE}"
        );
        let schema_text = own.map_or_else(|| codeless::schema_text(&config.deployed(&abis)), Ok)?;
        let schema = parse_schema(&schema_text)?;
        Api::check(&schema).map_err(|cause| anyhow!("{SCHEMA_FILE}: {cause}"))?;
        Ok(Declared { config, names: Names { schema, abis, chains }, schema_text, is_derived })
    }

    /// The entities, contracts and chains.
    pub(crate) fn names(&self) -> Result<Names> {
        Ok(self.declared()?.names)
    }

    /// The files that people edit, by their paths from the project's folder, with when each was changed and its size.
    pub(crate) fn sources(&self) -> Vec<(String, Option<SystemTime>, u64)> {
        let is_ours = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            let is_generated =
                name.starts_with('.') || ["node_modules", "target", PUBLIC_FOLDER].contains(&&*name);
            entry.depth() == 0 || !(entry.file_type().is_dir() && is_generated)
        };
        let describe = |entry: DirEntry| {
            let (name, metadata) =
                (entry.path().strip_prefix(&self.directory).ok()?.to_str()?, entry.metadata().ok()?);
            let is_source = ["ts", "js", "mjs", "cjs", "json", "graphql", "yaml", "env"]
                .contains(&name.rsplit('.').next()?);
            (is_source && metadata.is_file())
                .then(|| (name.to_owned(), metadata.modified().ok(), metadata.len()))
        };
        let entries = WalkDir::new(&self.directory).follow_links(true).sort_by_file_name();
        entries.into_iter().filter_entry(is_ours).flatten().filter_map(describe).collect()
    }

    /// An error of the engine, with its place in the config where it has one.
    pub(crate) fn locate(&self, error: Error) -> anyhow::Error {
        match (&error, self.config()) {
            (Error::Chain { name, .. }, Ok(config)) => config.chain_error(name, &error),
            _ => error.into(),
        }
    }

    /// Reads all that indexing needs. An error names the file, the line and the cause.
    /// The handlers' top-level code runs on this thread, which needs [`chainwake_script::STACK_BYTES`] of stack.
    pub(crate) fn load(&self, with_nodes: bool) -> Result<Project> {
        let declared = self.declared()?;
        let (Declared { config, names, .. }, database) = (&declared, self.database()?);
        let (chains, on_error) = (config.chains(with_nodes)?, config.on_error()?);
        let (program, code) = self.program(&declared)?;
        let may_track = self.app.is_some() || code.contains("track");
        chains::check_deployments(config, &chains, program.interests(), may_track)?;
        chains::check_operations(&chains, program.interests())?;
        let offchain = offchain::offchain(&declared, &chains, program.interests(), with_nodes)?;
        let fingerprint = fingerprint::of(code, program.interests(), names, &chains, on_error, &offchain)?;
        let chains = chains.into_iter().map(|chain| chains::subscribe(chain, program.interests())).collect();
        let definition =
            Definition { schema: names.schema.clone(), schema_text: declared.schema_text, fingerprint };
        Ok(Project { database, definition, program, chains, on_error, offchain })
    }

    /// The handlers, and a text that changes when they do.
    fn program(&self, declared: &Declared) -> Result<(Arc<dyn Program>, String)> {
        let Declared { config, names, is_derived, .. } = declared;
        if let Some(app) = &self.app {
            return Ok((Arc::new(app.program(names)?), app.code()?));
        }
        if !self.has(HANDLERS_FILE) && !is_derived {
            bail!(
                "there is a {SCHEMA_FILE} but no {HANDLERS_FILE}; add that, or remove the schema to get an entity for each event"
            );
        }
        // Only editors need them, and the folder may be read-only.
        let _ = self.write_declared(declared);
        if !self.has(HANDLERS_FILE) {
            return Ok((Arc::new(Codeless::new(&config.deployed(&names.abis))), String::new()));
        }
        if *is_derived {
            tracing::warn!(
                "with a {HANDLERS_FILE}, only it writes rows; the entities are still those of the events, until there is a {SCHEMA_FILE}"
            );
        }
        let script = Script::load(&self.directory, HANDLERS_FILE, names.clone(), Limits::default())?;
        let code = script.code();
        Ok((Arc::new(script), code))
    }
}

/// A type that nothing names has most likely lost its `@entity`.
pub(crate) fn warn_of_unused_types(definition: &Definition) {
    let words = || definition.schema_text.split(|letter: char| !letter.is_alphanumeric());
    for object in definition
        .schema
        .objects
        .iter()
        .filter(|object| words().filter(|word| *word == object.name).count() == 1)
    {
        tracing::warn!(
            "{SCHEMA_FILE}: the type {} is not used; to give it a table, add `@entity`",
            object.name
        );
    }
}

fn parse_schema(text: &str) -> Result<Arc<Schema>> {
    Schema::parse(text).map(Arc::new).map_err(|error| anyhow!("{SCHEMA_FILE}:{error}"))
}
