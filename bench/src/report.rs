//! The results and the targets, as Markdown.

use crate::indexer::{Indexer, Run};
use crate::setup::Store;
use crate::workload::Workload;

/// The runs of one indexer on one workload and store.
pub(crate) struct Row {
    pub(crate) workload: Workload,
    pub(crate) indexer: Indexer,
    pub(crate) store: Store,
    pub(crate) runs: Vec<Run>,
}

impl Row {
    pub(crate) fn label(&self) -> String {
        format!("`{}`, {} on {}", self.workload.name(), self.indexer.name(), self.store.name())
    }

    fn median(&self, figure: impl Fn(&Run) -> f64) -> f64 {
        let mut values: Vec<_> = self.runs.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
    }

    fn rate(&self) -> f64 {
        self.runs[0].events as f64 / self.median(|run| run.seconds)
    }

    /// The highest of all runs, since the targets are ceilings.
    fn peak_megabytes(&self) -> f64 {
        self.runs.iter().map(|run| run.peak_megabytes).fold(0.0, f64::max)
    }
}

pub(crate) fn print(rows: &[Row]) {
    println!("Times are medians, and memory is the highest of all runs.\n");
    println!(
        "| Run | Runs | Events | Seconds | Events/s | Peak RSS | RPC calls |\n| --- | --: | --: | --: | --: | --: | --: |"
    );
    for row in rows {
        println!(
            "| {} | {} | {} | {:.2} | {} | {} MB | {} |",
            row.label(),
            row.runs.len(),
            grouped(row.runs[0].events as f64),
            row.median(|run| run.seconds),
            grouped(row.rate()),
            grouped(row.peak_megabytes()),
            grouped(row.median(|run| run.rpc_calls as f64)),
        );
    }
    let mut ours = rows.iter().filter(|row| row.indexer == Indexer::Chainwake).peekable();
    if ours.peek().is_some() {
        println!("\n| Run | Figure | Target | Met |\n| --- | --- | --- | --- |");
        ours.for_each(|row| print_targets(row, rows));
    }
}

/// A ratio is printed only if both of its sides ran. Targets are set for PostgreSQL alone.
fn print_targets(row: &Row, rows: &[Row]) {
    let find = |workload, indexer, store| {
        rows.iter().find(|it| (it.workload, it.indexer, it.store) == (workload, indexer, store))
    };
    let line = |figure: String, target: String, met: bool| {
        let (target, verdict) = if row.store == Store::Postgres {
            (&*target, if met { "yes" } else { "**no**" })
        } else {
            ("none", "")
        };
        println!("| {} | {figure} | {target} | {verdict} |", row.label());
    };
    let (times_envio, megabytes, share_of_balances) = match row.workload {
        Workload::Balances => (Some(5.0), Some(200.0), None),
        Workload::NoTimestamps => (Some(4.0), None, None),
        Workload::SlowNode => (Some(3.0), None, None),
        Workload::Large => (None, Some(300.0), Some(70.0)),
        Workload::ManyAccounts => (None, Some(400.0), Some(50.0)),
        Workload::Factory | Workload::Calls | Workload::Snapshots => (Some(2.0), None, None),
        Workload::Sparse => (None, None, None),
    };
    let envio = find(row.workload, Indexer::Envio, Store::Postgres);
    if let Some((envio, least)) = envio.zip(times_envio) {
        let ratio = row.rate() / envio.rate();
        line(format!("{ratio:.2}x Envio's rate"), format!("at least {least}x"), ratio >= least);
    }
    let calls = |row: &Row| row.median(|run| run.rpc_calls as f64);
    let peers = rows.iter().filter(|it| it.workload == row.workload && it.indexer != Indexer::Chainwake);
    if let Some(theirs) = peers.map(calls).reduce(f64::min).filter(|_| row.workload == Workload::Sparse) {
        line(
            format!("{} RPC calls", calls(row)),
            format!("at most the best peer's {theirs}"),
            calls(row) <= theirs,
        );
    }
    if let Some(most) = megabytes {
        line(
            format!("{:.0} MB", row.peak_megabytes()),
            format!("at most {most} MB"),
            row.peak_megabytes() <= most,
        );
    }
    if let Some((balances, least)) = find(Workload::Balances, row.indexer, row.store).zip(share_of_balances) {
        let share = 100.0 * row.rate() / balances.rate();
        line(format!("{share:.0}% of its rate on `balances`"), format!("at least {least}%"), share >= least);
    }
}

/// A whole number with commas between its thousands.
fn grouped(number: f64) -> String {
    let mut text = format!("{number:.0}");
    for position in (1..text.len()).rev().skip(2).step_by(3) {
        text.insert(position, ',');
    }
    text
}
