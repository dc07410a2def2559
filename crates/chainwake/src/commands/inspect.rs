//! `query` and `status`, which only read.

use std::process::ExitCode;

use anyhow::{Context, Result};
use chainwake_api::{Access, Api, Request, Settings};
use chainwake_store::{ChainStatus, SinkStatus};
use indicatif::HumanDuration;

use super::print;
use crate::ProjectFiles;
use crate::terminal::{speed, summary};

pub(super) async fn query(files: &ProjectFiles, query: String, variables: Option<&str>) -> Result<ExitCode> {
    let variables =
        variables.map(serde_json::from_str).transpose().context("--variables is not a JSON object")?;
    let api = Api::new(
        files.database()?,
        Settings { reception: files.reception().unwrap_or_default(), ..Settings::default() },
    );
    // With the database's own words, which a response would leave out.
    api.chains().await?;
    match api.execute(&Request { query, variables, ..Request::default() }, Access::Full).await {
        Ok(response) => print(response).map(|()| ExitCode::SUCCESS),
        Err(error) => print(error.to_json()).map(|()| ExitCode::FAILURE),
    }
}

pub(super) async fn status(files: &ProjectFiles, as_json: bool) -> Result<()> {
    let report = Api::new(files.database()?, Settings::default()).report().await?;
    if as_json {
        return print(serde_json::to_string_pretty(&report.to_json(Access::Full))?);
    }
    let rebuild = report.rebuild.iter().map(|chain| format!("rebuild of {}", describe(chain)));
    let (sinks, skipped) = (
        report.sinks.iter().map(describe_sink),
        report.skipped.iter().map(|error| format!("skipped: {error}")),
    );
    report.chains.iter().map(describe).chain(rebuild).chain(sinks).chain(skipped).try_for_each(print)
}

fn describe_sink(SinkStatus { topic, backlog, problem }: &SinkStatus) -> String {
    format!(
        "sink {topic}: {backlog} messages wait\n  {:<10} {}",
        "problem",
        problem.as_deref().unwrap_or("none")
    )
}

fn describe(chain: &ChainStatus) -> String {
    let number = |number: Option<u64>| number.map_or("none".into(), |number| number.to_string());
    let lines = [
        ("chain id", number(chain.id)),
        ("finalized", number(chain.finalized_height)),
        ("head", number(chain.head)),
        ("lag", chain.lag().map_or("unknown".into(), |lag| format!("{lag} blocks"))),
        ("speed", speed(chain)),
        ("mostly", format!("{:?}", chain.vitals.bottleneck).to_lowercase()),
        (
            "updated",
            format!(
                "{} ago{}",
                HumanDuration(chain.age()),
                if !chain.is_fresh() { "; no indexer seems to run" } else { "" }
            ),
        ),
        ("problem", chain.problem.clone().unwrap_or("none".into())),
    ];
    lines.iter().fold(format!("{}: {}", chain.name, summary(chain)), |text, (label, value)| {
        format!("{text}\n  {label:<10} {value}")
    })
}
