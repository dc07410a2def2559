//! Decides what handlers have yet to hear of each open claim.
//!
//! All that it holds in memory are hints. Where a submission stands is in the store, and is read afresh each time.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::rc::Rc;
use std::time::{Duration, Instant};

use alloy_primitives::Address;
use chainwake_source::BlockId;
use chainwake_source::evm::{Finder, Inclusion, Sent};
use chainwake_store::StoreError;
use chainwake_submissions::{Change, Claim, Filing, Kind, Registry, Shelf, Status, now_millis};
use tokio::runtime::Handle;

use super::delivery::standing;
use super::history::{News, Notice};
use super::lookups::Lookups;
use crate::world::World;

const CLAIMS_PER_PAGE: usize = 2000;
const INBOX_POLL: Duration = Duration::from_millis(20);
/// So that a flood of submissions does not keep a block waiting.
const MAX_REVIEWS_PER_COMMIT: usize = 500;
/// A dropped transaction is given up for good this long after it was submitted.
const LAST_HOPE: Duration = Duration::from_secs(7 * 24 * 3600);

pub(super) type Id = Rc<str>;
type Result<T> = std::result::Result<T, StoreError>;

pub(crate) struct Checker {
    pub(super) world: Rc<World>,
    pub(super) chain: usize,
    pub(super) runtime: Handle,
    registry: Registry,
    pub(super) watched: BTreeMap<Id, Watched>,
    pub(super) by_nonce: HashMap<(Address, u64), Vec<Id>>,
    /// The claims whose transactions the next block may well have.
    pub(super) expected: HashSet<Id>,
    pub(super) to_review: VecDeque<Id>,
    /// Those to review once this height is final.
    at_finality: BTreeSet<(u64, Id)>,
    pub(super) lookups: Lookups,
    changes: Vec<Change>,
    /// A replay has to pass the history first, or it would write another.
    pub(super) is_loaded: bool,
    /// Whether each claim that was there at the start has been seen to.
    pub(crate) has_settled: bool,
    last_poll: Instant,
}

pub(super) struct Watched {
    pub(super) claim: Claim,
    /// Of it, or of another transaction with its nonce, in a block that is applied.
    pub(super) inclusion: Option<Inclusion>,
    /// Whether it has been unseen for as long as its kind allows.
    pub(super) is_overdue: bool,
    pub(super) next_lookup: Option<Instant>,
}

/// Where new notices go.
#[derive(Clone, Copy)]
pub(crate) struct Pin {
    pub(crate) block: BlockId,
    pub(crate) is_inside: bool,
    pub(crate) finalized: Option<u64>,
}

impl Checker {
    /// `is_replay` is for rows that are made anew.
    pub(crate) fn start(
        world: Rc<World>,
        chain: usize,
        registry: Registry,
        finder: Finder,
        runtime: &Handle,
        is_replay: bool,
    ) -> Result<Self> {
        let name = world.chains[chain].config.name.clone();
        if is_replay {
            runtime.block_on(registry.apply(vec![Change::Reopen(name.clone(), true)]))?;
        }
        let must_reopen = runtime.block_on(registry.must_reopen(&name))?;
        let mut checker = Self {
            world,
            chain,
            runtime: runtime.clone(),
            registry,
            watched: BTreeMap::new(),
            by_nonce: HashMap::new(),
            expected: HashSet::new(),
            to_review: VecDeque::new(),
            at_finality: BTreeSet::new(),
            lookups: Lookups::new(finder),
            changes: Vec::new(),
            is_loaded: false,
            has_settled: false,
            last_poll: Instant::now(),
        };
        if !must_reopen {
            checker.load(Shelf::Open, None)?;
        }
        Ok(checker)
    }

    pub(super) fn name(&self) -> &str {
        &self.world.chains[self.chain].config.name
    }

    pub(super) fn drop_after(&self, claim: &Claim) -> Duration {
        self.world.offchain.kinds.get(&claim.kind).map_or(Kind::DROP_AFTER, |kind| kind.drop_after)
    }

    /// Whether there is anything to pin to the tip, or to ask about it.
    pub(crate) fn needs_tip(&self) -> bool {
        !self.to_review.is_empty() || self.lookups.are_due()
    }

    /// Takes in what has come since, and says whether there is anything to review. The chain has caught up.
    pub(crate) fn poll(&mut self, finalized: Option<u64>) -> Result<bool> {
        if !self.is_loaded {
            self.load(Shelf::All, finalized)?;
            self.changes.push(Change::Reopen(self.name().to_owned(), false));
        }
        self.take_sightings();
        while let Some((_, id)) = self.at_finality.first().filter(|(height, _)| Some(*height) <= finalized) {
            self.to_review.push_back(id.clone());
            self.at_finality.pop_first();
        }
        self.has_settled |= self.to_review.is_empty() && self.lookups.are_idle();
        if self.has_settled && self.last_poll.elapsed() >= INBOX_POLL {
            self.load(Shelf::Inbox, None)?;
        }
        self.save()?;
        Ok(!self.to_review.is_empty())
    }

