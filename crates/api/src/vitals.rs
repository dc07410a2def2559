//! How the indexer is doing, read from the database so that every replica can tell: as JSON, and for Prometheus.

use std::fmt::{Display, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use chainwake_store::{Book, ChainStatus, Ids, SinkStatus, Stage, StoreError};
use serde_json::{Value as Json, json};

use crate::{Access, Api};

/// Anyone may ask, and counting a backlog is not free.
const FRESH_FOR: Duration = Duration::from_millis(500);
const SHOWN_SKIPS: usize = 20;

/// All that `status` shows.
pub struct Report {
    /// Each chain.
    pub chains: Vec<ChainStatus>,
    /// Each chain in the rebuild that is under way.
    pub rebuild: Vec<ChainStatus>,
    /// Each sink.
    pub sinks: Vec<SinkStatus>,
    /// The errors of the first events that were skipped.
    pub skipped: Vec<String>,
    /// How many submissions are not final.
    pub open_submissions: u64,
}

impl Api {
    /// How things stand, or stood half a second ago.
    pub async fn report(&self) -> Result<Arc<Report>, StoreError> {
        let mut last = self.report.lock().await;
        if let Some((_, report)) = last.as_ref().filter(|(read, _)| read.elapsed() < FRESH_FOR) {
            return Ok(report.clone());
        }
        let (mut snapshot, registry) =
            (self.reader().await?.snapshot(usize::MAX).await?, &self.reception().registry);
        let skipped = snapshot.records(Book::Skipped, &Ids::starting(""), SHOWN_SKIPS).await?;
        let report = Report {
            chains: snapshot.chains().await?,
            rebuild: snapshot.rebuilding_chains().await?,
            sinks: SinkStatus::read(registry.kept(), &mut snapshot).await?,
            skipped: skipped.into_iter().map(|(_, error)| error).collect(),
            open_submissions: if registry.kept().exists() { registry.count_open().await? } else { 0 },
        };
        Ok(last.insert((Instant::now(), Arc::new(report))).1.clone())
    }
}

/// Metrics in Prometheus's text format.
#[derive(Default)]
struct Exposition(String);

impl Exposition {
    /// Each sample has its labels, spelled out. A name that ends in `_total` is a counter's.
    fn add<T: Display>(&mut self, name: &str, help: &str, samples: impl IntoIterator<Item = (String, T)>) {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(self.0, "# HELP chainwake_{name} {help}\n# TYPE chainwake_{name} {kind}");
        for (labels, value) in samples {
            let _ = writeln!(self.0, "chainwake_{name}{{{labels}}} {value}");
        }
    }
}

impl Report {
    /// Errors can quote rows, so without the token they only show that they are there.
    pub fn to_json(&self, access: Access) -> Json {
        let shown = |error: &String| if access.sees(true) { json!(error) } else { json!(true) };
        let chain = |chain: &ChainStatus| {
            let mut fields = json!(chain);
            (fields["lag"], fields["ready"]) = (json!(chain.lag()), json!(chain.is_ready()));
            (fields["running"], fields["problem"]) =
                (json!(chain.is_fresh()), json!(chain.problem.as_ref().map(shown)));
            fields
        };
        let sink = |sink: &SinkStatus| json!({ "topic": sink.topic, "backlog": sink.backlog, "problem": sink.problem.as_ref().map(shown) });
        json!({
            "chains": self.chains.iter().map(chain).collect::<Json>(),
            "rebuild": self.rebuild.iter().map(chain).collect::<Json>(),
            "sinks": self.sinks.iter().map(sink).collect::<Json>(),
            "skipped": self.skipped.iter().map(shown).collect::<Json>(),
            "openSubmissions": self.open_submissions,
        })
    }

    /// The chains that the indexer is working on.
    fn working(&self) -> &[ChainStatus] {
        if self.rebuild.is_empty() { &self.chains } else { &self.rebuild }
    }
}

/// Without a report, only what this process knows by itself. Names and origins hold nothing that needs escaping.
pub(crate) fn metrics(report: Option<&Report>, subscribers: usize) -> String {
    type Figure = fn(&ChainStatus) -> Option<u64>;
    let mut out = Exposition::default();
    out.add("database_up", "Whether the tables can be read.", [(String::new(), u8::from(report.is_some()))]);
    out.add("subscribers", "Subscriptions that this process serves.", [(String::new(), subscribers)]);
    let Some(report) = report else { return out.0 };
    let mut by_chain = |chains: &[ChainStatus], name: &str, help: &str, figure: Figure| {
        out.add(
            name,
            help,
            chains.iter().filter_map(|chain| Some((format!("chain={:?}", chain.name), figure(chain)?))),
        );
    };
    let (live, working) = (&report.chains, report.working());
    by_chain(live, "height", "The last block in the tables.", |chain| chain.height);
    by_chain(live, "finalized_height", "The last block that is in them for good.", |chain| {
        chain.finalized_height
    });
    by_chain(working, "head", "The newest block that a node has shown.", |chain| chain.head);
    by_chain(live, "lag_blocks", "Blocks between the height and the head.", ChainStatus::lag);
    by_chain(live, "ready", "Whether the rows are up to date.", |chain| Some(chain.is_ready().into()));
    by_chain(working, "commit_age_seconds", "The time since an indexer last wrote.", |chain| {
        Some(chain.age().as_secs())
    });
    by_chain(live, "events", "Events in the tables.", |chain| Some(chain.counts.events));
    by_chain(live, "skipped_events", "Events whose handlers failed.", |chain| Some(chain.counts.skipped));
    by_chain(live, "undecodable_logs", "Logs that fit no event.", |chain| Some(chain.counts.undecodable));
    by_chain(working, "reorgs_total", "Reorgs that were undone.", |chain| Some(chain.vitals.reorgs));
    by_chain(working, "repairs_total", "Repairs of logs that a node had lost.", |chain| {
        Some(chain.vitals.repairs)
    });
    by_chain(&report.rebuild, "rebuild_height", "The last block of a rebuild that is under way.", |chain| {
        chain.height
    });
    let endpoints = working.iter().flat_map(|chain| {
        let labels = move |position, origin: &str| {
            format!("chain={:?},endpoint=\"{position}\",origin={origin:?}", chain.name)
        };
        chain
            .vitals
            .endpoints
            .iter()
            .zip(1..)
            .map(move |(endpoint, position)| (labels(position, &endpoint.origin), endpoint))
    });
    out.add(
        "rpc_calls_total",
        "Calls to a node.",
        endpoints.clone().map(|(labels, endpoint)| (labels, endpoint.calls)),
    );
    out.add(
        "rpc_errors_total",
        "Requests and calls that failed.",
        endpoints.map(|(labels, endpoint)| (labels, endpoint.errors)),
    );
    let stages = working.iter().take(1).flat_map(|chain| {
        Stage::ALL.map(|stage| format!("stage={}", json!(stage))).into_iter().zip(chain.vitals.seconds)
    });
    out.add("stage_seconds_total", "What the indexer has spent its time on.", stages);
    out.add(
        "sink_backlog",
        "Messages that a sink has not taken.",
        report.sinks.iter().map(|sink| (format!("topic={:?}", sink.topic), sink.backlog)),
    );
    out.add(
        "open_submissions",
        "Submissions that are not final.",
        [(String::new(), report.open_submissions)],
    );
    out.0
}
