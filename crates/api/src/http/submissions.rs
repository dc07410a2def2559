//! `/submissions` and `/transactions`.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, Path, Query, State};
use axum::http::header::{AUTHORIZATION, CACHE_CONTROL, RETRY_AFTER};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use chainwake_store::StoreError;
use chainwake_submissions::{Progress, Rejection, Status};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use super::Server;
use super::graphql::header;
use crate::{Access, Api};

const MAX_SUBMISSION_BYTES: usize = 16 << 10;
const DEFAULT_WAIT_SECONDS: f64 = 30.0;
const MAX_WAIT_SECONDS: f64 = 300.0;
/// After a failure, a wait looks again this soon, with or without a commit.
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(super) struct Waiting {
    wait: Option<String>,
    timeout: Option<String>,
}

fn refuse(status: StatusCode, message: impl ToString) -> Response {
    let retry = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&status);
    (status, retry.then_some([(RETRY_AFTER, "1")]), Json(json!({ "error": message.to_string() })))
        .into_response()
}

fn reject(rejection: Rejection) -> Response {
    let status = match rejection {
        Rejection::Malformed(_) => StatusCode::BAD_REQUEST,
        Rejection::Unauthenticated(_) => StatusCode::UNAUTHORIZED,
        Rejection::NotTheSender => StatusCode::FORBIDDEN,
        Rejection::Conflict => StatusCode::CONFLICT,
        Rejection::TooMany(_) => StatusCode::TOO_MANY_REQUESTS,
        Rejection::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    refuse(status, rejection)
}

async fn chain_ids(api: &Api) -> Result<BTreeMap<String, u64>, StoreError> {
    Ok(api.chains().await?.into_iter().filter_map(|chain| Some((chain.name, chain.id?))).collect())
}

pub(super) async fn describe(State(Server { api, .. }): State<Server>) -> Response {
    chain_ids(&api)
        .await
        .map_or_else(|error| reject(error.into()), |ids| Json(api.reception().describe(&ids)).into_response())
}

pub(super) async fn submit(
    State(Server { api, .. }): State<Server>,
    ConnectInfo(client): ConnectInfo<SocketAddr>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    if !api.reception().takes_submissions() {
        return refuse(StatusCode::NOT_FOUND, "this project takes no submissions");
    }
    let Ok(body) = to_bytes(body, MAX_SUBMISSION_BYTES).await else {
        return refuse(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the request passes the limit of {MAX_SUBMISSION_BYTES} bytes"),
        );
    };
    let has_token = api.access(header(&headers, AUTHORIZATION)) == Access::Full;
    match api.reception().submit(&body, (client.ip(), has_token), chain_ids(&api)).await {
        Ok(is_new) => {
            (if is_new { StatusCode::ACCEPTED } else { StatusCode::OK }, Json(json!({ "new": is_new })))
                .into_response()
        }
        Err(rejection) => reject(rejection),
    }
}

pub(super) async fn transaction(
    State(Server { api, .. }): State<Server>,
    Path((chain, hash)): Path<(String, String)>,
    Query(waiting): Query<Waiting>,
) -> Response {
    let is_done: fn(&Progress) -> bool = match waiting.wait.as_deref() {
        None => |_| true,
        Some("indexed") => |progress| progress.indexed || progress.status == Status::Dropped,
        Some("final") => |progress| progress.r#final,
        Some(_) => return refuse(StatusCode::BAD_REQUEST, "`wait` is `indexed` or `final`"),
    };
    let seconds = waiting.timeout.map_or(Some(DEFAULT_WAIT_SECONDS), |text| text.parse().ok());
    let Some(seconds) = seconds.filter(|seconds| (0.0..=MAX_WAIT_SECONDS).contains(seconds)) else {
        return refuse(StatusCode::BAD_REQUEST, format!("`timeout` is from 0 to {MAX_WAIT_SECONDS} seconds"));
    };
    let (deadline, mut commits) = (Instant::now() + Duration::from_secs_f64(seconds), api.stamps.subscribe());
    let look = async || api.reception().progress(&api.service().await?.reader, &chain, &hash).await;
    let mut latest = look().await;
    let keep_looking = async {
        while waiting.wait.is_some() {
            match &latest {
                Ok(progress) if !is_done(progress) => drop(commits.changed().await),
                Err(Rejection::TooMany(_) | Rejection::Unavailable(_)) => {
                    drop(timeout(RETRY_PAUSE, commits.changed()).await)
                }
                _ => break,
            }
            latest = look().await;
        }
    };
    let _ = timeout_at(deadline, keep_looking).await;
    latest.map_or_else(reject, |progress| ([(CACHE_CONTROL, "no-store")], Json(progress)).into_response())
}
