//! `serve`, and the API of `run`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use chainwake_api::{Api, Limits};
use chainwake_store::{Database, StoreError};
use tokio::net::TcpListener;

use super::stop_signal;
use crate::ProjectFiles;
use crate::cli::Server;

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Serves in the background.
pub(super) async fn start(database: Database, server: &Server) -> Result<Arc<Api>> {
    let Server { host, port } = *server;
    let listener = TcpListener::bind((host, port))
        .await
        .with_context(|| format!("cannot listen on {host}:{port}; choose another with --port"))?;
    tracing::info!("serving GraphQL at http://{}/graphql", listener.local_addr()?);
    let api = Arc::new(Api::new(database, Limits::default()));
    tokio::spawn(api.clone().serve(listener));
    Ok(api)
}

pub(super) async fn serve(files: &ProjectFiles, server: &Server) -> Result<()> {
    let stop = stop_signal()?;
    let api = start(files.database()?, server).await?;
    let watch_database = async {
        loop {
            match api.chains().await {
                Err(cause @ (StoreError::Unavailable(_) | StoreError::NotIndexed)) => {
                    tracing::warn!("{cause}; trying again")
                }
                outcome => drop(outcome?),
            }
            tokio::time::sleep(WARNING_INTERVAL).await;
        }
    };
    stop.run_until_cancelled(watch_database).await.unwrap_or(Ok(()))
}
