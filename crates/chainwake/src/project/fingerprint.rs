//! Tells whether the same chains could now give other rows.

use std::fmt::Write;

use alloy_primitives::keccak256;
use anyhow::Result;
use chainwake_engine::{EventInterest, Interests, Offchain, OnError};
use chainwake_script::Names;
use chainwake_source::evm::{AbiType, Addresses, Param};

use crate::config::ChainConfig;

/// Covers what decides the rows besides the schema. Comments, URLs and a chain's `end` do not.
pub(super) fn of(
    code: String,
    interests: &Interests,
    names: &Names,
    chains: &[ChainConfig],
    on_error: OnError,
    offchain: &Offchain,
) -> Result<String> {
    let mut text = String::new();
    for EventInterest { contract, event, .. } in &interests.events {
        writeln!(
            text,
            "{contract} {} {} {}",
            event.signature,
            event.topic.is_some(),
            describe(&event.params)
        )?;
    }
    for (name, kind) in &offchain.kinds {
        let (contract, event) = kind.event.clone().unwrap_or_default();
        writeln!(text, "{name} {contract} {event}")?;
    }
    for (contract, event) in offchain.events.iter().filter(|_| !offchain.kinds.is_empty()) {
        writeln!(text, "{contract} {} {}", event.signature, describe(&event.params))?;
    }
    for (contract, abi) in &names.abis {
        for function in abi.functions.iter().filter(|function| code.contains(&format!(".{}", function.name)))
        {
            writeln!(text, "{contract} {} {}", function.signature, describe(&function.outputs))?;
        }
    }
    for chain in chains {
        writeln!(text, "{} {}", chain.name, or_none(chain.start))?;
        for (contract, deployment) in &chain.deployments {
            let addresses = match &deployment.addresses {
                Addresses::Listed(all) => all.iter().map(|address| format!("{address:x}")).collect(),
                Addresses::Any => "any".to_owned(),
                Addresses::Tracked => "tracked".to_owned(),
            };
            let (start, end) = (or_none(deployment.start), or_none(deployment.end));
            writeln!(text, "{contract} {addresses} {start} {end}")?;
        }
    }
    writeln!(text, "{}", on_error == OnError::Skip)?;
    Ok(keccak256(code + &text).to_string())
}

fn or_none(height: Option<u64>) -> String {
    height.map_or("none".into(), |height| height.to_string())
}

fn describe(params: &[Param]) -> String {
    params
        .iter()
        .map(|param| format!("{} {} {},", param.indexed, param.name, describe_type(&param.ty)))
        .collect()
}

fn describe_type(ty: &AbiType) -> String {
    match ty {
        AbiType::List(item, length) => format!("{}[{}]", describe_type(item), length.unwrap_or(0)),
        AbiType::Tuple(members) => format!("({})", describe(members)),
        AbiType::Uint(bits) => format!("uint{bits}"),
        AbiType::Int(bits) => format!("int{bits}"),
        AbiType::FixedBytes(length) => format!("bytes{length}"),
        AbiType::Bool => "bool".into(),
        AbiType::Address => "address".into(),
        AbiType::Bytes => "bytes".into(),
        AbiType::String => "string".into(),
    }
}
