//! What is kept of each person, by their Telegram id. It survives restarts and `reset`.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Bot;
use super::jobs::Job;
use super::plans::Plan;
use super::words::Language;

/// Starts the id of a person's note, and of a mark for the worker while they have a claim or a job.
const USERS: &str = "user:";
const BUSY: &str = "busy:";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct User {
    pub(super) language: Language,
    /// The account that they have proven to own.
    pub(super) account: Option<String>,
    pub(super) claim: Option<Claim>,
    pub(super) offer: Option<Offer>,
    pub(super) job: Option<Job>,
}

/// An account that they say is theirs.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Claim {
    pub(super) account: String,
    pub(super) code: String,
    pub(super) expires: u64,
    pub(super) was_reminded: bool,
}

/// A list that waits for their yes, which names `ticket` and so counts only once.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Offer {
    pub(super) ticket: String,
    pub(super) plan: Plan,
    pub(super) expires: u64,
}

impl Bot {
    pub(super) async fn user(&self, id: i64) -> Result<User> {
        Ok(self.services.note(&format!("{USERS}{id}")).await?.unwrap_or_default())
    }

    pub(super) async fn change_user<R>(&self, id: i64, change: impl FnOnce(&mut User) -> R) -> Result<R> {
        self.services.change_note(&format!("{USERS}{id}"), |user| change(user.get_or_insert_default())).await
    }

    /// Comes before the change that gives the worker something to do, so that no crash can hide that.
    pub(super) async fn mark_busy(&self, id: i64) -> Result<()> {
        self.services.change_note(&format!("{BUSY}{id}"), |since| *since = Some(super::now())).await
    }

    /// Those whom the worker should see to.
    pub(super) async fn busy_users(&self) -> Result<Vec<(i64, User)>> {
        let mut busy = Vec::new();
        for (id, since) in self.services.notes::<u64>(BUSY).await? {
            let user = self.user(id.parse()?).await?;
            if user.claim.is_some() || user.job.is_some() {
                busy.push((id.parse()?, user));
            } else if since + 60 < super::now() {
                self.services
                    .change_note(&format!("{BUSY}{id}"), |mark: &mut Option<u64>| {
                        mark.take_if(|mark| *mark == since)
                    })
                    .await?;
            }
        }
        Ok(busy)
    }
}
