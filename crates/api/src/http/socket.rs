//! The `graphql-transport-ws` protocol.

use std::time::Duration;

use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::response::Response;
use futures_util::stream::{self, BoxStream, StreamExt};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tokio::time::timeout;
use tokio_stream::StreamMap;
use tokio_stream::wrappers::WatchStream;

use super::{Server, WRITE_TIMEOUT, unsent_share};
use crate::live::Latest;
use crate::{Access, ApiError, Request};

const PROTOCOL: &str = "graphql-transport-ws";
const INIT_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_ID_BYTES: usize = 256;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Incoming {
    ConnectionInit {
        #[serde(default)]
        payload: Json,
    },
    Ping,
    Pong,
    Subscribe {
        id: String,
        payload: Request,
    },
    Complete {
        id: String,
    },
}

/// Why the socket ends: a close code of the protocol and its reason, or nothing if it is already gone.
type Ending = Option<(u16, &'static str)>;

struct Client {
    server: Server,
    socket: WebSocket,
    access: Access,
    /// By id: each result, and then `None`.
    operations: StreamMap<String, BoxStream<'static, Latest>>,
}

pub(super) fn accept(server: Server, upgrade: WebSocketUpgrade, access: Access) -> Response {
    let limit = server.api.settings.limits.request_bytes;
    // The default buffers would be most of the memory of an idle subscriber.
    let upgrade =
        upgrade.read_buffer_size(1024).write_buffer_size(0).max_message_size(limit).max_frame_size(limit);
    upgrade.protocols([PROTOCOL]).on_upgrade(move |socket| async move {
        let mut client = Client { server, socket, access, operations: StreamMap::new() };
        if let Err(Some((code, reason))) = client.run().await {
            let close = Message::Close(Some(CloseFrame { code, reason: reason.into() }));
            let _ = timeout(WRITE_TIMEOUT, client.socket.send(close)).await;
        }
    })
}

/// It is safe to cancel: a message is either returned or still in the socket.
async fn receive(socket: &mut WebSocket) -> Result<Incoming, Ending> {
    loop {
        // A close is answered by the next read, which then ends the stream.
        if let message @ (Message::Text(_) | Message::Binary(_)) =
            socket.recv().await.ok_or(None)?.map_err(|_| None)?
        {
            return serde_json::from_slice(&message.into_data())
                .map_err(|_| Some((4400, "Invalid message received")));
        }
    }
}

impl Client {
    async fn run(&mut self) -> Result<(), Ending> {
        if self.socket.protocol().is_none() {
            return Err(Some((4406, "Subprotocol not acceptable")));
        }
        timeout(INIT_TIMEOUT, self.greet())
            .await
            .map_err(|_| Some((4408, "Connection initialisation timeout")))??;
        loop {
            tokio::select! {
                incoming = receive(&mut self.socket) => self.handle(incoming?).await?,
                Some((id, latest)) = self.operations.next() => self.deliver(&id, latest).await?,
            }
        }
    }

    async fn greet(&mut self) -> Result<(), Ending> {
        loop {
            match receive(&mut self.socket).await? {
                Incoming::ConnectionInit { payload } => {
                    // A browser cannot set a header on a socket.
                    let fields = payload
                        .as_object()
                        .into_iter()
                        .flatten()
                        .filter(|(name, _)| name.eq_ignore_ascii_case("authorization"));
                    if fields
                        .filter_map(|(_, value)| value.as_str())
                        .any(|value| self.server.api.access(value) == Access::Full)
                    {
                        self.access = Access::Full;
                    }
                    return self.send(r#"{"type":"connection_ack"}"#.into()).await;
                }
                Incoming::Subscribe { .. } => return Err(Some((4401, "Unauthorized"))),
                other => self.handle(other).await?,
            }
        }
    }

    async fn handle(&mut self, incoming: Incoming) -> Result<(), Ending> {
        let limit = self.server.api.settings.limits.subscriptions;
        match incoming {
            Incoming::ConnectionInit { .. } => return Err(Some((4429, "Too many initialisation requests"))),
            Incoming::Ping => self.send(r#"{"type":"pong"}"#.into()).await?,
            Incoming::Pong => {}
            Incoming::Complete { id } => drop(self.operations.remove(&id)),
            Incoming::Subscribe { id, .. } if id.len() > MAX_ID_BYTES => {
                return Err(Some((4400, "The id is too long")));
            }
            Incoming::Subscribe { id, .. } if self.operations.contains_key(&id) => {
                return Err(Some((4409, "Subscriber already exists")));
            }
            Incoming::Subscribe { id, .. } if self.operations.len() >= limit => {
                let error =
                    ApiError::invalid(format!("the socket passes the limit of {limit} subscriptions"));
                self.deliver(&id, Some(Err(error))).await?;
            }
            Incoming::Subscribe { id, payload } => {
                let results = WatchStream::new(self.server.api.subscribe(payload, self.access));
                let results = results.filter(|latest| std::future::ready(latest.is_some()));
                self.operations.insert(id, results.chain(stream::iter([None])).boxed());
            }
        }
        Ok(())
    }

    async fn deliver(&mut self, id: &str, latest: Latest) -> Result<(), Ending> {
        let Some(Ok(payload)) = latest else {
            self.operations.remove(id);
            let last = match latest {
                Some(Err(error)) => json!({ "id": id, "type": "error", "payload": error.errors() }),
                _ => json!({ "id": id, "type": "complete" }),
            };
            return self.send(last.to_string()).await;
        };
        let share = unsent_share(payload.len());
        let _share =
            if share > 0 { Some(self.server.unsent.clone().acquire_many_owned(share).await) } else { None };
        self.send(format!(r#"{{"id":{},"type":"next","payload":{payload}}}"#, Json::from(id))).await
    }

    async fn send(&mut self, text: String) -> Result<(), Ending> {
        timeout(WRITE_TIMEOUT, self.socket.send(Message::text(text)))
            .await
            .ok()
            .and_then(Result::ok)
            .ok_or(None)
    }
}
