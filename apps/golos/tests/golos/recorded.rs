//! The operations of the shared data, put into a simulated chain of their time.

use chainwake_testkit::graphene::{Network, recorded_files};
use serde_json::Value as Json;

use crate::support::World;

/// Before hard fork 27, so that muting counts.
const AGE_IN_DAYS: u32 = 3650;

#[test]
#[ignore = "needs the shared data"]
fn every_file_gives_its_expected_figures() {
    for (name, lines, expected) in recorded_files() {
        let items = |json: &Json| json.as_array().cloned().unwrap_or_default();
        let in_block = |line: &Json| {
            items(&line["transactions"]).iter().flat_map(|it| items(&it["operations"])).collect::<Vec<_>>()
        };
        let operations: Vec<_> =
            lines.iter().flat_map(|line| line.get("op").cloned().into_iter().chain(in_block(line))).collect();
        // The figures keep no state, and a deletion would take votes away and free its permlink.
        let operations: Vec<_> = operations
            .into_iter()
            .filter(|it| it[0] != "delete_comment" && it["type"] != "delete_comment_operation")
            .collect();
        let is_mock = name.contains("mock");
        let world = World::new(if is_mock { Network::Hive } else { Network::Golos }, AGE_IN_DAYS);
        operations.chunks(500).for_each(|some| world.chain.include(some));
        world.chain.mine(100);
        world.sync();

        let figure = |pointer: &str| expected.pointer(pointer).and_then(Json::as_u64).unwrap_or(0);
        let names = |key: &str| serde_json::from_value::<Vec<String>>(expected[key].clone()).unwrap();
        assert_eq!(
            world.rows("accounts(where: { origin_eq: Created }) { id }"),
            names("accounts_created"),
            "{name}"
        );
        assert_eq!(
            world.count("accounts", &format!("id_in: {}", expected["miners"])),
            names("miners").len() as u64,
            "{name}"
        );
        let weights = |test: &str| {
            world.count("votes", &format!("weight_{test}: 0"))
                + world.count("revotes", &format!("before_{test}: 0"))
        };
        let changes = |state: &str| world.count("followChanges", &format!("state_eq: {state}"));
        let mut pairs = vec![
            (world.count("posts", "created_isNull: false, isComment_eq: false"), figure("/distinct_posts")),
            (world.count("posts", "isComment_eq: true"), figure("/distinct_comments")),
            (world.count("revisions", ""), figure("/post_ops") + figure("/comment_ops")),
            (world.count("revisions", r#"body_startsWith: "@@ -""#), figure("/patch_bodies")),
            (world.count("votes", ""), figure("/distinct_votes")),
            (weights("gt"), figure("/votes/up")),
            (weights("lt"), figure("/votes/down")),
            (weights("eq"), figure("/votes/zero")),
            (world.count("droppedFollows", r#"reason_eq: "forged""#), figure("/follow_actions/unauthorised")),
        ];
        // The mock has resets, unknown accounts and self-follows, which its figures take for plain follows.
        if !is_mock {
            let states = [("Following", "follow"), ("Muted", "mute"), ("Cleared", "unfollow")];
            pairs.extend(
                states.map(|(state, action)| (changes(state), figure(&format!("/follow_actions/{action}")))),
            );
        }
        assert!(pairs.iter().all(|(found, wanted)| found == wanted), "{name}: {pairs:?}");
    }
}
