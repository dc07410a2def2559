//! Calls and batches on one endpoint.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::try_join_all;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value as Json, json};
use tokio::sync::Notify;

use super::failure::ErrorReply;
use super::http::Http;
use super::throttle::Throttle;
use super::websocket::WebSocket;
use super::{Cause, Failure, RpcUrl, Timing};
use crate::Traffic;

/// The largest reply that is ever read.
pub(crate) const MAX_REPLY_BYTES: usize = 256 << 20;
const MAX_BATCH: usize = 100;
/// Passing faults are tried this often here, before the pool turns to another endpoint.
const ATTEMPTS: u32 = 3;

pub(crate) struct Call {
    pub(crate) method: &'static str,
    pub(crate) params: Json,
    /// Whether the node may need long for it.
    pub(crate) is_slow: bool,
    pub(crate) max_reply_bytes: usize,
    /// Whether a failure of the contract's code is a result, which is then `{ "reverted": message }`.
    pub(crate) may_revert: bool,
    /// Whether the reply may hold bytes that are not UTF-8, which then become U+FFFD.
    pub(crate) is_raw: bool,
}

pub(crate) struct Endpoint {
    pub(crate) url: RpcUrl,
    /// Told of each notification that the node pushes.
    pub(crate) notified: Arc<Notify>,
    pub(super) throttle: Throttle,
    pub(super) traffic: Arc<Traffic>,
    transport: Transport,
    timing: Timing,
    next_id: AtomicU64,
    batch_size: AtomicUsize,
    max_batch: usize,
    takes_no_batches: AtomicBool,
    successes: AtomicU64,
}

enum Transport {
    Http(Http),
    WebSocket(WebSocket),
}

#[derive(Deserialize)]
struct Reply<T> {
    #[serde(default)]
    id: Json,
    result: Option<T>,
    error: Option<ErrorReply>,
    /// What gateways send in place of JSON-RPC.
    message: Option<ErrorReply>,
}

impl Call {
    pub(crate) fn new(method: &'static str, params: Json) -> Self {
        Self {
            method,
            params,
            is_slow: false,
            max_reply_bytes: MAX_REPLY_BYTES,
            may_revert: false,
            is_raw: false,
        }
    }

    fn to_json(&self, id: u64) -> String {
        format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{}","params":{}}}"#, self.method, self.params)
    }
}

impl<T: DeserializeOwned> Reply<T> {
    fn into_result(self, may_revert: bool) -> Result<Option<T>, Failure> {
        match self.error.or(self.message.filter(|_| self.result.is_none())) {
            Some(error) if may_revert && error.is_revert() => {
                parse(json!({ "reverted": error.message() }).to_string().as_bytes())
            }
            Some(error) => Err(error.classify()),
            None => Ok(self.result),
        }
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Failure> {
    serde_json::from_slice(json)
        .map_err(|error| Failure::new(Cause::Unavailable, format!("the reply is malformed: {error}")))
}

/// Some nodes answer a whole batch with one error.
fn parse_batch<T: DeserializeOwned>(body: &[u8]) -> Result<Vec<Reply<T>>, Failure> {
    if body.trim_ascii_start().starts_with(b"[") { parse(body) } else { Ok(vec![parse(body)?]) }
}

#[cfg(feature = "fuzzing")]
pub(crate) fn results_in<T: DeserializeOwned>(
    body: &[u8],
) -> impl Iterator<Item = Result<Option<T>, Failure>> {
    parse_batch(body).into_iter().flatten().map(|reply| reply.into_result(true))
}

impl Endpoint {
    /// A WebSocket sends `subscription` each time it connects.
    pub(crate) fn new(
        url: RpcUrl,
        subscription: Option<&'static str>,
        rate_limit: Option<f64>,
        timing: Timing,
    ) -> Result<Self, Failure> {
        let notified = Arc::new(Notify::new());
        let transport = match url.is_websocket() {
            true => Transport::WebSocket(WebSocket::new(url.clone(), subscription, notified.clone())),
            false => Transport::Http(Http::new(url.clone())?),
        };
        let max_batch = rate_limit.map_or(MAX_BATCH, |rate| (rate as usize).clamp(1, MAX_BATCH));
        let (throttle, batch_size) = (Throttle::new(rate_limit), max_batch.into());
        Ok(Self {
            url,
            notified,
            throttle,
            traffic: Arc::default(),
            transport,
            timing,
            next_id: 1.into(),
            batch_size,
            max_batch,
            takes_no_batches: false.into(),
            successes: 1.into(),
        })
    }

    /// The result, or `None` for null.
    pub(crate) async fn call<T: DeserializeOwned>(&self, call: &Call) -> Result<Option<T>, Failure> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let reply = self.exchange(&[call], false).await.and_then(|(body, _)| parse::<Reply<T>>(&body));
            match reply.and_then(|reply| reply.into_result(call.may_revert)) {
                Ok(result) => return Ok(result),
                Err(failure) if self.recover(&failure, attempt).await => {}
                Err(failure) => return Err(self.explain(call, failure)),
            }
        }
    }

