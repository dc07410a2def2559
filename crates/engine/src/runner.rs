//! Which handlers run in a block, and in what order: timers, events or operations, submissions, `onBlock`.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use chainwake_source::evm::{Answer, Bounds, Question};
use chainwake_source::{Block, BlockId};
use chainwake_store::{Book, Counts};

use crate::context::{Place, Role};
use crate::scout::Scout;
use crate::submissions::without_data;
use crate::world::{Halt, Leg, World};
use crate::{Context, HandlerError, Handlers, OnError, Task, foresight};

/// Later ones are only recorded.
const MAX_SHOWN_SKIPS: u64 = 20;

pub(crate) struct Runner {
    pub(crate) context: Rc<Context>,
    /// `None` once they may remember a block that was undone.
    pub(crate) handlers: Option<Box<dyn Handlers>>,
    /// What has been done since it was last taken.
    done: Done,
    /// This block's events from addresses that are not tracked, so far.
    passed: Vec<usize>,
    /// The log of this block that was last counted, so that one with several handlers counts once.
    counted: Option<usize>,
    skips: u64,
}

/// What came of some blocks.
#[derive(Default)]
pub(crate) struct Done {
    pub(crate) counts: Counts,
    pub(crate) answers: Vec<(Question, Answer)>,
    pub(crate) has_run_handlers: bool,
}

impl Runner {
    pub(crate) fn main(world: Rc<World>) -> Self {
        let context = Context::new(world, Role::Main(Box::new(Scout::default().into())));
        foresight::install(&context);
        Self::new(context)
    }

    pub(crate) fn new(context: Rc<Context>) -> Self {
        Self { context, handlers: None, done: Done::default(), passed: Vec::new(), counted: None, skips: 0 }
    }