    pub(super) fn load(&mut self, shelf: Shelf, finalized: Option<u64>) -> Result<()> {
        let mut after = Some(String::new());
        while let Some(last) = after {
            let mut page =
                self.runtime.block_on(self.registry.page(shelf, self.name(), &last, CLAIMS_PER_PAGE))?;
            after = page.get(CLAIMS_PER_PAGE - 1).map(Claim::id);
            page.sort_by_key(|claim| claim.received);
            for claim in page {
                let id = claim.id();
                let is_over = matches!(shelf, Shelf::All)
                    && standing(&mut self.world.store.borrow_mut(), &id)?
                        .is_some_and(|it| it.is_final && Some(it.changed_at) <= finalized);
                // One that is over and still open is loaded at the next start, and closed then.
                if !is_over {
                    self.changes.extend((!matches!(shelf, Shelf::Open)).then_some(Change::Taken(id)));
                    self.watch(claim);
                }
            }
        }
        (self.is_loaded, self.last_poll) = (true, Instant::now());
        Ok(())
    }

    /// The rows that a change stands for are committed first.
    pub(crate) fn save(&mut self) -> Result<()> {
        if !self.changes.is_empty() {
            self.world.store.borrow_mut().wait()?;
            self.runtime.block_on(self.registry.apply(std::mem::take(&mut self.changes)))?;
        }
        Ok(())
    }

    fn watch(&mut self, claim: Claim) -> Id {
        let id: Id = claim.id().into();
        if !self.watched.contains_key(&id) {
            claim.sent.into_iter().for_each(|sent| self.index_nonce(&id, sent));
            self.watched
                .insert(id.clone(), Watched { claim, inclusion: None, is_overdue: false, next_lookup: None });
            self.suspect(&id);
        }
        id
    }

    /// Anything may have become of it.
    fn suspect(&mut self, id: &Id) {
        self.expected.insert(id.clone());
        self.to_review.push_back(id.clone());
        self.lookups.soon.push_back(id.clone());
    }

    fn index_nonce(&mut self, id: &Id, sent: Sent) {
        sent.nonce
            .into_iter()
            .for_each(|nonce| self.by_nonce.entry((sent.from, nonce)).or_default().push(id.clone()));
    }

    /// Notes who sent a claim's transaction.
    pub(super) fn learn(&mut self, id: &Id, sent: Sent) {
        if let Some(Watched { claim, .. }) =
            self.watched.get_mut(id).filter(|watched| watched.claim.sent.is_none())
        {
            claim.sent = Some(sent);
            self.changes.push(Change::Seen(Box::new(claim.clone())));
            self.index_nonce(id, sent);
            self.to_review.push_back(id.clone());
        }
    }

    /// It is stored, so that a restart does not start the wait anew.
    pub(super) fn set_unseen_since(&mut self, id: &Id, since: Option<u64>) {
        let Some(Watched { claim, is_overdue, .. }) = self.watched.get_mut(id) else { return };
        *is_overdue &= since.is_some();
        if claim.sent.is_some() && std::mem::replace(&mut claim.unseen_since, since) != since {
            self.changes.push(Change::Seen(Box::new(claim.clone())));
        }
    }

    fn forget(&mut self, id: &Id, change: fn(String) -> Change) {
        let sent = self.watched.remove(id).and_then(|watched| watched.claim.sent);
        if let Some(key) = sent.and_then(|sent| Some((sent.from, sent.nonce?))) {
            let mut others = self.by_nonce.remove(&key).unwrap_or_default();
            others.retain(|other| other != id);
            self.by_nonce.extend((!others.is_empty()).then_some((key, others)));
        }
        self.expected.remove(id);
        self.changes.push(change(id.to_string()));
    }

    /// The blocks from this height up have been undone.
    pub(crate) fn undo(&mut self, height: u64) {
        self.lookups.fork += 1;
        let world = self.world.clone();
        let mut touched: BTreeSet<Id> = world.chains[self.chain]
            .history
            .borrow()
            .submissions_from(height)
            .map(|id| id[..].into())
            .collect();
        for (id, watched) in &mut self.watched {
            touched.extend(
                watched.inclusion.take_if(|inclusion| inclusion.block.number >= height).map(|_| id.clone()),
            );
        }
        touched.retain(|id| self.watched.contains_key(id));
        for id in &touched {
            self.set_unseen_since(id, None);
            self.suspect(id);
        }
    }

