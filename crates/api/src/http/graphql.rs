//! GraphQL over HTTP, as its specification has it.

use axum::body::{Body, to_bytes};
use axum::extract::ws::WebSocketUpgrade;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{Query, State};
use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde::Deserialize;
use tokio::sync::OwnedSemaphorePermit;

use super::{Server, graphiql, socket, unsent_share};
use crate::{ApiError, Request};

const GRAPHQL_RESPONSE: &str = "application/graphql-response+json; charset=utf-8";
const PLAIN_JSON: &str = "application/json; charset=utf-8";

/// A request in a URL, where the maps are JSON text.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct UrlRequest {
    query: Option<String>,
    variables: Option<String>,
    operation_name: Option<String>,
}

/// A body that counts as unsent for as long as it lives.
struct Unsent {
    json: Vec<u8>,
    _share: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.json
    }
}

pub(super) fn header(headers: &HeaderMap, name: HeaderName) -> &str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or("")
}

pub(super) async fn get(
    State(server): State<Server>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
    Query(UrlRequest { query, variables, operation_name }): Query<UrlRequest>,
) -> Response {
    if let Ok(upgrade) = upgrade {
        let access = server.api.access(header(&headers, AUTHORIZATION));
        return socket::accept(server, upgrade, access);
    }
    let Some(query) = query else {
        return match header(&headers, ACCEPT).contains("text/html") {
            true => graphiql::page(),
            false => refuse(&headers, StatusCode::BAD_REQUEST, "the request has no `query`".into()),
        };
    };
    let variables = variables.map_or(Ok(None), |text| serde_json::from_str(&text));
    respond(
        &server,
        &headers,
        variables.map(|variables| Request { query, variables, operation_name, extensions: None }),
    )
    .await
}

pub(super) async fn post(State(server): State<Server>, headers: HeaderMap, body: Body) -> Response {
    if !header(&headers, CONTENT_TYPE).to_ascii_lowercase().starts_with("application/json") {
        return refuse(
            &headers,
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the request with `Content-Type: application/json`".into(),
        );
    }
    let limit = server.api.settings.limits.request_bytes;
    match to_bytes(body, limit).await {
        Ok(body) => respond(&server, &headers, serde_json::from_slice(&body)).await,
        Err(_) => refuse(
            &headers,
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the request passes the limit of {limit} bytes"),
        ),
    }
}

async fn respond(server: &Server, headers: &HeaderMap, request: serde_json::Result<Request>) -> Response {
    let request = match request {
        Ok(request) => request,
        Err(error) => {
            return refuse(
                headers,
                StatusCode::BAD_REQUEST,
                format!("the request is not GraphQL in JSON: {error}"),
            );
        }
    };
    let error = match server.api.execute(&request, server.api.access(header(headers, AUTHORIZATION))).await {
        Ok(json) => match server.unsent.clone().try_acquire_many_owned(unsent_share(json.len())) {
            Ok(share) => {
                return reply(headers, StatusCode::OK, Bytes::from_owner(Unsent { json, _share: share }));
            }
            Err(_) => {
                ApiError::Unavailable("too many large responses are waiting to be read; try again".into())
            }
        },
        Err(error) => error,
    };
    let status = match error {
        // With plain JSON, a client could not tell our 400 from a proxy's.
        ApiError::Invalid(_) if media_type(headers) == GRAPHQL_RESPONSE => StatusCode::BAD_REQUEST,
        ApiError::Invalid(_) | ApiError::Failed(_) => StatusCode::OK,
        ApiError::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
    };
    reply(headers, status, error.to_json())
}

fn media_type(headers: &HeaderMap) -> &'static str {
    if header(headers, ACCEPT).contains("application/graphql-response+json") {
        GRAPHQL_RESPONSE
    } else {
        PLAIN_JSON
    }
}

fn refuse(headers: &HeaderMap, status: StatusCode, message: String) -> Response {
    reply(headers, status, ApiError::invalid(message).to_json())
}

fn reply(headers: &HeaderMap, status: StatusCode, body: impl Into<Body>) -> Response {
    (status, [(CONTENT_TYPE, media_type(headers))], body.into()).into_response()
}