    /// Does all of `work`, or leaves none of its writes.
    pub(crate) fn attempt<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, Halt>,
    ) -> Result<(T, Done), Halt> {
        let outcome = work(self);
        let (mut answers, mut seen) = (self.context.used.take(), HashSet::new());
        answers.retain(|(question, _)| seen.insert(question.clone()));
        let done = Done { answers, ..std::mem::take(&mut self.done) };
        if outcome.is_err() && done.has_run_handlers {
            // They may have left work queued, which must never run.
            self.handlers = None;
        }
        if outcome.is_err() {
            self.context.store().roll_back()?;
        }
        Ok((outcome?, done))
    }

    /// With one chain, the setup is just before its first block.
    pub(crate) fn setup(&mut self) -> Result<(), Halt> {
        if let [only] = &self.context.world.chains[..] {
            let (first, witness) = (only.config.start, BlockId { number: 0, hash: Default::default() });
            self.context.enter(0, Bounds { first, last: first, witness, is_final: true }, None);
        }
        self.run(Task::Setup)
    }

    /// All of a leg.
    pub(crate) fn leg(&mut self, chain: usize, mut leg: Leg) -> Result<(), Halt> {
        while let Some(stop) = self.context.next_stop(chain, &leg)? {
            leg.bounds.first = stop.number;
            self.block(chain, leg.bounds, &Arc::new(stop), 0)?;
            leg.bounds.first += 1;
        }
        let Some(block) = &leg.block else { return Ok(()) };
        self.block(chain, leg.bounds, block, 0)?;
        // A segment of the archive may end here, and a replay will ask how late that is.
        let world = &self.context.world;
        if world.program.interests().watch_the_clock()
            && self.context.next_timers(&world.chains[chain].config.name)[1].is_some()
        {
            self.context.note_block(block.number, 0, block);
        }
        Ok(())
    }

    /// One block, from the event at this position on.
    pub(crate) fn block(
        &mut self,
        chain: usize,
        bounds: Bounds,
        block: &Arc<Block>,
        from: usize,
    ) -> Result<(), Halt> {
        let (context, world) = (self.context.clone(), self.context.world.clone());
        let (interests, identity) = (world.program.interests(), world.chains[chain].identity());
        context.enter(chain, bounds, Some(block));
        self.passed.clear();
        self.counted = None;
        if !interests.timers.is_empty() && !context.is_scout() {
            for timer in context.take_due_timers(identity.name, block)? {
                self.run(Task::Timer { chain: identity, block, name: &timer.name, payload: &timer.payload })?;
            }
        }
        if interests.takes_batches {
            self.batch(chain, bounds, std::slice::from_ref(block))?;
        } else {
            for position in from..block.events.len() {
                context.place.set(context.place.get().map(|place| Place { event: position, ..place }));
                self.event(chain, block, position)?;
                self.events_of_newly_tracked(chain, block)?;
            }
        }
        for operation in &block.operations {
            let is_wanted = |(_, name): &(usize, &String)| **name == *operation.name || *name == "*";
            let mut wanted = interests.operations.iter().enumerate().filter(is_wanted).peekable();
            self.done.counts.events += u64::from(wanted.peek().is_some());
            for (handler, _) in wanted {
                self.run(Task::Operation { chain: identity, block, operation, handler })?;
            }
            self.done.counts.logs += 1;
        }
        self.deliver_notices(chain, block, None)?;
        self.events_of_newly_tracked(chain, block)?;
        for (interval, every) in interests.intervals_on(identity.name) {
            if block.number.is_multiple_of(every) {
                context.note_block(block.number, 0, block);
                self.run(Task::Block { chain: identity, block, interval })?;
                self.events_of_newly_tracked(chain, block)?;
            }
        }
        if !interests.takes_batches {
            self.count_logs(chain, block)?;
        }
        self.deliver_notices(chain, block, Some(0..u64::MAX))
    }

    /// Gives blocks to `onBatch`.
    pub(crate) fn batch(&mut self, chain: usize, bounds: Bounds, blocks: &[Arc<Block>]) -> Result<(), Halt> {
        let world = self.context.world.clone();
        let (view, logs) = (&world.chains[chain], blocks.iter().map(|block| block.logs.len() as u64).sum());
        self.done.counts += Counts { logs, events: logs, ..Counts::default() };
        let last = view.health.head().unwrap_or_default().min(view.config.end.unwrap_or(u64::MAX));
        let is_head = !bounds.is_final || bounds.last >= last;
        if logs > 0 { self.run(Task::Batch { chain: view.identity(), blocks, is_head }) } else { Ok(()) }
    }

    fn event(&mut self, chain: usize, block: &Block, position: usize) -> Result<(), Halt> {
        let (context, event) = (self.context.clone(), &block.events[position]);
        let (interest, log) =
            (&context.world.program.interests().events[event.handler], &block.logs[event.log]);
        if !context.is_for(chain, event.handler, &log.address)? {
            self.passed.insert(self.passed.partition_point(|earlier| *earlier < position), position);
            return Ok(());
        }
        let (id, hash) = (block.id(), log.transaction_hash);
        let ask =
            |is_wanted: bool, question| match (is_wanted && !hash.is_zero()).then(|| context.ask(question)) {
                Some(Err(_)) if context.is_scout() => Ok(None),
                answer => answer.transpose(),
            };
        let transaction = ask(interest.wants_transaction, Question::Transaction { block: id, hash })?;
        let receipt = ask(interest.wants_receipt, Question::Receipt { block: id, hash })?;
        self.done.counts.events += u64::from(self.counted.replace(event.log) != Some(event.log));
        self.run(Task::Event {
            chain: context.world.chains[chain].identity(),
            block,
            event,
            transaction: if let Some(Answer::Transaction(found)) = &transaction {
                found.as_deref()
            } else {
                None
            },
            receipt: if let Some(Answer::Receipt(found)) = &receipt { found.as_deref() } else { None },
        })
    }

    /// A contract often logs in its constructor, before its factory announces it.
    fn events_of_newly_tracked(&mut self, chain: usize, block: &Block) -> Result<(), Halt> {
        let mut last_first = Vec::new();
        loop {
            let added = self.context.newly_tracked.take();
            if !added.is_empty() {
                let is_added =
                    |position: &mut usize| added.contains(&block.logs[block.events[*position].log].address);
                let earlier: Vec<_> = self.passed.extract_if(.., is_added).collect();
                last_first.extend(earlier.into_iter().rev());
            }
            let Some(position) = last_first.pop() else { return Ok(()) };
            self.event(chain, block, position)?;
        }
    }

    /// Shows the first log of this run that fits no event.
    fn count_logs(&mut self, chain: usize, block: &Block) -> Result<(), Halt> {
        let view = &self.context.world.chains[chain];
        self.done.counts.logs += block.logs.len() as u64;
        for log in block.undecodable.iter().filter(|_| !self.context.is_scout()).map(|at| &block.logs[*at]) {
            let mut is_ours = false;
            for subscription in view.config.contracts.candidates(block.number, &log.address, &log.topics) {
                is_ours |= self.context.is_for(chain, subscription.handler, &log.address)?;
            }
            self.done.counts.undecodable += u64::from(is_ours);
            if is_ours && !view.has_shown_undecodable.replace(true) {
                tracing::warn!(
                    "{}: log {} of transaction {} in block {} does not fit its event: {:#x} emitted {} topics and {} bytes of data. Such logs are skipped and counted as undecodable",
                    view.config.name,
                    log.log_index,
                    log.transaction_hash,
                    block.number,
                    log.address,
                    log.topics.len(),
                    log.data.len(),
                );
            }
        }
        Ok(())
    }

    pub(crate) fn run(&mut self, task: Task<'_>) -> Result<(), Halt> {
        let (context, world) = (&self.context, &self.context.world);
        if let Role::Scout(guesses) = &context.role {
            let _ = self.handlers.as_mut().map(|handlers| handlers.handle(task));
            self.handlers.take_if(|handlers| handlers.is_spent());
            return guesses.borrow_mut().go_on(world);
        }
        let handlers = match &mut self.handlers {
            Some(handlers) => handlers,
            none => none.insert(world.program.start(context.clone())?),
        };
        self.done.has_run_handlers = true;
        let mark = context.store().mark();
        let outcome = handlers.handle(task);
        let interruption = context.interruption.take();
        if let Some(failure) = context.store().failure() {
            return Err(failure.clone().into());
        }
        interruption.map_or(Ok(()), Err)?;
        let Err(cause) = outcome else { return Ok(()) };
        // Anyone may send a signed submission, so its data must not be able to stop the indexer.
        let (cause, is_skipped) = match task {
            Task::Submission { submission, .. } => {
                (without_data(&cause.0, &submission.data), submission.is_signed)
            }
            _ => (cause.0, false),
        };
        let is_spent = handlers.is_spent();
        let is_skipped = is_skipped || world.on_error == OnError::Skip && !is_spent;
        self.handlers.take_if(|_| is_spent);
        let error = HandlerError(format!("{cause} ({})", task.place(world.program.interests())));
        match (context.chain(), context.block()) {
            (Some(chain), Some((block, _))) if is_skipped => {
                let mut store = context.store();
                store.roll_back_to(mark)?;
                let id = format!("{}:{:012}:{:016}", chain.name, block.number, context.next_number());
                store.enter(Book::Skipped, &id, Some(&error.0))?;
                (self.done.counts.skipped, self.skips) = (self.done.counts.skipped + 1, self.skips + 1);
                if self.skips <= MAX_SHOWN_SKIPS {
                    let rest =
                        if self.skips == MAX_SHOWN_SKIPS { "; `status` counts the next ones" } else { "" };
                    tracing::warn!("skipped: {error}{rest}");
                }
                Ok(())
            }
            _ => Err(error.into()),
        }
    }
}
