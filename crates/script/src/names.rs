//! What a project's code can name.

use std::collections::BTreeMap;
use std::sync::Arc;

use alloy_primitives::Address;
use chainwake_schema::Schema;
use chainwake_schema::names::suggestion;
use chainwake_source::evm::{Abi, EventType, FunctionType};

/// The entities, contracts and chains of a project.
#[derive(Clone)]
pub struct Names {
    /// The entities.
    pub schema: Arc<Schema>,
    /// The contracts by name.
    pub abis: BTreeMap<String, Abi>,
    /// The chains.
    pub chains: Vec<String>,
}

pub(crate) fn parse_address(text: &str) -> Result<Address, String> {
    let address = text.parse().ok().filter(|_| text.starts_with("0x"));
    address.ok_or_else(|| format!("expected an address, got {:.80}", format!("{text:?}")))
}

fn overloaded<'a>(name: &str, contract: &str, signatures: impl Iterator<Item = &'a String>) -> String {
    let choices: Vec<_> = signatures.map(|signature| format!("`{contract}.{signature}`")).collect();
    format!("`{name}` is overloaded; choose {}", choices.join(" or "))
}

impl Names {
    /// The contract of `"Contract.Event"`, and the event. One signature may be declared with
    /// different parameters indexed, and then there are several.
    pub fn events<'a>(&'a self, name: &'a str) -> Result<(&'a str, Vec<&'a EventType>), String> {
        let (contract, abi, event) = self.contract(name, "Event")?;
        let events: Vec<_> = abi.events_named(event).collect();
        if events.is_empty() {
            let hint = suggestion(event, abi.events.iter().map(|event| &*event.name));
            return Err(format!("the ABI of {contract} has no event `{event}`{hint}"));
        }
        if events.iter().any(|event| event.signature != events[0].signature) {
            return Err(overloaded(name, contract, events.iter().map(|event| &event.signature)));
        }
        Ok((contract, events))
    }

    /// The contract of `"Contract.function"`, and the function. Overloads are told apart by the number of arguments.
    pub(crate) fn function<'a>(
        &'a self,
        name: &'a str,
        arguments: Option<usize>,
    ) -> Result<(&'a str, &'a FunctionType), String> {
        let (contract, abi, function) = self.contract(name, "function")?;
        let named: Vec<_> = abi.functions_named(function).collect();
        let fitting: Vec<_> = named.iter().filter(|it| Some(it.inputs.len()) == arguments).copied().collect();
        match (&named[..], &fitting[..]) {
            ([only], _) | (_, [only]) => Ok((contract, only)),
            ([], _) => {
                let hint = suggestion(function, abi.functions.iter().map(|function| &*function.name));
                Err(format!("the ABI of {contract} has no function `{function}`{hint}"))
            }
            _ => Err(overloaded(name, contract, named.iter().map(|function| &function.signature))),
        }
    }

    /// The position of a chain.
    pub fn chain(&self, name: &str) -> Result<usize, String> {
        self.chains.iter().position(|known| known == name).ok_or_else(|| {
            format!(
                "chainwake.yaml has no chain `{name}`{}",
                suggestion(name, self.chains.iter().map(String::as_str))
            )
        })
    }

    fn contract<'a>(&'a self, name: &'a str, what: &str) -> Result<(&'a str, &'a Abi, &'a str), String> {
        let (contract, member) = name.split_once('.').unwrap_or((name, ""));
        self.abis.get(contract).map(|abi| (contract, abi, member)).ok_or_else(|| {
            let hint = suggestion(contract, self.abis.keys().map(String::as_str));
            format!("`{name}` is not `Contract.{what}` for a contract in chainwake.yaml{hint}")
        })
    }
}
