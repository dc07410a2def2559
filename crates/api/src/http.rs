//! GraphQL over HTTP.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::serve::ListenerExt;
use serde::Deserialize;
use tokio::net::TcpListener;

use crate::error::Result;
use crate::{Api, ApiError, Request};

/// A request in a URL, where the variables are JSON text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct UrlRequest {
    #[serde(default)]
    query: String,
    variables: Option<String>,
    operation_name: Option<String>,
}

impl Api {
    /// Serves until the future is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) -> std::io::Result<()> {
        let router = Router::new()
            .route("/graphql", get(from_url).post(from_body))
            .route("/health", get("ok\n"))
            .route("/ready", get(ready))
            .with_state(self);
        axum::serve(listener.tap_io(|socket| drop(socket.set_nodelay(true))), router).await
    }
}

async fn ready(State(api): State<Arc<Api>>) -> Result<(StatusCode, String)> {
    let chains = api.chains().await?;
    let waiting: Vec<_> = chains.iter().filter(|chain| !chain.is_ready()).map(|chain| &*chain.name).collect();
    Ok(match waiting.is_empty() {
        true => (StatusCode::OK, "ready\n".into()),
        false => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for {}\n", waiting.join(", "))),
    })
}

fn malformed(error: serde_json::Error) -> ApiError {
    ApiError::invalid(format!("the request is not GraphQL in JSON: {error}"))
}

async fn from_url(State(api): State<Arc<Api>>, Query(request): Query<UrlRequest>) -> Result<Response> {
    let UrlRequest { query, variables, operation_name } = request;
    let variables = variables.map_or(Ok(None), |text| serde_json::from_str(&text)).map_err(malformed)?;
    Ok(json(StatusCode::OK, api.execute(&Request { query, variables, operation_name }).await?))
}

async fn from_body(State(api): State<Arc<Api>>, body: Body) -> Result<Response> {
    let Ok(body) = to_bytes(body, api.limits.request_bytes).await else {
        let error =
            ApiError::invalid(format!("the request passes the limit of {} bytes", api.limits.request_bytes));
        return Ok(json(StatusCode::PAYLOAD_TOO_LARGE, error.to_json()));
    };
    Ok(json(StatusCode::OK, api.execute(&serde_json::from_slice(&body).map_err(malformed)?).await?))
}

fn json(status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(CONTENT_TYPE, "application/json; charset=utf-8")], body.into()).into_response()
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Failed(_) => StatusCode::OK,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        json(status, self.to_json())
    }
}
