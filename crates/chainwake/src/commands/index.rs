//! `run` and `sync`.

use std::time::{Duration, Instant};

use anyhow::Result;
use chainwake_engine::{Error, Indexer, Options, Until};
use chainwake_store::StoreOptions;
use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;

use super::{load, on_handler_thread, serve, stop_signal};
use crate::ProjectFiles;
use crate::cli::{Indexing, Server};
use crate::terminal::{Terminal, summary, warn_if_empty};

/// How long a stop waits for the last commit. Without it, those blocks are simply indexed again.
const STOP_GRACE: Duration = Duration::from_secs(4);

pub(super) async fn index(
    files: ProjectFiles,
    indexing: &Indexing,
    until: Until,
    server: Option<&Server>,
    terminal: &Terminal,
) -> Result<()> {
    let (started, stop) = (Instant::now(), stop_signal()?);
    let Some(project) = stop.run_until_cancelled(load(&files)).await.transpose()? else { return Ok(()) };
    let services = match server {
        Some(server) => Some(
            serve::start(
                &files,
                project.database.clone(),
                server,
                (files.schema_if_present()?, files.reception()?),
            )
            .await?,
        ),
        None => None,
    };
    tracing::info!("indexing into {}", project.database);
    let store = StoreOptions {
        cache_bytes: (indexing.cache_size as usize) << 20,
        keep_data: indexing.keep_data,
        rebuild: false,
    };
    let options =
        Options { until, batch_blocks: indexing.batch_size.unwrap_or(u64::MAX), store, ..Options::default() };
    let indexer = Indexer::new(project, options, Handle::current(), stop.clone());
    let progress = indexer.progress();
    // A process that stands by leaves this to the one that indexes.
    let work_beside = async {
        if let Some((work, services)) = files.app.as_ref().and_then(|app| app.worker.as_ref()).zip(services) {
            let mut progress = progress.clone();
            while progress.wait_for(|progress| !progress.chains.is_empty()).await.is_ok() {
                tokio::select! {
                    outcome = AbortOnDropHandle::new(tokio::spawn(work(services.clone()))) => { outcome??; break }
                    _ = progress.wait_for(|progress| progress.chains.is_empty()) => {}
                }
            }
        }
        std::future::pending::<Result<()>>().await
    };
    let outcome = tokio::select! {
        failure = work_beside => return failure,
        outcome = on_handler_thread(move || indexer.run()) => outcome?,
        () = terminal.show(progress.clone()) => Ok(()),
        () = async { stop.cancelled().await; tokio::time::sleep(STOP_GRACE).await } => return Ok(()),
    };
    let chains = progress.borrow().chains.clone();
    match outcome {
        Err(Error::Handler(error)) if server.is_some() && !chains.is_empty() => {
            tracing::error!("{error}");
            tracing::error!("indexing has stopped; the API stays up");
            stop.cancelled().await;
        }
        outcome => outcome.map_err(|error| files.locate(error))?,
    }
    chains.iter().filter(|_| server.is_none()).for_each(warn_if_empty);
    chains.iter().for_each(|chain| tracing::info!("{}: {}", chain.name, summary(chain)));
    tracing::info!(
        "{} after {:.1?}",
        if stop.is_cancelled() { "stopped" } else { "done" },
        started.elapsed()
    );
    Ok(())
}
