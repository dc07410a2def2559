//! Looks ahead while a handler waits for a node.
//!
//! A second copy of the handlers runs over the blocks that are to come. Its writes go to a sandbox,
//! and where it would have to wait, its question is sent off and it goes on. So a thousand calls
//! take about as long as one. It only guesses: the rows never depend on it.

use std::rc::Rc;
use std::sync::Arc;

use chainwake_source::evm::{Bounds, Question};

use crate::Context;
use crate::context::{Place, Role};
use crate::runner::Runner;
use crate::world::{ChainView, Halt, Leg, World};

const FIRST_CREDIT: usize = 8192;
/// Bounds the memory for answers.
const MAX_CREDIT: usize = 65_536;
const CREDIT_FOR_A_RIGHT_GUESS: usize = 8;
const GUESSES_PER_REQUEST: usize = 100;
/// Once the handlers can go on, the scout returns after this many calls that asked nothing new.
const MAX_QUIET_TASKS: usize = 256;
const MAX_MADE_UP_PER_TASK: usize = 128;

pub(crate) struct Scout {
    runner: Option<Runner>,
    /// How many questions it may still ask. Only right guesses earn more, so handlers whose calls
    /// cannot be foreseen do not flood the node.
    credit: usize,
    /// How often it has been without handlers.
    chances: u64,
}

/// The state of one look ahead.
#[derive(Default)]
pub(crate) struct Guesses {
    /// The chain, and what the handlers wait for.
    awaited: Option<(usize, Question, Bounds)>,
    unsent: Vec<(Question, Bounds)>,
    allowance: usize,
    quiet_tasks: usize,
    /// How many unknown results the running handler has been given.
    made_up: usize,
}

impl Default for Scout {
    fn default() -> Self {
        Self { runner: None, credit: FIRST_CREDIT, chances: 0 }
    }
}

impl Scout {
    pub(crate) fn look_ahead(&mut self, world: &Rc<World>, place: Place, awaited: &Question) {
        let chain = &world.chains[place.chain];
        let earned = 2 + CREDIT_FOR_A_RIGHT_GUESS * chain.inquirer.borrow_mut().take_right_guesses();
        self.credit = (self.credit + earned).min(MAX_CREDIT);
        let runner = self
            .runner
            .get_or_insert_with(|| Runner::new(Context::new(world.clone(), Role::Scout(Box::default()))));
        // Handlers that ran out of time get another chance, ever more seldom.
        if runner.handlers.is_none() {
            self.chances += 1;
            if self.chances.is_power_of_two() {
                runner.handlers = world.program.start_scout(runner.context.clone());
            }
        }
        let context = runner.context.clone();
        let Role::Scout(guesses) = &context.role else { return };
        // Half is kept for the calls that depend on these.
        let (awaited, allowance) = (Some((place.chain, awaited.clone(), place.bounds)), self.credit / 2);
        guesses.replace(Guesses { awaited, allowance, ..Guesses::default() });

        context.store().set_sandboxed(true);
        let height = place.block.map_or(place.bounds.first, |(block, _)| block.number);
        let (open, backlog) = (chain.open.borrow(), chain.backlog.borrow());
        let mut legs = open.iter().chain(&*backlog).filter(|leg| leg.bounds.last >= height);
        let _ = legs.try_for_each(|leg| scout_leg(runner, place, height, leg));
        context.store().set_sandboxed(false);
        context.used.take();

        let Guesses { unsent, allowance: left, .. } = guesses.take();
        chain.inquirer.borrow_mut().ask(unsent, true);
        self.credit -= allowance - left;
    }
}

/// Timers and submissions are left out, since they depend on what the scout cannot keep.
fn scout_leg(runner: &mut Runner, place: Place, height: u64, leg: &Leg) -> Result<(), Halt> {
    let (context, world) = (runner.context.clone(), runner.context.world.clone());
    let (name, Role::Scout(guesses)) = (&world.chains[place.chain].config.name, &context.role) else {
        return Ok(());
    };
    let (mut next, end) = (leg.bounds.first.max(height), leg.bounds.last + u64::from(leg.block.is_none()));
    let next_stop = |from: u64| {
        let noticed =
            world.chains[place.chain].history.borrow_mut().first_height(&mut context.store(), from)?;
        let multiples =
            world.program.interests().intervals_on(name).map(|(_, every)| from.next_multiple_of(every));
        Ok::<_, Halt>(multiples.chain(noticed).min().filter(|height| *height < end))
    };
    while let Some(stop) = next_stop(next)? {
        context.enter(place.chain, leg.bounds, None);
        match context.first_block(stop, 0) {
            Ok(block) if block.number < end => runner.block(place.chain, leg.bounds, &Arc::new(block), 0)?,
            _ => guesses.borrow_mut().go_on(&world)?,
        }
        next = stop + 1;
    }
    let Some(block) = &leg.block else {
        context.enter(place.chain, leg.bounds, None);
        if context.next_timers(name)[1].is_some() {
            let _ = context.first_block(leg.bounds.last, 0);
        }
        return guesses.borrow_mut().go_on(&world);
    };
    runner.block(place.chain, leg.bounds, block, if block.number == height { place.event } else { 0 })
}

impl Guesses {
    pub(crate) fn add(&mut self, chain: &ChainView, question: &Question, bounds: Bounds) {
        let mut inquirer = chain.inquirer.borrow_mut();
        let is_new =
            !inquirer.has_asked(question, &bounds) && self.unsent.iter().all(|(known, _)| known != question);
        if is_new && self.allowance > 0 {
            (self.allowance, self.quiet_tasks) = (self.allowance - 1, 0);
            self.unsent.push((question.clone(), bounds));
        }
        if self.unsent.len() == GUESSES_PER_REQUEST {
            inquirer.ask(std::mem::take(&mut self.unsent), true);
        }
    }

    /// Whether a handler may have one more made-up result. One that calls until a call fails must end.
    pub(crate) fn may_make_up(&mut self) -> bool {
        self.made_up += 1;
        self.made_up <= MAX_MADE_UP_PER_TASK
    }

    /// Fails once looking further is not worth it.
    pub(crate) fn go_on(&mut self, world: &World) -> Result<(), Halt> {
        let Some((chain, question, bounds)) = &self.awaited else { return Ok(()) };
        (self.quiet_tasks, self.made_up) = (self.quiet_tasks + 1, 0);
        let is_answered = || world.chains[*chain].inquirer.borrow_mut().known(question, bounds).is_some();
        match self.allowance == 0 || self.quiet_tasks.is_multiple_of(MAX_QUIET_TASKS) && is_answered() {
            true => Err(Halt::Waiting(Box::new((question.clone(), *bounds)))),
            false => Ok(()),
        }
    }
}
