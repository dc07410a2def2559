//! `verify`: indexes the chains again into a scratch database, from their nodes alone, and compares.

mod compare;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use chainwake_engine::{Indexer, Options, Project, Until};
use chainwake_source::Chain;
use chainwake_store::{ChainStatus, Database, Reader, ReaderOptions, StoreOptions};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::compare::compare_tables;
use super::{load, on_handler_thread, print, stop_signal};
use crate::ProjectFiles;
use crate::cli::Audit;
use crate::config::WORK_FOLDER;
use crate::terminal::Terminal;

const PATIENT: ReaderOptions = ReaderOptions { statement_time: Duration::from_secs(600), connections: 1 };

struct Runner<'a> {
    until: Until,
    stop: CancellationToken,
    terminal: &'a Terminal,
}

pub(super) async fn verify(files: ProjectFiles, audit: &Audit, terminal: &Terminal) -> Result<ExitCode> {
    let runner = Runner { until: (&audit.patience).into(), stop: stop_signal()?, terminal };
    let mut project = load(&files).await?;
    project.offchain.is_passive = true;
    if let Some(chain) = project.chains.iter().find(|chain| chain.urls.is_empty()) {
        return Err(anyhow!(
            "{} has no `rpc`, and an archive proves nothing; name a node with --rpc",
            chain.name
        ));
    }
    let live = Reader::open(&project.database, PATIENT).await?;
    if audit.repair {
        project.database.check_idle().await.context("--repair needs the indexer to be stopped")?;
    }
    let work_folder = files.directory.join(WORK_FOLDER);
    fs::create_dir_all(&work_folder)?;
    let scratch = tempfile::Builder::new().prefix("verify-").tempdir_in(work_folder)?;
    let Findings { differences, node_is_suspect } = examine(&project, &live, scratch.path(), &runner).await?;
    differences.iter().try_for_each(print)?;
    if differences.is_empty() {
        print("The tables match the chain.")?;
        return Ok(ExitCode::SUCCESS);
    }
    ensure!(
        !node_is_suspect,
        "the node gave fewer logs than were indexed, so it may be the one at fault; try another with --rpc"
    );
    if !audit.repair {
        print(
            "The tables differ from the chain. `chainwake verify --repair` mends them, unless a handler reads the clock or a random number.",
        )?;
        return Ok(ExitCode::FAILURE);
    }
    for chain in &project.chains {
        let replace = |archive: &PathBuf| {
            chainwake_source::replace_archive(archive, &scratch.path().join("archive").join(&chain.name))
        };
        chain.archive.as_ref().map(replace).transpose().context("cannot replace the archive")?;
    }
    runner.index(project, true).await?;
    print("The tables are repaired.")?;
    Ok(ExitCode::SUCCESS)
}

struct Findings {
    differences: Vec<String>,
    node_is_suspect: bool,
}

async fn examine(project: &Project, live: &Reader, scratch: &Path, runner: &Runner<'_>) -> Result<Findings> {
    let database = Database::from_url("sqlite:replay.sqlite", scratch)?;
    let replay_to = async |statuses: &[ChainStatus], height: fn(&ChainStatus) -> Option<u64>| {
        let bound = |chain: &Chain| {
            let status = statuses.iter().find(|status| status.name == chain.name)?;
            Some(Chain {
                id: status.id,
                end: Some(height(status)?),
                archive: Some(scratch.join("archive").join(&chain.name)),
                ..chain.clone()
            })
        };
        let chains: Vec<_> = project.chains.iter().filter_map(bound).collect();
        if chains.is_empty() {
            return Ok(None);
        }
        runner.index(Project { database: database.clone(), chains, ..project.clone() }, false).await.map(Some)
    };
    let mut snapshot = live.snapshot(usize::MAX).await?;
    let manifest = live.manifest();
    let is_same_code = manifest.fingerprint == project.definition.fingerprint
        && manifest.parse_schema()?.outline() == project.definition.schema.outline();
    ensure!(
        is_same_code,
        "the rows were made by other handlers, contracts or entities; `chainwake sync` rebuilds them"
    );
    // The long part comes first, so that a running indexer's rows are held still only for the rest.
    let settled = snapshot.chains().await?;
    snapshot.copy_history(&database).await?;
    replay_to(&settled, |status| status.finalized_height).await?;
    snapshot.hold().await?;
    snapshot.copy_history(&database).await?;
    let indexed = snapshot.chains().await?;
    let replayed =
        replay_to(&indexed, |status| status.height).await?.context("no block has been indexed yet")?;

    let mut findings = Findings { differences: Vec::new(), node_is_suspect: false };
    for (ours, theirs) in replayed
        .iter()
        .filter_map(|theirs| Some((indexed.iter().find(|ours| ours.name == theirs.name)?, theirs)))
    {
        let (name, height) = (&ours.name, ours.height.unwrap_or_default());
        ensure!(
            theirs.height == ours.height,
            "{name}: the node has not reached block {height}, which is indexed"
        );
        if ours.hash.as_ref().zip(theirs.hash.as_ref()).is_some_and(|(ours, theirs)| ours != theirs) {
            findings.differences.push(format!("{name}: the indexed block {height} has left the chain"));
        } else if ours.counts.logs != theirs.counts.logs {
            findings.node_is_suspect |= theirs.counts.logs < ours.counts.logs;
            findings.differences.push(format!(
                "{name}: the node has {} logs up to block {height}, and {} were indexed",
                theirs.counts.logs, ours.counts.logs
            ));
        }
    }
    let replay = Reader::open(&database, PATIENT).await?;
    let mut truth = replay.snapshot(usize::MAX).await?;
    findings
        .differences
        .extend(compare_tables((live.schema(), &mut snapshot), (replay.schema(), &mut truth)).await?);
    snapshot.release().await;
    Ok(findings)
}

impl Runner<'_> {
    async fn index(&self, project: Project, rebuild: bool) -> Result<Vec<ChainStatus>> {
        let options = Options {
            until: self.until,
            store: StoreOptions { rebuild, ..StoreOptions::default() },
            ..Options::default()
        };
        let indexer = Indexer::new(project, options, Handle::current(), self.stop.clone());
        let progress = indexer.progress();
        tokio::select! {
            outcome = on_handler_thread(move || indexer.run()) => outcome??,
            () = self.terminal.show(progress.clone()) => {}
        }
        ensure!(!self.stop.is_cancelled(), "stopped before the audit was done");
        Ok(progress.borrow().chains.clone())
    }
}
