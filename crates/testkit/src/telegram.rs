//! A strict fake of Telegram's Bot API, and the people who write to the bot.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::post;
use serde_json::{Value as Json, json};

use crate::host::Host;

const RETRY_AFTER: Duration = Duration::from_secs(1);

/// It stops when dropped, and then panics if the bot has broken a rule.
pub struct Telegram {
    host: Host,
    service: Arc<Mutex<Service>>,
}

/// What the bot sent to someone.
#[derive(Clone, Debug)]
pub struct BotMessage {
    /// To whom.
    pub chat: i64,
    /// Its HTML.
    pub text: String,
    /// Its buttons.
    pub markup: Json,
}

#[derive(Default)]
struct Service {
    token: String,
    /// Those that the bot has not confirmed.
    updates: Vec<Json>,
    last_update: Json,
    messages: Vec<BotMessage>,
    throttles_next: bool,
    closed_until: Option<Instant>,
    broken_rules: Vec<String>,
}

impl Telegram {
    /// For the bot with this token.
    pub fn start(token: &str) -> Self {
        let service = Arc::new(Mutex::new(Service { token: token.into(), ..Service::default() }));
        Self {
            host: Host::start(
                Router::new().route("/{bot}/{method}", post(answer)).with_state(service.clone()),
            ),
            service,
        }
    }

    /// The base of its URLs.
    pub fn url(&self) -> String {
        self.host.url("http")
    }

    /// Someone writes to the bot, or presses one of the big buttons.
    pub fn write(&self, user: i64, language: &str, text: &str) {
        let from = json!({ "id": user, "language_code": language });
        self.push(
            "message",
            json!({ "message_id": 1, "from": from, "chat": { "id": user, "type": "private" }, "text": text }),
        );
    }

    /// Someone presses a button under a message.
    pub fn press(&self, user: i64, language: &str, data: &Json) {
        self.push(
            "callback_query",
            json!({ "id": "1", "from": { "id": user, "language_code": language }, "data": data }),
        );
    }

    /// Sends the last update again, as after a crash of the bot.
    pub fn replay(&self) {
        let (key, body) = self
            .service
            .lock()
            .unwrap()
            .last_update
            .as_object()
            .and_then(|it| it.clone().into_iter().next_back())
            .expect("an update");
        self.push(&key, body);
    }

    /// Answers the next message with 429.
    pub fn throttle(&self) {
        self.service.lock().unwrap().throttles_next = true;
    }

    /// Takes the oldest message of the bot that has not been taken.
    pub fn next_message(&self) -> Option<BotMessage> {
        let messages = &mut self.service.lock().unwrap().messages;
        (!messages.is_empty()).then(|| messages.remove(0))
    }

    fn push(&self, key: &str, body: Json) {
        let mut service = self.service.lock().unwrap();
        let update =
            json!({ "update_id": service.last_update["update_id"].as_u64().unwrap_or(700) + 1, key: body });
        service.updates.push(update.clone());
        service.last_update = update;
    }
}

impl Drop for Telegram {
    fn drop(&mut self) {
        let broken = std::mem::take(&mut self.service.lock().unwrap().broken_rules);
        assert!(broken.is_empty() || std::thread::panicking(), "the bot broke rules: {broken:?}");
    }
}

async fn answer(
    State(service): State<Arc<Mutex<Service>>>,
    Path((bot, method)): Path<(String, String)>,
    axum::Json(body): axum::Json<Json>,
) -> (StatusCode, axum::Json<Json>) {
    let deadline = Instant::now() + Duration::from_secs(body["timeout"].as_u64().unwrap_or(0).min(50));
    loop {
        let outcome = service.lock().unwrap().call(&bot, &method, &body);
        let (status, answer) = match outcome {
            Ok(Json::Array(updates)) if updates.is_empty() && Instant::now() < deadline => {
                tokio::time::sleep(Duration::from_millis(10)).await;
                continue;
            }
            Ok(result) => (StatusCode::OK, json!({ "ok": true, "result": result })),
            Err(status) => {
                let parameters = (status == StatusCode::TOO_MANY_REQUESTS)
                    .then(|| json!({ "retry_after": RETRY_AFTER.as_secs() }));
                (
                    status,
                    json!({ "ok": false, "error_code": status.as_u16(), "description": status.canonical_reason(), "parameters": parameters }),
                )
            }
        };
        return (status, axum::Json(answer));
    }
}

/// The length of the text without its markup, if that is only what Telegram takes.
fn plain_length(html: &str) -> Option<usize> {
    let tags = ["<b>", "</b>", "<code>", "</code>"];
    let is_balanced =
        tags.chunks(2).all(|pair| html.matches(pair[0]).count() == html.matches(pair[1]).count());
    let plain = tags.iter().fold(html.to_owned(), |text, tag| text.replace(tag, ""));
    let plain = ["&lt;", "&gt;", "&amp;"].iter().fold(plain, |text, entity| text.replace(entity, "_"));
    (is_balanced && !plain.contains(['<', '>', '&'])).then(|| plain.chars().count())
}

impl Service {
    fn call(&mut self, bot: &str, method: &str, body: &Json) -> Result<Json, StatusCode> {
        if bot.strip_prefix("bot") != Some(&self.token) {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let broken = match method {
            "getUpdates" if body["allowed_updates"].is_array() => {
                self.updates.retain(|update| update["update_id"].as_u64() >= body["offset"].as_u64());
                return Ok(self.updates.iter().take(100).cloned().collect());
            }
            "answerCallbackQuery" if body["callback_query_id"].is_string() => return Ok(true.into()),
            "sendMessage" if std::mem::take(&mut self.throttles_next) => {
                self.closed_until = Some(Instant::now() + RETRY_AFTER);
                return Err(StatusCode::TOO_MANY_REQUESTS);
            }
            "sendMessage" if self.closed_until.is_some_and(|until| Instant::now() < until) => {
                "it did not wait"
            }
            "sendMessage" => match self.take_message(body) {
                Some(()) => return Ok(json!({ "message_id": 1 })),
                None => "its text or its buttons are not valid",
            },
            _ => "the method or its arguments are wrong",
        };
        self.broken_rules.push(format!("{method}: {broken}: {body}"));
        Err(StatusCode::BAD_REQUEST)
    }

    fn take_message(&mut self, body: &Json) -> Option<()> {
        let (text, markup) = (body["text"].as_str()?, body["reply_markup"].clone());
        plain_length(text).filter(|length| (1..=4096).contains(length) && body["parse_mode"] == "HTML")?;
        for button in
            markup["inline_keyboard"].as_array().into_iter().flatten().filter_map(Json::as_array).flatten()
        {
            button["callback_data"].as_str().filter(|data| (1..=64).contains(&data.len()))?;
        }
        self.messages.push(BotMessage { chat: body["chat_id"].as_i64()?, text: text.into(), markup });
        Some(())
    }
}
