//! What sinks send to: a webhook that keeps what it gets, and a real Redis.

use std::net::TcpStream;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::http::{HeaderMap, StatusCode};
use serde_json::Value;

use crate::host::Host;

/// Takes POSTs at any path.
pub struct Webhook {
    host: Host,
    state: Arc<Mutex<(u16, Vec<Delivery>)>>,
}

/// One POST.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// Its headers.
    pub headers: HeaderMap,
    /// Its body.
    pub body: String,
    /// Whether it was answered with 200.
    pub was_taken: bool,
}

/// `redis-server`, without files. Dropping it ends the process.
pub struct Redis {
    process: Child,
    port: u16,
}

impl Webhook {
    /// Answers 200 at first.
    pub fn start() -> Self {
        let state = Arc::new(Mutex::new((200, Vec::new())));
        let shared = state.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            let (status, deliveries) = &mut *shared.lock().unwrap();
            deliveries.push(Delivery { headers, body, was_taken: *status == 200 });
            StatusCode::from_u16(*status).expect("a status")
        };
        Self { host: Host::start(Router::new().fallback(receive)), state }
    }

    /// Where it listens.
    pub fn url(&self) -> String {
        self.host.url("http")
    }

    /// Answers with this status from now on.
    pub fn answer(&self, status: u16) {
        self.state.lock().unwrap().0 = status;
    }

    /// All that has come, in order.
    pub fn deliveries(&self) -> Vec<Delivery> {
        self.state.lock().unwrap().1.clone()
    }
}

impl Redis {
    /// Starts it on this loopback port.
    pub fn start(port: u16) -> Self {
        let process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
            .stdout(Stdio::null())
            .spawn()
            .expect("start redis-server");
        let (redis, started) = (Self { process, port }, Instant::now());
        while TcpStream::connect(("127.0.0.1", port)).is_err() {
            assert!(started.elapsed() < Duration::from_secs(30), "Redis did not start");
            std::thread::sleep(Duration::from_millis(10));
        }
        redis
    }

    /// The fields and values of each entry of a stream, as `redis-cli` reads them.
    pub fn entries(&self, stream: &str) -> Vec<Vec<String>> {
        let arguments =
            ["-h", "127.0.0.1", "-p", &self.port.to_string(), "--json", "XRANGE", stream, "-", "+"];
        let output = Command::new("redis-cli").args(arguments).output().expect("run redis-cli");
        let entries: Vec<(Value, _)> = serde_json::from_slice(&output.stdout).expect("a list of entries");
        entries.into_iter().map(|(_, fields)| fields).collect()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
