//! `query` and `status`, which only read.

use std::process::ExitCode;

use anyhow::{Context, Result};
use chainwake_api::{Access, Api, Request, Settings};
use chainwake_engine::SinkStatus;
use chainwake_store::{Book, ChainStatus, Ids, Reader};
use indicatif::HumanDuration;
use serde_json::json;

use super::print;
use crate::ProjectFiles;
use crate::terminal::{speed, summary};

const SHOWN_SKIPS: usize = 20;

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
    let database = files.database()?;
    let reader = Reader::open(&database, Default::default()).await?;
    let mut snapshot = reader.snapshot(usize::MAX).await?;
    let (chains, rebuild) = (snapshot.chains().await?, snapshot.rebuilding_chains().await?);
    let skipped = snapshot.records(Book::Skipped, &Ids::starting(""), SHOWN_SKIPS).await?;
    let skipped: Vec<_> = skipped.into_iter().map(|(_, error)| error).collect();
    let sinks = SinkStatus::read(&database, &mut snapshot).await?;
    if !as_json {
        let rebuild = rebuild.iter().map(|chain| format!("rebuild of {}", describe(chain)));
        let skipped = skipped.iter().map(|error| format!("skipped: {error}"));
        return chains
            .iter()
            .map(describe)
            .chain(rebuild)
            .chain(sinks.iter().map(describe_sink))
            .chain(skipped)
            .try_for_each(print);
    }
    let to_json = |chain: &ChainStatus| {
        let mut fields = json!(chain);
        (fields["lag"], fields["ready"]) = (json!(chain.lag()), json!(chain.is_ready()));
        fields
    };
    let [chains, rebuild] = [chains, rebuild].map(|chains| chains.iter().map(to_json).collect::<Vec<_>>());
    print(serde_json::to_string_pretty(
        &json!({ "chains": chains, "rebuild": rebuild, "sinks": sinks, "skipped": skipped }),
    )?)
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
