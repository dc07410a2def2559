//! Neither crashes nor the size of a batch change the tables.

use std::time::Duration;

use chainwake_testkit::{Postgres, TestStore, on_every_store};
use nix::sys::signal::Signal;

use crate::support::{Project, wait_for};

on_every_store!(killing_it_at_random_changes_nothing, the_batch_size_changes_nothing);

/// Counts every event, so one that is applied twice or not at all shows, and depends on their order.
fn counting_project(blocks: u64) -> (Project, chainwake_testkit::SimChain, chainwake_testkit::SimNode) {
    let (project, chain, node) = Project::on_chain_of(blocks);
    project.replace("schema.graphql", "type Account", "type Tally @entity { digest: Int! }\ntype Account");
    project.replace(
        "handlers.ts",
        "import { on,",
        "import { Tally } from 'chainwake/model';\nimport { on, onSetup,",
    );
    project.replace("handlers.ts", "function addToBalance", TALLY);
    (project, chain, node)
}

const TALLY: &str = r#"
onSetup(({ store }) => store.insert(new Tally({ id: "all", digest: 1 })));
on("Token.Transfer", (event, { store }) => {
  const tally = store.get(Tally, "all");
  tally.digest = (tally.digest * 31 + event.logIndex + event.block.number) % 1000003;
  store.upsert(tally);
});
function addToBalance"#;

fn assert_whole(project: &Project, chain: &chainwake_testkit::SimChain) {
    project.assert_matches(chain);
    let digest = chain
        .transfers()
        .fold(1, |digest, it| (digest * 31 + u64::from(it.log_index) + it.block_number) % 1_000_003);
    assert_eq!(project.query("{ tallies { digest } }")["tallies"][0]["digest"], digest);
}

fn killing_it_at_random_changes_nothing(store: &TestStore) {
    let mut rng = fastrand::Rng::with_seed(9);
    for batch_size in ["1", "40", "10000"] {
        let (store, (project, chain, _node)) = (store.another(), counting_project(0));
        let project = project.on(&store);
        let mut heights = Vec::new();
        for _ in 0..12 {
            chain.mine(250);
            let running = project.start(&["run", "--port", "0", "--batch-size", batch_size]);
            running.wait_for_log("indexing into");
            std::thread::sleep(Duration::from_millis(rng.u64(0..400)));
            running.stop(Signal::SIGKILL);
            heights.push(project.status()["height"].as_u64());
        }
        assert!(heights.is_sorted(), "a commit was lost: {heights:?}");
        project.succeed(&["sync", "--batch-size", batch_size]);
        assert_whole(&project, &chain);
    }
}

fn the_batch_size_changes_nothing(store: &TestStore) {
    for (batch_size, blocks) in [("1", 1000), ("10000", 12_000)] {
        let (store, (project, chain, _node)) = (store.another(), counting_project(blocks));
        let project = project.on(&store);
        project.succeed(&["sync", "--batch-size", batch_size, "--cache-size", "1"]);
        assert_whole(&project, &chain);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_database_that_goes_away_is_waited_for() {
    let (cluster, (project, chain, _node)) = (Postgres::start(), counting_project(100));
    let project = project.on_url(&cluster.create_database());
    let mut running = project.start(&["run", "--port", "0"]);
    for outage in 1..=2 {
        project.wait_for_head(&chain);
        cluster.stop();
        chain.reorg(4, 60);
        wait_for("a warning", || (running.log().matches("trying again").count() >= outage).then_some(()));
        cluster.resume();
    }
    project.wait_for_head(&chain);
    assert_whole(&project, &chain);
    assert!(!running.has_ended());
}
