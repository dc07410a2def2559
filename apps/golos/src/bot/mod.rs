//! The Telegram bot. The `dialog` answers people, and the `worker` carries out what they have confirmed.
//! The two meet only in each person's [`User`], which is a note in the database.

mod dialog;
mod jobs;
mod plans;
mod telegram;
mod user;
mod words;
mod worker;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use chainwake::graphene::{Client, Properties};
use chainwake::{Services, Tables};

use self::telegram::Telegram;
use crate::ratings::Ratings;
use crate::signing::PrivateKey;

/// Further behind than this, people would look less active than they are.
const MAX_LAG_BLOCKS: u64 = 20;
const MAX_LAG_SECONDS: u64 = 600;
const RETRY_PAUSE: Duration = Duration::from_secs(2);

struct Bot {
    services: Services,
    ratings: Arc<Ratings>,
    telegram: Telegram,
    node: Client,
    /// The service's own account, and its posting key.
    account: String,
    key: PrivateKey,
}

/// An index that is level with the chain.
struct View {
    tables: Tables,
    chain: Properties,
    height: u64,
    final_height: u64,
}

pub(crate) async fn run(services: Services, ratings: Arc<Ratings>) -> Result<()> {
    let Some(token) = services.variable("TELEGRAM_TOKEN") else {
        tracing::info!(
            "the Telegram bot is off; TELEGRAM_TOKEN, GOLOS_ACCOUNT and GOLOS_POSTING_KEY turn it on"
        );
        return Ok(());
    };
    let variable =
        |name: &str| services.variable(name).with_context(|| format!("the Telegram bot needs {name}"));
    let bot = Bot {
        telegram: Telegram::new(services.variable("TELEGRAM_API_URL"), &token)?,
        node: services.graphene().values().next().context("the Telegram bot needs a node")?.clone(),
        account: variable("GOLOS_ACCOUNT")?.trim_start_matches('@').to_lowercase(),
        key: PrivateKey::from_wif(&variable("GOLOS_POSTING_KEY")?).context("GOLOS_POSTING_KEY")?,
        services,
        ratings,
    };
    bot.check_key().await?;
    tracing::info!("the Telegram bot runs as @{}", bot.account);
    tokio::join!(bot.converse(), bot.work());
    Ok(())
}

fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |since| since.as_secs())
}

async fn rest_after(error: anyhow::Error) {
    tracing::warn!("the Telegram bot: {error:#}; trying again");
    tokio::time::sleep(RETRY_PAUSE).await;
}

impl Bot {
    async fn check_key(&self) -> Result<()> {
        let account = loop {
            match self.node.account(&self.account).await {
                Ok(account) => break account,
                Err(error) => rest_after(error.into()).await,
            }
        };
        let mut keys = account["posting"]["key_auths"]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|pair| pair[0].as_str());
        ensure!(
            keys.any(|key| key.ends_with(&self.key.public())),
            "GOLOS_POSTING_KEY is not a posting key of @{}",
            self.account
        );
        Ok(())
    }

    /// `None` while the index or the node is behind.
    async fn view(&self) -> Result<Option<View>> {
        let (chain, mut tables) = (self.node.properties().await?, self.services.tables().await?);
        let status = tables.chains().await?.pop().unwrap_or_default();
        let (height, final_height) = (status.height.unwrap_or(0), status.finalized_height.unwrap_or(0));
        if status.caught_up && height + MAX_LAG_BLOCKS >= chain.head && chain.time + MAX_LAG_SECONDS >= now()
        {
            return Ok(Some(View { tables, chain, height, final_height }));
        }
        tables.close().await;
        Ok(None)
    }

    /// Whether this account lets the service post for it.
    async fn has_grant(&self, account: &str) -> Result<bool> {
        let posting = &self.node.account(account).await?["posting"];
        let is_enough = |pair: &serde_json::Value| {
            pair[0] == *self.account && pair[1].as_u64() >= posting["weight_threshold"].as_u64()
        };
        Ok(posting["account_auths"].as_array().is_some_and(|grants| grants.iter().any(is_enough)))
    }
}
