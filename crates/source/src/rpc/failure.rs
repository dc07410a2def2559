//! Why a request failed, sorted by what to do about it.
//!
//! Codes decide nothing: one provider's "too many results" is another's "slow down". Wordings are
//! only hints, and one that is not known here still leads to a smaller request or another endpoint.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct Failure {
    pub(crate) cause: Cause,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cause {
    /// No usable reply. The same request may work later.
    Unavailable,
    /// No reply in time. A smaller request may work.
    TimedOut,
    /// Wait, for this long if the node said, and send the same request.
    RateLimited(Option<Duration>),
    /// The node does not have the block yet, or the chain changed between two requests.
    Lagging,
    /// The node no longer has the block. Another endpoint may.
    Pruned,
    /// The node answered with some other error. A smaller request may work.
    Refused,
    /// The endpoint serves another chain.
    WrongChain,
}

/// The `error` of a reply: an object by the standard, but some gateways send a bare string.
#[derive(Deserialize)]
pub(super) struct ErrorReply(Json);

impl Failure {
    pub(crate) fn new(cause: Cause, message: impl ToString) -> Self {
        Self { cause, message: message.to_string() }
    }

    pub(crate) fn lagging(message: impl ToString) -> Self {
        Self::new(Cause::Lagging, message)
    }

    pub(super) fn too_large(max_bytes: usize) -> Self {
        Self::new(Cause::Refused, format!("the reply is over {} MB", max_bytes >> 20))
    }

    /// An error with its chain of causes, which is where the reason usually is.
    pub(super) fn unavailable(error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        Self::new(Cause::Unavailable, causes.last().unwrap_or(error))
    }
}

impl ErrorReply {
    pub(super) fn message(&self) -> String {
        let text = |json: &Json| json.as_str().map_or_else(|| json.to_string(), str::to_owned);
        let message = text(self.0.get("message").unwrap_or(&self.0));
        match self.0.get("data").filter(|data| !data.is_null()) {
            Some(data) => format!("{message} ({})", text(data)),
            None => message,
        }
    }

    /// Whether the contract's code failed, which it would on any node. An unknown wording is taken for
    /// the node's fault: that stalls in plain sight, where the opposite mistake would give wrong rows.
    pub(super) fn is_revert(&self) -> bool {
        const FAILED_CODE: &[&str] = &[
            "revert",
            "invalid opcode",
            "invalidfeopcode",
            "opcodenotfound",
            "bad instruction",
            "invalid jump",
            "invalidjump",
            "bad jump",
            "stack underflow",
            "stackunderflow",
            "out of gas",
            "outofgas",
            "return data out of bounds",
            "stack overflow",
            "stack limit reached",
            "gas uint64 overflow",
            "write protection",
            "max call depth",
            "evm error",
            "vm execution error",
        ];
        let message = self.message().to_lowercase();
        let is_of_the_code = FAILED_CODE.iter().any(|wording| message.contains(wording));
        self.0["code"] == 3
            || is_of_the_code && (message.contains("revert") || self.classify().cause == Cause::Refused)
    }

    /// Whether a Graphene chain has judged a transaction. Any other error may come from a proxy that passed it on.
    pub(super) fn is_verdict(&self) -> bool {
        let has_code = self.0["code"].as_i64().is_some_and(|code| (-32006..=-32002).contains(&code));
        (has_code || self.message().to_lowercase().contains("assert"))
            && self.classify().cause == Cause::Refused
    }

    pub(super) fn classify(&self) -> Failure {
        const RATE_LIMITED: &[&str] = &[
            "rate limit",
            "rate-limit",
            "ratelimit",
            "rate exceeded",
            "too many requests",
            "per second",
            "/sec",
            "request limit",
            "request count",
            "compute units",
            "credits",
            "quota",
            "throughput",
            "throttl",
            "slow down",
            "unable to acquire",
        ];
        const LAGGING: &[&str] = &[
            "beyond current head",
            "header not found",
            "unknown block",
            "block not found",
            "not currently canonical",
            "unfinalized data",
            "last accepted block",
            "indexing is in progress",
        ];
        const PRUNED: &[&str] = &["pruned", "missing trie node", "history unavailable"];

        let message = self.message();
        let lower = message.to_lowercase();
        let says = |wordings: &[&str]| wordings.iter().any(|wording| lower.contains(wording));
        let cause = if says(RATE_LIMITED) || self.0["code"] == 429 {
            let seconds = self.0["data"]["rate"]["backoff_seconds"].as_u64();
            Cause::RateLimited(seconds.map(Duration::from_secs))
        } else if says(LAGGING) {
            Cause::Lagging
        } else if says(PRUNED) {
            Cause::Pruned
        } else {
            Cause::Refused
        };
        Failure { cause, message }
    }
}
