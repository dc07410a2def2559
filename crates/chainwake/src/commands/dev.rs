//! `dev`: no mistake in a file ends it, and the last code that loaded goes on meanwhile.

use std::time::Duration;

use anyhow::Result;
use chainwake_engine::{Indexer, Options, Project};
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::{load, on_handler_thread, serve, stop_signal};
use crate::ProjectFiles;
use crate::cli::Server;
use crate::config::WORK_FOLDER;
use crate::terminal::Terminal;

const POLL: Duration = Duration::from_millis(100);

struct Run {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

pub(super) async fn dev(files: ProjectFiles, server: &Server, terminal: &Terminal) -> Result<()> {
    let stop = stop_signal()?;
    if !files.has_config() {
        files.config()?;
    }
    let url = format!("sqlite:{}", files.directory.join(WORK_FOLDER).join("dev.sqlite").display());
    let files = ProjectFiles { database: Some(url), ..files };
    // The chain may be a local one that has been started anew since.
    chainwake_store::reset(&files.database()?).await?;
    tracing::info!(
        "other commands see these rows with --database {}",
        files.database.as_deref().unwrap_or_default()
    );
    serve::start(&files, files.database()?, server, (None, files.reception().unwrap_or_default())).await?;
    stop.run_until_cancelled(follow_files(&files, terminal)).await;
    Ok(())
}

async fn follow_files(files: &ProjectFiles, terminal: &Terminal) {
    let mut running: Option<Run> = None;
    loop {
        let loaded = files.sources();
        match load(files).await {
            Ok(project) => {
                if let Some(Run { stop, task }) = running.take() {
                    stop.cancel();
                    let _ = task.await;
                }
                running = Some(start(files.clone(), project, terminal.clone()));
            }
            Err(error) => report(&error),
        }
        while files.sources() == loaded {
            tokio::time::sleep(POLL).await;
        }
        // An editor may save in several steps.
        tokio::time::sleep(POLL / 4).await;
        tracing::info!("a file has changed");
    }
}

fn start(files: ProjectFiles, project: Project, terminal: Terminal) -> Run {
    let stop = CancellationToken::new();
    let token = stop.clone();
    let index = async move {
        let indexer = Indexer::new(project, Options::default(), Handle::current(), token);
        let progress = indexer.progress();
        tokio::select! {
            outcome = on_handler_thread(move || indexer.run()) => outcome?.map_err(|error| files.locate(error)),
            () = terminal.show(progress) => Ok(()),
        }
    };
    Run { stop, task: tokio::spawn(async { index.await.unwrap_or_else(|error| report(&error)) }) }
}

fn report(error: &anyhow::Error) {
    tracing::error!("{error:#}");
    tracing::info!("waiting for a file to change; the API stays up");
}