    /// Sends a transaction, only once. The inner error is the chain's own refusal.
    pub(crate) async fn submit(&self, call: &Call) -> Result<Result<(), String>, Failure> {
        let reply = self.exchange(&[call], false).await.and_then(|(body, _)| parse::<Reply<Json>>(&body));
        let is_verdict =
            reply.as_ref().is_ok_and(|reply| reply.error.as_ref().is_some_and(ErrorReply::is_verdict));
        match reply.and_then(|reply| reply.into_result(false)).map_err(|failure| self.explain(call, failure))
        {
            Err(failure) if is_verdict => Ok(Err(failure.message)),
            Err(failure) => Err(Failure::new(Cause::Unavailable, failure.message)),
            Ok(_) => Ok(Ok(())),
        }
    }

    /// The result of each call, in as few requests as the node takes. One failure fails them all.
    pub(crate) async fn batch<T: DeserializeOwned>(&self, calls: &[Call]) -> Result<Vec<Option<T>>, Failure> {
        let chunks =
            try_join_all(calls.chunks(self.batch_size.load(Relaxed)).map(|chunk| self.complete(chunk)))
                .await?;
        Ok(chunks.into_iter().flatten().collect())
    }

    /// The results of calls that one node answered together, where the endpoint takes batches.
    /// Behind a load balancer, that is how to learn something about the node that answers.
    pub(crate) async fn together<T: DeserializeOwned, const N: usize>(
        &self,
        calls: &[Call; N],
    ) -> Result<[Option<T>; N], Failure> {
        let mut results = std::array::from_fn(|_| None);
        let all: Vec<usize> = (0..N).collect();
        for attempt in (1..=ATTEMPTS).filter(|_| !self.takes_no_batches.load(Relaxed)) {
            results.fill_with(|| None);
            match self.send_batch(calls, &all, &mut results).await {
                Ok(None) if results.iter().all(Option::is_some) => return Ok(results.map(Option::flatten)),
                Ok(None) => {}
                Ok(Some((at, failure))) if !self.recover(&failure, attempt).await => {
                    return Err(self.explain(&calls[at], failure));
                }
                Err(failure) if failure.cause == Cause::Refused => break,
                Err(failure)
                    if !self.recover(&failure, attempt).await && failure.cause != Cause::Unavailable =>
                {
                    return Err(self.explain(&calls[0], failure));
                }
                _ => {}
            }
        }
        for (call, result) in calls.iter().zip(&mut results) {
            *result = Some(self.call(call).await?);
        }
        self.takes_no_batches.store(true, Relaxed);
        Ok(results.map(Option::flatten))
    }

    /// Asks again for what a reply left out, in smaller batches while nothing comes back.
    async fn complete<T: DeserializeOwned>(&self, calls: &[Call]) -> Result<Vec<Option<T>>, Failure> {
        let mut results: Vec<Option<Option<T>>> = calls.iter().map(|_| None).collect();
        let mut attempt = 0;
        loop {
            let size = self.batch_size.load(Relaxed);
            let missing: Vec<usize> =
                (0..calls.len()).filter(|at| results[*at].is_none()).take(size).collect();
            let outcome = match missing[..] {
                [] => return Ok(results.into_iter().flatten().collect()),
                [only] => {
                    results[only] = Some(self.call(&calls[only]).await?);
                    continue;
                }
                _ => self.send_batch(calls, &missing, &mut results).await,
            };
            attempt = if outcome.is_ok() { 1 } else { attempt + 1 };
            match outcome {
                Ok(Some((_, failure))) => drop(self.recover(&failure, attempt).await),
                Err(failure) if !self.recover(&failure, attempt).await => {
                    // If the first call works alone, it was the size of the batch.
                    results[missing[0]] = Some(self.call(&calls[missing[0]]).await?);
                    self.batch_size.fetch_min(missing.len() / 2, Relaxed);
                }
                _ => {}
            }
        }
    }

