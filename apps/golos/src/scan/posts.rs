//! Posts, comments and the votes on them.

use chainwake::{Context, DateTime, Filter, Operation, Result};
use serde::Deserialize;

use super::accounts::{Deed, act, mention};
use super::{place, seconds};
use crate::model::{Post, Revision, RevisionKind, Revote, Vote};

const INSTANT_SECONDS: i64 = 9;

#[derive(Deserialize)]
pub(super) struct Comment {
    parent_author: String,
    parent_permlink: String,
    author: String,
    permlink: String,
    title: String,
    body: String,
}

#[derive(Deserialize)]
pub(super) struct Deletion {
    author: String,
    permlink: String,
}

#[derive(Deserialize)]
pub(super) struct Ballot {
    voter: String,
    author: String,
    permlink: String,
    weight: i32,
}

/// One of which nothing is known but its name.
fn unseen(id: String, key: String, author: String) -> Post {
    let (parent, title) = Default::default();
    Post {
        id,
        key,
        author,
        is_comment: false,
        parent,
        title,
        created: None,
        edits: 0,
        is_deleted: false,
        voters: 0,
        net_weight: 0.0,
    }
}

/// An edit is the same operation as a new post, so only what is stored tells them apart.
pub(super) fn comment(operation: Operation<'_, Comment>, context: &Context<'_>) -> Result<()> {
    let (place, time) = (place(&operation), operation.time()?);
    let Comment { parent_author, parent_permlink, author, permlink, title, body } = operation.value;
    let (id, is_comment) = (format!("{author}/{permlink}"), !parent_author.is_empty());
    let known = context.get::<Post>(&id)?.filter(|post| !post.is_deleted);
    let mut post = known.unwrap_or_else(|| unseen(id.clone(), place.clone(), author));
    let (kind, deed) = match (post.created, is_comment) {
        (Some(_), _) => (RevisionKind::Edited, Deed::Other),
        (None, true) => (RevisionKind::Created, Deed::Comment),
        (None, false) => (RevisionKind::Created, Deed::Post),
    };
    act(context, &post.author, time, deed)?;
    post.edits += i32::from(kind == RevisionKind::Edited);
    post.parent = if is_comment { format!("{parent_author}/{parent_permlink}") } else { parent_permlink };
    // An edit without a title leaves it as it is.
    if !title.is_empty() {
        post.title.clone_from(&title);
    }
    context.upsert(&Post { is_comment, created: post.created.or(Some(time)), ..post })?;
    context.insert(&Revision { id: place, post: id, kind, time, title, body })
}

/// The chain weighs each vote by its voter's stake, which is in no block. Here they all count alike.
pub(super) fn delete(operation: Operation<'_, Deletion>, context: &Context<'_>) -> Result<()> {
    let (place, time, Deletion { author, permlink }) =
        (place(&operation), operation.time()?, operation.value);
    act(context, &author, time, Deed::Other)?;
    let id = format!("{author}/{permlink}");
    let post = context.get(&id)?.unwrap_or_else(|| unseen(id.clone(), place.clone(), author));
    let kind = if post.net_weight > 0.0 { RevisionKind::Kept } else { RevisionKind::Deleted };
    if kind == RevisionKind::Deleted {
        let votes = if post.voters > 0 {
            context.find::<Vote>(Filter::id_prefix(&format!("{}/", post.key)))?
        } else {
            Vec::new()
        };
        votes.iter().try_for_each(|vote| context.remove::<Vote>(&vote.id))?;
        context.upsert(&Post { is_deleted: true, voters: 0, net_weight: 0.0, ..post })?;
    }
    context.insert(&Revision { id: place, post: id, kind, time, title: String::new(), body: String::new() })
}

pub(super) fn vote(operation: Operation<'_, Ballot>, context: &Context<'_>) -> Result<()> {
    let (Ballot { voter, author, permlink, weight }, time) = (&operation.value, operation.time()?);
    let id = format!("{author}/{permlink}");
    let post = match context.get::<Post>(&id)? {
        // A vote shows that a post is there, whatever was made of its deletion.
        Some(post) => Post { is_deleted: false, ..post },
        None => {
            mention(context, author)?;
            unseen(
                id.clone(),
                if permlink.is_empty() { author.clone() } else { place(&operation) },
                author.clone(),
            )
        }
    };
    let vote =
        Vote { id: format!("{}/{voter}", post.key), voter: voter.clone(), post: id, weight: *weight, time };
    let before = if post.voters > 0 || permlink.is_empty() { context.get::<Vote>(&vote.id)? } else { None }
        .map(|vote| vote.weight);
    let is_fresh = |created: DateTime| voter != author && seconds(time) - seconds(created) <= INSTANT_SECONDS;
    act(
        context,
        voter,
        time,
        if before.is_some() {
            Deed::Other
        } else {
            Deed::Vote { is_instant: post.created.is_some_and(is_fresh) }
        },
    )?;
    context.upsert(&vote)?;
    if let Some(before) = before {
        context.insert(&Revote { id: place(&operation), vote: vote.id, before, after: *weight, time })?;
    }
    let net_weight = ((post.net_weight * 100.0).round() + f64::from(weight - before.unwrap_or(0))) / 100.0;
    let post = Post { voters: post.voters + i32::from(before.is_none()), net_weight, ..post };
    if permlink.is_empty() { Ok(()) } else { context.upsert(&post) }
}
