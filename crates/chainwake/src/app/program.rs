//! An [`App`] as the engine sees it.

use std::rc::Rc;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use chainwake_engine::{EventInterest, HandlerError, Handlers, Interests, Program, Task};
use chainwake_script::{Names, one_line};

use super::{App, Context, EventHandler};

pub(crate) struct AppProgram {
    app: Arc<App>,
    interests: Interests,
}

struct Running(Arc<App>, Rc<chainwake_engine::Context>);

impl App {
    pub(crate) fn program(self: &Arc<Self>, names: &Names) -> Result<AppProgram> {
        let interest = |EventHandler { name, topics, options, .. }: &EventHandler| {
            let (contract, events) = names.events(name)?;
            let event = events.into_iter().find(|event| {
                event.params.iter().filter(|param| param.indexed).count() + event.topic.iter().len()
                    == *topics
            });
            let event =
                event.ok_or_else(|| format!("`{name}` has other indexed parameters in chainwake.yaml"))?;
            let interest = EventInterest::new(contract, event).filtered(&options.filter)?;
            Ok(EventInterest {
                wants_transaction: options.transaction,
                wants_receipt: options.receipt,
                ..interest
            })
        };
        let interests = Interests {
            events: self
                .events
                .iter()
                .map(interest)
                .collect::<Result<_, String>>()
                .map_err(|cause| anyhow!(cause))?,
            takes_batches: false,
            operations: self.operations.iter().map(|(name, _)| name.clone()).collect(),
            submissions: self.submissions.iter().map(|(kind, _)| kind.clone()).collect(),
            timers: self.timers.iter().map(|(name, _)| name.clone()).collect(),
            intervals: self.intervals.iter().map(|(interval, _)| interval.clone()).collect(),
        };
        for chain in interests.intervals.iter().filter_map(|interval| interval.chain.as_deref()) {
            names.chain(chain).map_err(|cause| anyhow!(cause))?;
        }
        ensure!(interests != Interests::default() || !self.setups.is_empty(), "the app has no handler");
        Ok(AppProgram { app: self.clone(), interests })
    }
}

impl Program for AppProgram {
    fn interests(&self) -> &Interests {
        &self.interests
    }

    fn start(&self, context: Rc<chainwake_engine::Context>) -> Result<Box<dyn Handlers>, HandlerError> {
        Ok(Box::new(Running(self.app.clone(), context)))
    }

    fn start_scout(&self, context: Rc<chainwake_engine::Context>) -> Option<Box<dyn Handlers>> {
        self.start(context).ok()
    }
}

impl Handlers for Running {
    fn handle(&mut self, task: Task<'_>) -> Result<(), HandlerError> {
        let (app, context, is_scout) = (&self.0, &Context(&self.1), self.1.is_scout());
        let outcome = match task {
            Task::Event { event, .. } if !is_scout || app.events[event.handler].options.look_ahead => {
                (app.events[event.handler].handler)(task, context)
            }
            _ if is_scout => Ok(()),
            Task::Setup => app.setups.iter().try_for_each(|setup| setup(task, context)),
            Task::Submission { submission, .. } => {
                let mut handlers = app.submissions.iter().filter(|(kind, _)| *kind == submission.kind);
                handlers.try_for_each(|(_, handler)| handler(task, context))
            }
            Task::Operation { handler, .. } => app.operations[handler].1(task, context),
            Task::Block { interval, .. } => app.intervals[interval].1(task, context),
            Task::Timer { name, .. } => match app.timers.iter().find(|(known, _)| known == name) {
                Some((_, handler)) => handler(task, context),
                None => Err(anyhow!("the timer was set by earlier code, and has no handler now")),
            },
            Task::Event { .. } | Task::Batch { .. } => Ok(()),
        };
        outcome.map_err(|error| HandlerError(one_line(&format!("{error:#}"))))
    }
}
