//! Joins the config's submissions and sinks with the handlers, and with the API.

use std::collections::BTreeMap;

use alloy_primitives::keccak256;
use anyhow::Result;
use chainwake_engine::{Interests, Offchain};
use chainwake_schema::names::suggestion;
use chainwake_source::Source;
use chainwake_source::evm::Addresses;
use chainwake_submissions::{Gate, ReceptionOptions};

use super::{Declared, ProjectFiles, chains};
use crate::config::{CONFIG_FILE, ChainConfig};

/// A kind without a handler would take data in and do nothing with it.
pub(super) fn offchain(
    declared: &Declared,
    chains: &[ChainConfig],
    interests: &Interests,
    with_urls: bool,
) -> Result<Offchain> {
    let Declared { config, names, .. } = declared;
    let kinds = config.kinds(Some(names))?;
    if let Some(name) = interests.submissions.iter().find(|name| !kinds.contains_key(*name)) {
        let hint = suggestion(name, kinds.keys().map(String::as_str));
        return Err(config.kind_error(
            name,
            format!("onSubmission({name:?}): {CONFIG_FILE} has no such kind under `submissions`{hint}"),
        ));
    }
    for (name, kind) in &kinds {
        let deployments = kind
            .event
            .iter()
            .flat_map(|(contract, _)| chains.iter().filter_map(|chain| chain.deployments.get(contract)));
        let is_anywhere: Vec<_> =
            deployments.map(|deployment| matches!(deployment.addresses, Addresses::Any)).collect();
        let fault = match &kind.event {
            _ if !interests.submissions.contains(name) => {
                format!("has no handler; add `onSubmission({name:?}, …)`")
            }
            Some((contract, _)) if is_anywhere.is_empty() => {
                format!("needs an event of {contract}, which is on no chain")
            }
            Some((contract, _)) if is_anywhere.contains(&true) => {
                format!("needs an event that anyone can emit, since {contract} has `address: any`")
            }
            _ => continue,
        };
        return Err(config.kind_error(name, format!("the kind {name} {fault}")));
    }
    let events = config
        .deployed(&names.abis)
        .into_iter()
        .map(|(contract, event)| (contract.to_owned(), event.clone()));
    Ok(Offchain { kinds, events: events.collect(), sinks: config.sinks(with_urls)?, is_passive: false })
}

impl ProjectFiles {
    /// What the API takes and where it asks. A server can do without a config, and without the nodes' URLs.
    pub(crate) fn reception(&self) -> Result<ReceptionOptions> {
        if !self.has_config() {
            return Ok(ReceptionOptions::default());
        }
        let config = self.config()?;
        let gate = |chain: ChainConfig| {
            let chain = chains::subscribe(chain, &Interests::default());
            let listed = chain
                .deployments
                .iter()
                .filter_map(|(name, it)| Some((name.clone(), it.listed()?.iter().copied().collect())));
            let (name, contracts) = (chain.name.clone(), listed.collect());
            Ok((name, Gate { finder: Source::new(chain).map_err(anyhow::Error::msg)?.finder(), contracts }))
        };
        let (kinds, chains) = (config.kinds(None)?, config.chains(true).or_else(|_| config.chains(false)));
        let chains = if kinds.is_empty() { chains.unwrap_or_default() } else { chains? };
        let chains = chains
            .into_iter()
            .filter(|chain| !chain.is_graphene)
            .map(gate)
            .collect::<Result<BTreeMap<_, _>>>()?;
        // No two projects share their contracts, so those make a name for one that has none.
        let contracts =
            serde_json::to_string(&chains.values().map(|gate| &gate.contracts).collect::<Vec<_>>())?;
        let project =
            config.name()?.unwrap_or_else(|| format!("chainwake {:.18}", keccak256(contracts).to_string()));
        Ok(ReceptionOptions { project, kinds, chains, ..ReceptionOptions::default() })
    }
}
