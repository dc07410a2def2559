//! Logs and progress on standard error: bars on a terminal, plain lines elsewhere.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use chainwake_engine::Progress;
use chainwake_store::ChainStatus;
use indicatif::{HumanCount, HumanDuration, MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::sync::watch;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::cli::LogFormat;

const BAR_INTERVAL: Duration = Duration::from_millis(200);
const LINE_INTERVAL: Duration = Duration::from_secs(5);
const BAR_TEMPLATE: &str = "{prefix} [{bar:20}] {percent:>3}% {wide_msg}";

#[derive(Clone)]
pub(crate) struct Terminal {
    bars: MultiProgress,
    format: LogFormat,
}

/// Log lines go above the bars.
impl Write for Terminal {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        // A closed standard error is no reason to stop indexing.
        let _ = self.bars.suspend(|| io::stderr().write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Terminal {
    pub(crate) fn start(format: LogFormat) -> Self {
        let target = if format == LogFormat::Json {
            ProgressDrawTarget::hidden()
        } else {
            ProgressDrawTarget::stderr()
        };
        let terminal = Self { bars: MultiProgress::with_draw_target(target), format };
        let level = std::env::var("CHAINWAKE_LOG")
            .ok()
            .and_then(|level| level.parse().ok())
            .unwrap_or(LevelFilter::INFO);
        // Only our own lines, since libraries log whole URLs.
        let ours = Targets::new().with_target("chainwake", level).with_target("handlers", level);
        let writer = terminal.clone();
        let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(move || writer.clone());
        match io::stderr().is_terminal() {
            _ if format == LogFormat::Json => {
                tracing_subscriber::registry().with(lines.json().flatten_event(true)).with(ours).init()
            }
            true => tracing_subscriber::registry().with(lines.without_time()).with(ours).init(),
            false => tracing_subscriber::registry().with(lines).with(ours).init(),
        }
        terminal
    }

    pub(crate) fn print_error(&self, error: &anyhow::Error) {
        if self.format == LogFormat::Json {
            return tracing::error!("{error:#}");
        }
        let _ = self.clone().write_all(format!("error: {error:#}\n").as_bytes());
    }

    /// Shows progress until the future is dropped.
    pub(crate) async fn show(&self, progress: watch::Receiver<Progress>) {
        let (mut bars, mut logged) = (Vec::new(), Progress::default());
        let mut next_line = tokio::time::Instant::now() + LINE_INTERVAL;
        loop {
            tokio::time::sleep(BAR_INTERVAL).await;
            let now = progress.borrow().clone();
            if now.is_ready && !logged.is_ready {
                tracing::info!("caught up");
                now.chains.iter().for_each(warn_if_empty);
            }
            logged.is_ready = now.is_ready;
            if !self.bars.is_hidden() {
                bars.resize_with(now.chains.len(), || self.add_bar());
                bars.iter().zip(&now.chains).for_each(|(bar, chain)| draw(bar, chain));
            } else if next_line.elapsed() > Duration::ZERO {
                let has_moved = |chain: &&ChainStatus| {
                    !logged.chains.iter().any(|old| (&old.name, old.height) == (&chain.name, chain.height))
                };
                now.chains
                    .iter()
                    .filter(has_moved)
                    .for_each(|chain| tracing::info!("{}: {}", chain.name, describe(chain)));
                (logged, next_line) = (now, tokio::time::Instant::now() + LINE_INTERVAL);
            }
        }
    }

    fn add_bar(&self) -> ProgressBar {
        let style =
            ProgressStyle::with_template(BAR_TEMPLATE).expect("the template is valid").progress_chars("=> ");
        self.bars.add(ProgressBar::new(1).with_style(style))
    }
}

pub(crate) fn warn_if_empty(chain: &ChainStatus) {
    if chain.caught_up && chain.counts.logs == 0 {
        tracing::warn!(
            "{}: no event was found so far; if there should be one, check `address`, `abi` and `start`",
            chain.name
        );
    }
}

fn draw(bar: &ProgressBar, chain: &ChainStatus) {
    bar.set_prefix(chain.name.clone());
    bar.set_length((chain.blocks_done() + chain.lag().unwrap_or(1)).max(1));
    bar.set_position(chain.blocks_done());
    bar.set_message(describe(chain));
}

/// Where a chain stands, and while it is behind, how fast it goes. What matters most comes first.
fn describe(chain: &ChainStatus) -> String {
    let Some(lag) = chain.lag().filter(|lag| *lag > 0 && !chain.caught_up && chain.blocks_per_second > 0.0)
    else {
        return summary(chain);
    };
    let left = HumanDuration(Duration::from_secs((lag as f64 / chain.blocks_per_second).min(1e9) as u64));
    format!("{}, {left:#} left, {}", speed(chain), summary(chain))
}

pub(crate) fn speed(chain: &ChainStatus) -> String {
    format!(
        "{} blocks/s, {} events/s",
        HumanCount(chain.blocks_per_second as u64),
        HumanCount(chain.events_per_second as u64)
    )
}

pub(crate) fn summary(chain: &ChainStatus) -> String {
    let Some(height) = chain.height else { return format!("waiting for block {}", chain.start) };
    let of =
        chain.lag().filter(|lag| *lag > 0).map_or_else(String::new, |lag| format!(" of {}", height + lag));
    let faults =
        [(chain.counts.undecodable, "undecodable logs"), (chain.counts.skipped, "skipped after an error")];
    let faults = faults
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {} {what}", HumanCount(*count)));
    format!("block {height}{of}, {} events{}", HumanCount(chain.counts.events), faults.collect::<String>())
}
