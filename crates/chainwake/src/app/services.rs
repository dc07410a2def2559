//! What a program's own pages and worker can use.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context as _, Result};
use chainwake_api::Api;
use chainwake_schema::{Filter, Query, Schema, Value};
use chainwake_source::graphene::Client;
use chainwake_store::{ChainStatus, Database, Ids, Kept, Select, Snapshot};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Entity;
use super::context::read;
use crate::config::Environment;

/// Keeps a program's notes apart from chainwake's own.
const NOTES: &str = "note:";

/// The tables, the nodes, the environment, and notes that survive rebuilds and `reset`.
#[derive(Clone)]
pub struct Services(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    pub(crate) api: Arc<Api>,
    kept: Kept,
    environment: Environment,
    clients: BTreeMap<String, Client>,
}

/// The rows of one commit, on one of the API's connections.
pub struct Tables {
    snapshot: Snapshot,
    schema: Arc<Schema>,
}

impl Services {
    pub(crate) fn new(
        api: Arc<Api>,
        database: &Database,
        environment: Environment,
        clients: BTreeMap<String, Client>,
    ) -> Self {
        Self(Arc::new(Shared { api, kept: Kept::new(database), environment, clients }))
    }

    /// A variable of the environment or `.env`, unless it is unset or empty.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.0.environment.get(name)
    }

    /// The nodes of each Graphene chain, by its name.
    pub fn graphene(&self) -> &BTreeMap<String, Client> {
        &self.0.clients
    }

    /// The rows as of the last commit.
    pub async fn tables(&self) -> Result<Tables> {
        let reader = self.0.api.reader().await?;
        let mut snapshot = reader.snapshot(usize::MAX).await?;
        snapshot.hold().await?;
        Ok(Tables { snapshot, schema: reader.schema().clone() })
    }

    /// Ends at the first commit after this call.
    pub fn next_commit(&self) -> impl Future<Output = ()> + use<> {
        let mut commits = self.0.api.commits();
        async move { drop(commits.changed().await) }
    }

    /// The notes whose ids start with `prefix`, by the rest of their ids. Ids are in ASCII.
    pub async fn notes<T: DeserializeOwned>(&self, prefix: &str) -> Result<BTreeMap<String, T>> {
        let (prefix, mut kept) = (format!("{NOTES}{prefix}"), self.0.kept.read().await?);
        let records = kept.records(&Ids::starting(&prefix), usize::MAX).await?;
        kept.end().await?;
        records
            .iter()
            .map(|(id, text)| Ok((id[prefix.len()..].to_owned(), serde_json::from_str(text)?)))
            .collect()
    }

    /// The note with this id.
    pub async fn note<T: DeserializeOwned>(&self, id: &str) -> Result<Option<T>> {
        let mut kept = self.0.kept.read().await?;
        let record = kept.get([format!("{NOTES}{id}")].into_iter()).await?.pop();
        kept.end().await?;
        Ok(record.map(|(_, text)| serde_json::from_str(&text)).transpose()?)
    }

    /// Changes, adds or removes a note, durably. No other process can change it meanwhile.
    pub async fn change_note<T: Serialize + DeserializeOwned, R>(
        &self,
        id: &str,
        change: impl FnOnce(&mut Option<T>) -> R,
    ) -> Result<R> {
        let (id, mut kept) = (format!("{NOTES}{id}"), self.0.kept.write().await?);
        let record = kept.get([id.clone()].into_iter()).await?.pop();
        let mut note = record.map(|(_, text)| serde_json::from_str(&text)).transpose()?;
        let outcome = change(&mut note);
        kept.commit([(id, note.map(|note| serde_json::to_string(&note)).transpose()?)]).await?;
        Ok(outcome)
    }
}

impl Tables {
    /// The row with this id.
    pub async fn get<E: Entity>(&mut self, id: &str) -> Result<Option<E>> {
        Ok(self.find(Filter::equal("id", Value::text(id))).await?.pop())
    }

    /// The rows that a query picks.
    pub async fn find<E: Entity>(&mut self, query: impl Into<Query>) -> Result<Vec<E>> {
        let (entity, query) =
            (self.schema.entity(E::NAME).context("the tables are those of another version")?, query.into());
        let columns: Vec<_> =
            self.schema[entity].fields.iter().map(|field| vec![field.name.clone()]).collect();
        let select = Select { entity, columns: &columns, query: &query, parents: None, group_by: None };
        self.snapshot.select(select, u64::MAX).await?.iter().map(read).collect()
    }

    /// The status of each chain.
    pub async fn chains(&mut self) -> Result<Vec<ChainStatus>> {
        Ok(self.snapshot.chains().await?)
    }

    /// Gives the connection back. One that is only dropped is closed.
    pub async fn close(self) {
        self.snapshot.release().await;
    }
}
