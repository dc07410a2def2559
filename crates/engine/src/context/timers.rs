//! Timers, and the search for the blocks without logs in which they or `onBlock` are due.
//!
//! A timer's id is `chain:kind:target:first height:count`, so a chain's timers of one kind sort by when they are due.

use chainwake_schema::names::suggestion;
use chainwake_source::Block;
use chainwake_source::evm::{Answer, Question};
use chainwake_store::{Book, StoreError};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Context, MAX_PAYLOAD_BYTES, Refusal};
use crate::world::{Halt, Leg};

const BY_HEIGHT: &str = "block";
const BY_TIME: &str = "time";

/// When a timer runs: in the first later block that has reached this.
#[derive(Clone, Copy, Debug)]
pub enum Due {
    /// A height.
    Block(u64),
    /// Seconds since 1970.
    Time(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Timer {
    pub(crate) name: String,
    pub(crate) payload: Json,
}

/// The least height and the least time of a timer's block.
fn goal(id: &str) -> Option<(u64, u64)> {
    let mut parts = id.split(':').skip(1);
    let (kind, target, first) = (parts.next()?, parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
    Some(if kind == BY_TIME { (first, target) } else { (target, 0) })
}

impl Context {
    /// Sets a timer on this chain.
    pub fn schedule(&self, name: &str, due: Due, payload: Json) -> Result<(), Refusal> {
        let ((place, chain), timers) = (self.here()?, &self.world.program.interests().timers);
        if !timers.iter().any(|known| known == name) {
            let hint = suggestion(name, timers.iter().map(String::as_str));
            return Err(Refusal(format!("there is no handler for the timer {name:?}{hint}")));
        }
        let first = place.block.map_or(place.bounds.first, |(block, _)| block.number + 1);
        let (kind, target) = match due {
            Due::Block(height) => (BY_HEIGHT, height.max(first)),
            Due::Time(time) => (BY_TIME, time),
        };
        let count = self.next_number();
        let id = format!("{}:{kind}:{target:020}:{first:012}:{count:016}", chain.config.name);
        let text =
            serde_json::to_string(&Timer { name: name.into(), payload }).expect("JSON has string keys");
        // What is stored must be readable, and reading limits the depth.
        if text.len() > MAX_PAYLOAD_BYTES || serde_json::from_str::<Timer>(&text).is_err() {
            return Err(Refusal("a timer's payload holds at most 1 MB, nested 100 deep".into()));
        }
        Ok(self.store().enter(Book::Timers, &id, Some(&text))?)
    }

    /// Removes the timers that are due in this block, and gives them in order.
    pub(crate) fn take_due_timers(&self, chain: &str, block: &Block) -> Result<Vec<Timer>, Halt> {
        let (mut store, mut due) = (self.store(), Vec::new());
        for prefix in [BY_HEIGHT, BY_TIME].map(|kind| format!("{chain}:{kind}:")) {
            let timers = store.timer_ids(&prefix).filter_map(|id| Some((id, goal(id)?)));
            let timers =
                timers.take_while(|(_, (height, time))| *height <= block.number && *time <= block.timestamp);
            due.extend(timers.map(|(id, goal)| (id.to_owned(), goal)));
        }
        let mut timers = Vec::new();
        for (id, (height, time)) in due {
            let text = store.look_up(Book::Timers, &id)?.unwrap_or_default();
            let damaged = |cause| StoreError::Refused(format!("the timer {id} cannot be read: {cause}"));
            timers.push(serde_json::from_str(text.as_str()).map_err(damaged)?);
            store.enter(Book::Timers, &id, None)?;
            self.note_block(height, time, block);
        }
        Ok(timers)
    }

    /// The archive keeps no block without logs, so a replay will have to ask for this one.
    pub(crate) fn note_block(&self, height: u64, time: u64, block: &Block) {
        if block.logs.is_empty() || time > 0 {
            let fact = (Question::FirstBlock { height, time }, Answer::Block(block.id(), block.timestamp));
            self.used.borrow_mut().push(fact);
        }
    }

    /// The least height and time of the chain's next timer by height, and of its next by time.
    pub(crate) fn next_timers(&self, chain: &str) -> [Option<(u64, u64)>; 2] {
        let store = self.store();
        [BY_HEIGHT, BY_TIME].map(|kind| store.timer_ids(&format!("{chain}:{kind}:")).next().and_then(goal))
    }

    /// The first of a leg's blocks without logs in which something is due.
    pub(crate) fn next_stop(&self, chain: usize, leg: &Leg) -> Result<Option<Block>, Halt> {
        let (interests, name) = (self.world.program.interests(), &self.world.chains[chain].config.name);
        let quiet = leg.bounds.first..leg.bounds.last + u64::from(leg.block.is_none());
        if quiet.is_empty() || !interests.watch_the_clock() {
            return Ok(None);
        }
        self.enter(chain, leg.bounds, None);
        let [by_height, by_time] = self.next_timers(name);
        let multiples = interests.intervals_on(name).map(|(_, every)| quiet.start.next_multiple_of(every));
        let noticed =
            self.world.chains[chain].history.borrow_mut().first_height(&mut self.store(), quiet.start)?;
        let height =
            multiples.chain(noticed).chain(by_height.map(|(height, _)| height.max(quiet.start))).min();
        let is_inside = |block: &Block| quiet.contains(&block.number);
        let stop = height.filter(|height| quiet.contains(height)).map(|height| self.first_block(height, 0));
        let stop = stop.transpose()?.filter(is_inside);
        let Some((height, time)) = by_time else { return Ok(stop) };
        // A replay may end at a block whose header nobody asked for.
        let inquirer = &self.world.chains[chain].inquirer;
        if leg.block.is_none()
            && inquirer.borrow().is_offline()
            && inquirer.borrow_mut().was_before(time, &leg.bounds)
        {
            return Ok(stop);
        }
        if self.recall(&Question::FirstBlock { height, time }).is_none() {
            let latest = match stop.as_ref().or(leg.block.as_deref()) {
                Some(block) => block.timestamp,
                None => self.first_block(leg.bounds.last, 0)?.timestamp,
            };
            if latest < time {
                return Ok(stop);
            }
        }
        let timed = Some(self.first_block(height, time)?).filter(is_inside);
        Ok(stop.into_iter().chain(timed).min_by_key(|block| block.number))
    }

    pub(crate) fn first_block(&self, height: u64, time: u64) -> Result<Block, Halt> {
        let Answer::Block(block, timestamp) = self.ask(Question::FirstBlock { height, time })? else {
            return Err(StoreError::Refused(format!("what is stored of block {height} is damaged")).into());
        };
        Ok(Block { number: block.number, hash: block.hash, timestamp, ..Block::default() })
    }
}
