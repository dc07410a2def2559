//! Contracts whose addresses handlers find.

use alloy_primitives::Address;
use chainwake_schema::names::suggestion;
use chainwake_source::Chain;
use chainwake_source::evm::Addresses;
use chainwake_store::{Book, StoreError};

use super::{Context, Refusal};

fn id(chain: &str, contract: &str, address: &Address) -> String {
    [chain, contract, &alloy_primitives::hex::encode_prefixed(address)].join(":")
}

impl Context {
    /// Indexes a contract at this address from now on, and from the start of this block.
    pub fn track(&self, contract: &str, address: Address) -> Result<(), Refusal> {
        let config = &self.here()?.1.config;
        match config.deployments.get(contract) {
            Some(Addresses::Tracked) => {}
            Some(Addresses::Any) => return Ok(()),
            Some(Addresses::Listed(listed)) if listed.contains(&address) => return Ok(()),
            Some(Addresses::Listed(_)) => {
                return Err(Refusal(format!(
                    "{contract} has an `address` in chainwake.yaml; leave that out to track it"
                )));
            }
            None => {
                let hint = suggestion(contract, config.deployments.keys().map(String::as_str));
                return Err(Refusal(format!(
                    "chainwake.yaml has no contract `{contract}` on {}{hint}",
                    config.name
                )));
            }
        }
        let (id, mut store) = (id(&config.name, contract, &address), self.store());
        if store.look_up(Book::Tracked, &id).map_err(|error| Refusal(error.to_string()))?.is_none() {
            store.enter(Book::Tracked, &id, Some(""))?;
            self.newly_tracked.borrow_mut().push(address);
        }
        Ok(())
    }

    /// Whether logs of this address are for this handler.
    pub(crate) fn is_for(&self, chain: usize, handler: usize, address: &Address) -> Result<bool, StoreError> {
        let chain = &self.world.chains[chain];
        if !chain.is_tracked[handler] {
            return Ok(true);
        }
        self.is_at(&chain.config, &self.world.program.interests().events[handler].contract, address)
    }

    /// Whether this contract is at this address.
    pub(crate) fn is_at(&self, chain: &Chain, contract: &str, address: &Address) -> Result<bool, StoreError> {
        Ok(match chain.deployments.get(contract) {
            Some(Addresses::Tracked) => {
                self.store().look_up(Book::Tracked, &id(&chain.name, contract, address))?.is_some()
            }
            Some(Addresses::Listed(listed)) => listed.contains(address),
            Some(Addresses::Any) => true,
            None => false,
        })
    }
}
