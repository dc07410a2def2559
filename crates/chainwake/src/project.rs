//! A project's folder, read and checked before any database or node is touched.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use alloy_primitives::keccak256;
use anyhow::{Result, anyhow};
use chainwake_api::Api;
use chainwake_engine::{Error, Project};
use chainwake_schema::Schema;
use chainwake_script::{Limits, Registration, Script};
use chainwake_source::evm::{AbiType, Chain, Contracts, Param, Subscription};
use chainwake_store::{Database, Definition};

use crate::config::{CONFIG_FILE, ChainConfig, Config, Environment, read_text};

const SCHEMA_FILE: &str = "schema.graphql";
const HANDLERS_FILE: &str = "handlers.ts";

/// Where a project is.
#[derive(Clone)]
pub struct ProjectFiles {
    /// Its folder.
    pub directory: PathBuf,
    /// The URL of a database to use instead of the config's. A relative path starts at the working directory.
    pub database: Option<String>,
}

impl ProjectFiles {
    /// The project's database. With an override, no file is read.
    pub fn database(&self) -> Result<Database> {
        match &self.database {
            Some(url) => {
                Database::from_url(url, Path::new("")).map_err(|error| anyhow!("--database: {error}"))
            }
            None if !self.directory.join(CONFIG_FILE).exists()
                && let Some(url) = Environment::read(&self.directory)?.subsquid_database()? =>
            {
                Ok(Database::from_url(&url, &self.directory)?)
            }
            None => Config::read(&self.directory)?.database(),
        }
    }

    /// The schema in the folder, which a server can do without.
    pub(crate) fn schema_if_present(&self) -> Result<Option<Arc<Schema>>> {
        self.directory.join(SCHEMA_FILE).exists().then(|| self.schema().map(|(schema, _)| schema)).transpose()
    }

    fn schema(&self) -> Result<(Arc<Schema>, String)> {
        let text = read_text(&self.directory, SCHEMA_FILE)?;
        let schema = Schema::parse(&text).map_err(|error| anyhow!("{SCHEMA_FILE}:{error}"))?;
        Ok((Arc::new(schema), text))
    }

    /// An error of the engine, with its place in the config where it has one.
    pub(crate) fn locate(&self, error: Error) -> anyhow::Error {
        match (&error, Config::read(&self.directory)) {
            (Error::Chain { name, .. }, Ok(config)) => config.chain_error(name, &error),
            _ => error.into(),
        }
    }

    /// Reads all that indexing needs. An error names the file, the line and the cause.
    /// The handlers' top-level code runs on this thread, which needs [`chainwake_script::STACK_BYTES`] of stack.
    pub fn load(&self) -> Result<Project> {
        let config = Config::read(&self.directory)?;
        let (database, chains, abis) = (self.database()?, config.chains()?, config.abis()?);
        let (schema, schema_text) = self.schema()?;
        Api::check(&schema).map_err(|cause| anyhow!("{SCHEMA_FILE}: {cause}"))?;
        read_text(&self.directory, HANDLERS_FILE)?;
        let script = Script::load(&self.directory, HANDLERS_FILE, schema.clone(), abis, Limits::default())?;
        let fingerprint = fingerprint(&script, &chains)?;
        let chains = chains.into_iter().map(|chain| subscribe(chain, script.registrations())).collect();
        Ok(Project {
            database,
            definition: Definition { schema, schema_text, fingerprint },
            program: Arc::new(script),
            chains,
        })
    }
}

/// Only the events that have a handler are fetched.
fn subscribe(chain: ChainConfig, registrations: &[Registration]) -> Chain {
    let ChainConfig { name, id, urls, archive, rate_limit, finality, timing, start, end, deployments } =
        chain;
    let mut subscriptions = Vec::new();
    for (contract, deployment) in deployments {
        let addresses = deployment.addresses.map(Arc::new);
        let heights = deployment.start..=deployment.end.into_iter().chain(end).min().unwrap_or(u64::MAX);
        let handled =
            registrations.iter().enumerate().filter(|(_, registration)| registration.contract == contract);
        subscriptions.extend(handled.map(|(handler, Registration { event, .. })| Subscription {
            handler,
            contract: contract.clone(),
            event: event.clone(),
            addresses: addresses.clone(),
            heights: heights.clone(),
        }));
    }
    let start = subscriptions.iter().map(|subscription| *subscription.heights.start()).min().unwrap_or(start);
    Chain {
        name,
        id,
        urls,
        archive: Some(archive),
        rate_limit,
        finality,
        start,
        end,
        contracts: Arc::new(Contracts::new(subscriptions)),
        timing,
    }
}

/// Covers what decides the rows besides the schema. Comments, URLs and a chain's `end` do not.
fn fingerprint(script: &Script, chains: &[ChainConfig]) -> Result<String> {
    let mut text = script.code();
    for Registration { contract, event } in script.registrations() {
        writeln!(
            text,
            "{contract} {} {} {}",
            event.signature,
            event.topic.is_some(),
            names_of(&event.params)
        )?;
    }
    for chain in chains {
        writeln!(text, "{}", chain.name)?;
        for (contract, deployment) in &chain.deployments {
            let addresses: String =
                deployment.addresses.iter().flatten().map(|address| format!("{address:x}")).collect();
            writeln!(
                text,
                "{contract} {addresses} {} {}",
                deployment.start,
                deployment.end.unwrap_or(u64::MAX)
            )?;
        }
    }
    Ok(keccak256(text).to_string())
}

/// What a signature leaves out.
fn names_of(params: &[Param]) -> String {
    let describe = |Param { name, ty, indexed }: &Param| {
        let mut ty = ty;
        while let AbiType::List(item, _) = ty {
            ty = item;
        }
        format!(
            "{indexed} {name}({}),",
            if let AbiType::Tuple(members) = ty { names_of(members) } else { String::new() }
        )
    };
    params.iter().map(describe).collect()
}
