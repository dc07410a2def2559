//! What a program asks of a Graphene chain besides its blocks.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::node::legacy_call;
use super::{Node, Properties};
use crate::rpc::{Cause, Failure, Member, Pool};

/// Asks the nodes of one chain.
#[derive(Clone)]
pub struct Client(pub(crate) Arc<Pool<Node>>);

/// Why a call failed. It shows no more of a URL than its host.
#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The node answered with an error.
    #[error("{0}")]
    Refused(String),
    /// There is no telling whether the node got it.
    #[error("{0}")]
    Unanswered(String),
}

impl Client {
    /// Where a node stands.
    pub async fn properties(&self) -> Result<Properties, CallError> {
        let member = self.0.pick(None).await;
        self.explain(&member, member.node.properties().await)
    }

    /// An account as the node describes it, or null.
    pub async fn account(&self, name: &str) -> Result<Json, CallError> {
        Ok(self.call(("database_api", "condenser_api.get_accounts"), json!([[name]])).await?[0].clone())
    }

    /// Hands over a signed transaction. That it is taken does not put it in a block.
    pub async fn broadcast(&self, transaction: &Json) -> Result<(), CallError> {
        self.call(("network_broadcast_api", "condenser_api.broadcast_transaction"), json!([transaction]))
            .await
            .map(drop)
    }

    async fn call(&self, method: (&str, &'static str), arguments: Json) -> Result<Json, CallError> {
        let member = self.0.pick(None).await;
        let network = self.explain(&member, member.node.network().await);
        let network = network.map_err(|error| CallError::Unanswered(error.to_string()))?;
        let result = member.node.endpoint.call(&legacy_call(network, method, arguments)).await;
        self.explain(&member, result.map(Option::unwrap_or_default))
    }

    fn explain<T>(&self, member: &Member<Node>, outcome: Result<T, Failure>) -> Result<T, CallError> {
        outcome.inspect(|_| self.0.succeeded(member)).map_err(|failure| {
            if failure.cause == Cause::Refused {
                return CallError::Refused(failure.message);
            }
            self.0.failed(member, &failure);
            CallError::Unanswered(format!("{}: {failure}", member.node.endpoint.url))
        })
    }
}
