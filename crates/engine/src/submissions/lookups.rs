//! Asks the nodes about single transactions: once for each new claim, and again at a fixed low rate.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use chainwake_source::BlockId;
use chainwake_source::evm::{Finder, Sighting, Wanted};
use chainwake_submissions::{Claim, now_millis};
use tokio::task::JoinSet;

use super::checker::{Checker, Id};

const PER_REQUEST: usize = 100;
const MAX_REQUESTS: usize = 8;
/// However many claims are open, no more than five are asked about again in this time.
const PAUSE: Duration = Duration::from_millis(250);
const REPEATS_PER_PAUSE: usize = 5;
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);

pub(super) struct Lookups {
    finder: Finder,
    pub(super) soon: VecDeque<Id>,
    later: BTreeSet<(Instant, Id)>,
    requests: JoinSet<Request>,
    /// Counts reorgs. What was asked before one says nothing of the chain after it.
    pub(super) fork: u64,
    pub(super) has_missed_blocks: bool,
    next_repeat: Instant,
    paused_until: Instant,
    problem: Option<String>,
}

struct Request {
    fork: u64,
    tip: BlockId,
    ids: Vec<String>,
    outcome: Result<Vec<Sighting>, String>,
}

impl Lookups {
    pub(super) fn new(finder: Finder) -> Self {
        let (now, (soon, later, requests, problem)) = (Instant::now(), Default::default());
        Self {
            finder,
            soon,
            later,
            requests,
            fork: 0,
            has_missed_blocks: false,
            next_repeat: now,
            paused_until: now,
            problem,
        }
    }

    pub(super) fn are_idle(&self) -> bool {
        self.soon.is_empty() && self.requests.is_empty()
    }

    pub(super) fn are_due(&self) -> bool {
        let now = Instant::now();
        let has_repeats = self.next_repeat <= now && self.later.first().is_some_and(|(due, _)| *due <= now);
        self.paused_until <= now
            && self.requests.len() < MAX_REQUESTS
            && (has_repeats || !self.soon.is_empty())
    }
}

impl Checker {
    /// Why the nodes do not answer, if they do not.
    pub(crate) fn problem(&self) -> Option<String> {
        self.lookups.problem.clone()
    }

    /// Whether an answer is on its way.
    pub(crate) fn is_asking(&self) -> bool {
        !self.lookups.requests.is_empty()
    }

    /// Blocks are applied without a scan.
    pub(crate) fn miss_blocks(&mut self) {
        self.lookups.has_missed_blocks = true;
    }

    pub(crate) fn send_lookups(&mut self, tip: BlockId) {
        let lookups = &mut self.lookups;
        while lookups.are_due() {
            let now = Instant::now();
            let mut ids: Vec<_> = lookups.soon.drain(..lookups.soon.len().min(PER_REQUEST)).collect();
            if lookups.next_repeat <= now {
                // From both ends, so that a pile of old claims does not keep a new one waiting.
                let due = [true, false].into_iter().cycle().map_while(|takes_oldest| {
                    let mut due = lookups.later.range(..(now, Id::from("")));
                    let next = if takes_oldest { due.next() } else { due.next_back() }.cloned()?;
                    lookups.later.take(&next)
                });
                let is_current = |(due, id): &(Instant, Id)| {
                    self.watched.get(id).is_some_and(|it| it.next_lookup == Some(*due))
                };
                ids.extend(due.filter(is_current).take(REPEATS_PER_PAUSE).map(|(_, id)| id));
            }
            lookups.next_repeat =
                lookups.next_repeat.max(now + PAUSE * u32::from(lookups.next_repeat <= now));
            let open = ids
                .iter()
                .filter_map(|id| Some((id, self.watched.get(id).filter(|it| it.inclusion.is_none())?)));
            let (ids, wanted): (Vec<_>, Vec<_>) = open
                .map(|(id, it)| {
                    (id.to_string(), Wanted { hash: it.claim.hash, sent: it.claim.sent, tip: Some(tip) })
                })
                .unzip();
            let (finder, fork) = (lookups.finder.clone(), lookups.fork);
            if !ids.is_empty() {
                lookups.requests.spawn_on(
                    async move { Request { fork, tip, ids, outcome: finder.find(&wanted).await } },
                    &self.runtime,
                );
            }
        }
    }

    pub(super) fn take_sightings(&mut self) {
        if std::mem::take(&mut self.lookups.has_missed_blocks) {
            self.lookups.soon = self.watched.keys().cloned().collect();
        }
        while let Some(Ok(Request { fork, tip, ids, outcome })) = self.lookups.requests.try_join_next() {
            self.lookups.problem =
                outcome.as_ref().err().map(|cause| format!("cannot look up submitted transactions: {cause}"));
            let ids = ids.into_iter().map(Id::from);
            match outcome
                .ok()
                .filter(|sightings| fork == self.lookups.fork && sightings.iter().all(|it| it.has_tip))
            {
                Some(sightings) => ids.zip(sightings).for_each(|(id, sighting)| self.note(id, sighting, tip)),
                None => {
                    self.lookups.soon.extend(ids);
                    self.lookups.paused_until = Instant::now() + PAUSE;
                }
            }
        }
    }

    fn note(&mut self, id: Id, sighting: Sighting, tip: BlockId) {
        sighting.sent.into_iter().for_each(|sent| self.learn(&id, sent));
        let drop_after =
            self.watched.get(&id).map(|watched| self.drop_after(&watched.claim)).unwrap_or_default();
        let Some(watched) = self.watched.get_mut(&id).filter(|watched| watched.inclusion.is_none()) else {
            return;
        };
        let (interval, unseen_since) = match sighting.inclusion {
            Some(inclusion) if inclusion.block.number <= tip.number => {
                watched.inclusion = Some(inclusion);
                return self.to_review.push_back(id);
            }
            None if !sighting.is_pending => {
                let Claim { sent, unseen_since, received, .. } = watched.claim;
                let since = if sent.is_some() { unseen_since.unwrap_or_else(now_millis) } else { received };
                let unseen = Duration::from_millis(now_millis().saturating_sub(since));
                watched.is_overdue = unseen >= drop_after;
                self.to_review.extend(watched.is_overdue.then(|| id.clone()));
                ((unseen / 2).min(drop_after.checked_sub(unseen).unwrap_or(drop_after)), Some(since))
            }
            ahead => {
                self.expected.insert(id.clone());
                (if ahead.is_some() { PAUSE } else { drop_after / 2 }, None)
            }
        };
        let due = Instant::now() + interval.clamp(PAUSE, LONGEST_INTERVAL);
        watched.next_lookup = Some(due);
        self.set_unseen_since(&id, unseen_since);
        self.lookups.later.insert((due, id));
    }
}
