//! Which tables each commit changed, for readers in any process.
//!
//! Every commit stores a stamp for each table. A notification only says when to look, so one that
//! is lost costs a second and nothing else.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use crate::Database;
use crate::backend::{ByteBudget, Connection, Role};
use crate::catalog::{Catalog, parse_record};
use crate::error::{Result, StoreError};
use crate::layout::Table;

pub(crate) const STAMPS_KEY: &str = "stamps";
/// A standby server cannot notify, and a connection can be lost.
const SAFETY_POLL: Duration = Duration::from_secs(1);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Marks that are only compared for equality.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamps {
    /// Changes when an indexer opens the tables. Anything may have changed then, the schema too.
    pub session: u64,
    /// Changes with each commit of a session.
    pub commit: u64,
    /// By entity name: the last commit of this session that wrote to it.
    pub entities: BTreeMap<String, u64>,
}

impl Stamps {
    pub(crate) fn of_new_session() -> Self {
        Self {
            session: SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_nanos() as u64),
            ..Self::default()
        }
    }
}

impl Database {
    /// Keeps `stamps` those of the last commit, through any outage, until the future is dropped.
    pub async fn follow_commits(&self, stamps: &watch::Sender<Arc<Stamps>>) {
        let wake = Arc::new(Notify::new());
        let follow = async {
            let (mut connection, mut last_warning) = (None, None::<Instant>);
            loop {
                match self.read_stamps(&mut connection).await {
                    Ok(read) => {
                        stamps.send_if_modified(|known| {
                            **known != read && std::mem::replace(known, Arc::new(read)) != *known
                        });
                    }
                    Err(error) => {
                        // An indexer is often about to create the tables.
                        let is_news = last_warning.map_or(!matches!(error, StoreError::NotIndexed), |last| {
                            last.elapsed() >= WARNING_INTERVAL
                        });
                        if is_news {
                            tracing::warn!("the API has no tables to serve: {error}; trying again");
                        }
                        last_warning = last_warning.filter(|_| !is_news).or(Some(Instant::now()));
                        tokio::time::sleep(SAFETY_POLL / 10).await;
                    }
                }
                let _ = tokio::time::timeout(SAFETY_POLL, wake.notified()).await;
            }
        };
        tokio::join!(self.listen(&wake), follow);
    }

    async fn read_stamps(&self, kept: &mut Option<Box<dyn Connection>>) -> Result<Stamps> {
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => {
                let mut connection = self.connect(Role::Reader(WARNING_INTERVAL)).await?;
                Catalog::read(&mut *connection, self.dialect())
                    .await?
                    .manifest
                    .ok_or(StoreError::NotIndexed)?;
                connection
            }
        };
        let scan = Table::of_records("state").scan(self.dialect(), STAMPS_KEY, 2, 1);
        let rows = connection.query(&scan, &mut ByteBudget::unlimited()).await?;
        *kept = Some(connection);
        rows.first().map_or(Ok(Stamps::default()), parse_record)
    }
}
