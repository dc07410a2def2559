//! `reset`.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};

use super::print;
use crate::ProjectFiles;

pub(super) async fn reset(files: &ProjectFiles, is_confirmed: bool) -> Result<()> {
    let database = files.database()?;
    if !is_confirmed {
        ensure!(
            io::stdin().is_terminal(),
            "`reset` drops chainwake's tables in {database}; pass --yes to confirm"
        );
        eprint!("Drop chainwake's tables in {database}? [y/N] ");
        let answer = io::stdin().lines().next().transpose()?.unwrap_or_default();
        ensure!(["y", "yes"].contains(&&*answer.trim().to_lowercase()), "nothing was dropped");
    }
    match chainwake_store::reset(&database).await? {
        tables if tables.is_empty() => print("There was nothing to drop."),
        tables => print(format!("Dropped {}.", tables.join(", "))),
    }
}
