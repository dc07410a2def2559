//! How far each sink has got with the messages in [`Book::Outbox`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::error::{Result, StoreError};
use crate::{Book, Ids, Kept, Snapshot};

const KEY: &str = "sink:";

/// One sink's place. It is [`Kept`], so that a rebuild sends nothing again.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    /// By chain: no message up to this id is sent any more.
    pub sent: BTreeMap<String, String>,
    /// Why the last try failed, if it did.
    pub problem: Option<String>,
}

/// How a sink is doing.
#[derive(Clone, Serialize)]
pub struct SinkStatus {
    /// Its name in the config.
    pub topic: String,
    /// How many messages it has not taken, whether or not their blocks are final.
    pub backlog: u64,
    /// Why the last try failed, if it did.
    pub problem: Option<String>,
}

impl Cursor {
    /// Where it is kept.
    pub fn id(topic: &str) -> String {
        format!("{KEY}{topic}")
    }

    /// Reads it as it is kept.
    pub fn parse(text: &str) -> Result<Self> {
        serde_json::from_str(text).map_err(|cause| StoreError::damaged("a sink's cursor", cause))
    }

    /// The ids of a chain's messages that come after it.
    pub fn unsent(&self, topic: &str, chain: &str) -> Ids {
        Ids::starting(&format!("{topic}:{chain}:")).after(self.sent.get(chain).map_or("", String::as_str))
    }
}

impl SinkStatus {
    /// That of each sink that an indexer has started on this database.
    pub async fn read(kept: &Kept, snapshot: &mut Snapshot) -> Result<Vec<Self>> {
        let (chains, mut statuses) = (snapshot.chains().await?, Vec::new());
        if !kept.exists() {
            return Ok(statuses);
        }
        let mut reading = kept.read().await?;
        let records = reading.records(&Ids::starting(KEY), usize::MAX).await?;
        reading.end().await?;
        for (id, text) in records {
            let (topic, cursor, mut backlog) = (id[KEY.len()..].to_owned(), Cursor::parse(&text)?, 0);
            for chain in &chains {
                backlog += snapshot.count_records(Book::Outbox, &cursor.unsent(&topic, &chain.name)).await?;
            }
            statuses.push(Self { topic, backlog, problem: cursor.problem });
        }
        Ok(statuses)
    }
}
