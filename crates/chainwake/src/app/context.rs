//! What a handler in Rust can do.

use alloy_primitives::Address;
use alloy_sol_types::SolCall;
use anyhow::{Context as _, Result};
use chainwake_engine::Due;
use chainwake_schema::{EntityId, Filter, Query, Row, Value};
use serde::Serialize;

use super::Entity;

/// The store and the chain. Each method sees all earlier writes, and one that fails changes nothing.
pub struct Context<'a>(pub(super) &'a chainwake_engine::Context);

pub(super) fn read<E: Entity>(row: &Row) -> Result<E> {
    E::from_row(row)
        .with_context(|| format!("the stored {} {:?} does not fit its type", E::NAME, row[0].as_str()))
}

fn write<E: Entity>(entity: &E) -> Result<[Row; 1]> {
    Ok([entity.to_row().context(E::NAME)?])
}

impl Context<'_> {
    /// The row with this id.
    pub fn get<E: Entity>(&self, id: &str) -> Result<Option<E>> {
        self.0.store().get(EntityId(E::POSITION), Value::text(id).as_str())?.as_ref().map(read).transpose()
    }

    /// Whether there is a row with this id.
    pub fn has<E: Entity>(&self, id: &str) -> Result<bool> {
        Ok(self.0.store().get(EntityId(E::POSITION), Value::text(id).as_str())?.is_some())
    }

    /// Adds a row, whose id must be new.
    pub fn insert<E: Entity>(&self, entity: &E) -> Result<()> {
        Ok(self.0.store().insert(EntityId(E::POSITION), &write(entity)?)?)
    }

    /// Adds a row or replaces it.
    pub fn upsert<E: Entity>(&self, entity: &E) -> Result<()> {
        Ok(self.0.store().upsert(EntityId(E::POSITION), &write(entity)?)?)
    }

    /// Removes a row. An unknown id is fine.
    pub fn remove<E: Entity>(&self, id: &str) -> Result<()> {
        Ok(self.0.store().remove(EntityId(E::POSITION), &[Value::text(id)])?)
    }

    /// The rows that a query picks. It names fields as the schema does, and asks the database.
    pub fn find<E: Entity>(&self, query: impl Into<Query>) -> Result<Vec<E>> {
        self.0.store().find(EntityId(E::POSITION), &query.into())?.iter().map(read).collect()
    }

    /// How many rows pass a filter.
    pub fn count<E: Entity>(&self, filter: &Filter) -> Result<u64> {
        Ok(self.0.store().count(EntityId(E::POSITION), filter)?)
    }

    /// Calls a contract at the end of this block. It fails if the call reverts.
    pub fn call<C: SolCall>(&self, to: Address, call: &C) -> Result<C::Return> {
        let decode = || {
            Ok::<_, anyhow::Error>(C::abi_decode_returns(&self.0.call(
                to,
                call.abi_encode().into(),
                None,
            )?)?)
        };
        decode().with_context(|| format!("{} at {to:#x}", C::SIGNATURE))
    }

    /// Indexes a contract at this address, from the start of this block on.
    pub fn track(&self, contract: &str, address: Address) -> Result<()> {
        Ok(self.0.track(contract, address)?)
    }

    /// Sends JSON to the sink of this topic, once this block is final.
    pub fn emit(&self, topic: &str, payload: &impl Serialize) -> Result<()> {
        Ok(self.0.emit(topic, serde_json::to_value(payload)?)?)
    }

    /// Sets a timer on this chain.
    pub fn schedule(&self, name: &str, due: Due, payload: &impl Serialize) -> Result<()> {
        Ok(self.0.schedule(name, due, serde_json::to_value(payload)?)?)
    }
}
