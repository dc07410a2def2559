//! A store with rows, the API that serves it, and a client for its sockets.

use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use chainwake_api::{Access, Api, ApiError, Request, Settings};
use chainwake_schema::{Row, Schema, Value};
use chainwake_store::{ChainStatus, Database, Definition, Store, StoreOptions};
use chainwake_testkit::TestStore;
use futures_util::{SinkExt, StreamExt};
use serde_json::{Value as Json, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::runtime::Runtime;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::ClientRequestBuilder;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

pub(crate) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);

pub(crate) struct Fixture {
    pub(crate) store: Store,
    pub(crate) api: Arc<Api>,
    pub(crate) address: SocketAddr,
    server: tokio::task::JoinHandle<std::io::Result<()>>,
}

pub(crate) struct Socket(WebSocketStream<MaybeTlsStream<TcpStream>>);

pub(crate) fn open_store(url: &str, schema: &str) -> Store {
    let definition = Definition {
        schema: Arc::new(Schema::parse(schema).unwrap()),
        schema_text: schema.into(),
        fingerprint: String::new(),
    };
    let database = Database::from_url(url, Path::new("")).unwrap();
    // The server may need a moment to release the lock of a store before this one.
    (0..1000)
        .find_map(|_| Store::open(RUNTIME.handle(), &database, &definition, StoreOptions::default()).ok())
        .unwrap()
}

impl Fixture {
    /// `rows` are lists by entity name.
    pub(crate) fn new(target: &TestStore, schema: &str, rows: Json) -> Self {
        Self::with(&target.url(), schema, rows, Settings { token: "secret".into(), ..Settings::default() })
    }

    pub(crate) fn with(url: &str, schema: &str, rows: Json, settings: Settings) -> Self {
        let api = Arc::new(Api::new(Database::from_url(url, Path::new("")).unwrap(), settings));
        let listener = RUNTIME.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        let mut fixture = Self {
            store: open_store(url, schema),
            api: api.clone(),
            address,
            server: RUNTIME.spawn(api.serve(listener, None)),
        };
        fixture.store.finish_indexes().unwrap();
        fixture.write(rows);
        fixture
    }

    pub(crate) fn write(&mut self, rows: Json) {
        self.write_at(rows, 1);
    }

    pub(crate) fn write_at(&mut self, rows: Json, height: u64) {
        let schema = self.store.schema().clone();
        for (name, rows) in rows.as_object().unwrap() {
            let entity = schema.entity(name).unwrap();
            let row = |json: &Json| {
                schema[entity]
                    .fields
                    .iter()
                    .map(|field| Value::from_json(&field.ty.kind, &json[&field.name]).unwrap())
                    .collect()
            };
            self.store
                .upsert(entity, &rows.as_array().unwrap().iter().rev().map(row).collect::<Vec<Row>>())
                .unwrap();
        }
        let chain = ChainStatus {
            name: "main".into(),
            height: Some(height),
            problem: Some("a host".into()),
            ..ChainStatus::default()
        };
        self.store.commit([&chain]).and_then(|()| self.store.wait()).unwrap();
    }

    pub(crate) fn execute(&self, request: &Request, access: Access) -> Result<Json, ApiError> {
        RUNTIME
            .block_on(self.api.execute(request, access))
            .map(|json| serde_json::from_slice::<Json>(&json).unwrap()["data"].take())
    }

    pub(crate) fn ask(&self, query: &str, access: Access) -> Result<Json, ApiError> {
        self.execute(&Request { query: query.into(), ..Request::default() }, access)
    }

    #[track_caller]
    pub(crate) fn data(&self, query: &str) -> Json {
        self.ask(query, Access::Public).unwrap()
    }

    #[track_caller]
    pub(crate) fn error(&self, query: &str) -> String {
        self.ask(query, Access::Public).map(|_| query).unwrap_err().to_string()
    }

    /// A socket that has not been greeted.
    pub(crate) fn open_socket(&self) -> Socket {
        let request = ClientRequestBuilder::new(format!("ws://{}/graphql", self.address).parse().unwrap());
        Socket(
            RUNTIME
                .block_on(tokio_tungstenite::connect_async(request.with_sub_protocol("graphql-transport-ws")))
                .unwrap()
                .0,
        )
    }

    pub(crate) fn connect(&self, payload: Json) -> Socket {
        let mut socket = self.open_socket();
        socket.send(json!({ "type": "connection_init", "payload": payload }));
        assert_eq!(socket.receive()["type"], "connection_ack");
        socket
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        self.server.abort();
    }
}

impl Socket {
    pub(crate) fn send(&mut self, message: Json) {
        RUNTIME.block_on(self.0.send(Message::text(message.to_string()))).unwrap();
    }

    pub(crate) fn subscribe(&mut self, id: &str, query: &str) {
        self.send(json!({ "id": id, "type": "subscribe", "payload": { "query": query } }));
    }

    /// The next message; or the close code; or null if the connection is gone.
    pub(crate) fn receive(&mut self) -> Json {
        match RUNTIME
            .block_on(async { tokio::time::timeout(PATIENCE, self.0.next()).await })
            .expect("a message")
        {
            Some(Ok(Message::Close(Some(frame)))) => u16::from(frame.code).into(),
            Some(Ok(message)) => serde_json::from_slice(&message.into_data()).unwrap(),
            _ => Json::Null,
        }
    }

    /// The data of the next message, which must be a result of this operation.
    #[track_caller]
    pub(crate) fn next(&mut self, id: &str) -> Json {
        let mut message = self.receive();
        assert_eq!([&message["id"], &message["type"]], [id, "next"], "{message}");
        message["payload"]["data"].take()
    }
}
