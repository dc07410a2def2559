//! `chainwake.yaml`. Values are worked out when a command needs them, so `serve` needs no node's URL.

mod environment;
mod offchain;
mod setting;
mod subsquid;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alloy_primitives::Address;
use anyhow::{Context, Result, anyhow};
use chainwake_engine::OnError;
use chainwake_schema::names::suggestion;
use chainwake_source::evm::{Abi, Addresses, EventType, cause_of};
use chainwake_source::{Finality, RpcUrl, Timing};
use chainwake_store::Database;
use serde::Deserialize;
use serde_saphyr::Spanned;

pub(crate) use self::environment::Environment;
use self::offchain::{KindEntry, SinkEntry};
use self::setting::{Document, Setting};
use crate::cli::Node;

pub(crate) const CONFIG_FILE: &str = "chainwake.yaml";
/// Holds only what can be made again.
pub(crate) const WORK_FOLDER: &str = ".chainwake";
const DEFAULT_DATABASE: &str = "sqlite:data/chainwake.sqlite";
/// A node on this machine costs nothing to ask, and someone is probably watching.
const LOOPBACK_POLL: Duration = Duration::from_millis(100);

type Entries<T> = Spanned<BTreeMap<String, Spanned<T>>>;

pub(crate) struct Config {
    directory: PathBuf,
    document: Document,
    file: File,
    node: Node,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct File {
    database: Option<Setting>,
    name: Option<Setting>,
    on_error: Option<Setting>,
    submissions: Option<Entries<KindEntry>>,
    sinks: Option<Entries<SinkEntry>>,
    chains: Entries<ChainEntry>,
    contracts: Option<Entries<ContractEntry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
struct ChainEntry {
    kind: Option<Setting>,
    id: Option<Setting>,
    rpc: Option<Setting>,
    archive: Option<Setting>,
    rate_limit: Option<Setting>,
    finality: Option<Setting>,
    start: Option<Setting>,
    end: Option<Setting>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ContractEntry {
    abi: Setting,
    #[serde(default)]
    chains: BTreeMap<String, Spanned<Option<DeploymentEntry>>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct DeploymentEntry {
    address: Option<Setting>,
    start: Option<Setting>,
    end: Option<Setting>,
}

pub(crate) struct ChainConfig {
    pub(crate) name: String,
    pub(crate) is_graphene: bool,
    pub(crate) id: Option<u64>,
    pub(crate) urls: Vec<RpcUrl>,
    pub(crate) archive: PathBuf,
    pub(crate) rate_limit: Option<f64>,
    pub(crate) finality: Finality,
    pub(crate) timing: Timing,
    pub(crate) start: Option<u64>,
    pub(crate) end: Option<u64>,
    /// By the contract's name.
    pub(crate) deployments: BTreeMap<String, Deployment>,
}

/// A contract on one chain.
pub(crate) struct Deployment {
    pub(crate) addresses: Addresses,
    /// Its own or its chain's.
    pub(crate) start: Option<u64>,
    pub(crate) end: Option<u64>,
}

/// A file of the project, without the mark that some editors put first.
pub(crate) fn read_text(directory: &Path, name: &str) -> Result<String> {
    let path = directory.join(name);
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

pub(crate) fn add_abi_file(abi: Abi, name: &str, text: &str) -> Result<Abi> {
    let hint = "; expected an ABI in JSON, or an artifact of Foundry or Hardhat";
    let hint = if text.trim_start().starts_with('[') { "" } else { hint };
    abi.add_json(text)
        .map_err(|error| anyhow!("{name}:{}:{}: {}{hint}", error.line(), error.column(), cause_of(&error)))
}

/// Any letter case is fine. A checksum would refuse what people copy from tools that ignore it.
pub(crate) fn parse_address(text: &str) -> Result<Address, String> {
    let lower = text.to_ascii_lowercase();
    (lower.parse().ok().filter(|_| lower.starts_with("0x")))
        .ok_or_else(|| format!("`{text}` is not an address: 0x and 40 hex digits"))
}

impl Config {
    /// `node` takes the place of a chain's `rpc`.
    pub(crate) fn parse(directory: &Path, text: &str, node: Node) -> Result<Self> {
        let document = Document::new(text, Environment::read(directory)?);
        let config = Self { directory: directory.to_owned(), file: document.parse()?, document, node };
        if config.node.rpc.is_some() || config.node.chain.is_some() {
            config.node.choose(&config.chain_names()?)?;
        }
        Ok(config)
    }

    pub(crate) fn database(&self) -> Result<Database> {
        match &self.file.database {
            Some(url) => self.document.one(url, |url| Database::from_url(url, &self.directory)),
            None => {
                let url = Environment::read(&self.directory)?.subsquid_database()?;
                Ok(Database::from_url(url.as_deref().unwrap_or(DEFAULT_DATABASE), &self.directory)?)
            }
        }
    }

    pub(crate) fn on_error(&self) -> Result<OnError> {
        let parse = |text: &str| match &*text.to_ascii_lowercase() {
            "stop" => Ok(OnError::Stop),
            "skip" => Ok(OnError::Skip),
            _ => Err("`onError` is `stop` or `skip`"),
        };
        Ok(self.document.optional(&self.file.on_error, parse)?.unwrap_or_default())
    }

    pub(crate) fn chain_names(&self) -> Result<Vec<String>> {
        Ok(self.named(&self.file.chains, "chain")?.keys().cloned().collect())
    }

    /// Each contract's events and functions, by its name.
    pub(crate) fn abis(&self) -> Result<BTreeMap<String, Abi>> {
        self.each(&self.file.contracts, "contract", |contract| self.abi(&contract.value.abi))
    }

    fn contracts(&self) -> impl Iterator<Item = (&String, &Spanned<ContractEntry>)> {
        self.file.contracts.iter().flat_map(|contracts| &contracts.value)
    }

    /// The events of the contracts that are on some chain. The others are only there to be called.
    pub(crate) fn deployed<'a>(&self, abis: &'a BTreeMap<String, Abi>) -> Vec<(&'a str, &'a EventType)> {
        let deployed = self
            .contracts()
            .filter(|(_, entry)| !entry.value.chains.is_empty())
            .filter_map(|(name, _)| abis.get_key_value(name));
        deployed.flat_map(|(name, abi)| abi.events.iter().map(move |event| (&**name, event))).collect()
    }

    fn abi(&self, setting: &Setting) -> Result<Abi> {
        let mut abi = Abi::default();
        let files = self.document.many(setting, |item| {
            match item.contains('(') && !item.to_lowercase().ends_with(".json") {
                true => abi.add_signature(item).map(|()| None),
                false => read_text(&self.directory, &item.replace('\\', "/"))
                    .map(|text| Some((item.to_owned(), text)))
                    .map_err(|error| format!("{error:#}")),
            }
        })?;
        for (name, text) in files.into_iter().flatten() {
            abi = add_abi_file(abi, &name, &text)?;
        }
        Ok(abi)
    }

    /// Without `with_nodes`, their URLs are not read, so they need not be set.
    pub(crate) fn chains(&self, with_nodes: bool) -> Result<Vec<ChainConfig>> {
        let entries = self.named(&self.file.chains, "chain")?;
        let mut chains = entries
            .iter()
            .map(|(name, entry)| self.chain(name, entry, with_nodes))
            .collect::<Result<Vec<_>>>()?;
        for (contract, entry) in self.contracts() {
            for (name, deployment) in &entry.value.chains {
                let Some(chain) = chains.iter_mut().find(|chain| chain.name == *name) else {
                    let hint = suggestion(name, entries.keys().map(String::as_str));
                    return Err(self
                        .document
                        .error(deployment, format!("there is no chain `{name}` under `chains`{hint}")));
                };
                if chain.is_graphene {
                    return Err(self
                        .document
                        .error(deployment, format!("{name} is a Graphene chain, which has no contracts")));
                }
                let deployment = self.deployment(deployment, chain)?;
                chain.deployments.insert(contract.clone(), deployment);
            }
        }
        Ok(chains)
    }

    /// An error about a contract, at its start.
    pub(crate) fn contract_error(&self, name: &str, error: String) -> anyhow::Error {
        match self.contracts().find(|(known, _)| *known == name) {
            Some((_, entry)) => self.document.error(entry, error),
            None => anyhow!(error),
        }
    }

    /// An error about a chain, at its `id` or else at its start.
    pub(crate) fn chain_error(&self, name: &str, error: impl std::fmt::Display) -> anyhow::Error {
        match self.file.chains.value.get(name) {
            Some(Spanned { value: ChainEntry { id: Some(id), .. }, .. }) => self.document.error(id, error),
            Some(entry) => self.document.error(entry, error),
            None => anyhow!("{error}"),
        }
    }

    /// Names appear in handlers, logs and the database, so they are kept plain.
    fn named<'a, T>(&self, entries: &'a Entries<T>, what: &str) -> Result<&'a BTreeMap<String, Spanned<T>>> {
        let is_plain = |name: &str| {
            (1..=64).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        match entries.value.iter().find(|(name, _)| !is_plain(name)) {
            Some((name, entry)) => Err(self.document.error(
                entry,
                format!("the {what} name {name:?} may hold only letters, digits, `_` and `-`"),
            )),
            None if entries.value.is_empty() => {
                Err(self.document.error(entries, format!("a project needs at least one {what}")))
            }
            None => Ok(&entries.value),
        }
    }

    fn chain(&self, name: &str, spanned: &Spanned<ChainEntry>, with_nodes: bool) -> Result<ChainConfig> {
        let (document, entry) = (&self.document, &spanned.value);
        let is_graphene = document.optional(&entry.kind, |kind| match &*kind.to_ascii_lowercase() {
            "evm" => Ok(false),
            "graphene" => Ok(true),
            _ => Err("`kind` is `evm`, or `graphene` for Golos, Hive and Steem"),
        })?;
        let given =
            self.node.rpc.as_ref().filter(|_| self.node.chain.as_ref().is_none_or(|chain| chain == name));
        let urls = match (&entry.rpc, &entry.archive) {
            _ if let Some(url) = given => vec![url.parse().map_err(|cause| anyhow!("--rpc: {cause}"))?],
            (Some(rpc), _) if with_nodes => document.many(rpc, str::parse::<RpcUrl>)?,
            (Some(_), _) | (None, Some(_)) => Vec::new(),
            (None, None) => {
                return Err(document.error(spanned, "a chain needs `rpc`, or an `archive` to replay"));
            }
        };
        let archive = document.optional(&entry.archive, str::parse::<PathBuf>)?;
        let finality =
            document.optional(&entry.finality, |text| match text.eq_ignore_ascii_case("finalized") {
                true => Ok(Finality::Finalized),
                false => parse_number(text)
                    .map(Finality::Depth)
                    .map_err(|_| "`finality` is `finalized` or a number of blocks"),
            })?;
        let rate_limit = document.optional(&entry.rate_limit, |text| {
            text.parse()
                .ok()
                .filter(|rate| (0.01..=1e6).contains(rate))
                .ok_or("`rateLimit` is a number of calls a second")
        })?;
        let timing = match urls.iter().all(RpcUrl::is_loopback) {
            // A development chain makes a block only when it has a transaction.
            true => Timing { poll: LOOPBACK_POLL, frozen_head: Duration::MAX, ..Timing::default() },
            false => Timing::default(),
        };
        Ok(ChainConfig {
            name: name.to_owned(),
            is_graphene: is_graphene.unwrap_or(false),
            id: document.optional(&entry.id, parse_number)?,
            urls,
            archive: self
                .directory
                .join(archive.unwrap_or_else(|| [WORK_FOLDER, "archive", name].iter().collect())),
            rate_limit,
            finality: finality.unwrap_or_default(),
            timing,
            start: document.optional(&entry.start, parse_number)?,
            end: document.optional(&entry.end, parse_number)?,
            deployments: BTreeMap::new(),
        })
    }

    fn deployment(
        &self,
        entry: &Spanned<Option<DeploymentEntry>>,
        chain: &ChainConfig,
    ) -> Result<Deployment> {
        let (document, empty) = (&self.document, DeploymentEntry::default());
        let DeploymentEntry { address, start, end } = entry.value.as_ref().unwrap_or(&empty);
        let parse = |text: &str| {
            if text.eq_ignore_ascii_case("any") { Ok(None) } else { parse_address(text).map(Some) }
        };
        let addresses = match address.as_ref().map(|address| document.many(address, parse)).transpose()? {
            Some(all) => all
                .into_iter()
                .collect::<Option<_>>()
                .map_or(Addresses::Any, |all| Addresses::Listed(Arc::new(all))),
            None => Addresses::Tracked,
        };
        let (start, end) =
            (document.optional(start, parse_number)?.or(chain.start), document.optional(end, parse_number)?);
        if let (Some(start), Some(end)) = (start, end.into_iter().chain(chain.end).min())
            && end < start
        {
            return Err(document.error(entry, format!("`start: {start}` is after `end: {end}`")));
        }
        Ok(Deployment { addresses, start, end })
    }
}

/// In decimal, with `_` between digits if wished, or in hex.
fn parse_number(text: &str) -> Result<u64, String> {
    let digits = text.replace('_', "").to_ascii_lowercase();
    let number = digits.strip_prefix("0x").map_or_else(|| digits.parse(), |hex| u64::from_str_radix(hex, 16));
    number
        .ok()
        .filter(|number| *number < 1 << 53)
        .ok_or_else(|| format!("`{text}` is not a whole number, zero or more"))
}
