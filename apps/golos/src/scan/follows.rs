//! Who follows whom, and who blocks whom.

use chainwake::graphene::Network;
use chainwake::{Context, DateTime, Filter, Operation, Result};
use serde::Deserialize;
use serde_json::Value as Json;

use super::accounts::{Deed, GENESIS, act, mention};
use super::follow_rules::{Custom, Effect};
use super::{HARD_FORK_27, place};
use crate::model::{Account, Blocking, DroppedFollow, Follow, FollowChange, FollowState};

#[derive(Deserialize)]
pub(super) struct Setup {
    account: String,
    settings: Vec<(Json, Json)>,
}

/// Writes the changes of one operation.
struct Changes<'a> {
    context: &'a Context<'a>,
    place: String,
    block: i32,
    time: DateTime,
    count: usize,
}

impl<'a> Changes<'a> {
    fn new<V>(operation: &Operation<'_, V>, context: &'a Context<'a>) -> Result<Self> {
        Ok(Self {
            context,
            place: place(operation),
            block: operation.block.number as i32,
            time: operation.time()?,
            count: 0,
        })
    }

    fn set(&mut self, follower: String, following: String, state: FollowState) -> Result<()> {
        let Self { context, block, time, .. } = *self;
        let id = format!("{follower}/{following}");
        mention(context, &following)?;
        let has_ever_followed = state == FollowState::Following
            || context.get::<Follow>(&id)?.is_some_and(|it| it.has_ever_followed);
        context.upsert(&Follow {
            id,
            follower: follower.clone(),
            following: following.clone(),
            state,
            has_ever_followed,
            changed: time,
        })?;
        self.count += 1;
        context.insert(&FollowChange {
            id: format!("{}.{:06}", self.place, self.count),
            follower,
            following,
            state,
            block,
            time,
        })
    }

    fn clear(&mut self, follows: impl IntoIterator<Item = Follow>, states: &[FollowState]) -> Result<()> {
        let mut cleared = follows.into_iter().filter(|follow| states.contains(&follow.state));
        cleared.try_for_each(|follow| self.set(follow.follower, follow.following, FollowState::Cleared))
    }

    fn drop(&self, reason: &str) -> Result<()> {
        self.context.upsert(&DroppedFollow { id: self.place.clone(), reason: reason.into() })
    }
}

pub(super) fn custom_json(operation: Operation<'_, Custom>, context: &Context<'_>) -> Result<()> {
    let (Operation { value: custom, block, network, .. }, mut changes) =
        (&operation, Changes::new(&operation, context)?);
    for signer in custom.required_auths.iter().chain(&custom.required_posting_auths) {
        act(context, signer, changes.time, Deed::Other)?;
    }
    let effects =
        match (custom.id == "follow").then(|| custom.effects(*network, block.number, block.timestamp)) {
            None => return Ok(()),
            Some(Err(reason)) => return changes.drop(reason),
            Some(Ok(effects)) => effects,
        };
    for effect in effects.iter().filter(|_| *network == Network::Golos && block.timestamp >= HARD_FORK_27) {
        if let Effect::Set { follower: one, following: other, state: FollowState::Following } = effect
            && (context.has::<Blocking>(&format!("{one}/{other}"))?
                || context.has::<Blocking>(&format!("{other}/{one}"))?)
        {
            return changes.drop("blocked");
        }
    }
    for effect in effects {
        match effect {
            Effect::Reset { follower, states } => {
                changes.clear(context.find(Filter::id_prefix(&format!("{follower}/")))?, states)?
            }
            Effect::Set { follower, following, state } => {
                let counts = *network == Network::Golos
                    || GENESIS.contains(&&*following)
                    || context.has::<Account>(&following)?;
                if counts {
                    changes.set(follower, following, state)?
                } else {
                    changes.drop("no such account")?
                }
            }
        }
    }
    Ok(())
}

/// Blocking ends the follows in both directions.
pub(super) fn account_setup(operation: Operation<'_, Setup>, context: &Context<'_>) -> Result<()> {
    let (Setup { account, settings }, mut changes) = (&operation.value, Changes::new(&operation, context)?);
    act(context, account, changes.time, Deed::Other)?;
    for (_, setting) in settings.iter().filter(|(kind, _)| *kind == 0) {
        let other = setting["account"].as_str().unwrap_or_default();
        let [id, reverse] = [format!("{account}/{other}"), format!("{other}/{account}")];
        if setting["block"] != true {
            context.remove::<Blocking>(&id)?;
            continue;
        }
        changes.clear(
            [context.get(&id)?, context.get(&reverse)?].into_iter().flatten(),
            &[FollowState::Following],
        )?;
        context.upsert(&Blocking { id })?;
    }
    Ok(())
}
