//! `query` and `status`, which only read.

use std::process::ExitCode;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use chainwake_api::{Api, Limits, Request};
use chainwake_store::{ChainStatus, Reader};
use indicatif::HumanDuration;
use serde_json::json;

use super::print;
use crate::ProjectFiles;
use crate::terminal::{speed, summary};

/// An indexer that runs writes its status more often than this.
const SILENCE_WHEN_STOPPED: Duration = Duration::from_secs(15);

pub(super) async fn query(files: &ProjectFiles, query: String, variables: Option<&str>) -> Result<ExitCode> {
    let variables =
        variables.map(serde_json::from_str).transpose().context("--variables is not a JSON object")?;
    let api = Api::new(files.database()?, Limits::default());
    api.connect().await?;
    match api.execute(&Request { query, variables, operation_name: None }).await {
        Ok(response) => print(response).map(|()| ExitCode::SUCCESS),
        Err(error) => print(error.to_json()).map(|()| ExitCode::FAILURE),
    }
}

pub(super) async fn status(files: &ProjectFiles, as_json: bool) -> Result<()> {
    let reader = Reader::open(&files.database()?, Limits::default().statement_time).await?;
    let chains = reader.snapshot(usize::MAX).await?.chains().await?;
    if !as_json {
        return chains.iter().try_for_each(|chain| print(describe(chain)));
    }
    let with_lag = |chain: &ChainStatus| {
        let mut fields = json!(chain);
        fields["lag"] = json!(chain.lag());
        fields
    };
    print(serde_json::to_string_pretty(
        &json!({ "chains": chains.iter().map(with_lag).collect::<Vec<_>>() }),
    )?)
}

fn describe(chain: &ChainStatus) -> String {
    let number = |number: Option<u64>| number.map_or("none".into(), |number| number.to_string());
    let age =
        (SystemTime::UNIX_EPOCH + Duration::from_millis(chain.updated_at)).elapsed().unwrap_or_default();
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
                HumanDuration(age),
                if age > SILENCE_WHEN_STOPPED { "; no indexer seems to run" } else { "" }
            ),
        ),
        ("problem", chain.problem.clone().unwrap_or("none".into())),
    ];
    lines.iter().fold(format!("{}: {}", chain.name, summary(chain)), |text, (label, value)| {
        format!("{text}\n  {label:<10} {value}")
    })
}
