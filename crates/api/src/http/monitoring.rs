//! The status page, `/metrics`, and what a load balancer asks.

use axum::extract::State;
use axum::http::header::{AUTHORIZATION, CONTENT_SECURITY_POLICY, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};

use super::Server;
use super::graphql::header;
use crate::vitals;

const POLICY: &str = "default-src 'self'; style-src 'unsafe-inline'; img-src data:";

pub(super) fn routes(has_app: bool) -> Router<Server> {
    let page = include_str!("status.html").replace("data-app", if has_app { "" } else { "hidden" });
    Router::new()
        .route(
            "/",
            get(([(CONTENT_TYPE, "text/html; charset=utf-8"), (CONTENT_SECURITY_POLICY, POLICY)], page)),
        )
        .route(
            "/status.js",
            get(([(CONTENT_TYPE, "text/javascript; charset=utf-8")], include_str!("status.js"))),
        )
        .route("/status.json", get(status))
        .route("/metrics", get(metrics))
        .route("/health", get("ok\n"))
        .route("/ready", get(ready))
}

async fn status(State(Server { api, .. }): State<Server>, headers: HeaderMap) -> impl IntoResponse {
    let access = api.access(header(&headers, AUTHORIZATION));
    api.report().await.map(|report| Json(report.to_json(access))).map_err(|_| StatusCode::SERVICE_UNAVAILABLE)
}

async fn metrics(State(Server { api, .. }): State<Server>) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4")],
        vitals::metrics(api.report().await.ok().as_deref(), api.live.subscribers()),
    )
}

async fn ready(State(Server { api, .. }): State<Server>) -> (StatusCode, String) {
    // A rebuild that has stopped will never bring the live tables up to date.
    let chains = async {
        let mut snapshot = api.reader().await?.snapshot(usize::MAX).await?;
        let stopped = snapshot.rebuilding_chains().await?.into_iter().filter(|chain| chain.stalled);
        snapshot.chains().await.map(|live| live.into_iter().chain(stopped).collect::<Vec<_>>())
    };
    let Ok(chains) = chains.await else {
        return (StatusCode::SERVICE_UNAVAILABLE, "waiting for the database\n".into());
    };
    let waiting: Vec<_> = chains.iter().filter(|chain| !chain.is_ready()).map(|chain| &*chain.name).collect();
    match waiting.is_empty() {
        true => (StatusCode::OK, "ready\n".into()),
        false => (
            StatusCode::SERVICE_UNAVAILABLE,
            format!("waiting for {}; the status page at / says why\n", waiting.join(", ")),
        ),
    }
}
