//! `serve`, and the API of `run`.

use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use chainwake_api::{Api, Limits, Settings};
use chainwake_schema::Schema;
use chainwake_store::{Database, ReaderOptions, StoreError};
use chainwake_submissions::{Auth, ReceptionOptions};
use tokio::net::TcpListener;
use tower_http::services::ServeDir;

use super::stop_signal;
use crate::cli::{LimitOptions, Server};
use crate::config::Environment;
use crate::project::PUBLIC_FOLDER;
use crate::{ProjectFiles, Services};

const DEFAULT_PORT: u16 = 4350;

/// Serves in the background.
pub(super) async fn start(
    files: &ProjectFiles,
    database: Database,
    server: &Server,
    (local_schema, reception): (Option<Arc<Schema>>, ReceptionOptions),
) -> Result<Services> {
    let environment = Environment::read(&files.directory)?;
    let defaults = ReaderOptions::default();
    let connections =
        environment.number(&["GQL_DB_CONNECTION_POOL_SIZE"])?.map_or(database.readers(), NonZeroUsize::get);
    let statement_time = server
        .limits
        .sql_statement_timeout
        .map_or(defaults.statement_time, |time| Duration::from_millis(time.into()));
    let settings = Settings {
        limits: limits(&server.limits),
        reader: ReaderOptions { statement_time, connections },
        token: environment.get("CHAINWAKE_TOKEN").unwrap_or_default(),
        local_schema,
        reception: ReceptionOptions {
            trusted_rate: server.limits.max_token_rate.map_or(reception.trusted_rate, NonZeroU32::get),
            public_rate: server.limits.max_public_rate.map_or(reception.public_rate, NonZeroU32::get),
            ..reception
        },
        hides_squid_status: server.no_squid_status,
        node_modules: files.directory.join("node_modules"),
    };
    if settings.token.is_empty() && settings.reception.kinds.values().any(|kind| kind.auth == Auth::Token) {
        tracing::warn!("CHAINWAKE_TOKEN is not set, so every submission with `auth: token` is refused");
    }
    let (host, port) = (
        server.host,
        server.port.or(environment.number(&["GQL_PORT", "GRAPHQL_SERVER_PORT"])?).unwrap_or(DEFAULT_PORT),
    );
    let listener = TcpListener::bind((host, port)).await.with_context(|| {
        format!(
            "cannot listen on {host}:{port}; is chainwake already running? If not, choose another with --port"
        )
    })?;
    // Each subscriber is a file, and many systems start a process with room for about a thousand.
    let _ = rlimit::increase_nofile_limit(u64::MAX);
    tracing::info!("serving the status page at http://{}/", listener.local_addr()?);
    tracing::info!("serving GraphQL at http://{}/graphql", listener.local_addr()?);
    let api = Arc::new(Api::new(database.clone(), settings));
    let services = Services::new(api.clone(), &database, environment, files.graphene_clients());
    let folder = Some(files.directory.join(PUBLIC_FOLDER)).filter(|folder| folder.is_dir());
    let pages = files.app.as_ref().and_then(|app| app.pages.as_ref()).map(|pages| pages(services.clone()));
    let pages = pages.or(folder.map(|folder| Router::new().fallback_service(ServeDir::new(folder))));
    if pages.is_some() {
        tracing::info!("serving the app at http://{}/app/", listener.local_addr()?);
    }
    tokio::spawn(api.serve(listener, pages));
    Ok(services)
}

fn limits(options: &LimitOptions) -> Limits {
    let defaults = Limits::default();
    let or =
        |option: Option<NonZeroU32>, default: usize| option.map_or(default, |given| given.get() as usize);
    Limits {
        request_bytes: or(options.max_request_size, defaults.request_bytes >> 10) << 10,
        depth: options.max_depth.map_or(defaults.depth, usize::from),
        root_fields: or(options.max_root_fields, defaults.root_fields),
        fields: or(options.max_fields, defaults.fields),
        rows: or(options.max_response_size, defaults.rows as usize) as u64,
        response_bytes: or(options.max_response_bytes, defaults.response_bytes),
        subscription_rows: or(options.subscription_max_response_size, defaults.subscription_rows as usize)
            as u64,
        subscriptions: or(options.max_subscriptions, defaults.subscriptions),
        errors: or(options.validation_max_errors, defaults.errors),
        ..defaults
    }
}

pub(super) async fn serve(files: &ProjectFiles, server: &Server) -> Result<()> {
    let stop = stop_signal()?;
    let services =
        start(files, files.database()?, server, (files.schema_if_present()?, files.reception()?)).await?;
    // What may pass is logged and waited for. What will not, such as a wrong password, is better said at once.
    if let Some(Err(error @ StoreError::Refused(_))) = stop.run_until_cancelled(services.0.api.chains()).await
    {
        return Err(error.into());
    }
    stop.cancelled().await;
    Ok(())
}
