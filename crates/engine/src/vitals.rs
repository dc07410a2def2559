//! Keeps the figures for the status page and the metrics.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use chainwake_source::Health;
use chainwake_store::{ChainStatus, EndpointVitals, Reorg, Stage};

const SAMPLE_INTERVAL: Duration = Duration::from_secs(5);
const SAMPLES: usize = 60;
const RECENT_REORGS: usize = 10;

pub(crate) struct Stopwatch {
    started: Instant,
    /// The loop's own pauses, at the head and behind it.
    paused: [Duration; 2],
    /// When the bottleneck was last judged, and the seconds of each stage by then.
    sample: (Instant, [f64; 4]),
    bottleneck: Stage,
}

impl Stopwatch {
    pub(crate) fn start() -> Self {
        let started = Instant::now();
        Self { started, paused: Default::default(), sample: (started, [0.0; 4]), bottleneck: Stage::Idle }
    }

    pub(crate) fn add_pause(&mut self, pause: Duration, is_behind: bool) {
        self.paused[usize::from(is_behind)] += pause;
    }

    /// Whatever time is not spent waiting is the handlers'.
    pub(crate) fn note<'a>(
        &mut self,
        calls: Duration,
        database: Duration,
        chains: impl Iterator<Item = (&'a mut ChainStatus, &'a Health)>,
    ) {
        let [idle, node] = [self.paused[0], self.paused[1] + calls];
        let seconds = [idle, node, self.started.elapsed().saturating_sub(idle + node + database), database]
            .map(|time| time.as_secs_f64());
        let is_sampled = self.sample.0.elapsed() >= SAMPLE_INTERVAL;
        if is_sampled {
            let (_, before) = std::mem::replace(&mut self.sample, (Instant::now(), seconds));
            let lately = |stage: &Stage| ((seconds[*stage as usize] - before[*stage as usize]) * 1e3) as u64;
            self.bottleneck = Stage::ALL.into_iter().max_by_key(lately).unwrap_or_default();
        }
        for (status, health) in chains {
            let (vitals, time) = (&mut status.vitals, status.updated_at);
            (vitals.seconds, vitals.bottleneck, vitals.repairs) =
                (seconds, self.bottleneck, health.repairs());
            vitals.speeds.extend(
                is_sampled.then_some(
                    [status.blocks_per_second, status.events_per_second]
                        .map(|speed| (speed * 10.0).round() as f32 / 10.0),
                ),
            );
            for heights in health.take_reorgs() {
                vitals.reorgs += 1;
                vitals.recent_reorgs.push(Reorg { first: *heights.start(), last: *heights.end(), time });
            }
            vitals.speeds.drain(..vitals.speeds.len().saturating_sub(SAMPLES));
            vitals.recent_reorgs.drain(..vitals.recent_reorgs.len().saturating_sub(RECENT_REORGS));
            let endpoints = health.endpoints().iter().map(|(origin, traffic)| EndpointVitals {
                origin: origin.clone(),
                calls: traffic.calls.load(Relaxed),
                errors: traffic.errors.load(Relaxed),
                is_failing: traffic.is_failing.load(Relaxed),
            });
            vitals.endpoints = endpoints.collect();
        }
    }
}
