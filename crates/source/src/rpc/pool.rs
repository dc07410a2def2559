//! Which of a chain's endpoints to ask next.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{select_all, try_join_all};
use tokio::time::{Instant, sleep_until, timeout};

use super::{Cause, Endpoint, Failure, Timing, lock};
use crate::Health;

const WARNING_INTERVAL: Duration = Duration::from_secs(10);

/// Endpoints, each wrapped in an `N` that knows the chain's calls. One that fails rests for a while.
pub(crate) struct Pool<N> {
    pub(crate) name: String,
    pub(crate) timing: Timing,
    pub(crate) health: Arc<Health>,
    members: Vec<Arc<Member<N>>>,
    /// The head, and since when it has been that.
    head_seen: Mutex<Option<(u64, Instant)>>,
}

pub(crate) struct Member<N> {
    pub(crate) node: N,
    record: Mutex<Record>,
}

struct Record {
    failures: u32,
    rests_until: Instant,
    /// Each try of an endpoint that hangs costs a whole deadline, so any other that works goes first.
    shunned_until: Instant,
    last_picked: Instant,
    last_warning: Option<Instant>,
}

impl<N: AsRef<Endpoint>> Pool<N> {
    pub(crate) fn new(name: String, nodes: Vec<N>, timing: Timing, health: Arc<Health>) -> Self {
        health.endpoints.get_or_init(|| {
            nodes.iter().map(N::as_ref).map(|it| (it.url.to_string(), it.traffic.clone())).collect()
        });
        let now = Instant::now();
        let record = || Record {
            failures: 0,
            rests_until: now,
            shunned_until: now,
            last_picked: now,
            last_warning: None,
        };
        let members =
            nodes.into_iter().map(|node| Arc::new(Member { node, record: Mutex::new(record()) })).collect();
        Self { name, timing, health, members, head_seen: Mutex::default() }
    }

    pub(crate) fn members(&self) -> &[Arc<Member<N>>] {
        &self.members
    }

    /// The endpoint that is ready soonest; among those that are ready, the least busy, in turn.
    /// `unlike` is taken only when no other is ready.
    pub(crate) async fn pick(&self, unlike: Option<&N>) -> Arc<Member<N>> {
        let now = Instant::now();
        let rank = |member: &&Arc<Member<N>>| {
            let ((paused_until, load), record) = (member.node.as_ref().throttle.load(), lock(&member.record));
            let is_unwanted = unlike.is_some_and(|node| std::ptr::eq(node, &member.node));
            let penalty = if record.shunned_until > now { self.timing.backoff * 16 } else { Duration::ZERO };
            (
                record.rests_until.max(paused_until).max(now) + penalty,
                is_unwanted,
                (load * 4.0) as u32,
                record.last_picked,
            )
        };
        let member = self.members.iter().min_by_key(rank).expect("a pool has an endpoint");
        let rests_until = {
            let mut record = lock(&member.record);
            record.last_picked = now;
            record.rests_until
        };
        if rests_until > now {
            sleep_until(rests_until).await;
        }
        member.clone()
    }

    /// Fails if `check` finds that an endpoint serves another chain. It does not wait long for one.
    pub(crate) async fn check(&self, check: impl AsyncFn(&N) -> Result<(), Failure>) -> Result<(), String> {
        let patience = self.timing.request / 15;
        let silent = Failure::new(Cause::TimedOut, format!("no answer within {patience:?}"));
        let check = async |member: &Arc<Member<N>>| {
            match timeout(patience, check(&member.node)).await.unwrap_or(Err(silent.clone())) {
                Err(failure) if failure.cause == Cause::WrongChain => return Err(failure.message),
                Err(failure) => self.failed(member, &failure),
                Ok(()) => {}
            }
            Ok(())
        };
        try_join_all(self.members.iter().map(check)).await.map(drop)
    }

    /// The answer of the first endpoint that has one.
    pub(crate) async fn first<T>(&self, ask: impl AsyncFn(&N) -> Result<T, Failure>) -> Result<T, String> {
        let mut cause = String::new();
        for member in &self.members {
            match ask(&member.node).await {
                Ok(answer) => return Ok(answer),
                Err(failure) => cause = format!("{}: {failure}", member.node.as_ref().url),
            }
        }
        Err(cause)
    }

    /// After a step that worked. A node that has stopped syncing answers like any other, so that is looked for.
    pub(crate) fn watch_head(&self) {
        let mut seen = lock(&self.head_seen);
        *seen = self
            .health
            .head()
            .map(|head| seen.filter(|(seen, _)| *seen == head).unwrap_or((head, Instant::now())));
        let frozen = seen.filter(|(_, since)| since.elapsed() >= self.timing.frozen_head);
        let problem =
            frozen.map(|(head, _)| format!("no node has shown a block after {head} for a long time"));
        if let (Some(problem), None) = (&problem, self.health.problem()) {
            tracing::warn!("{}: {problem}", self.name);
        }
        self.health.set_problem(problem);
    }

    /// Waits for a notification. Its sender has the new block, and is given unless it has to rest.
    pub(crate) async fn notified(&self) -> Option<Arc<Member<N>>> {
        let waits = self.members.iter().map(|member| Box::pin(member.node.as_ref().notified.notified()));
        let member = &self.members[select_all(waits).await.1];
        let ready_at = lock(&member.record).rests_until.max(member.node.as_ref().throttle.load().0);
        (ready_at <= Instant::now()).then(|| member.clone())
    }

    /// Whether an endpoint has failed too often or too slowly to be waited for.
    pub(crate) fn is_hopeless(&self, member: &Member<N>) -> bool {
        let (now, record) = (Instant::now(), lock(&member.record));
        record.failures >= 3
            || record.shunned_until > now
            || member.node.as_ref().throttle.load().0 > now + self.timing.poll
    }

    pub(crate) fn succeeded(&self, member: &Member<N>) {
        let mut record = lock(&member.record);
        if std::mem::take(&mut record.failures) > 0 && record.last_warning.take().is_some() {
            tracing::info!("{}: {} works again", self.name, member.node.as_ref().url);
        }
    }

    pub(crate) fn failed(&self, member: &Member<N>, failure: &Failure) {
        let (now, mut record) = (Instant::now(), lock(&member.record));
        // Requests that were sent together fail together, and count once.
        if now < record.rests_until {
            return;
        }
        record.failures += 1;
        if failure.cause == Cause::TimedOut {
            record.shunned_until = now + self.timing.request * record.failures.min(10);
        }
        let rest = match failure.cause {
            // A block that was just announced is there in a moment.
            Cause::Lagging if record.failures <= 3 => self.timing.backoff / 20 * record.failures,
            _ => self.timing.backoff_after(record.failures),
        };
        record.rests_until = now + rest;
        if failure.cause == Cause::Lagging && record.failures <= 5 {
            return;
        }
        let problem = format!("{}: {failure}", member.node.as_ref().url);
        if record.last_warning.is_none_or(|last| now - last >= WARNING_INTERVAL) {
            record.last_warning = Some(now);
            tracing::warn!("{}: {problem}; trying again", self.name);
        }
        drop(record);
        if self.members.iter().all(|member| lock(&member.record).failures > 0) {
            self.health.set_problem(Some(problem));
        }
    }
}
