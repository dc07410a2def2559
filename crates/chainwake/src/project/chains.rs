//! Joins the config's chains with what the handlers want from them.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use chainwake_engine::{EventInterest, Interests};
use chainwake_source::evm::{Addresses, Contracts, Subscription};
use chainwake_source::graphene::Operations;
use chainwake_source::{Chain, Kind};

use crate::config::{CONFIG_FILE, ChainConfig, Config, Deployment};

/// A handler that could never run is a mistake that nothing else would show.
pub(super) fn check_deployments(
    config: &Config,
    chains: &[ChainConfig],
    interests: &Interests,
    may_track: bool,
) -> Result<()> {
    for EventInterest { contract, .. } in &interests.events {
        let deployments: Vec<_> = chains.iter().filter_map(|chain| chain.deployments.get(contract)).collect();
        let is_tracked =
            deployments.iter().any(|deployment| matches!(deployment.addresses, Addresses::Tracked));
        let fault = match (is_tracked, interests.takes_batches) {
            (false, false) if deployments.is_empty() => "has a handler, but is on no chain; add `chains`",
            (true, true) => "has no `address`; for onBatch, give it `address: any` and pick among the logs",
            (true, false) if !may_track => "has no `address`, and no handler adds one with `ctx.track`",
            _ => continue,
        };
        return Err(config.contract_error(contract, format!("the contract {contract} {fault}")));
    }
    Ok(())
}

/// Any other name may be that of a new operation, unless it looks like a slip for one of these.
const COMMON_OPERATIONS: [&str; 8] = [
    "vote",
    "comment",
    "transfer",
    "custom_json",
    "account_create",
    "delete_comment",
    "comment_options",
    "account_witness_vote",
];

pub(super) fn check_operations(chains: &[ChainConfig], interests: &Interests) -> Result<()> {
    for name in &interests.operations {
        ensure!(
            chains.iter().any(|chain| chain.is_graphene),
            "onOperation({name:?}): {CONFIG_FILE} has no chain with `kind: graphene`"
        );
        ensure!(
            !name.ends_with("_reward") && !name.starts_with("fill_"),
            "onOperation({name:?}): that is a virtual operation, which is in no block"
        );
        let is_slip = |known: &&str| {
            *known != name
                && (known.eq_ignore_ascii_case(name)
                    || name.strip_suffix('s') == Some(known)
                    || known.replace('_', "").eq_ignore_ascii_case(name))
        };
        if let Some(known) = COMMON_OPERATIONS.into_iter().find(is_slip) {
            bail!("onOperation({name:?}): there is no such operation; did you mean `{known}`?");
        }
    }
    Ok(())
}

/// Only the events that have a handler are fetched.
pub(super) fn subscribe(chain: ChainConfig, interests: &Interests) -> Chain {
    let ChainConfig {
        name,
        is_graphene,
        id,
        urls,
        archive,
        rate_limit,
        finality,
        timing,
        start,
        end,
        deployments,
    } = chain;
    // No contract can be found before the first that could announce it.
    let is_known = |deployment: &&Deployment| !matches!(deployment.addresses, Addresses::Tracked);
    let first_known =
        deployments.values().filter(is_known).map(|deployment| deployment.start.unwrap_or(0)).min();
    let subscribe =
        |(handler, EventInterest { contract, event, conditions, .. }): (usize, &EventInterest)| {
            let deployment = deployments.get(contract)?;
            let first = deployment.start.or(first_known.filter(|_| !is_known(&deployment))).unwrap_or(0);
            Some(Subscription {
                handler,
                contract: contract.clone(),
                event: event.clone(),
                addresses: deployment.addresses.clone(),
                conditions: conditions.clone(),
                heights: first..=deployment.end.into_iter().chain(end).min().unwrap_or(u64::MAX),
            })
        };
    let subscriptions: Vec<_> = interests.events.iter().enumerate().filter_map(subscribe).collect();
    let watches_the_clock = interests.intervals_on(&name).next().is_some() || !interests.timers.is_empty();
    let starts = subscriptions.iter().map(|subscription| *subscription.heights.start());
    Chain {
        start: starts
            .chain(start.filter(|_| watches_the_clock))
            .min()
            .or(start)
            .or(first_known)
            .unwrap_or(0)
            .max(is_graphene.into()),
        kind: if is_graphene {
            Kind::Graphene(Arc::new(Operations(interests.operations.iter().cloned().collect())))
        } else {
            Kind::Evm
        },
        name,
        id,
        urls,
        archive: Some(archive),
        rate_limit,
        finality,
        end,
        deployments: deployments.into_iter().map(|(name, deployment)| (name, deployment.addresses)).collect(),
        contracts: Arc::new(Contracts::new(subscriptions)),
        timing,
    }
}
