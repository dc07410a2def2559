//! The ratings.

use chainwake_testkit::graphene::Network;
use chainwake_testkit::{Running, get, run_node_script, wait_for};

use crate::support::{DAY, World, follow, post, vote};

/// `veteran` has two followers who are long gone. `rising` has two who are there, one of them a bot.
fn served() -> (World, Running) {
    let world = World::new(Network::Golos, 60);
    world.chain.include(&[
        follow("gone1", "veteran", "blog"),
        follow("gone2", "veteran", "blog"),
        follow("gone1", "rising", ""),
    ]);
    world.chain.skip(50 * DAY);
    world.chain.include(&[follow("robot", "rising", "blog")]);
    for hour in 0..120 {
        world.chain.skip(3597);
        world.chain.include(&[
            post("writer", &hour.to_string(), "<img src=x onerror=alert(1)>"),
            vote("robot", "writer", &hour.to_string(), 1),
        ]);
    }
    world.chain.include(&(0..60).map(|number| post(&format!("user-{number}"), "a", "A")).collect::<Vec<_>>());
    world.chain.include(&[follow("human", "rising", "blog"), follow("human", "veteran", "blog")]);
    let running = world.serve().ready();
    wait_for("the ratings", || {
        (get(&running.url("/app/api/ratings")).1["height"] == world.chain.head()).then_some(())
    });
    (world, running)
}

#[test]
fn users_are_ranked_by_the_chosen_measure() {
    let (_world, running) = served();
    let top = |query: &str| {
        let rows = get(&running.url(&format!("/app/api/ratings?{query}"))).1["rows"].take();
        [0, 1].map(|at| {
            format!("{} {} {}", rows[at]["rank"], rows[at]["name"], rows[at]["liveFollowers"])
                .replace('"', "")
        })
    };
    assert_eq!(top(""), ["1 rising 2", "2 veteran 1"]);
    assert_eq!(top("days=100"), ["1 veteran 3", "2 rising 2"]);
    assert_eq!(top("withoutBots=true"), ["1 rising 1", "2 veteran 1"]);
    assert_eq!(top("by=followers"), ["1 veteran 1", "2 rising 2"]);
    assert_eq!(top("search=@VET"), ["2 veteran 1", "null null null"]);
    assert!(top("by=posts")[0].starts_with("1 writer") && top("page=1")[0].starts_with("51 "));
    assert_eq!(get(&running.url("/app/api/accounts/robot")).1["signals"]["instantVotes"]["fires"], true);
    assert_eq!(
        ["api/accounts/nobody", "api/ratings?days=x"]
            .map(|path| get(&running.url(&format!("/app/{path}"))).0),
        [404, 400]
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_works_on_a_phone_in_both_languages() {
    let (_world, running) = served();
    run_node_script("apps/golos/tests/page.test.js", &[&running.url("/app/")]);
}
