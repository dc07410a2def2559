//! The handlers.

mod accounts;
mod follow_rules;
mod follows;
mod posts;

use chainwake::{App, DateTime, Operation};

pub(crate) use self::accounts::is_name;

/// Starts the memo of a transfer that proves who owns an account.
pub(crate) const CODE_PREFIX: &str = "link-";
/// When Golos gained blocking and `newacc`, and lost muting: 2022-09-11T17:00:00.
const HARD_FORK_27: u64 = 1_662_915_600;

pub(crate) fn add_handlers(app: App) -> App {
    let creations = [
        "account_create",
        "account_create_with_delegation",
        "account_create_with_invite",
        "create_claimed_account",
    ];
    (creations.into_iter().fold(app, |app, name| app.on_operation(name, accounts::create)))
        .on_operation("pow", accounts::mine)
        .on_operation("pow2", accounts::mine)
        .on_operation("transfer", accounts::transfer)
        .on_operation("comment", posts::comment)
        .on_operation("delete_comment", posts::delete)
        .on_operation("vote", posts::vote)
        .on_operation("custom_json", follows::custom_json)
        .on_operation("account_setup", follows::account_setup)
}

/// A short id that sorts in chain order.
fn place<V>(operation: &Operation<'_, V>) -> String {
    format!("{:09}.{:05}.{:04}", operation.block.number, operation.raw.transaction_index, operation.raw.index)
}

pub(crate) fn seconds(time: DateTime) -> i64 {
    time.micros() / 1_000_000
}
