//! Whom to follow or unfollow.

use std::collections::HashSet;

use anyhow::Result;
use chainwake::{Comparison, DateTime, Filter, Order, Query, Test, Value};
use serde::{Deserialize, Serialize};

use super::View;
use crate::model::{Account, Blocking, Follow, FollowState};

pub(super) const INACTIVE_DAYS: u64 = 30;
const FOLLOWS: usize = 100;
/// As many names as one message can show. Another press finds the next ones.
const UNFOLLOWS: u64 = 200;
const CANDIDATES_PER_READ: u64 = 1000;
const DAY: u64 = 86_400;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Action {
    Unfollow,
    Follow,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Plan {
    pub(super) action: Action,
    pub(super) account: String,
    pub(super) targets: Vec<String>,
}

impl View {
    pub(super) async fn plan(&mut self, action: Action, account: String) -> Result<Plan> {
        let targets = match action {
            Action::Unfollow => self.inactive(&account).await?,
            Action::Follow => self.never_followed(&account).await?,
        };
        Ok(Plan { action, account, targets })
    }

    fn active_within(&self, days: u64) -> Result<Test> {
        Ok(Test::Compare(
            Comparison::GreaterOrEqual,
            Value::DateTime(DateTime::from_seconds(self.chain.time - days * DAY)?),
        ))
    }

    async fn inactive(&mut self, account: &str) -> Result<Vec<String>> {
        let is_active =
            Filter::Test(vec!["following".into(), "lastActive".into()], self.active_within(INACTIVE_DAYS)?);
        let tests = vec![
            Filter::id_prefix(&format!("{account}/")),
            Filter::equal("state", Value::text("Following")),
            Filter::NotTrue(is_active.into()),
        ];
        let follows =
            self.tables.find::<Follow>(Query { limit: Some(UNFOLLOWS), ..Filter::And(tests).into() }).await?;
        Ok(follows.into_iter().map(|follow| follow.following).collect())
    }

    /// The most recently active first, without those who are muted, block or are blocked.
    async fn never_followed(&mut self, account: &str) -> Result<Vec<String>> {
        let (mut targets, order) = (
            Vec::new(),
            vec![Order { path: vec!["lastActive".into()], descending: true, nulls_first: false }],
        );
        let mut query = Query {
            filter: Filter::field("lastActive", self.active_within(1)?),
            order,
            offset: 0,
            limit: Some(CANDIDATES_PER_READ),
        };
        while targets.len() < FOLLOWS
            && let active @ [_, ..] = &self.tables.find::<Account>(query.clone()).await?[..]
        {
            let ids =
                |other: &Account| [format!("{account}/{}", other.id), format!("{}/{account}", other.id)];
            let pairs = Filter::field(
                "id",
                Test::In(active.iter().flat_map(ids).map(|id| Value::text(&id)).collect()),
            );
            let follows = self.tables.find::<Follow>(pairs.clone()).await?.into_iter();
            let known = follows.filter(|it| {
                it.follower == account && (it.has_ever_followed || it.state == FollowState::Muted)
            });
            let mut barred: HashSet<_> = known.map(|follow| follow.id).collect();
            barred.extend(self.tables.find::<Blocking>(pairs).await?.into_iter().map(|blocking| blocking.id));
            let is_free =
                |other: &&Account| other.id != account && !ids(other).iter().any(|id| barred.contains(id));
            targets.extend(active.iter().filter(is_free).map(|other| other.id.clone()));
            query.offset += CANDIDATES_PER_READ;
        }
        targets.truncate(FOLLOWS);
        Ok(targets)
    }
}
