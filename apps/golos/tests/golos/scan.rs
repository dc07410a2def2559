//! What the handlers make of operations.

use chainwake_testkit::graphene::{Network, Tally};
use chainwake_testkit::{TestStore, on_every_store, wait_for};
use serde_json::json;

use crate::support::{DAY, World, block, create, custom, follow, post, transfer, vote};

on_every_store!(nothing_is_lost_through_a_fork);

fn nothing_is_lost_through_a_fork(store: &TestStore) {
    let world = World::new(Network::Golos, 1).on(store);
    world.chain.mine_made_up(1500);
    let running = world.serve().ready();
    world.chain.reorg(10, 12);
    wait_for("the fork", || {
        world.succeed(&["status", "--json"]).contains(&world.chain.head_id()).then_some(())
    });
    drop(running);
    let count = |entities| world.count(entities, "");
    let (creations, votes, truth) = (
        world.count("accounts", "origin_eq: Created"),
        count("votes") + count("revotes"),
        world.chain.tally(),
    );
    assert_eq!(
        Tally { creations, comments: count("revisions"), votes, follows: count("followChanges"), ..truth },
        truth
    );
    world.succeed(&["verify", "--rpc", &world.node.url("ws")]);
}

#[test]
fn posts_are_edited_voted_on_and_deleted() {
    let world = World::new(Network::Golos, 1);
    let delete = |permlink: &str| json!(["delete_comment", { "author": "alice", "permlink": permlink }]);
    world.chain.include(&[
        post("alice", "liked", "First"),
        post("alice", "hated", "Oops"),
        vote("bob", "alice", "liked", 100),
    ]);
    world.chain.include(&[
        post("alice", "liked", "Second"),
        vote("bob", "alice", "liked", 5000),
        vote("bob", "alice", "hated", -100),
    ]);
    world.chain.include(&[
        delete("liked"),
        delete("hated"),
        post("alice", "hated", "Anew"),
        vote("bob", "alice", "", 1),
        vote("bob", "alice", "", 2),
    ]);
    world.sync();
    assert_eq!(
        world.rows("posts { id title edits voters netWeight }"),
        ["alice/hated Anew 0 0 0", "alice/liked Second 1 1 50"]
    );
    assert_eq!(
        world.rows("revisions { kind }"),
        ["Created", "Created", "Edited", "Kept", "Deleted", "Created"]
    );
    assert_eq!(world.rows("votes { post weight }"), ["alice/liked 5000", "alice/ 2"]);
    assert_eq!(world.rows("revotes { before after }"), ["100 5000", "1 2"]);
    assert_eq!(world.rows("accounts { id posts votes instantVotes }"), ["alice 3 0 0", "bob 0 3 2"]);
}

#[test]
fn accounts_come_to_exist_in_every_way() {
    let world = World::new(Network::Golos, 3650);
    let mined = |name: &str| json!(["pow2", { "work": [1, { "input": { "worker_account": name } }] }]);
    let invited = json!(["account_create_with_invite", { "creator": "miners", "new_account_name": "guest" }]);
    world.chain.include(&[
        create("alice"),
        invited,
        mined("alice"),
        mined("miner"),
        transfer("old", "newacc", "early:GLS1"),
    ]);
    world.chain.skip(3649 * DAY);
    world.chain.include(&[transfer("old", "newacc", "bought:GLS1"), transfer("old", "newacc", "alice:GLS1")]);
    world.sync();
    let wanted = [
        "alice Created",
        "bought Bought",
        "guest Created",
        "miner Mined",
        "miners Mentioned",
        "newacc Mentioned",
        "old Mentioned",
    ];
    assert_eq!(world.rows("accounts { id origin }"), wanted);
}

#[test]
fn each_chain_has_its_own_rules_for_follows() {
    let fields = |following, what| json!({ "follower": "alice", "following": following, "what": what });
    let one = |following: &str| json!(["follow", fields(json!(following), json!(["blog"]))]);
    let operations = [
        custom("alice", fields(json!("bare"), json!(["blog"]))),
        custom("alice", json!([one("list1"), one("list2")])),
        custom("alice", json!([one("spoilt"), one("alice")])),
        custom("alice", json!([0, fields(json!("number"), json!(["blog"]))])),
        custom("alice", json!(["follow", fields(json!(["array1", "array2"]), json!(["blog"]))])),
        custom("alice", json!(["follow", fields(json!("both"), json!(["blog", "ignore"]))])),
        custom("mallory", one("forged")),
        custom("alice", "[\"follow\", {"),
        follow("alice", "word", "blog"),
        follow("alice", "word", "posts"),
        follow("alice", "muted", "ignore"),
        follow("alice", "nobody", "blog"),
    ];
    for (network, wanted) in [
        (
            Network::Golos,
            "bare Following, list1 Following, list2 Following, muted Muted, nobody Following, number Following, word Cleared",
        ),
        (
            Network::Hive,
            "array1 Following, array2 Following, bare Following, both Following, muted Muted, word Following",
        ),
        (Network::Steem, "bare Following, both Following, muted Muted, word Following"),
    ] {
        let world = World::new(network, 3650);
        let names = "bare list1 list2 spoilt number array1 array2 both forged word muted";
        world.chain.include(&names.split(' ').map(create).chain(operations.clone()).collect::<Vec<_>>());
        world.sync();
        assert_eq!(world.rows("follows { following { id } state }").join(", "), wanted, "{network:?}");
        world.chain.include(&[follow("alice", "anybody", "reset_following_list")]);
        world.sync();
        assert_eq!(world.count("follows", "state_eq: Following") == 0, network == Network::Hive);
    }
}

#[test]
fn blocking_ends_follows_both_ways_and_bars_new_ones() {
    let world = World::new(Network::Golos, 1);
    world.chain.include(&[
        follow("alice", "bob", "blog"),
        follow("bob", "alice", "blog"),
        block("bob", "alice"),
    ]);
    world.chain.include(&[follow("alice", "bob", "blog"), follow("alice", "carol", "ignore")]);
    world.sync();
    assert_eq!(
        world.rows("follows { id state hasEverFollowed }"),
        ["alice/bob Cleared true", "bob/alice Cleared true"]
    );
    assert_eq!(world.rows("droppedFollows { reason }"), ["blocked", "invalid"]);
}
