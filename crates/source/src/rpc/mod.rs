//! JSON-RPC over HTTP and WebSocket, to endpoints that throttle, lag, hang and lie about why.

mod endpoint;
mod failure;
mod http;
mod pool;
mod throttle;
mod url;
mod websocket;

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

#[cfg(feature = "fuzzing")]
pub(crate) use self::endpoint::results_in;
pub(crate) use self::endpoint::{Call, Endpoint, MAX_REPLY_BYTES};
pub(crate) use self::failure::{Cause, Failure};
pub(crate) use self::pool::{Member, Pool};
pub use self::url::RpcUrl;

/// How long a source waits for things.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Between two looks at the head, unless a WebSocket announces a block sooner.
    pub poll: Duration,
    /// For a search of logs or a batch. Other requests get a third of it.
    pub request: Duration,
    /// After a first failure. It doubles with each one more, up to 64 times this.
    pub backoff: Duration,
    /// Until a head that stays below what was indexed is taken for a shorter chain, and not for lag.
    /// One endpoint's word that a final block is gone waits as long for another's.
    pub lower_head: Duration,
    /// Until a head that does not move is shown as a problem.
    pub frozen_head: Duration,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            poll: Duration::from_secs(1),
            request: Duration::from_secs(30),
            backoff: Duration::from_millis(100),
            lower_head: Duration::from_secs(60),
            frozen_head: Duration::from_secs(600),
        }
    }
}

impl Timing {
    /// With jitter, so that requests which failed together do not return together.
    pub(crate) fn backoff_after(&self, failures: u32) -> Duration {
        (self.backoff * (1 << failures.saturating_sub(1).min(6))).mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

/// These locks guard counters, which stay usable whatever happened to their last holder.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
