//! All that the bot says, in HTML. Names of accounts hold nothing that needs escaping.

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::plans::{Action, INACTIVE_DAYS, Plan};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Language {
    #[default]
    English,
    Russian,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Button {
    Act(Action),
    Rating,
    Unlink,
}

/// Why a job ended before all of it was done.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Obstacle {
    Revoked,
    Expired,
    Refused(String),
}

pub(super) enum Say<'a> {
    Hello,
    NeverAKey,
    NoSuchAccount,
    HowToLink {
        account: &'a str,
        service: &'a str,
        code: &'a str,
    },
    NeedsGrant {
        service: &'a str,
    },
    CodeExpired,
    Linked(&'a str),
    Unlinked {
        service: &'a str,
    },
    Behind,
    Busy,
    Offer(&'a Plan),
    Nobody,
    Stale,
    Cancelled,
    Started,
    Report {
        action: Action,
        done: usize,
        blocks: Option<(u64, u64)>,
        left: &'a [String],
        obstacle: Option<&'a Obstacle>,
    },
    Rating {
        account: &'a str,
        rank: usize,
        live: u32,
        all: u32,
        days: u16,
    },
    Failed,
}

const BUTTONS: [(Button, &str, &str); 4] = [
    (Button::Act(Action::Unfollow), "🧹 Unfollow inactive users", "🧹 Отписаться от неактивных"),
    (Button::Act(Action::Follow), "➕ Follow 100 active users", "➕ Подписаться на 100 активных"),
    (Button::Rating, "🏆 My rating", "🏆 Мой рейтинг"),
    (Button::Unlink, "🔌 Unlink", "🔌 Отвязать аккаунт"),
];

impl Button {
    pub(super) fn with_text(text: &str) -> Option<Self> {
        BUTTONS
            .iter()
            .find(|(_, english, russian)| [*english, *russian].contains(&text))
            .map(|(button, ..)| *button)
    }
}

/// In `<code>`, so that Telegram makes no link of a name.
fn names(all: &[String]) -> String {
    format!("<code>{}</code>", all.join(" "))
}

impl Language {
    pub(super) fn from_code(code: &str) -> Self {
        if code.starts_with("ru") { Self::Russian } else { Self::English }
    }

    fn pick<T>(self, english: T, russian: T) -> T {
        if self == Self::Russian { russian } else { english }
    }

    pub(super) fn keyboard(self, is_linked: bool) -> Json {
        let rows: Vec<_> = BUTTONS
            .iter()
            .map(|(_, english, russian)| json!([{ "text": self.pick(english, russian) }]))
            .collect();
        if is_linked {
            json!({ "keyboard": rows, "is_persistent": true, "resize_keyboard": false })
        } else {
            json!({ "remove_keyboard": true })
        }
    }

    pub(super) fn yes_or_no(self, ticket: &str) -> Json {
        let button =
            |text: &str, answer: &str| json!({ "text": text, "callback_data": format!("{answer}:{ticket}") });
        json!({ "inline_keyboard": [[button(self.pick("Yes", "Да"), "yes"), button(self.pick("No", "Нет"), "no")]] })
    }

    pub(super) fn say(self, what: &Say<'_>) -> String {
        macro_rules! either {
            ($english:literal, $russian:literal $(,)?) => {
                self.pick(format!($english), format!($russian))
            };
        }
        match *what {
            Say::Hello => either!(
                "I tidy up your follows. Send me the name of your account to begin. I never ask for a key.",
                "Я навожу порядок в подписках. Для начала пришлите имя своего аккаунта. Ключи я никогда не спрашиваю.",
            ),
            Say::NeverAKey => either!(
                "That looks like a key or a password. Never send one to anybody. I have not kept it; delete the message and change the key.",
                "Похоже на ключ или пароль. Никому их не отправляйте. Я его не сохранил; удалите сообщение и смените ключ.",
            ),
            Say::NoSuchAccount => either!("There is no such account.", "Такого аккаунта нет."),
            Say::HowToLink { account, service, code } => either!(
                "To link <b>{account}</b>, do two things in your own wallet within an hour.\n\n1. Add the account <code>{service}</code> to your posting authority. That also lets it post and vote for you; I use it only for follows that you confirm, and you can take it back.\n2. Transfer 0.001 to <code>{service}</code> with the memo <code>{code}</code>",
                "Чтобы привязать <b>{account}</b>, в течение часа сделайте в своём кошельке две вещи.\n\n1. Добавьте аккаунт <code>{service}</code> в постинг-авторизацию. Она позволяет и писать, и голосовать за вас; я использую её только для подписок, которые вы подтвердили, и её можно отозвать.\n2. Переведите 0.001 на <code>{service}</code> с заметкой <code>{code}</code>",
            ),
            Say::NeedsGrant { service } => either!(
                "The transfer has arrived. Now add <code>{service}</code> to your posting authority.",
                "Перевод получен. Осталось добавить <code>{service}</code> в постинг-авторизацию.",
            ),
            Say::CodeExpired => either!(
                "The code has expired. Send the name again for a new one.",
                "Код устарел. Пришлите имя ещё раз, и я дам новый."
            ),
            Say::Linked(account) => either!(
                "<b>{account}</b> is linked. Press a button.",
                "Аккаунт <b>{account}</b> привязан. Нажмите кнопку."
            ),
            Say::Unlinked { service } => either!(
                "Unlinked. You can now remove <code>{service}</code> from your posting authority.",
                "Аккаунт отвязан. Теперь можно убрать <code>{service}</code> из постинг-авторизации.",
            ),
            Say::Behind => either!(
                "I am behind the chain, so everybody would look inactive. Try again later.",
                "Я отстаю от блокчейна, и все выглядели бы неактивными. Попробуйте позже.",
            ),
            Say::Busy => {
                either!("I am still working on your last list.", "Я ещё работаю над прошлым списком.")
            }
            Say::Offer(Plan { action, targets, .. }) => {
                let (count, names) = (targets.len(), names(targets));
                match action {
                    Action::Unfollow => either!(
                        "Unfollow these {count}, who have done nothing for {INACTIVE_DAYS} days?\n\n{names}",
                        "Отписаться от тех, кто ничего не делал {INACTIVE_DAYS} дней? Всего: {count}.\n\n{names}",
                    ),
                    Action::Follow => either!(
                        "Follow these {count}, who were active in the last day and whom you have never followed?\n\n{names}",
                        "Подписаться на тех, кто был активен за последние сутки и на кого вы ещё не подписывались? Всего: {count}.\n\n{names}",
                    ),
                }
            }
            Say::Nobody => either!("There is nobody like that.", "Таких нет."),
            Say::Stale => either!(
                "That list has been answered, or is out of date.",
                "На этот список уже ответили, или он устарел."
            ),
            Say::Cancelled => either!("Nothing was changed.", "Ничего не изменилось."),
            Say::Started => either!(
                "I have started, and will tell you when it is on the chain.",
                "Начинаю. Сообщу, когда всё будет в блокчейне."
            ),
            Say::Report { action, done, blocks, left, obstacle } => {
                let mut lines = vec![match action {
                    Action::Unfollow => either!("Unfollowed: {done}.", "Отписок: {done}."),
                    Action::Follow => either!("Followed: {done}.", "Подписок: {done}."),
                }];
                lines.extend(blocks.map(|(first, last)| match first == last {
                    true => either!("It is in block {first}.", "Записано в блоке {first}."),
                    false => either!(
                        "It is in blocks {first} to {last}.",
                        "Записано в блоках с {first} по {last}."
                    ),
                }));
                lines.extend(
                    (!left.is_empty())
                        .then(|| names(left))
                        .map(|left| either!("Not done: {left}", "Не выполнено: {left}")),
                );
                lines.extend(obstacle.map(|obstacle| match obstacle {
                    Obstacle::Revoked => {
                        either!("The posting authority has been taken back.", "Постинг-авторизация отозвана.")
                    }
                    Obstacle::Expired => {
                        either!("The transactions did not get into a block.", "Транзакции не попали в блок.")
                    }
                    Obstacle::Refused(cause) => {
                        let cause = format!("{cause:.200}")
                            .replace('&', "&amp;")
                            .replace('<', "&lt;")
                            .replace('>', "&gt;");
                        either!("The node said: {cause}", "Ответ ноды: {cause}")
                    }
                }));
                lines.join("\n")
            }
            Say::Rating { account, rank, live, all, days } => either!(
                "<b>{account}</b> is number {rank}. Followers: {all}. Active in the last {days} days: {live}.",
                "<b>{account}</b>: место {rank}. Подписчиков: {all}. Из них активны за последние {days} дней: {live}.",
            ),
            Say::Failed => either!(
                "That did not work. Try again in a minute.",
                "Не получилось. Попробуйте через минуту."
            ),
        }
    }
}
