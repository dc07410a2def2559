//! Requests and notifications over one WebSocket, which is opened again when it fails.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Notify, mpsc, oneshot};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream, connect_async_with_config};

use super::{Cause, Failure, MAX_REPLY_BYTES, RpcUrl};

pub(super) struct WebSocket {
    url: RpcUrl,
    /// The first request on each new socket. Its id is 0, which no other request has.
    subscription: Option<&'static str>,
    notified: Arc<Notify>,
    requests: Mutex<Option<mpsc::UnboundedSender<Request>>>,
}

struct Request {
    text: String,
    ids: Range<u64>,
    reply: oneshot::Sender<Bytes>,
}

/// Just enough of a message to know where it goes.
#[derive(Deserialize)]
struct Routing {
    id: Option<u64>,
    method: Option<IgnoredAny>,
}

impl WebSocket {
    pub(super) fn new(url: RpcUrl, subscription: Option<&'static str>, notified: Arc<Notify>) -> Self {
        Self { url, subscription, notified, requests: Mutex::new(None) }
    }

    pub(super) async fn exchange(&self, text: String, ids: Range<u64>) -> Result<Bytes, Failure> {
        let (reply, answer) = oneshot::channel();
        // If the socket has just closed, the dropped request ends the wait below.
        let _ = self.open().await?.send(Request { text, ids, reply });
        answer.await.map_err(|_| Failure::new(Cause::Unavailable, "the socket closed"))
    }

    /// Gives up on the socket, since one that is open may still be dead.
    pub(super) async fn close(&self) {
        *self.requests.lock().await = None;
    }

    async fn open(&self) -> Result<mpsc::UnboundedSender<Request>, Failure> {
        let mut current = self.requests.lock().await;
        if let Some(requests) = current.as_ref().filter(|requests| !requests.is_closed()) {
            return Ok(requests.clone());
        }
        let limit = Some(MAX_REPLY_BYTES);
        let config = WebSocketConfig::default().max_message_size(limit).max_frame_size(limit);
        let broken = |error| Failure::unavailable(&error);
        let (mut socket, _) =
            connect_async_with_config(self.url.0.as_str(), Some(config), true).await.map_err(broken)?;
        if let Some(subscription) = self.subscription {
            socket.send(Message::text(subscription)).await.map_err(broken)?;
        }
        let (requests, queue) = mpsc::unbounded_channel();
        tokio::spawn(serve(socket, queue, self.notified.clone()));
        Ok(current.insert(requests).clone())
    }
}

async fn serve(
    mut socket: WebSocketStream<MaybeTlsStream<TcpStream>>,
    mut queue: mpsc::UnboundedReceiver<Request>,
    notified: Arc<Notify>,
) -> Option<()> {
    // By first id: the end of the ids, and who waits.
    let mut waiting = BTreeMap::<u64, (u64, oneshot::Sender<Bytes>)>::new();
    loop {
        let message = tokio::select! {
            request = queue.recv() => {
                let Request { text, ids, reply } = request?;
                waiting.retain(|_, (_, reply)| !reply.is_closed());
                waiting.insert(ids.start, (ids.end, reply));
                socket.send(Message::text(text)).await.ok()?;
                continue;
            }
            message = socket.next() => message?.ok()?,
        };
        let data = message.into_data();
        let routing = match data.trim_ascii_start().first() {
            Some(b'[') => {
                serde_json::from_slice::<Vec<Routing>>(&data).ok().and_then(|mut items| items.pop())
            }
            _ => serde_json::from_slice(&data).ok(),
        };
        let first_id = match routing {
            Some(Routing { method: Some(_), .. }) => {
                notified.notify_one();
                continue;
            }
            Some(Routing { id: Some(id), .. }) => {
                waiting.range(..=id).next_back().filter(|(_, (end, _))| id < *end)
            }
            // The refusal of a whole batch has no id. If any batch is too large, the largest is.
            Some(_) => waiting
                .iter()
                .filter(|(first, (end, _))| end - *first > 1)
                .max_by_key(|(first, (end, _))| end - *first),
            None => None,
        };
        if let Some((_, reply)) = first_id.map(|(first, _)| *first).and_then(|first| waiting.remove(&first)) {
            let _ = reply.send(data);
        }
    }
}
