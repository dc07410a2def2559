//! From a button to a signed transaction, a block, the index and the rating.

use chainwake_golos::signing::PrivateKey;
use chainwake_testkit::graphene::{GrapheneSpec, Network};
use chainwake_testkit::{BotMessage, Running, Telegram, TestStore, get, on_every_store, send, wait_for};
use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::support::{DAY, World, block, create, follow, post, transfer, wif};

const TOKEN: &str = "123:secret-token";
const ALICE: i64 = 5_000_000_001;
const UNFOLLOW: &str = "🧹 Unfollow inactive users";
const FOLLOW: &str = "➕ Follow 100 active users";

struct Scene {
    running: Option<Running>,
    telegram: Telegram,
    world: World,
}

impl Scene {
    /// Alice follows 12 sleepers and a friend, and once followed `user-000`. 110 users are active.
    fn new(network: Network, store: &TestStore) -> Self {
        let (mut world, telegram) = (World::new(network, 40).on(store), Telegram::start(TOKEN));
        let key = wif("service");
        world.chain.set_account(
            "service",
            &format!("GLS{}", PrivateKey::from_wif(&key).unwrap().public()),
            &[],
        );
        world.chain.set_account("alice", "", &[]);
        let names = |stem: &'static str, count| (0..count).map(move |number| format!("{stem}-{number:03}"));
        let followed = names("sleeper", 12).chain(["friend".into(), "user-000".into()]);
        world.chain.include(
            &followed.flat_map(|name| [create(&name), follow("alice", &name, "blog")]).collect::<Vec<_>>(),
        );
        world.chain.include(&[post("sleeper-000", "last", "Bye"), follow("alice", "user-000", "")]);
        world.chain.skip(40 * DAY);
        world.chain.include(
            &names("user", 110)
                .chain(["friend".into()])
                .map(|name| post(&name, "hello", "Hello"))
                .collect::<Vec<_>>(),
        );
        world.variables = vec![
            ("TELEGRAM_TOKEN", TOKEN.into()),
            ("TELEGRAM_API_URL", telegram.url()),
            ("GOLOS_ACCOUNT", "service".into()),
            ("GOLOS_POSTING_KEY", key),
        ];
        Self { running: Some(world.serve().ready()), telegram, world }
    }

    fn linked(network: Network, store: &TestStore) -> Self {
        let scene = Self::new(network, store);
        scene.world.chain.set_account("alice", "", &["service"]);
        scene.world.chain.include(&[transfer("alice", "service", &scene.code(ALICE))]);
        scene.mine_until("is linked");
        scene
    }

    fn url(&self, path: &str) -> String {
        self.running.as_ref().unwrap().url(path)
    }

    /// Kills it, and does something before it starts again.
    fn crash(&mut self, meanwhile: impl FnOnce(&World)) {
        let log = self.running.take().unwrap().stop(Signal::SIGKILL).stderr;
        assert!(!log.contains("secret-token") && !log.contains(&wif("service")), "{log}");
        meanwhile(&self.world);
        self.running = Some(self.world.serve().ready());
    }

    #[track_caller]
    fn hear(&self, part: &str) -> BotMessage {
        let message = wait_for(part, || self.telegram.next_message());
        assert!(message.text.contains(part), "{part}: {message:?}");
        message
    }

    #[track_caller]
    fn ask(&self, text: &str, part: &str) -> BotMessage {
        self.telegram.write(ALICE, "en", text);
        self.hear(part)
    }

    fn code(&self, user: i64) -> String {
        self.telegram.write(user, "en", "@Alice");
        self.hear("Transfer 0.001").text.rsplit("<code>").next().unwrap().replace("</code>", "")
    }

    fn confirm(&self, offer: &BotMessage) {
        self.telegram.press(ALICE, "en", yes(offer));
        self.hear("I have started");
    }

    fn is_level(&self) -> bool {
        let status = send(|client| {
            client.post(self.url("/graphql")).json(&json!({ "query": "{ squidStatus { height } }" }))
        })
        .1;
        status["data"]["squidStatus"]["height"] == self.world.chain.head()
    }

    /// Keeps the chain going, a few blocks at a time, until the bot has something to say.
    #[track_caller]
    fn mine_until(&self, part: &str) -> BotMessage {
        let message = wait_for(part, || {
            self.telegram
                .next_message()
                .or_else(|| self.is_level().then(|| self.world.chain.mine(3)).and(None))
        });
        assert!(message.text.contains(part), "{part}: {message:?}");
        message
    }

    fn wait_for_broadcasts(&self, count: usize) {
        wait_for("a broadcast", || (self.world.chain.broadcasts().len() >= count).then_some(()));
    }

    fn changes_since_linking(&self) -> u64 {
        self.world.count("followChanges", "block_gt: 3")
    }
}

fn yes(offer: &BotMessage) -> &Json {
    &offer.markup["inline_keyboard"][0][0]["callback_data"]
}

