//! Answers what people write and press. An update may come twice, and then changes nothing the second time.

use anyhow::{Result, anyhow};
use serde_json::json;

use super::jobs::Job;
use super::plans::Action;
use super::telegram::{Callback, Message, Sender, Update};
use super::user::{Claim, Offer};
use super::words::{Button, Language, Say};
use super::{Bot, now, rest_after};
use crate::ratings::Criteria;
use crate::scan::{CODE_PREFIX, is_name};

const CODE_SECONDS: u64 = 3600;
const OFFER_SECONDS: u64 = 600;

/// One person, while their update is answered.
struct Dialog<'a> {
    bot: &'a Bot,
    id: i64,
    language: Language,
}

fn random_text() -> Result<String> {
    Ok(format!("{:016x}", getrandom::u64().map_err(|error| anyhow!("{error}"))?))
}

impl Bot {
    /// Telegram sends an update until a later request confirms it, so none is lost in a crash.
    pub(super) async fn converse(&self) {
        let mut offset = None;
        loop {
            match self.telegram.updates(offset).await {
                Err(error) => rest_after(error).await,
                Ok(updates) => {
                    offset = updates.last().map(|update| update.update_id + 1);
                    for update in updates {
                        self.answer(update).await;
                    }
                }
            }
        }
    }

    async fn answer(&self, update: Update) {
        let with = |from: &Sender| Dialog {
            bot: self,
            id: from.id,
            language: Language::from_code(&from.language_code),
        };
        let (outcome, dialog) = match (update.message, update.callback_query) {
            (Some(Message { from: Some(from), chat, text }), _) if chat.id == from.id => {
                (with(&from).read(text.trim()).await, with(&from))
            }
            (_, Some(Callback { id, from, data })) => {
                self.telegram.acknowledge(&id).await;
                (with(&from).decide(&data).await, with(&from))
            }
            _ => return,
        };
        if let Err(error) = outcome {
            tracing::warn!("the Telegram bot: {error:#}");
            let _ = self
                .telegram
                .send(dialog.id, &dialog.language.say(&Say::Failed), json!({ "inline_keyboard": [] }))
                .await;
        }
    }

    /// Sends a message with the big buttons, if the person has an account to use them on.
    pub(super) async fn tell(&self, id: i64, language: Language, what: Say<'_>) -> Result<()> {
        let keyboard = language.keyboard(self.user(id).await?.account.is_some());
        self.telegram.send(id, &language.say(&what), keyboard).await
    }
}

impl Dialog<'_> {
    async fn tell(&self, what: Say<'_>) -> Result<()> {
        self.bot.tell(self.id, self.language, what).await
    }

    async fn read(&self, text: &str) -> Result<()> {
        let (user, name) = (self.bot.user(self.id).await?, text.trim_start_matches('@').to_lowercase());
        let has_secret = text
            .split_whitespace()
            .any(|word| word.len() >= 45 && word.trim_start_matches('P').starts_with('5'));
        match (user.account, Button::with_text(text)) {
            _ if has_secret => self.tell(Say::NeverAKey).await,
            (None, _) if is_name(&name) => self.claim(name).await,
            (None, _) => self.tell(Say::Hello).await,
            (Some(account), None) => self.tell(Say::Linked(&account)).await,
            (Some(_), Some(Button::Act(_))) if user.job.is_some() => self.tell(Say::Busy).await,
            (Some(account), Some(Button::Act(action))) => self.offer(action, account).await,
            (Some(account), Some(Button::Rating)) => {
                let criteria = Criteria::default();
                let Some(standing) = self.bot.ratings.graph().standing(criteria, &account) else {
                    return self.tell(Say::Behind).await;
                };
                let (rank, live, all) = (standing.rank, standing.live_followers, standing.person.followers);
                self.tell(Say::Rating { account: &account, rank, live, all, days: criteria.days }).await
            }
            (Some(_), Some(Button::Unlink)) => {
                self.bot.change_user(self.id, std::mem::take).await?;
                self.tell(Say::Unlinked { service: &self.bot.account }).await
            }
        }
    }

    /// A grant does not say who owns an account, so they prove that with a transfer.
    async fn claim(&self, account: String) -> Result<()> {
        if self.bot.node.account(&account).await?.is_null() {
            return self.tell(Say::NoSuchAccount).await;
        }
        let fresh = Claim {
            account,
            code: CODE_PREFIX.to_owned() + &random_text()?,
            expires: now() + CODE_SECONDS,
            was_reminded: false,
        };
        self.bot.mark_busy(self.id).await?;
        // A code that may already be on its way stays.
        let Claim { account, code, .. } = (self.bot)
            .change_user(self.id, |user| {
                user.language = self.language;
                let code =
                    user.claim.take().filter(|claim| claim.account == fresh.account).map(|claim| claim.code);
                user.claim.insert(Claim { code: code.unwrap_or(fresh.code), ..fresh }).clone()
            })
            .await?;
        self.tell(Say::HowToLink { account: &account, service: &self.bot.account, code: &code }).await
    }

    async fn offer(&self, action: Action, account: String) -> Result<()> {
        let Some(mut view) = self.bot.view().await? else { return self.tell(Say::Behind).await };
        let plan = view.plan(action, account).await?;
        view.tables.close().await;
        if plan.targets.is_empty() {
            return self.tell(Say::Nobody).await;
        }
        let (text, ticket) = (self.language.say(&Say::Offer(&plan)), random_text()?);
        let (buttons, offer) =
            (self.language.yes_or_no(&ticket), Offer { ticket, plan, expires: now() + OFFER_SECONDS });
        self.bot
            .change_user(self.id, |user| (user.offer, user.language) = (Some(offer), self.language))
            .await?;
        self.bot.telegram.send(self.id, &text, buttons).await
    }

    /// Anyone can send any data, so only their own offer is looked at.
    async fn decide(&self, data: &str) -> Result<()> {
        let (answer, ticket) = data.split_once(':').unwrap_or_default();
        let Some(view) = self.bot.view().await? else { return self.tell(Say::Behind).await };
        view.tables.close().await;
        self.bot.mark_busy(self.id).await?;
        let reply = (self.bot)
            .change_user(self.id, |user| {
                match user.offer.take_if(|offer| offer.ticket == ticket).filter(|offer| offer.expires > now())
                {
                    None => Say::Stale,
                    Some(_) if answer != "yes" => Say::Cancelled,
                    Some(_) if user.job.is_some() => Say::Busy,
                    Some(offer) => {
                        user.job = Some(Job::new(offer.plan, view.height));
                        Say::Started
                    }
                }
            })
            .await?;
        self.tell(reply).await
    }
}
