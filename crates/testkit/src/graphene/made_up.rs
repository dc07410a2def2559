//! Made-up life on a chain: three operations a block on average, derived from the height alone.

use fastrand::Rng;

const SNAPSHOT_ACCOUNTS: u64 = 2000;
const BLOCKS_PER_ACCOUNT: u64 = 65;
const BLOCKS_PER_POST: u64 = 4;
const BLOCKS_PER_HOUR: f64 = 1200.0;
/// One account in this many votes at once, day and night.
const BOT_SHARE: u64 = 50;
const TEXT: &str = "Это выдуманный текст. This text is made up, and is about as long as a short reply on a real chain would be. ";

/// How many operations of each kind some made-up blocks have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub struct Tally {
    pub creations: u64,
    pub comments: u64,
    pub votes: u64,
    pub follows: u64,
    pub operations: u64,
}

impl Tally {
    pub(super) fn add(&mut self, name: &str) {
        self.creations += u64::from(name == "account_create");
        self.comments += u64::from(name == "comment");
        self.votes += u64::from(name == "vote");
        self.follows += u64::from(name == "custom_json");
        self.operations += 1;
    }
}

fn accounts_at(height: u64) -> u64 {
    SNAPSHOT_ACCOUNTS + height / BLOCKS_PER_ACCOUNT
}

/// Mostly a newcomer, and otherwise one of a few veterans. A third of all people are asleep.
fn person(rng: &mut Rng, height: u64) -> u64 {
    let (all, share) = (accounts_at(height.saturating_sub(1)), rng.f64());
    let number = if rng.u8(..10) < 7 {
        all - 1 - (share * share * all.min(10_000) as f64) as u64
    } else {
        (share.powi(4) * all as f64) as u64
    };
    let shift = height / (8 * BLOCKS_PER_HOUR as u64) % 3;
    if number % 3 == shift { number.checked_sub(1).unwrap_or(1) } else { number }
}

fn author_of(post: u64) -> u64 {
    person(&mut Rng::with_seed(!post), post)
}

/// The height of a post of the last hours, or now and then of the last week.
fn earlier_post(rng: &mut Rng, height: u64) -> u64 {
    let hours = if rng.u8(..100) < 3 { rng.f64() * 168.0 } else { -4.0 * (1.0 - rng.f64()).ln() };
    let age = 4 + (hours * BLOCKS_PER_HOUR) as u64 % height;
    (height.saturating_sub(age) / BLOCKS_PER_POST).max(1) * BLOCKS_PER_POST
}

/// Gives the name and the JSON of each operation of a block.
pub(super) fn operations(height: u64, fork: u32, mut add: impl FnMut(&'static str, std::fmt::Arguments<'_>)) {
    let rng = &mut Rng::with_seed(height ^ u64::from(fork) << 40);
    let mut comment = |author: u64,
                       (parent, category): (&str, &str),
                       permlink: &str,
                       title: &str,
                       length: usize| {
        let body = TEXT.repeat(length);
        add(
            "comment",
            format_args!(
                r#"{{"parent_author":"{parent}","parent_permlink":"{category}","author":"user-{author}","permlink":"{permlink}","title":"{title}","body":"{body}","json_metadata":"{{}}"}}"#
            ),
        );
    };
    if height.is_multiple_of(BLOCKS_PER_POST) {
        comment(
            author_of(height),
            ("", "made-up"),
            &format!("post-{height}"),
            &format!("Made-up post {height}"),
            3,
        );
    }
    if height > BLOCKS_PER_POST && height % 2 == 1 {
        let post = earlier_post(rng, height);
        comment(
            person(rng, height),
            (&format!("user-{}", author_of(post)), &format!("post-{post}")),
            &format!("re-{height}"),
            "",
            1,
        );
    }
    let newest = height / BLOCKS_PER_POST * BLOCKS_PER_POST;
    for _ in 0..if height > BLOCKS_PER_POST { rng.u8(0..=4) } else { 0 } {
        let (voter, post) = match rng.u8(..20) {
            0 => (rng.u64(..SNAPSHOT_ACCOUNTS / BOT_SHARE) * BOT_SHARE + 7, newest),
            _ => (person(rng, height), earlier_post(rng, height)),
        };
        let (author, weight) = (author_of(post), rng.i32(-5..=100) * 100);
        add(
            "vote",
            format_args!(
                r#"{{"voter":"user-{voter}","author":"user-{author}","permlink":"post-{post}","weight":{weight}}}"#
            ),
        );
    }
    let (actor, target) = (person(rng, height), (rng.f64().powi(3) * accounts_at(height - 1) as f64) as u64);
    match rng.u8(..100) {
        roll @ 0..20 if actor != target => {
            let what = if roll == 0 { "" } else { r#"\"blog\""# };
            let json = format!(
                r#"[\"follow\",{{\"follower\":\"user-{actor}\",\"following\":\"user-{target}\",\"what\":[{what}]}}]"#
            );
            add(
                "custom_json",
                format_args!(
                    r#"{{"required_auths":[],"required_posting_auths":["user-{actor}"],"id":"follow","json":"{json}"}}"#
                ),
            );
        }
        20..24 => add(
            "transfer",
            format_args!(
                r#"{{"from":"user-{actor}","to":"user-{target}","amount":"1.000 GOLOS","memo":""}}"#
            ),
        ),
        _ => {}
    }
    if height.is_multiple_of(BLOCKS_PER_ACCOUNT) {
        add(
            "account_create",
            format_args!(r#"{{"creator":"user-0","new_account_name":"user-{}"}}"#, accounts_at(height) - 1),
        );
    }
}
