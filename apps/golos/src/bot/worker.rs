//! Sees each claim and each job through, from what is stored, so a restart changes nothing.

use std::time::Duration;

use anyhow::Result;
use chainwake::graphene::CallError;
use chainwake::{Comparison, Filter, Test, Value};

use super::jobs::{Job, Landed};
use super::plans::Action;
use super::user::{Claim, User};
use super::words::{Language, Obstacle, Say};
use super::{Bot, View, now, rest_after};
use crate::model::{FollowChange, FollowState, Proof};

const LONGEST_PAUSE: Duration = Duration::from_secs(3);

impl Bot {
    pub(super) async fn work(&self) {
        loop {
            let next_commit = self.services.next_commit();
            match self.round().await {
                Ok(()) => drop(tokio::time::timeout(LONGEST_PAUSE, next_commit).await),
                Err(error) => rest_after(error).await,
            }
        }
    }

    async fn round(&self) -> Result<()> {
        let users = self.busy_users().await?;
        let Some(mut view) = (if users.is_empty() { None } else { self.view().await? }) else {
            return Ok(());
        };
        for (id, User { language, claim, job, .. }) in users {
            let outcome = match (claim, job) {
                (Some(claim), _) => self.check_claim(id, language, claim, &mut view).await,
                (_, Some(job)) => self.advance(id, language, job, &mut view).await,
                _ => Ok(()),
            };
            outcome.unwrap_or_else(|error| tracing::warn!("the Telegram bot: {error:#}; trying again"));
        }
        view.tables.close().await;
        Ok(())
    }

    async fn check_claim(&self, id: i64, language: Language, claim: Claim, view: &mut View) -> Result<()> {
        let proof =
            view.tables.get::<Proof>(&format!("{}/{}/{}", claim.code, claim.account, self.account)).await?;
        let is_proven = proof.is_some_and(|proof| proof.block as u64 <= view.final_height);
        let (news, account, next) = if claim.expires <= now() {
            (Say::CodeExpired, None, None)
        } else if is_proven && self.has_grant(&claim.account).await? {
            (Say::Linked(&claim.account), Some(claim.account.clone()), None)
        } else if is_proven && !claim.was_reminded {
            (
                Say::NeedsGrant { service: &self.account },
                None,
                Some(Claim { was_reminded: true, ..claim.clone() }),
            )
        } else {
            return Ok(());
        };
        let change = |user: &mut User| {
            (user.claim.as_ref() == Some(&claim)).then(|| (user.account, user.claim) = (account, next))
        };
        if self.change_user(id, change).await?.is_some() {
            self.tell(id, language, news).await
        } else {
            Ok(())
        }
    }

    async fn advance(&self, id: i64, language: Language, mut stored: Job, view: &mut View) -> Result<()> {
        let (landed, mut job) = (view.landed(&stored).await?, stored.clone());
        job.settle(&landed, &view.chain, view.final_height);
        let unseen = job
            .flights
            .iter()
            .find(|flight| !flight.has_landed(&landed))
            .map(|flight| flight.transaction.clone());
        // One at a time, which keeps within every chain's limit for a block.
        while unseen.is_none()
            && let targets @ [_, ..] = &job.next_targets(&landed, view.chain.network)[..]
        {
            if !self.has_grant(&job.plan.account).await? {
                job.obstacle = Some(Obstacle::Revoked);
                break;
            }
            let transaction = job.sign(targets.to_vec(), &view.chain, &self.key)?;
            if !self.save(id, &mut stored, Some(&job)).await? {
                return Ok(());
            }
            match self.node.broadcast(&transaction).await {
                Err(CallError::Refused(cause)) if !cause.to_lowercase().contains("duplicate") => {
                    job.refused(cause)
                }
                _ => return Ok(()),
            }
        }
        if let Some(transaction) = unseen {
            // Whatever the node says now, it may have taken it before.
            let _ = self.node.broadcast(&transaction).await;
        }
        if !job.flights.is_empty() {
            return self.save(id, &mut stored, Some(&job)).await.map(drop);
        }
        let left: Vec<_> =
            job.plan.targets.iter().filter(|target| !landed.contains_key(*target)).cloned().collect();
        let (blocks, obstacle) = (
            landed.values().copied().min().zip(landed.values().copied().max()),
            job.obstacle.or(job.complaint.map(Obstacle::Refused)),
        );
        self.tell(
            id,
            language,
            Say::Report {
                action: job.plan.action,
                done: landed.len(),
                blocks,
                left: &left,
                obstacle: obstacle.as_ref(),
            },
        )
        .await?;
        self.save(id, &mut stored, None).await.map(drop)
    }

    /// Replaces the job, unless an unlinking or another process has changed it meanwhile.
    async fn save(&self, id: i64, stored: &mut Job, job: Option<&Job>) -> Result<bool> {
        if job == Some(stored) {
            return Ok(true);
        }
        let replace = |user: &mut User| (user.job.as_ref() == Some(stored)).then(|| user.job = job.cloned());
        let is_saved = self.change_user(id, replace).await?.is_some();
        job.into_iter().for_each(|job| stored.clone_from(job));
        Ok(is_saved)
    }
}

impl View {
    async fn landed(&mut self, Job { plan, since, .. }: &Job) -> Result<Landed> {
        let later = Filter::field("block", Test::Compare(Comparison::Greater, Value::Int(*since as i64)));
        let changes = self
            .tables
            .find::<FollowChange>(Filter::And(vec![
                Filter::equal("follower", Value::text(&plan.account)),
                later,
            ]))
            .await?;
        let wanted =
            if plan.action == Action::Follow { FollowState::Following } else { FollowState::Cleared };
        let own = changes
            .into_iter()
            .filter(|change| change.state == wanted && plan.targets.contains(&change.following));
        Ok(own.rev().map(|change| (change.following, change.block as u64)).collect())
    }
}
