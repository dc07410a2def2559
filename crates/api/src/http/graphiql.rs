//! GraphiQL. Its files come from the project's `node_modules` if they are installed there, and else from a CDN.
//! With neither, the page falls back on a plain console of its own.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::Server;

/// A package, its version and a file in it. The page holds each file's hash, so no other version can load.
const ASSETS: [(&str, &str, &str); 4] = [
    ("graphiql", "4.1.2", "graphiql.min.css"),
    ("graphiql", "4.1.2", "graphiql.min.js"),
    ("react", "18.3.1", "umd/react.production.min.js"),
    ("react-dom", "18.3.1", "umd/react-dom.production.min.js"),
];

const JAVASCRIPT: &str = "text/javascript; charset=utf-8";

pub(super) fn page() -> Response {
    Html(include_str!("graphiql.html")).into_response()
}

pub(super) async fn asset(State(server): State<Server>, Path(name): Path<String>) -> Response {
    if name == "console.js" {
        return ([(CONTENT_TYPE, JAVASCRIPT)], include_str!("console.js")).into_response();
    }
    let Some((package, version, file)) =
        ASSETS.into_iter().find(|(.., file)| file.trim_start_matches("umd/") == name)
    else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let folder = server.api.settings.node_modules.join(package);
    let manifest = tokio::fs::read(folder.join("package.json")).await.unwrap_or_default();
    let is_installed = serde_json::from_slice::<serde_json::Value>(&manifest)
        .is_ok_and(|manifest| manifest["version"] == version);
    match tokio::fs::read(folder.join(file)).await {
        Ok(bytes) if is_installed => {
            let media_type = if file.ends_with(".css") { "text/css; charset=utf-8" } else { JAVASCRIPT };
            ([(CONTENT_TYPE, media_type)], bytes).into_response()
        }
        _ => Redirect::temporary(&format!("https://cdn.jsdelivr.net/npm/{package}@{version}/{file}"))
            .into_response(),
    }
}
