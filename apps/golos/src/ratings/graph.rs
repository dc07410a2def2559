//! All accounts and follows of one commit, in memory. Who counts as live is up to each visitor, so no table can hold the ranks.

use std::cmp::Reverse;

use chainwake::{Comparison, Entity, Filter, Query, Result, Tables, Test, Value};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::signals::Signals;
use crate::model::{Account, Follow};
use crate::scan::seconds;

const ROWS_PER_READ: u64 = 10_000;

#[derive(Default)]
pub(crate) struct Graph {
    pub(crate) height: u64,
    /// The time of the latest action, from which days are counted back.
    pub(crate) now: i64,
    /// By name.
    people: Vec<Person>,
    /// For each person, the positions of those whom they follow.
    follows: Vec<Vec<u32>>,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Person {
    name: Box<str>,
    pub(crate) followers: u32,
    posts: u32,
    comments: u32,
    votes: u32,
    last_active: Option<i64>,
    is_likely_a_bot: bool,
}

/// How to rank.
#[derive(Clone, Copy, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Criteria {
    by: Measure,
    /// A follower is live if it has acted within this many days.
    pub(crate) days: u16,
    without_bots: bool,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Measure {
    LiveFollowers,
    Followers,
    Posts,
    Comments,
    Votes,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Standing {
    pub(crate) rank: usize,
    pub(crate) live_followers: u32,
    #[serde(flatten)]
    pub(crate) person: Person,
}

impl Default for Criteria {
    fn default() -> Self {
        Self { by: Measure::LiveFollowers, days: 30, without_bots: false }
    }
}

/// Visits the rows that pass a filter, in the order of their ids.
async fn visit<E: Entity>(
    tables: &mut Tables,
    filter: Filter,
    mut visit: impl FnMut(E) -> String,
) -> Result<()> {
    let mut last = Some(String::new());
    while let Some(after) = last {
        let later = Filter::field("id", Test::Compare(Comparison::Greater, Value::text(&after)));
        let query = Query { limit: Some(ROWS_PER_READ), ..Filter::And(vec![later, filter.clone()]).into() };
        last = tables.find(query).await?.into_iter().map(&mut visit).fold(None, |_, id| Some(id));
    }
    Ok(())
}

impl Graph {
    pub(crate) async fn load(tables: &mut Tables) -> Result<Self> {
        let height = tables.chains().await?.first().and_then(|chain| chain.height).unwrap_or(0);
        let (mut people, mut positions) = (Vec::new(), HashMap::default());
        let add_person = |account: Account| {
            let [posts, comments, votes] =
                [account.posts, account.comments, account.votes].map(i32::unsigned_abs);
            let (last_active, is_likely_a_bot) =
                (account.last_active.map(seconds), Signals::of(&account).is_likely_a_bot());
            positions.insert(account.id.clone(), people.len());
            people.push(Person {
                name: account.id[..].into(),
                followers: 0,
                posts,
                comments,
                votes,
                last_active,
                is_likely_a_bot,
            });
            account.id
        };
        visit(tables, Filter::default(), add_person).await?;
        let mut follows = vec![Vec::new(); people.len()];
        let add_follow = |follow: Follow| {
            if let Some((&follower, &following)) =
                positions.get(&follow.follower).zip(positions.get(&follow.following))
            {
                follows[follower].push(following as u32);
                people[following].followers += 1;
            }
            follow.id
        };
        visit(tables, Filter::equal("state", Value::text("Following")), add_follow).await?;
        Ok(Self {
            height,
            now: people.iter().filter_map(|person| person.last_active).max().unwrap_or(0),
            people,
            follows,
        })
    }

    /// How many names pass a test, and the standings of `count` of them after the first `skipped`. Ties go by name.
    pub(crate) fn rank(
        &self,
        criteria: Criteria,
        is_wanted: impl Fn(&str) -> bool,
        skipped: usize,
        count: usize,
    ) -> (usize, Vec<Standing>) {
        let (mut live, since) = (vec![0; self.people.len()], self.now - i64::from(criteria.days) * 86_400);
        for (person, follows) in self.people.iter().zip(&self.follows) {
            if person.last_active >= Some(since) && !(criteria.without_bots && person.is_likely_a_bot) {
                follows.iter().for_each(|following| live[*following as usize] += 1);
            }
        }
        let score = |person: &Person, live: u32| {
            [live, person.followers, person.posts, person.comments, person.votes][criteria.by as usize]
        };
        let mut order: Vec<_> = self
            .people
            .iter()
            .zip(&live)
            .zip(0u32..)
            .map(|((person, live), at)| (Reverse(score(person, *live)), at))
            .collect();
        order.sort_unstable();
        let wanted: Vec<_> = self.people.iter().map(|person| is_wanted(&person.name)).collect();
        let found = (1..).zip(order).map(|(rank, (_, at))| (rank, at as usize)).filter(|(_, at)| wanted[*at]);
        let standing = |(rank, at): (usize, usize)| Standing {
            rank,
            live_followers: live[at],
            person: self.people[at].clone(),
        };
        (
            wanted.iter().filter(|is_wanted| **is_wanted).count(),
            found.skip(skipped).take(count).map(standing).collect(),
        )
    }

    pub(crate) fn standing(&self, criteria: Criteria, name: &str) -> Option<Standing> {
        self.rank(criteria, |other| other == name, 0, 1).1.pop()
    }
}
