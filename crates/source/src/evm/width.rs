//! How many blocks to search in one request to one endpoint.

use std::ops::RangeInclusive;

/// Replies of this size keep the pipeline flowing in little memory, and are under common caps.
pub(super) const TARGET_LOGS: u64 = 4000;
const FIRST_WIDTH: u64 = 100;
const MAX_GROWTH: u64 = 8;
const FIRST_PATIENCE: u32 = 8;
const THROTTLES_BEFORE_NARROWING: u32 = 3;
const MAX_PATIENCE: u32 = 1024;

/// Follows the density of logs, under a ceiling that refusals lower.
///
/// A refusal may be a cap on blocks, which lasts, or on results, which passes with the dense
/// stretch, and the wording cannot be trusted to say which. So the ceiling is tested again after
/// some successes, and twice as seldom each time that it holds.
pub(super) struct Width {
    next: u64,
    ceiling: u64,
    successes: u32,
    patience: u32,
    /// Searches in a row that ended in a rate limit.
    throttles: u32,
    /// The ceiling to return to if the higher one under test is refused.
    proven_ceiling: Option<u64>,
}

impl Default for Width {
    fn default() -> Self {
        Self {
            next: FIRST_WIDTH,
            ceiling: u64::MAX,
            successes: 0,
            patience: FIRST_PATIENCE,
            throttles: 0,
            proven_ceiling: None,
        }
    }
}

impl Width {
    /// The start of `range` that fits in one request.
    pub(super) fn cut(&self, range: &RangeInclusive<u64>) -> RangeInclusive<u64> {
        *range.start()..=(*range.end()).min(range.start().saturating_add(self.next - 1))
    }

    /// Says whether the width is still growing fast, in which case parallel requests would be wasted.
    pub(super) fn succeeded(&mut self, range: &RangeInclusive<u64>, logs: usize) -> bool {
        let width = span(range);
        self.throttles = 0;
        if width >= self.ceiling {
            self.successes += 1;
            if self.proven_ceiling.is_some() {
                self.patience = FIRST_PATIENCE;
            }
            if self.proven_ceiling.is_some() || self.successes >= self.patience {
                (self.proven_ceiling, self.successes) = (Some(self.ceiling), 0);
                self.ceiling = self.ceiling.saturating_mul(2);
            }
        }
        let ideal = width.saturating_mul(TARGET_LOGS).checked_div(logs as u64).unwrap_or(u64::MAX);
        let before = self.next;
        // A short remainder says nothing against the present width, unless it was too dense.
        let reach = width.saturating_mul(MAX_GROWTH).max(before);
        self.next = ideal.min(reach).clamp(1, self.ceiling);
        self.next / 4 >= before
    }

    /// A rate limit says nothing about the width, unless it never ends: then it may be a cap in such words.
    pub(super) fn throttled(&mut self, range: &RangeInclusive<u64>) {
        self.throttles += 1;
        if self.throttles >= THROTTLES_BEFORE_NARROWING {
            self.refused(range, "");
        }
    }

    pub(super) fn refused(&mut self, range: &RangeInclusive<u64>, message: &str) {
        let width = span(range);
        if width > self.ceiling {
            return;
        }
        let proven = self.proven_ceiling.take().filter(|proven| *proven < width);
        if proven.is_some() {
            self.patience = (2 * self.patience).min(MAX_PATIENCE);
        }
        self.ceiling = hinted_width(range, message).or(proven).unwrap_or(width / 2).max(1);
        (self.next, self.successes) = (self.next.min(self.ceiling), 0);
    }
}

pub(super) fn span(range: &RangeInclusive<u64>) -> u64 {
    range.end() - range.start() + 1
}

/// A narrower width that the refusal names: a range from our first block, or a number of blocks.
/// A wrong guess only costs a request.
fn hinted_width(range: &RangeInclusive<u64>, message: &str) -> Option<u64> {
    let message = message.to_lowercase();
    let words = message.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != ',');
    let number = |word: &str| match word.trim_matches(',') {
        hex if hex.starts_with("0x") => u64::from_str_radix(&hex[2..], 16).ok(),
        decimal => decimal.replace(',', "").parse().ok(),
    };
    let numbers: Vec<u64> = words.filter_map(number).collect();
    let suggested = numbers
        .windows(2)
        .find(|pair| pair[0] == *range.start() && (pair[0]..*range.end()).contains(&pair[1]));
    let is_about_blocks =
        (message.contains("block") || message.contains("range")) && !message.contains("results");
    // The refused width may be echoed, also one short, as the distance between its ends.
    let is_cap = |number: &u64| {
        (1..span(range) - 1).contains(number) && number != range.start() && number != range.end()
    };
    let cap = numbers.iter().copied().filter(is_cap).max();
    suggested.map(|pair| pair[1] - pair[0] + 1).or(cap.filter(|_| is_about_blocks))
}
