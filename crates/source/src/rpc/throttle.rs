//! How hard one endpoint may be pushed.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::lock;

const FIRST_CONCURRENCY: f64 = 8.0;
const MAX_CONCURRENCY: f64 = 64.0;
/// A node that asks for a longer pause is asked again after this.
const MAX_PAUSE: Duration = Duration::from_secs(300);

/// Admits more requests at once while they succeed, and half as many when the node pushes back.
pub(super) struct Throttle {
    state: Mutex<State>,
    released: Notify,
    /// The least time between two calls, from the user's rate limit.
    spacing: Duration,
}

struct State {
    in_flight: usize,
    limit: f64,
    has_pushed_back: bool,
    not_before: Instant,
}

pub(super) struct Permit<'a>(&'a Throttle);

impl Throttle {
    pub(super) fn new(calls_per_second: Option<f64>) -> Self {
        let state = State {
            in_flight: 0,
            limit: FIRST_CONCURRENCY,
            has_pushed_back: false,
            not_before: Instant::now(),
        };
        let spacing = calls_per_second.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
        Self { state: Mutex::new(state), released: Notify::new(), spacing }
    }

    /// Waits until a request of this many calls may go.
    pub(super) async fn admit(&self, calls: usize) -> Permit<'_> {
        loop {
            let mut released = pin!(self.released.notified());
            released.as_mut().enable();
            let (now, not_before) = {
                let (now, mut state) = (Instant::now(), lock(&self.state));
                if now >= state.not_before && (state.in_flight as f64) < state.limit.floor() {
                    state.in_flight += 1;
                    state.not_before = now + self.spacing * calls as u32;
                    return Permit(self);
                }
                (now, state.not_before)
            };
            if now < not_before { sleep_until(not_before).await } else { released.await }
        }
    }

    pub(super) fn speed_up(&self) {
        let mut state = lock(&self.state);
        let step = if state.has_pushed_back { 1.0 / state.limit } else { 1.0 };
        state.limit = (state.limit + step).min(MAX_CONCURRENCY);
    }

    pub(super) fn slow_down(&self, pause: Duration) {
        let (now, mut state) = (Instant::now(), lock(&self.state));
        // Requests that were sent together fail together, and count once.
        if now >= state.not_before || !self.spacing.is_zero() {
            state.limit = (state.limit.min(state.in_flight as f64 + 1.0) / 2.0).max(1.0);
        }
        state.has_pushed_back = true;
        state.not_before = state.not_before.max(now + pause.min(MAX_PAUSE));
    }

    /// When a pause ends, and how much of the endpoint is in use.
    pub(super) fn load(&self) -> (Instant, f64) {
        let state = lock(&self.state);
        (state.not_before, state.in_flight as f64 / state.limit)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).in_flight -= 1;
        self.0.released.notify_waiters();
    }
}
