//! Stops a handler that does not end.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use chainwake_engine::Context;

/// What one project's handlers may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// For one call of a handler, not counting waits for the database and the nodes.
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
    pub(crate) limit: Duration,
    context: Option<Rc<Context>>,
    /// The first poll of this call, and how long handlers had waited by then.
    first_poll: Cell<Option<(Instant, Duration)>>,
    pub(crate) has_fired: Cell<bool>,
}

impl Watchdog {
    pub(crate) fn new(limit: Duration, context: Option<Rc<Context>>) -> Self {
        Self { limit, context, first_poll: Cell::new(None), has_fired: Cell::new(false) }
    }

    pub(crate) fn start_call(&self) {
        self.first_poll.set(None);
    }

    /// Whether to stop the running code.
    pub(crate) fn poll(&self) -> bool {
        if self.context.as_ref().is_some_and(|context| context.is_interrupted()) {
            return true;
        }
        let waited = self.context.as_ref().map_or(Duration::ZERO, |context| context.waited());
        let (started, waited_before) = self.first_poll.get().unwrap_or_else(|| (Instant::now(), waited));
        self.first_poll.set(Some((started, waited_before)));
        self.has_fired.set(self.has_fired.get() || started.elapsed() > self.limit + (waited - waited_before));
        self.has_fired.get()
    }
}
