//! Stops a handler that does not end.

use std::cell::Cell;
use std::time::{Duration, Instant};

use chainwake_engine::SharedStore;

/// What one project's handlers may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one call of a handler, not counting waits for the database.
    pub time: Duration,
    /// For all JavaScript values together.
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(30), memory_bytes: 512 << 20 }
    }
}

/// QuickJS polls it every few thousand steps, so a call that ends sooner never reads the clock.
pub(crate) struct Watchdog {
    limit: Duration,
    store: Option<SharedStore>,
    /// The first poll of this call, and how long the store had waited by then.
    first_poll: Cell<Option<(Instant, Duration)>>,
    pub(crate) has_fired: Cell<bool>,
}

impl Watchdog {
    pub(crate) fn new(limit: Duration, store: Option<SharedStore>) -> Self {
        Self { limit, store, first_poll: Cell::new(None), has_fired: Cell::new(false) }
    }

    pub(crate) fn start_call(&self) {
        self.first_poll.set(None);
    }

    /// Whether to stop the running code.
    pub(crate) fn poll(&self) -> bool {
        let waited = self.store.as_ref().map_or(Duration::ZERO, |store| store.borrow().waited());
        let (started, waited_before) = self.first_poll.get().unwrap_or_else(|| (Instant::now(), waited));
        self.first_poll.set(Some((started, waited_before)));
        self.has_fired.set(self.has_fired.get() || started.elapsed() > self.limit + (waited - waited_before));
        self.has_fired.get()
    }
}
