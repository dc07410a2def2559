//! The results and the targets, as Markdown.

use clap::ValueEnum;

use crate::indexer::{Indexer, Run, Store};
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
        let workload = self.workload.to_possible_value().expect("every workload has a name");
        let indexer = match self.indexer {
            Indexer::Chainwake => "chainwake",
            Indexer::Envio => "Envio",
        };
        format!("`{}`, {indexer} on {}", workload.get_name(), self.store.name())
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
    println!("Medians of {} runs; memory is the highest of them.\n", rows[0].runs.len());
    println!(
        "| Run | Events | Seconds | Events/s | Peak RSS | RPC calls |\n| --- | --: | --: | --: | --: | --: |"
    );
    for row in rows {
        println!(
            "| {} | {} | {:.2} | {} | {} MB | {} |",
            row.label(),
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
    let rate_over = |workload, indexer, store| {
        let other =
            rows.iter().find(|it| (it.workload, it.indexer, it.store) == (workload, indexer, store))?;
        Some(row.rate() / other.rate())
    };
    let line = |figure: String, target: &str, met: bool| {
        let has_target = row.store == Store::Postgres && row.workload != Workload::NoTimestamps;
        let (target, verdict) =
            if has_target { (target, if met { "yes" } else { "**no**" }) } else { ("none", "") };
        println!("| {} | {figure} | {target} | {verdict} |", row.label());
    };
    let memory = |limit: f64| {
        let peak = row.peak_megabytes();
        line(format!("{peak:.0} MB"), &format!("at most {limit} MB"), peak <= limit);
    };
    if let Some(ratio) = rate_over(row.workload, Indexer::Envio, Store::Postgres) {
        line(format!("{ratio:.2}x Envio's rate"), "at least 3x", ratio >= 3.0);
    }
    match row.workload {
        Workload::Balances => memory(200.0),
        Workload::Large => {
            memory(300.0);
            if let Some(ratio) = rate_over(Workload::Balances, row.indexer, row.store) {
                line(
                    format!("{:.0}% of its rate on `balances`", ratio * 100.0),
                    "at least 70%",
                    ratio >= 0.7,
                );
            }
        }
        Workload::NoTimestamps | Workload::SlowNode => {}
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
