//! The address of an endpoint, which usually holds a key.

use std::fmt;
use std::str::FromStr;

use reqwest::{Client, ClientBuilder};
use url::{Host, Url};

/// An `http(s)` or `ws(s)` URL. It displays as its scheme, host and port alone.
#[derive(Clone, PartialEq, Eq)]
pub struct RpcUrl(pub(super) Url);

impl RpcUrl {
    /// Whether the node is on this machine.
    pub fn is_loopback(&self) -> bool {
        match self.0.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
    }

    /// The start of a client that suits it.
    pub fn http_client(&self) -> ClientBuilder {
        let mut builder = Client::builder().user_agent(concat!("chainwake/", env!("CARGO_PKG_VERSION")));
        if self.is_loopback() {
            // On one machine, compression costs both sides more than it saves.
            builder = builder.no_proxy().no_gzip().no_zstd();
        }
        if self.0.scheme() == "http" {
            // Spares reading the system's certificates, which a bare container may not have.
            builder = builder.tls_certs_only([]);
        }
        builder
    }

    /// All of it, which must never be shown.
    pub fn with_secrets(&self) -> Url {
        self.0.clone()
    }

    /// Whether it is `ws` or `wss`.
    pub fn is_websocket(&self) -> bool {
        self.0.scheme().starts_with("ws")
    }

    /// A node's own words made fit for a log: one short line, without any part of this URL's secrets.
    pub(crate) fn scrub(&self, text: &str) -> String {
        let url = &self.0;
        let parts = [url.username(), url.password().unwrap_or(""), url.path(), url.query().unwrap_or("")];
        let secrets =
            parts.into_iter().flat_map(|part| part.split(['/', '&', '='])).filter(|part| part.len() >= 4);
        let text = secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "…"));
        text.chars().take(400).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
    }
}

impl FromStr for RpcUrl {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        (Url::parse(text).ok().filter(|url| ["http", "https", "ws", "wss"].contains(&url.scheme())).map(Self))
            .ok_or("a node's URL starts with http://, https://, ws:// or wss://")
    }
}

impl fmt::Display for RpcUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.origin().ascii_serialization())
    }
}

impl fmt::Debug for RpcUrl {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
