//! The HTTP server.

mod graphiql;
mod graphql;
mod monitoring;
mod socket;
mod submissions;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::response::Redirect;
use axum::routing::get;
use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tower_http::CompressionLevel;
use tower_http::compression::CompressionLayer;
use tower_http::compression::predicate::SizeAbove;
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

use crate::Api;

/// A client that takes none of its data for this long is dropped.
const WRITE_TIMEOUT: Duration = Duration::from_secs(10);
/// For all large responses that clients have yet to read.
const UNSENT_BYTES: usize = 128 << 20;
/// Smaller ones go straight into the kernel's buffers.
const LARGE_RESPONSE_BYTES: usize = 256 << 10;

#[derive(Clone)]
struct Server {
    api: Arc<Api>,
    unsent: Arc<Semaphore>,
}

/// How much of [`UNSENT_BYTES`] a response of this size takes.
fn unsent_share(bytes: usize) -> u32 {
    if bytes < LARGE_RESPONSE_BYTES { 0 } else { bytes.min(UNSENT_BYTES) as u32 }
}

impl Api {
    /// Serves until the future is dropped, with `app` at `/app/`.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, app: Option<Router>) -> std::io::Result<()> {
        let cors = CorsLayer::new()
            .allow_origin(Any)
            .allow_methods(Any)
            .allow_headers(AllowHeaders::mirror_request());
        let router = app
            .clone()
            .map_or_else(Router::new, |app| Router::new().nest_service("/app/", app))
            .merge(monitoring::routes(app.is_some()))
            .route("/app", get(Redirect::temporary("app/")))
            .route("/graphql", get(graphql::get).post(graphql::post))
            .route("/graphiql/{asset}", get(graphiql::asset))
            .route("/submissions", get(submissions::describe).post(submissions::submit))
            .route("/transactions/{chain}/{hash}", get(submissions::transaction))
            .route(
                "/.well-known/apollo/server-health",
                get(axum::Json(serde_json::json!({ "status": "pass" }))),
            )
            .layer(
                CompressionLayer::new()
                    .quality(CompressionLevel::Fastest)
                    .compress_when(SizeAbove::new(4096)),
            )
            .layer(cors.max_age(Duration::from_secs(7200)))
            .with_state(Server { api: self.clone(), unsent: Arc::new(Semaphore::new(UNSENT_BYTES)) });
        tokio::select! {
            outcome = axum::serve(listener.tap_io(tune), router.into_make_service_with_connect_info::<SocketAddr>()) => outcome,
            () = self.database.follow_commits(&self.stamps) => Ok(()),
        }
    }
}

/// These fail only for a connection that has already ended.
fn tune(socket: &mut TcpStream) {
    let _ = socket.set_nodelay(true);
    #[cfg(target_os = "linux")]
    let _ = socket2::SockRef::from(&*socket).set_tcp_user_timeout(Some(WRITE_TIMEOUT));
}
