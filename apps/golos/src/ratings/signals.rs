//! A heuristic for whether an account is a bot. Its accuracy has not been measured.

use serde::Serialize;

use crate::model::Account;

/// With fewer actions or votes, a signal says nothing.
const LEAST_ACTIONS: i32 = 100;
const LEAST_VOTES: i32 = 20;
const SLEEP_HOURS: usize = 5;

#[derive(Clone, Copy, Serialize)]
pub(crate) struct Signal {
    /// From 0 to 1.
    share: f32,
    fires: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Signals {
    /// The share of actions that kept the pace of the one before.
    regular_timing: Signal,
    /// The share of actions in its quietest five hours of the day. Without any rest it is 21%.
    no_sleep: Signal,
    /// The share of votes that came before anyone could have read the post.
    instant_votes: Signal,
}

impl Signals {
    pub(crate) fn of(account: &Account) -> Self {
        let signal = |part: i32, whole: i32, is_enough: bool, threshold: f32| {
            let share = part as f32 / whole.max(1) as f32;
            Signal { share, fires: is_enough && share >= threshold }
        };
        let actions_from = |first: usize, hours: usize| {
            account.hours.iter().cycle().skip(first).take(hours).map(|count| i32::from(*count)).sum()
        };
        let (quietest, is_busy) =
            ((0..24).map(|first| actions_from(first, SLEEP_HOURS)).min(), account.actions >= LEAST_ACTIONS);
        Self {
            regular_timing: signal(account.steady_actions, account.actions, is_busy, 0.5),
            no_sleep: signal(quietest.unwrap_or(0), actions_from(0, 24), is_busy, 0.1),
            instant_votes: signal(account.instant_votes, account.votes, account.votes >= LEAST_VOTES, 0.3),
        }
    }

    /// One signal alone is too common among people.
    pub(crate) fn is_likely_a_bot(self) -> bool {
        [self.regular_timing, self.no_sleep, self.instant_votes].iter().filter(|signal| signal.fires).count()
            >= 2
    }
}
