//! Results that are kept up to date. Equal requests share one execution and one serialised payload.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use chainwake_store::Stamps;
use tokio::sync::{Semaphore, watch};

use crate::error::{ApiError, Result};
use crate::{Access, Api, Request};

const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// The latest result, once there is one. A reader that is slow simply misses those before it.
/// The channel closes after an error, and after the one result of a plain query.
pub(crate) type Latest = Option<Result<Arc<str>>>;

pub(crate) struct LiveQueries {
    running: Mutex<HashMap<Key, watch::Sender<Latest>>>,
    /// Leaves half of the connections to plain requests, however many subscriptions a commit wakes.
    executions: Semaphore,
}

/// The document, the operation's name and the variables as JSON.
type Key = (Access, String, Option<String>, String);

impl LiveQueries {
    pub(crate) fn new(connections: usize) -> Self {
        Self { running: Mutex::default(), executions: Semaphore::new(connections.div_ceil(2)) }
    }

    pub(crate) fn subscribers(&self) -> usize {
        self.running().values().map(watch::Sender::receiver_count).sum()
    }

    fn running(&self) -> MutexGuard<'_, HashMap<Key, watch::Sender<Latest>>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Api {
    pub(crate) fn subscribe(self: &Arc<Self>, request: Request, access: Access) -> watch::Receiver<Latest> {
        let variables = serde_json::json!(request.variables).to_string();
        let key = (access, request.query.clone(), request.operation_name.clone(), variables);
        let mut running = self.live.running();
        if let Some(results) = running.get(&key) {
            return results.subscribe();
        }
        let (api, (results, receiver)) = (self.clone(), watch::channel(None));
        running.insert(key.clone(), results.clone());
        tokio::spawn(async move {
            let mut work = std::pin::pin!(api.keep_up(&request, access, &results));
            loop {
                let is_done = tokio::select! { () = &mut work => true, () = results.closed() => false };
                // Under the lock, since someone may have joined after the last one left.
                let mut running = api.live.running();
                if is_done || results.is_closed() {
                    return drop(running.remove(&key));
                }
            }
        });
        receiver
    }

    async fn keep_up(&self, request: &Request, access: Access, results: &watch::Sender<Latest>) {
        let mut stamps = self.stamps.subscribe();
        loop {
            let permit = self.live.executions.acquire().await;
            // Taken first, so that a commit during the execution leads to another.
            let seen = stamps.borrow_and_update().clone();
            // On the heap, so that a subscription which waits takes little memory.
            let executed = Box::pin(self.answer(request, access)).await;
            drop(permit);
            let (outcome, schema) = match executed {
                Ok((outcome, service)) => (outcome, service.reader.schema().clone()),
                Err(ApiError::Unavailable(_)) => {
                    tokio::time::sleep(RETRY_PAUSE).await;
                    continue;
                }
                Err(error) => return drop(results.send_replace(Some(Err(error)))),
            };
            let json = String::from_utf8(outcome.json).expect("JSON is UTF-8");
            if !matches!(&*results.borrow(), Some(Ok(sent)) if **sent == *json) {
                results.send_modify(|latest| *latest = Some(Ok(json.into())));
            }
            let is_stale = |now: &Arc<Stamps>| {
                let stamp = |stamps: &Stamps, entity| stamps.entities.get(&schema[entity].name).copied();
                now.session != seen.session
                    || (outcome.reads_status && now.commit != seen.commit)
                    || outcome.entities_read.iter().any(|entity| stamp(now, *entity) != stamp(&seen, *entity))
            };
            if !outcome.is_subscription || stamps.wait_for(is_stale).await.is_err() {
                return;
            }
        }
    }
}
