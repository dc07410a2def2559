//! The few methods of Telegram's Bot API that are needed. The token is in the URL, so no error shows that.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use chainwake::RpcUrl;
use serde::Deserialize;
use serde_json::{Value as Json, json};

const POLL_SECONDS: u64 = 30;

pub(super) struct Telegram {
    client: reqwest::Client,
    base: String,
}

#[derive(Deserialize)]
pub(super) struct Update {
    pub(super) update_id: i64,
    pub(super) message: Option<Message>,
    pub(super) callback_query: Option<Callback>,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub(super) from: Option<Sender>,
    pub(super) chat: Chat,
    #[serde(default)]
    pub(super) text: String,
}

#[derive(Deserialize)]
pub(super) struct Callback {
    pub(super) id: String,
    pub(super) from: Sender,
    #[serde(default)]
    pub(super) data: String,
}

#[derive(Deserialize)]
pub(super) struct Sender {
    pub(super) id: i64,
    #[serde(default)]
    pub(super) language_code: String,
}

#[derive(Deserialize)]
pub(super) struct Chat {
    pub(super) id: i64,
}

impl Telegram {
    pub(super) fn new(url: Option<String>, token: &str) -> Result<Self> {
        let url = url.unwrap_or_else(|| "https://api.telegram.org".into());
        let builder = url
            .parse::<RpcUrl>()
            .ok()
            .context("TELEGRAM_API_URL starts with http:// or https://")?
            .http_client();
        let client = builder.timeout(Duration::from_secs(POLL_SECONDS + 15)).build()?;
        Ok(Self { client, base: format!("{}/bot{}", url.trim_end_matches('/'), token.trim()) })
    }

    /// Also confirms those before `offset`.
    pub(super) async fn updates(&self, offset: Option<i64>) -> Result<Vec<Update>> {
        let request = json!({ "offset": offset.unwrap_or(0), "timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"] });
        Ok(Vec::deserialize(self.call("getUpdates", request).await?)?)
    }

    pub(super) async fn send(&self, chat: i64, html: &str, markup: Json) -> Result<()> {
        self.call(
            "sendMessage",
            json!({ "chat_id": chat, "text": html, "parse_mode": "HTML", "reply_markup": markup }),
        )
        .await
        .map(drop)
    }

    /// Stops the button from spinning. It fails for a press that is old, which does no harm.
    pub(super) async fn acknowledge(&self, callback: &str) {
        let _ = self.call("answerCallbackQuery", json!({ "callback_query_id": callback })).await;
    }

    async fn call(&self, method: &str, request: Json) -> Result<Json> {
        loop {
            let exchange = async {
                self.client
                    .post(format!("{}/{method}", self.base))
                    .json(&request)
                    .send()
                    .await?
                    .json::<Json>()
                    .await
            };
            let mut answer =
                exchange.await.map_err(reqwest::Error::without_url).context("Telegram does not answer")?;
            match (answer["error_code"].as_u64(), answer["parameters"]["retry_after"].as_u64()) {
                (None, _) => return Ok(answer["result"].take()),
                (_, Some(seconds)) => tokio::time::sleep(Duration::from_secs(seconds.max(1))).await,
                // The person has blocked the bot or is gone.
                (Some(400 | 403), _) if method == "sendMessage" => return Ok(Json::Null),
                (Some(401 | 404), _) => bail!("Telegram does not know TELEGRAM_TOKEN"),
                (Some(code), _) => bail!("Telegram answers {code}: {}", answer["description"]),
            }
        }
    }
}
