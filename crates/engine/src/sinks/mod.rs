//! Sends the messages of final blocks, in order and at least once.
//!
//! Each sink reads what has been committed, on a task of its own, so one that is down holds up nothing else.
//! How far it has got is kept apart from the rows, so a rebuild sends nothing again.

mod transport;

use std::time::{Duration, Instant};

use chainwake_store::{Book, Cursor, Database, Kept, Reader, ReaderOptions, StoreError};
use tokio::runtime::Handle;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use self::transport::Sink;
use self::transport::Transport;
use crate::Project;

const POLL: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
const WARNING_INTERVAL: Duration = Duration::from_secs(10);
const MESSAGES_PER_PAGE: usize = 100;

/// The tasks of a project's sinks, which end when this is dropped.
#[derive(Default)]
pub(crate) struct Senders {
    tasks: JoinSet<()>,
    last_round: CancellationToken,
}

struct Sender {
    topic: String,
    transport: Transport,
    database: Database,
    kept: Kept,
    /// With the cursor as it is stored.
    opened: Option<(Reader, Cursor)>,
}

impl Senders {
    pub(crate) fn start(project: &Project, runtime: &Handle) -> Self {
        let (mut senders, offchain) = (Self::default(), &project.offchain);
        for (topic, sink) in offchain.sinks.iter().filter(|_| !offchain.is_passive) {
            let Some(sink) = sink else { continue };
            let (database, transport) = (project.database.clone(), Transport::new(sink.clone()));
            let sender = Sender {
                topic: topic.clone(),
                transport,
                kept: Kept::new(&database),
                database,
                opened: None,
            };
            senders.tasks.spawn_on(sender.run(senders.last_round.clone()), runtime);
        }
        senders
    }

    /// Waits until each sink has taken all that is final, or has failed.
    pub(crate) async fn drain(&mut self) {
        self.last_round.cancel();
        while self.tasks.join_next().await.is_some() {}
    }
}

impl Sender {
    async fn run(mut self, last_round: CancellationToken) {
        let (mut pause, mut next_warning) = (POLL, Instant::now());
        loop {
            let is_last = last_round.is_cancelled();
            match self.send_all().await {
                Ok(()) => pause = POLL,
                Err(problem) => {
                    if next_warning <= Instant::now() || is_last {
                        tracing::warn!(
                            "the sink {}: {problem}; its messages are kept, to be tried again",
                            self.topic
                        );
                        next_warning = Instant::now() + WARNING_INTERVAL;
                    }
                    let _ = self.save(|cursor| cursor.problem = Some(problem)).await;
                    pause = (2 * pause).min(LONGEST_PAUSE);
                }
            }
            if is_last {
                return;
            }
            last_round.run_until_cancelled(tokio::time::sleep(pause)).await;
        }
    }

    async fn send_all(&mut self) -> Result<(), String> {
        loop {
            let pages = self.next_pages().await.map_err(|error| error.to_string())?;
            if pages.is_empty() {
                return self.save(|cursor| cursor.problem = None).await.map_err(|error| error.to_string());
            }
            for (chain, page) in pages {
                for messages in page.chunks(self.transport.messages_at_once()) {
                    self.transport.send(&self.topic, messages.iter().map(|(_, text)| &**text)).await?;
                    let sent = (chain.clone(), messages[messages.len() - 1].0.clone());
                    let advance = |cursor: &mut Cursor| {
                        (_, cursor.problem) = (cursor.sent.insert(sent.0, sent.1), None)
                    };
                    self.save(advance).await.map_err(|error| error.to_string())?;
                }
            }
        }
    }

    /// The next final messages of each chain that has some.
    async fn next_pages(&mut self) -> Result<Vec<(String, Vec<(String, String)>)>, StoreError> {
        let (reader, cursor) = match &mut self.opened {
            Some(opened) => opened,
            none => {
                let reader =
                    Reader::open(&self.database, ReaderOptions { connections: 1, ..Default::default() })
                        .await?;
                let (key, mut kept) = (Cursor::id(&self.topic), self.kept.write().await?);
                let stored =
                    kept.get([key.clone()].into_iter()).await?.pop().map(|(_, text)| Cursor::parse(&text));
                let cursor = stored.transpose()?.unwrap_or_default();
                kept.commit([(key, serde_json::to_string(&cursor).ok())]).await?;
                none.insert((reader, cursor))
            }
        };
        let (mut snapshot, mut pages) = (reader.snapshot(usize::MAX).await?, Vec::new());
        let mut passed = Vec::new();
        snapshot.hold().await?;
        for chain in snapshot.chains().await? {
            let Some(height) = chain.finalized_height else { continue };
            let ids = cursor.unsent(&self.topic, &chain.name).before(&format!(
                "{}:{}:{:012}",
                self.topic,
                chain.name,
                height + 1
            ));
            let page = snapshot.records(Book::Outbox, &ids, MESSAGES_PER_PAGE).await?;
            // Only the tip can gain messages, and no reorg takes that below the final block.
            let done = format!("{}:{}:{height:012}", self.topic, chain.name);
            if page.is_empty() && cursor.sent.get(&chain.name).is_none_or(|sent| *sent < done) {
                passed.push((chain.name.clone(), done));
            }
            pages.extend((!page.is_empty()).then_some((chain.name, page)));
        }
        snapshot.release().await;
        self.save(|cursor| cursor.sent.extend(passed)).await.map(|()| pages)
    }

    async fn save(&mut self, change: impl FnOnce(&mut Cursor)) -> Result<(), StoreError> {
        let Some((_, stored)) = &mut self.opened else { return Ok(()) };
        let mut cursor = stored.clone();
        change(&mut cursor);
        if cursor != *stored {
            self.kept
                .write()
                .await?
                .commit([(Cursor::id(&self.topic), serde_json::to_string(&cursor).ok())])
                .await?;
            *stored = cursor;
        }
        Ok(())
    }
}
