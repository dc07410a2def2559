//! Accounts: how they come to exist, and what they do.

use chainwake::graphene::Network;
use chainwake::{Context, DateTime, Operation, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use super::{CODE_PREFIX, HARD_FORK_27, seconds};
use crate::model::{Account, Activity, Origin, Proof};

const BLOCK_SECONDS: i64 = 3;
/// The accounts that no operation creates, apart from those of Golos's snapshot.
pub(super) const GENESIS: [&str; 5] = ["miners", "null", "temp", "cyberfounder", "initminer"];

#[derive(Deserialize)]
pub(super) struct Creation {
    creator: String,
    new_account_name: String,
}

#[derive(Deserialize)]
pub(super) struct Transfer {
    from: String,
    to: String,
    memo: String,
}

/// What an action adds to an account's counts.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Deed {
    Post,
    Comment,
    Vote { is_instant: bool },
    Other,
}

fn mentioned(name: &str) -> Account {
    Account {
        id: name.into(),
        origin: Origin::Mentioned,
        created: None,
        creator: None,
        last_active: None,
        posts: 0,
        comments: 0,
        votes: 0,
        instant_votes: 0,
        actions: 0,
        steady_actions: 0,
        last_pause: 0,
        hours: [0; 24].into(),
    }
}

/// Whether the chain could have an account of this name.
pub(crate) fn is_name(text: &str) -> bool {
    (3..=16).contains(&text.len())
        && text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'))
}

pub(super) fn mention(context: &Context<'_>, name: &str) -> Result<()> {
    if context.has::<Account>(name)? { Ok(()) } else { context.insert(&mentioned(name)) }
}

/// An account may have been followed before it existed.
fn add(
    context: &Context<'_>,
    name: &str,
    origin: Origin,
    creator: Option<String>,
    time: DateTime,
) -> Result<()> {
    let account = context.get(name)?.unwrap_or_else(|| mentioned(name));
    let has_existed = account.origin != Origin::Mentioned || account.last_active.is_some();
    if has_existed && origin != Origin::Created {
        Ok(())
    } else {
        context.upsert(&Account { origin, creator, created: Some(time), ..account })
    }
}

pub(super) fn create(operation: Operation<'_, Creation>, context: &Context<'_>) -> Result<()> {
    let (time, Creation { creator, new_account_name }) = (operation.time()?, operation.value);
    mention(context, &creator)?;
    add(context, &new_account_name, Origin::Created, Some(creator), time)
}

pub(super) fn mine(operation: Operation<'_, Json>, context: &Context<'_>) -> Result<()> {
    let places = ["/worker_account", "/work/1/input/worker_account", "/work/value/input/worker_account"];
    let worker = places.iter().find_map(|place| operation.value.pointer(place)?.as_str()).unwrap_or_default();
    if GENESIS.contains(&worker) {
        mention(context, worker)
    } else {
        add(context, worker, Origin::Mined, None, operation.time()?)
    }
}

pub(super) fn transfer(operation: Operation<'_, Transfer>, context: &Context<'_>) -> Result<()> {
    let (Transfer { from, to, memo }, time) = (&operation.value, operation.time()?);
    act(context, from, time, Deed::Other)?;
    mention(context, to)?;
    let may_buy =
        operation.network == Network::Golos && operation.block.timestamp >= HARD_FORK_27 && to == "newacc";
    if let Some((name, _)) = memo.split_once(":GLS").filter(|(name, _)| may_buy && is_name(name)) {
        add(context, name, Origin::Bought, Some(from.clone()), time)?;
    }
    let (code, block) = (memo.trim(), operation.block.number as i32);
    let id = format!("{code}/{from}/{to}");
    let is_proof = code.starts_with(CODE_PREFIX) && code.len() <= 64 && !context.has::<Proof>(&id)?;
    if is_proof { context.insert(&Proof { id, block }) } else { Ok(()) }
}

/// Notes that an account did something.
pub(super) fn act(context: &Context<'_>, name: &str, time: DateTime, deed: Deed) -> Result<()> {
    let mut account = context.get(name)?.unwrap_or_else(|| mentioned(name));
    let pause = account.last_active.map_or(0, |last| seconds(time) - seconds(last));
    account.steady_actions +=
        i32::from(pause > 0 && (pause - i64::from(account.last_pause)).abs() <= BLOCK_SECONDS);
    (account.last_active, account.last_pause, account.actions) =
        (Some(time), pause as i32, account.actions + 1);
    let (mut hours, hour) = (account.hours.to_vec(), (seconds(time) / 3600 % 24) as usize);
    if hours[hour] == u8::MAX {
        hours.iter_mut().for_each(|count| *count /= 2);
    }
    hours[hour] += 1;
    account.hours = hours.into();
    let [posts, comments, votes] =
        [deed == Deed::Post, deed == Deed::Comment, matches!(deed, Deed::Vote { .. })].map(i32::from);
    (account.posts, account.comments, account.votes) =
        (account.posts + posts, account.comments + comments, account.votes + votes);
    account.instant_votes += i32::from(deed == Deed::Vote { is_instant: true });
    context.upsert(&account)?;
    if deed == Deed::Other {
        return Ok(());
    }
    let id = format!("{}/{name}", &time.to_string()[..7]);
    let before = context.get(&id)?.unwrap_or(Activity { id, posts: 0, comments: 0, votes: 0 });
    context.upsert(&Activity {
        posts: before.posts + posts,
        comments: before.comments + comments,
        votes: before.votes + votes,
        ..before
    })
}
