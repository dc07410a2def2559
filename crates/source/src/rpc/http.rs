//! One request and its reply over HTTP.

use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_TYPE, RETRY_AFTER};
use reqwest::{Client, StatusCode};

use super::{Cause, Failure, RpcUrl};

pub(super) struct Http {
    client: Client,
    url: RpcUrl,
}

impl Http {
    pub(super) fn new(url: RpcUrl) -> Result<Self, Failure> {
        Ok(Self { client: url.http_client().build().map_err(|error| Failure::unavailable(&error))?, url })
    }

    /// Gives the body of any reply that may hold JSON-RPC, which errors do under many statuses.
    pub(super) async fn exchange(&self, request: String, max_bytes: usize) -> Result<Bytes, Failure> {
        let broken = |error: reqwest::Error| Failure::unavailable(&error.without_url());
        let post =
            self.client.post(self.url.0.clone()).header(CONTENT_TYPE, "application/json").body(request);
        let mut response = post.send().await.map_err(broken)?;
        let status = response.status();
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        if status == StatusCode::TOO_MANY_REQUESTS
            || status == StatusCode::PAYMENT_REQUIRED
            || retry_after.is_some() && !status.is_success()
        {
            return Err(Failure::new(
                Cause::RateLimited(retry_after.map(Duration::from_secs)),
                format!("HTTP {status}"),
            ));
        }
        let announced = response.content_length().unwrap_or(0);
        if announced > max_bytes as u64 {
            return Err(Failure::too_large(max_bytes));
        }
        let mut body = Vec::with_capacity(announced as usize);
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > max_bytes {
                return Err(Failure::too_large(max_bytes));
            }
            body.extend_from_slice(&chunk);
        }
        match body.trim_ascii_start().first() {
            Some(b'{' | b'[') => Ok(body.into()),
            _ if status == StatusCode::PAYLOAD_TOO_LARGE => {
                Err(Failure::new(Cause::Refused, format!("HTTP {status}")))
            }
            _ => {
                Err(Failure::new(Cause::Unavailable, format!("HTTP {status}, and the reply is not JSON-RPC")))
            }
        }
    }
}
