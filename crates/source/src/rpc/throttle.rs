//! How hard one endpoint may be pushed.

use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Cause, Failure, lock};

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
    paused_until: Instant,
    next_turn: Instant,
}

pub(super) struct Permit<'a>(&'a Throttle);

impl Throttle {
    pub(super) fn new(calls_per_second: Option<f64>) -> Self {
        let state = State {
            in_flight: 0,
            limit: FIRST_CONCURRENCY,
            has_pushed_back: false,
            paused_until: Instant::now(),
            next_turn: Instant::now(),
        };
        let spacing = calls_per_second.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate));
        Self { state: Mutex::new(state), released: Notify::new(), spacing }
    }

    /// Waits until a request of this many calls may go. It fails if the node wants a longer pause than `patience`.
    pub(super) async fn admit(&self, calls: usize, patience: Duration) -> Result<Permit<'_>, Failure> {
        loop {
            let mut released = pin!(self.released.notified());
            released.as_mut().enable();
            let (now, not_before) = {
                let (now, mut state) = (Instant::now(), lock(&self.state));
                let (pause, not_before) = (state.paused_until - now, state.paused_until.max(state.next_turn));
                if pause > patience {
                    return Err(Failure::new(
                        Cause::RateLimited(Some(pause)),
                        format!("it asked for a pause, which ends in {pause:.0?}"),
                    ));
                }
                if now >= not_before && (state.in_flight as f64) < state.limit.floor() {
                    state.in_flight += 1;
                    state.next_turn = now + self.spacing * calls as u32;
                    return Ok(Permit(self));
                }
                (now, not_before)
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
        if now >= state.paused_until {
            state.limit = (state.limit.min(state.in_flight as f64 + 1.0) / 2.0).max(1.0);
        }
        state.has_pushed_back = true;
        state.paused_until = state.paused_until.max(now + pause.min(MAX_PAUSE));
    }

    /// When a pause ends, and how much of the endpoint is in use.
    pub(super) fn load(&self) -> (Instant, f64) {
        let state = lock(&self.state);
        (state.paused_until, state.in_flight as f64 / state.limit)
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.0.state).in_flight -= 1;
        self.0.released.notify_waiters();
    }
}