#[test]
fn only_the_owner_can_link_an_account() {
    let store = TestStore::sqlite();
    let scene = Scene::new(Network::Golos, &store);
    scene.telegram.write(ALICE, "ru", "/start");
    scene.hear("пришлите имя");
    scene.ask(&wif("alice"), "Never send one");
    scene.ask("nobody", "no such account");
    scene.ask(UNFOLLOW, "Send me the name");
    let (strangers, own) = (scene.code(666), scene.code(ALICE));
    scene.world.chain.include(&[
        transfer("mallory", "service", &strangers),
        transfer("alice", "mallory", &strangers),
        transfer("alice", "service", &own),
    ]);
    assert_eq!(scene.mine_until("Now add").chat, ALICE);
    scene.world.chain.set_account("alice", "", &["service"]);
    let linked = scene.mine_until("is linked");
    assert_eq!((linked.chat, linked.markup["keyboard"].as_array().unwrap().len()), (ALICE, 4));

    scene.telegram.press(666, "en", yes(&scene.ask(UNFOLLOW, "these 12")));
    assert_eq!(scene.hear("out of date").chat, 666);
    scene.ask("🔌 Unlink", "Unlinked");
    scene.ask(UNFOLLOW, "Send me the name");
    assert_eq!(scene.world.chain.broadcasts().len(), 0);
}

on_every_store!(a_job_survives_a_429_a_replay_a_kill_and_a_reset);

fn a_job_survives_a_429_a_replay_a_kill_and_a_reset(store: &TestStore) {
    let mut scene = Scene::linked(Network::Golos, store);
    let followers = |scene: &Scene| {
        get(&scene.url("/app/api/accounts/sleeper-003")).1["standing"]["liveFollowers"].take()
    };
    wait_for("the rating", || (followers(&scene) == 1).then_some(()));
    scene.telegram.throttle();
    let offer = scene.ask(UNFOLLOW, "these 12");
    assert!(offer.text.contains("sleeper-000") && !offer.text.contains("friend"));
    scene.confirm(&offer);
    scene.telegram.replay();
    scene.hear("has been answered");
    scene.wait_for_broadcasts(1);
    scene.ask(FOLLOW, "still working");
    scene.crash(|world| drop(world.succeed(&["reset", "--yes"])));
    // Telegram may not have been told that the last update was answered.
    let report = loop {
        let message = scene.mine_until("");
        if !message.text.contains("still working") {
            break message.text;
        }
    };
    assert!(report.starts_with("Unfollowed: 12.\nIt is in block "), "{report}");
    assert_eq!((scene.world.chain.broadcasts().len(), scene.changes_since_linking()), (1, 12));
    wait_for("the new rating", || (followers(&scene) == 0).then_some(()));
    scene.ask(UNFOLLOW, "nobody like that");
    scene.ask("🏆 Мой рейтинг", "Followers: 0");
}

#[test]
fn a_blocked_target_is_left_out_and_the_rest_land() {
    let store = TestStore::sqlite();
    let scene = Scene::linked(Network::Golos, &store);
    scene.world.chain.include(&[block("user-001", "alice")]);
    wait_for("the block", || scene.is_level().then_some(()));
    let offer = scene.ask(FOLLOW, "these 100");
    assert!(
        ["user-000", "user-001", "friend", "alice"].iter().all(|name| !offer.text.contains(name)),
        "{}",
        offer.text
    );
    scene.world.chain.include(&[block("user-050", "alice")]);
    scene.confirm(&offer);
    let report = scene.mine_until("Followed: 99.").text;
    assert!(report.contains("Not done: <code>user-050</code>") && report.contains("blocked"), "{report}");
    assert_eq!(scene.changes_since_linking(), 99);
}

#[test]
fn a_revoked_grant_ends_a_job_on_steem_midway() {
    let store = TestStore::sqlite();
    let scene = Scene::linked(Network::Steem, &store);
    scene.confirm(&scene.ask(UNFOLLOW, "these 12"));
    scene.wait_for_broadcasts(1);
    scene.world.chain.mine(1);
    scene.wait_for_broadcasts(2);
    scene.world.chain.set_account("alice", "", &[]);
    let report = scene.mine_until("Unfollowed: 10.").text;
    assert!(report.contains("sleeper-010 sleeper-011") && report.contains("taken back"), "{report}");
}

#[test]
fn a_lost_transaction_on_hive_is_signed_anew_only_once_it_has_expired() {
    let store = TestStore::sqlite();
    let scene = Scene::linked(Network::Hive, &store);
    scene.confirm(&scene.ask(FOLLOW, "these 100"));
    scene.wait_for_broadcasts(1);
    scene.world.chain.lose_pending();
    let sent_at = scene.world.chain.head();
    scene.mine_until("Followed: 100.");
    assert_eq!((scene.world.chain.broadcasts().len(), scene.changes_since_linking()), (2, 100));
    assert_eq!(scene.world.count("followChanges", &format!("block_gt: {}", sent_at + 40)), 100);
}

#[test]
fn it_does_not_act_on_a_node_that_is_behind() {
    let store = TestStore::sqlite();
    let scene = Scene::linked(Network::Golos, &store);
    let offer = scene.ask(UNFOLLOW, "these 12");
    scene.world.node.set_spec(GrapheneSpec { lag: scene.world.chain.head() - 2, ..GrapheneSpec::default() });
    scene.ask(UNFOLLOW, "behind the chain");
    scene.telegram.press(ALICE, "en", yes(&offer));
    scene.hear("behind the chain");
}

#[test]
fn an_error_of_a_proxy_is_not_taken_for_a_refusal() {
    let store = TestStore::sqlite();
    let scene = Scene::linked(Network::Golos, &store);
    scene.world.node.set_spec(GrapheneSpec { loses_receipts: true, ..GrapheneSpec::default() });
    scene.confirm(&scene.ask(UNFOLLOW, "these 12"));
    scene.mine_until("It is in block");
    assert_eq!((scene.world.chain.broadcasts().len(), scene.changes_since_linking()), (1, 12));
}
