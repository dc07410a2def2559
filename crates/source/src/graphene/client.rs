//! What a program asks of a Graphene chain besides its blocks.

use std::sync::Arc;

use serde_json::{Value as Json, json};

use super::node::legacy_call;
use super::{Node, Properties};
use crate::rpc::{Call, Cause, Failure, Member, Pool};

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
        let (member, call) =
            self.prepare(("database_api", "condenser_api.get_accounts"), json!([[name]])).await?;
        Ok(self.explain(&member, member.node.endpoint.call::<Json>(&call).await)?.unwrap_or_default()[0]
            .clone())
    }

    /// Hands over a signed transaction, once. That it is taken does not put it in a block.
    pub async fn broadcast(&self, transaction: &Json) -> Result<(), CallError> {
        let method = ("network_broadcast_api", "condenser_api.broadcast_transaction");
        let (member, call) = self.prepare(method, json!([transaction])).await?;
        self.explain(&member, member.node.endpoint.submit(&call).await)?.map_err(CallError::Refused)
    }

    async fn prepare(
        &self,
        method: (&str, &'static str),
        arguments: Json,
    ) -> Result<(Arc<Member<Node>>, Call), CallError> {
        let member = self.0.pick(None).await;
        let network = self.explain(&member, member.node.network().await);
        let network = network.map_err(|error| CallError::Unanswered(error.to_string()))?;
        Ok((member, legacy_call(network, method, arguments)))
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
