//! `query` and `status`, which only read.

use std::process::ExitCode;

use anyhow::{Context, Result};
use chainwake_api::{Access, Api, Request, Settings};
use chainwake_store::{ChainStatus, Reader};
use indicatif::HumanDuration;
use serde_json::json;

use super::print;
use crate::ProjectFiles;
use crate::terminal::{speed, summary};

pub(super) async fn query(files: &ProjectFiles, query: String, variables: Option<&str>) -> Result<ExitCode> {
    let variables =
        variables.map(serde_json::from_str).transpose().context("--variables is not a JSON object")?;
    let api = Api::new(files.database()?, Settings::default());
    // With the database's own words, which a response would leave out.
    api.chains().await?;
    match api.execute(&Request { query, variables, ..Request::default() }, Access::Full).await {
        Ok(response) => print(response).map(|()| ExitCode::SUCCESS),
        Err(error) => print(error.to_json()).map(|()| ExitCode::FAILURE),
    }
}

pub(super) async fn status(files: &ProjectFiles, as_json: bool) -> Result<()> {
    let reader = Reader::open(&files.database()?, Default::default()).await?;
    let mut snapshot = reader.snapshot(usize::MAX).await?;
    let (chains, rebuild) = (snapshot.chains().await?, snapshot.rebuilding_chains().await?);
    if !as_json {
        let rebuild = rebuild.iter().map(|chain| format!("rebuild of {}", describe(chain)));
        return chains.iter().map(describe).chain(rebuild).try_for_each(print);
    }
    let to_json = |chain: &ChainStatus| {
        let mut fields = json!(chain);
        (fields["lag"], fields["ready"]) = (json!(chain.lag()), json!(chain.is_ready()));
        fields
    };
    let [chains, rebuild] = [chains, rebuild].map(|chains| chains.iter().map(to_json).collect::<Vec<_>>());
    print(serde_json::to_string_pretty(&json!({ "chains": chains, "rebuild": rebuild }))?)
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
