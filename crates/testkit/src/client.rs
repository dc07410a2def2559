//! Clients with which a test looks at a node or a database for itself.

use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::{NoTls, SimpleQueryMessage};

/// An HTTP client for loopback: it uses no proxy and trusts no certificate.
pub fn http_client() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).build().expect("build an HTTP client")
}

/// Sends a request, and returns the status and the JSON of the answer, or null.
pub fn send(request: impl FnOnce(reqwest::Client) -> reqwest::RequestBuilder) -> (u16, Value) {
    let request = request(http_client());
    block_on(async {
        let response = request.send().await.expect("an answer");
        (response.status().as_u16(), response.json().await.unwrap_or_default())
    })
}

/// The same for a GET.
pub fn get(url: &str) -> (u16, Value) {
    send(|client| client.get(url))
}

/// The body of the answer to a GET.
pub fn get_text(url: &str) -> String {
    block_on(async { http_client().get(url).send().await?.text().await }).expect("an answer")
}

/// Makes one JSON-RPC call over HTTP, and returns its `result` or its `error`.
///
/// # Panics
/// If the node does not answer with JSON.
pub fn rpc(url: &str, method: &str, params: Value) -> Result<Value, Value> {
    let call = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
    let reply = block_on(async { http_client().post(url).json(&call).send().await?.json::<Value>().await });
    let mut reply = reply.unwrap_or_else(|error| panic!("{method}: {error:?}"));
    if reply["error"].is_null() { Ok(reply["result"].take()) } else { Err(reply["error"].take()) }
}

/// Runs SQL on a new connection without TLS, and returns the rows as text.
///
/// # Panics
/// If the connection or the SQL fails.
pub fn query_postgres(url: &str, sql: &str) -> Vec<Vec<Option<String>>> {
    try_query_postgres(url, sql).unwrap_or_else(|error| panic!("{sql}: {error:?}"))
}

pub(crate) fn try_query_postgres(
    url: &str,
    sql: &str,
) -> Result<Vec<Vec<Option<String>>>, tokio_postgres::Error> {
    let messages = block_on(async {
        let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
        tokio::spawn(connection);
        client.simple_query(sql).await
    })?;
    let rows = messages.into_iter().filter_map(|message| match message {
        SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|i| row.get(i).map(String::from)).collect()),
        _ => None,
    });
    Ok(rows.collect())
}

pub(crate) fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().expect("start a runtime")
}

/// Uses a thread of its own, because the caller's may be driving a runtime already.
pub(crate) fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    std::thread::scope(|scope| scope.spawn(|| runtime().block_on(future)).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
