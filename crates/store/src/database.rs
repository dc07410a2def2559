//! Which database a URL names.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use crate::backend::mysql::MySql;
use crate::backend::postgres::Postgres;
use crate::backend::sqlite::Sqlite;
use crate::backend::{Backend, Connection, Dialect, Role};
use crate::error::{Result, StoreError};

/// A database that can be connected to. It displays without credentials.
#[derive(Clone)]
pub struct Database(Arc<dyn Backend>);

impl Database {
    /// Reads `postgres://…`, `mysql://…` or `sqlite:PATH`, without connecting. Relative paths start at `base`.
    pub fn from_url(url: &str, base: &Path) -> Result<Self> {
        let (scheme, rest) = url.split_once(':').unwrap_or_default();
        match scheme.to_ascii_lowercase().as_str() {
            "postgres" | "postgresql" => Ok(Self(Arc::new(Postgres::new(url, base)?))),
            "mysql" | "mariadb" => Ok(Self(Arc::new(MySql::new(rest)?))),
            "sqlite" => Ok(Self(Arc::new(Sqlite::new(rest.strip_prefix("//").unwrap_or(rest), base)?))),
            _ => Err(StoreError::Refused(
                "a database URL starts with `postgres://`, `mysql://` or `sqlite:`".into(),
            )),
        }
    }

    /// How many connections should serve reads.
    pub fn readers(&self) -> usize {
        self.0.readers()
    }

    /// Fails if an indexer is writing to it.
    pub async fn check_idle(&self) -> Result<()> {
        self.connect(Role::Writer).await.map(drop)
    }

    pub(crate) fn exists(&self) -> bool {
        self.0.exists()
    }

    pub(crate) fn for_kept_data(&self) -> Self {
        self.0.for_kept_data().map_or_else(|| self.clone(), Self)
    }

    pub(crate) async fn listen(&self, wake: &tokio::sync::Notify) {
        self.0.listen(wake).await;
    }

    pub(crate) fn dialect(&self) -> &'static dyn Dialect {
        self.0.dialect()
    }

    pub(crate) async fn connect(&self, role: Role) -> Result<Box<dyn Connection>> {
        self.0.connect(role).await.map_err(|error| match error {
            StoreError::Unavailable(cause) => StoreError::Unavailable(format!("cannot use {self}: {cause}")),
            StoreError::NotIndexed => error,
            other => StoreError::Refused(format!("cannot use {self}: {other}")),
        })
    }
}

impl fmt::Display for Database {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}