    /// Writes the notices that are due after the tip.
    pub(crate) fn review_some(&mut self, pin: Pin) -> Result<()> {
        // Each once, since the store does not know of these notices yet.
        let mut reviewed = HashSet::new();
        while let Some(id) = self.to_review.pop_front_if(|_| reviewed.len() < MAX_REVIEWS_PER_COMMIT) {
            self.review(id, pin, &mut reviewed)?;
        }
        Ok(())
    }

    /// Writes the notices that bring a submission from where it stands to what is known of it.
    pub(super) fn review(&mut self, id: Id, pin: Pin, reviewed: &mut HashSet<Id>) -> Result<()> {
        let Some(Watched { claim, inclusion, is_overdue, .. }) =
            self.watched.get(&id).filter(|_| reviewed.insert(id.clone()))
        else {
            return Ok(());
        };
        match claim.is_proven() {
            Some(true) => {}
            None if !is_overdue => return Ok(()),
            _ => {
                self.forget(&id, Change::Rejected);
                return Ok(());
            }
        }
        let (before, mut news, mut heir) =
            (standing(&mut self.world.store.borrow_mut(), &id)?, Vec::new(), None);
        let (mut status, mut decided_at) = before
            .as_ref()
            .map_or((Status::Pending, None), |it| (it.status, it.block.map(|(block, _)| block.number)));
        if before.is_none() {
            let (hash, kind, data) = (claim.hash, claim.kind.clone(), claim.data.clone());
            news.push(News::Accepted {
                hash,
                kind,
                data,
                is_signed: claim.signer.is_some(),
                from: claim.sent.map(|sent| sent.from),
            });
        }
        let mut final_since = before.filter(|it| it.is_final).map(|it| it.changed_at);
        match inclusion.as_ref().filter(|_| decided_at.is_none() && final_since.is_none()) {
            Some(inclusion @ Inclusion { block, timestamp, sent, receipt }) => {
                let (block, from, by) = ((*block, *timestamp), sent.from, receipt.transaction_hash);
                news.push(match by == claim.hash {
                    true => News::Mined {
                        block,
                        from,
                        has_succeeded: receipt.has_succeeded(),
                        logs: receipt.logs.clone(),
                    },
                    false => News::Replaced { block, from, by },
                });
                let only_raised_the_fee =
                    by != claim.hash && claim.sent.is_some_and(|own| own.intent == sent.intent);
                heir = only_raised_the_fee
                    .then(|| (Claim { hash: by, sent: Some(*sent), ..claim.clone() }, inclusion.clone()));
                decided_at = Some(block.0.number);
            }
            None if status == Status::Pending && *is_overdue => {
                news.push(News::Dropped);
                status = Status::Dropped;
            }
            None => {}
        }
        let is_hopeless =
            status == Status::Dropped && now_millis() > claim.received + LAST_HOPE.as_millis() as u64;
        if final_since.is_none() && decided_at.map_or(is_hopeless, |height| Some(height) <= pin.finalized) {
            news.push(News::Final);
            final_since = Some(pin.block.number);
        }
        if decided_at.is_some() || status == Status::Dropped {
            self.expected.remove(&id);
        }
        match final_since.or(decided_at) {
            Some(height) if news.is_empty() && Some(height) <= pin.finalized => {
                self.forget(&id, Change::Closed)
            }
            height => self.at_finality.extend(height.map(|height| (height, id.clone()))),
        }
        let (mut history, mut store) =
            (self.world.chains[self.chain].history.borrow_mut(), self.world.store.borrow_mut());
        for news in news {
            let notice = Notice {
                pinned_to: pin.block.hash,
                is_inside: pin.is_inside,
                submission: id.to_string(),
                news,
            };
            history.add(&mut store, pin.block.number, notice)?;
        }
        drop((history, store));
        heir.map_or(Ok(()), |(claim, inclusion)| self.pass_on(claim, inclusion, pin, reviewed))
    }

    /// The data follows a transaction to its new hash, unless that has been submitted too.
    fn pass_on(
        &mut self,
        claim: Claim,
        inclusion: Inclusion,
        pin: Pin,
        reviewed: &mut HashSet<Id>,
    ) -> Result<()> {
        if self.runtime.block_on(self.registry.file(std::slice::from_ref(&claim)))? != [Filing::New] {
            return Ok(());
        }
        let id = self.watch(claim);
        self.watched.get_mut(&id).into_iter().for_each(|watched| watched.inclusion = Some(inclusion.clone()));
        self.review(id, pin, reviewed)
    }
}
