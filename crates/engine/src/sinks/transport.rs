//! Gets messages to a webhook or into a Redis stream. No error shows more of a URL than its host.

use std::time::{Duration, SystemTime};

use alloy_primitives::hex;
use chainwake_source::RpcUrl;
use hmac::{Hmac, KeyInit, Mac};
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, IntoConnectionInfo};
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use serde::Deserialize;
use sha2::Sha256;

const TIMEOUT: Duration = Duration::from_secs(10);

/// Where the messages of a topic go.
#[derive(Clone)]
pub struct Sink(Target);

#[derive(Clone)]
enum Target {
    Webhook { url: RpcUrl, secret: String },
    Redis(redis::Client),
}

pub(super) struct Transport {
    target: Target,
    http: Option<reqwest::Client>,
    redis: Option<MultiplexedConnection>,
}

#[derive(Deserialize)]
struct Keyed {
    key: String,
}

impl Sink {
    /// Each message is a POST, signed with `secret`.
    pub fn webhook(url: &str, secret: String) -> Result<Self, &'static str> {
        let url = url.parse().ok().filter(|url: &RpcUrl| !url.is_websocket());
        Ok(Self(Target::Webhook {
            url: url.ok_or("a webhook's URL starts with http:// or https://")?,
            secret,
        }))
    }

    /// Each message is an entry of the stream that is named after the topic.
    pub fn redis(url: &str) -> Result<Self, &'static str> {
        let client = url.into_connection_info().and_then(redis::Client::open);
        client.map(Target::Redis).map(Self).map_err(|_| "a Redis URL starts with redis:// or rediss://")
    }
}

fn key_of(message: &str) -> String {
    serde_json::from_str(message).map_or_else(|_| String::new(), |Keyed { key }| key)
}

impl Transport {
    pub(super) fn new(Sink(target): Sink) -> Self {
        Self { target, http: None, redis: None }
    }

    pub(super) fn messages_at_once(&self) -> usize {
        if let Target::Redis(_) = self.target { usize::MAX } else { 1 }
    }

    pub(super) async fn send(
        &mut self,
        topic: &str,
        messages: impl Iterator<Item = &str>,
    ) -> Result<(), String> {
        match self.target.clone() {
            Target::Webhook { url, secret } => {
                for message in messages.collect::<Vec<_>>() {
                    self.post(&url, &secret, message).await.map_err(|cause| format!("{url}: {cause}"))?;
                }
                Ok(())
            }
            Target::Redis(client) => {
                let mut entries = redis::pipe();
                for message in messages {
                    entries
                        .cmd("XADD")
                        .arg(topic)
                        .arg("*")
                        .arg("key")
                        .arg(key_of(message))
                        .arg("message")
                        .arg(message);
                }
                self.add_to_stream(&client, entries.atomic()).await.map_err(|cause| format!("Redis: {cause}"))
            }
        }
    }

    async fn post(&mut self, url: &RpcUrl, secret: &str, message: &str) -> Result<(), String> {
        let broken = |error: reqwest::Error| {
            let error = error.without_url();
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
                .last()
                .unwrap_or(&error)
                .to_string()
        };
        let client = match &mut self.http {
            Some(client) => client,
            // A redirect would take the message somewhere that the config does not name.
            none => none
                .insert(url.http_client().redirect(Policy::none()).timeout(TIMEOUT).build().map_err(broken)?),
        };
        let time = SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs());
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
        let signature = hex::encode(mac.chain_update(format!("{time}.{message}")).finalize().into_bytes());
        let request = (client.post(url.with_secrets()).header(CONTENT_TYPE, "application/json"))
            .header("idempotency-key", key_of(message))
            .header("chainwake-signature", format!("t={time},v1={signature}"));
        let status = request.body(message.to_owned()).send().await.map_err(broken)?.status();
        if status.is_success() { Ok(()) } else { Err(format!("HTTP {status}")) }
    }

    async fn add_to_stream(
        &mut self,
        client: &redis::Client,
        entries: &redis::Pipeline,
    ) -> redis::RedisResult<()> {
        let config = AsyncConnectionConfig::new()
            .set_connection_timeout(Some(TIMEOUT))
            .set_response_timeout(Some(TIMEOUT));
        let mut connection = match self.redis.take() {
            Some(connection) => connection,
            None => client.get_multiplexed_async_connection_with_config(&config).await?,
        };
        entries.query_async::<Vec<String>>(&mut connection).await?;
        self.redis = Some(connection);
        Ok(())
    }
}
