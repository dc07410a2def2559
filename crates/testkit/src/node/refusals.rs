//! The many ways in which providers say no. A seed picks one; the last of each list are invented, so that
//! a client cannot pass by knowing them all.

use serde::Serialize;

/// A JSON-RPC error object.
#[derive(Serialize)]
pub(super) struct Refusal {
    code: i64,
    message: String,
}

impl Refusal {
    pub(super) fn new(code: i64, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(super) fn invalid_params(cause: impl std::fmt::Display) -> Self {
        Self::new(-32602, format!("invalid argument: {cause}"))
    }

    pub(super) fn range_too_wide(seed: u64, from: u64, to: u64, max: u64) -> Self {
        let (width, last) = (to - from + 1, from + max.saturating_sub(1));
        let (code, message) = match seed % 7 {
            0 => (-32602, format!("range {width} exceeds limit of {max}")),
            1 => (
                -32600,
                format!(
                    "You can make eth_getLogs requests with up to a {max} block range. Based on your \
                     parameters, this block range should work: [{from:#x}, {last:#x}]"
                ),
            ),
            2 => (-32000, format!("requested too many blocks from {from} to {to}, maximum is set to {max}")),
            3 => (-32600, "block range is too wide".into()),
            4 => (-32005, "limit exceeded".into()),
            5 => (-31999, "E_SPAN: your plan does not cover this query".into()),
            _ => (7, "Anfrage abgelehnt (Regel 4021)".into()),
        };
        Self { code, message }
    }

    /// The logs of the blocks from `from` to `last_that_fits` would have been within `max`.
    pub(super) fn too_many_results(seed: u64, from: u64, to: u64, last_that_fits: u64, max: usize) -> Self {
        let (code, message) = match seed % 6 {
            0 => (
                -32005,
                format!(
                    "query returned more than {max} results. Try with this block range \
                     [{from:#x}, {last_that_fits:#x}]."
                ),
            ),
            // This hint is the very range that was refused, as reth's has been.
            1 => (-32602, format!("query exceeds max results {max}, retry with the range {from}-{to}")),
            2 => (-32000, format!("logs matched by query exceeds limit of {max}")),
            3 => (-32008, "Response is too big".into()),
            4 => (-32099, "the bucket overflowed".into()),
            _ => (1, "upstream 3 gave up, reference 88213".into()),
        };
        Self { code, message }
    }

    pub(super) fn batch_too_large(seed: u64, size: usize, max: usize) -> Self {
        match seed % 3 {
            0 => Self::new(-32600, "batch too large"),
            1 => Self::new(-32000, format!("batch limit {max} exceeded: {size} requests given")),
            _ => Self::new(-32077, "envelope rejected by policy"),
        }
    }

    pub(super) fn rate_limited(seed: u64) -> Self {
        match seed % 4 {
            0 => Self::new(-32005, "project ID request rate exceeded"),
            1 => Self::new(429, "Your app has exceeded its compute units per second capacity."),
            2 => Self::new(-32007, "300/second request limit reached"),
            _ => Self::new(-32042, "easy there, come back in a moment"),
        }
    }
}