    /// A batch may have failed for a passing reason, so a smaller size is not kept for ever.
    fn grow_batches_now_and_then(&self) {
        if self.successes.fetch_add(1, Relaxed).is_multiple_of(200) {
            self.batch_size.store((2 * self.batch_size.load(Relaxed)).min(self.max_batch), Relaxed);
            self.takes_no_batches.store(false, Relaxed);
        }
    }

    /// Fills in at least one result, or fails. Gives a call that has an error of its own, if one has.
    async fn send_batch<T: DeserializeOwned>(
        &self,
        calls: &[Call],
        wanted: &[usize],
        results: &mut [Option<Option<T>>],
    ) -> Result<Option<(usize, Failure)>, Failure> {
        let (body, ids) =
            self.exchange(&wanted.iter().map(|at| &calls[*at]).collect::<Vec<_>>(), true).await?;
        let mut failed = None;
        for reply in parse_batch::<T>(&body)? {
            let position =
                reply.id.as_u64().filter(|id| ids.contains(id)).map(|id| wanted[(id - ids.start) as usize]);
            match (reply.into_result(position.is_some_and(|at| calls[at].may_revert)), position) {
                (Ok(result), Some(at)) => results[at] = Some(result),
                (Ok(_), None) => {}
                (Err(failure), at) => failed = Some((at.unwrap_or(wanted[0]), failure)),
            }
        }
        match failed {
            _ if wanted.iter().any(|at| results[*at].is_some()) => Ok(failed),
            Some((_, failure)) => Err(failure),
            None => Err(Failure::new(Cause::Unavailable, "the reply to a batch holds no result")),
        }
    }

    async fn exchange(&self, calls: &[&Call], is_batch: bool) -> Result<(Bytes, Range<u64>), Failure> {
        let first = self.next_id.fetch_add(calls.len() as u64, Relaxed);
        let ids = first..first + calls.len() as u64;
        let list =
            calls.iter().zip(ids.clone()).map(|(call, id)| call.to_json(id)).collect::<Vec<_>>().join(",");
        let request = if is_batch { format!("[{list}]") } else { list };
        let max_bytes = calls.iter().map(|call| call.max_reply_bytes).min().unwrap_or(MAX_REPLY_BYTES);
        let deadline =
            if is_batch || calls[0].is_slow { self.timing.request } else { self.timing.request / 3 };
        let _permit = self.throttle.admit(calls.len(), self.longest_wait()).await?;
        self.traffic.calls.fetch_add(calls.len() as u64, Relaxed);
        let exchange = async {
            match &self.transport {
                Transport::Http(http) => http.exchange(request, max_bytes).await,
                Transport::WebSocket(socket) => {
                    socket.exchange(request, ids.clone()).await.and_then(|body| {
                        match body.len() > max_bytes {
                            true => Err(Failure::too_large(max_bytes)),
                            false => Ok(body),
                        }
                    })
                }
            }
        };
        let Ok(reply) = tokio::time::timeout(deadline, exchange).await else {
            if let Transport::WebSocket(socket) = &self.transport {
                socket.close().await;
            }
            self.throttle.slow_down(Duration::ZERO);
            return Err(Failure::new(Cause::TimedOut, format!("no answer within {deadline:?}")));
        };
        let body =
            if calls[0].is_raw { String::from_utf8_lossy(&reply?).into_owned().into() } else { reply? };
        self.traffic.is_failing.store(false, Relaxed);
        self.throttle.speed_up();
        self.grow_batches_now_and_then();
        Ok((body, ids))
    }

    /// Waits as the failure demands, and says whether to send the same request again.
    async fn recover(&self, failure: &Failure, attempt: u32) -> bool {
        self.traffic.errors.fetch_add(1, Relaxed);
        self.traffic.is_failing.store(true, Relaxed);
        let backoff = self.timing.backoff_after(attempt);
        match failure.cause {
            Cause::RateLimited(asked) => {
                let pause = asked.unwrap_or_default().max(backoff);
                self.throttle.slow_down(pause);
                attempt < 2 * ATTEMPTS && pause <= self.longest_wait()
            }
            Cause::Unavailable if attempt < ATTEMPTS => {
                tokio::time::sleep(backoff / 4).await;
                true
            }
            _ => false,
        }
    }

    /// A longer pause is shown, and is better spent on another endpoint.
    fn longest_wait(&self) -> Duration {
        self.timing.request / 10
    }

    fn explain(&self, call: &Call, failure: Failure) -> Failure {
        Failure::new(failure.cause, format!("{}: {}", call.method, self.url.scrub(&failure.message)))
    }
}
