//! Hands notices to `onSubmission`. One that does not fit where its submission stands is passed over,
//! so none is heard twice.

use std::ops::Range;

use chainwake_source::Block;
use chainwake_source::evm::{Arg, EventType, ReceiptLog};
use chainwake_store::{Book, Store, StoreError};
use chainwake_submissions::{Status, Submission};
use serde_json::Value as Json;

use super::history::News;
use crate::runner::Runner;
use crate::world::Halt;
use crate::{Context, Task};

/// Shorter values are everywhere in a message, and tell nothing.
const LEAST_SECRET_BYTES: usize = 3;

/// A log of a submitted transaction, as an event of one of the project's contracts.
pub struct SubmissionEvent<'a> {
    /// The contract's name in the config.
    pub contract: &'a str,
    /// The event.
    pub event: &'a EventType,
    /// The log.
    pub log: &'a ReceiptLog,
    /// One for each parameter.
    pub args: Vec<Arg>,
}

pub(super) fn standing(store: &mut Store, id: &str) -> Result<Option<Submission>, StoreError> {
    store.look_up(Book::Submissions, id)?.map(|text| Submission::parse(id, text.as_str())).transpose()
}

/// A handler's error without what it quotes, and without any value of a submission's data.
pub(crate) fn without_data(message: &str, data: &str) -> String {
    fn values(json: &Json, found: &mut Vec<String>) {
        match json {
            Json::Array(items) => items.iter().for_each(|item| values(item, found)),
            Json::Object(members) => members.values().for_each(|member| values(member, found)),
            Json::String(text) => found.extend(text.split(char::is_control).map(str::to_owned)),
            Json::Number(number) => found.push(number.to_string()),
            _ => {}
        }
    }
    // A quoted value may be cut short or escaped, and may hold quotes itself.
    let quotes = ['`', '"', '\''];
    let message = match message.find(quotes).zip(message.rfind(quotes)) {
        Some((first, last)) => {
            format!("{}…{}", &message[..first], if first < last { &message[last + 1..] } else { "" })
        }
        None => message.to_owned(),
    };
    let mut secrets = Vec::new();
    values(&serde_json::from_str(data).unwrap_or_default(), &mut secrets);
    secrets.retain(|secret| secret.len() >= LEAST_SECRET_BYTES);
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.iter().fold(message, |message, secret| message.replace(secret, "…"))
}

impl Context {
    fn decode_logs<'a>(
        &'a self,
        chain: usize,
        logs: &'a [ReceiptLog],
    ) -> Result<Vec<SubmissionEvent<'a>>, StoreError> {
        let mut events = Vec::new();
        for log in logs {
            for (contract, event) in &self.world.offchain.events {
                if let Some(args) = event.decode(&log.topics, log.data.as_deref().map_or(&[], |data| data))
                    && self.is_at(&self.world.chains[chain].config, contract, &log.address)?
                {
                    events.push(SubmissionEvent { contract, event, log, args });
                }
            }
        }
        Ok(events)
    }

    /// Where a submission stands after this news, if it is news.
    fn follow(
        &self,
        chain: usize,
        before: Option<Submission>,
        news: &News,
    ) -> Result<Option<Submission>, StoreError> {
        Ok(Some(match (news, before) {
            (News::Accepted { hash, kind, data, is_signed, from }, None) => {
                Submission { is_signed: *is_signed, from: *from, ..Submission::pending(*hash, kind, data) }
            }
            (News::Mined { block, from, has_succeeded, logs }, Some(before)) if before.is_open() => {
                let events = self.decode_logs(chain, logs)?;
                let wanted = self.world.offchain.kinds.get(&before.kind).and_then(|kind| kind.event.as_ref());
                let is_emitted = |(contract, signature): &(String, String)| {
                    events.iter().any(|it| it.contract == contract && it.event.signature == *signature)
                };
                let lacks_event = *has_succeeded && !wanted.is_none_or(is_emitted);
                let status =
                    if *has_succeeded && !lacks_event { Status::Succeeded } else { Status::Reverted };
                let mut logs: Vec<_> = events.iter().map(|event| event.log.clone()).collect();
                logs.dedup();
                Submission { status, lacks_event, logs, block: Some(*block), from: Some(*from), ..before }
            }
            (News::Replaced { block, from, by }, Some(before)) if before.is_open() => Submission {
                status: Status::Replaced,
                replaced_by: Some(*by),
                block: Some(*block),
                from: Some(*from),
                ..before
            },
            (News::Dropped, Some(before)) if before.status == Status::Pending => {
                Submission { status: Status::Dropped, ..before }
            }
            (News::Final, Some(before)) if before.status != Status::Pending && !before.is_final => {
                Submission { is_final: true, ..before }
            }
            _ => return Ok(None),
        }))
    }
}

impl Runner {
    /// Delivers the notices inside this block, or else those at these positions after it.
    pub(crate) fn deliver_notices(
        &mut self,
        chain: usize,
        block: &Block,
        after: Option<Range<u64>>,
    ) -> Result<(), Halt> {
        let context = self.context.clone();
        if context.world.offchain.kinds.is_empty() || context.is_scout() {
            return Ok(());
        }
        let (is_inside, positions) = (after.is_none(), after.unwrap_or(0..u64::MAX));
        let notices = context.world.chains[chain].history.borrow_mut().at(
            &mut context.store(),
            block.number,
            positions,
        )?;
        if !notices.is_empty() {
            context.note_block(block.number, 0, block);
        }
        for (position, notice) in
            notices.iter().filter(|(_, it)| it.pinned_to == block.hash && it.is_inside == is_inside)
        {
            let before = standing(&mut context.store(), &notice.submission)?;
            let Some(after) = context.follow(chain, before, &notice.news)? else { continue };
            let submission = Submission { changed_at: block.number, ..after };
            let kept = match submission.is_final {
                true => serde_json::to_string(&Submission {
                    data: String::new(),
                    logs: Vec::new(),
                    ..submission.clone()
                }),
                false => serde_json::to_string(&submission),
            };
            context.store().enter(Book::Submissions, &notice.submission, kept.ok().as_deref())?;
            if !is_inside {
                context.start_numbers(position + 1);
            }
            self.deliver(chain, &submission)?;
        }
        Ok(())
    }

    pub(crate) fn deliver(&mut self, chain: usize, submission: &Submission) -> Result<(), Halt> {
        let context = self.context.clone();
        let events = context.decode_logs(chain, &submission.logs)?;
        self.run(Task::Submission {
            chain: context.world.chains[chain].identity(),
            submission,
            events: &events,
        })
    }
}
