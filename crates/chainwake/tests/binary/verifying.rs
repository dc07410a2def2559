//! `verify` and `block`.

use chainwake_testkit::{NodeSpec, SimNode, TestStore, on_every_store};
use serde_json::{Value as Json, json};

use crate::support::Project;

on_every_store!(
    verify_finds_and_mends_lost_logs,
    verify_finds_and_mends_damaged_rows,
    block_shows_events_and_writes_and_writes_nothing
);

#[track_caller]
fn differences(project: &Project, arguments: &[&str]) -> String {
    let finished = project.run(arguments);
    assert!(
        finished.status.code() == Some(1) && finished.stdout.contains("The tables differ"),
        "{}{}",
        finished.stdout,
        finished.stderr
    );
    finished.stdout
}

fn verify_finds_and_mends_lost_logs(store: &TestStore) {
    let (project, chain, lossy) = Project::on_chain_of(200);
    let (project, sound) = (project.on(store), SimNode::start(chain.clone(), NodeSpec::default()));
    lossy.set_spec(NodeSpec { lose_logs_in: Some(50..=55), ..NodeSpec::default() });
    project.succeed(&["sync"]);
    let lost = chain.transfers().find(|it| it.block_number >= 50).unwrap();
    let report = differences(&project, &["verify", "--rpc", &sound.url()]);
    assert!(report.contains(&format!("the node has {} logs", chain.transfers().count())), "{report}");
    assert!(report.contains(&format!("Transfer \"{}\" is missing", lost.event_id())), "{report}");
    project.succeed(&["verify", "--repair", "--rpc", &sound.url()]);
    project.assert_matches(&chain);

    // The lossy node cannot undo the repair, and the archive has been mended too.
    assert!(project.fail(&["verify", "--repair"]).contains("fewer logs than were indexed"));
    project.succeed(&["reset", "--yes"]);
    project.succeed(&["sync"]);
    project.assert_matches(&chain);
}

fn verify_finds_and_mends_damaged_rows(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(200);
    let project = project.on(store);
    let running = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    assert!(project.succeed(&["verify"]).stdout.contains("The tables match"));
    assert!(project.fail(&["verify", "--repair"]).contains("needs the indexer to be stopped"));
    drop(running);

    let first = chain.transfers().next().unwrap();
    store.sql(&format!("UPDATE account SET balance = 1 WHERE id = '{}'", first.to));
    store.sql("INSERT INTO account VALUES ('stranger', 5)");
    store.sql("DELETE FROM transfer WHERE block_number > 100");
    let report = differences(&project, &["verify"]);
    for part in [
        &format!("\"{}\" has balance \"1\" instead of", first.to),
        "\"stranger\" should not be there",
        "more rows differ",
    ] {
        assert!(report.contains(part), "{report}");
    }
    project.succeed(&["verify", "--repair"]);
    project.assert_matches(&chain);
    store.sql("DROP TABLE account");
    differences(&project, &["verify"]);
    project.succeed(&["verify", "--repair"]);
    project.succeed(&["verify"]);
}

fn block_shows_events_and_writes_and_writes_nothing(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(100);
    let project = project.on(store);
    project.replace(
        "handlers.ts",
        "  addToBalance(store, to",
        "  store.count(Transfer);\n  addToBalance(store, to",
    );
    let first = chain.transfers().next().unwrap();
    let show = || {
        serde_json::from_str::<Json>(
            &project.succeed(&["block", "--number", &first.block_number.to_string()]).stdout,
        )
        .unwrap()
    };
    let shown = show();
    assert_eq!(
        shown["events"][0]["args"],
        json!({ "from": first.from, "to": first.to, "value": first.value.to_string() })
    );
    assert_eq!(
        [&shown["writes"][0]["before"], &shown["writes"][0]["after"]["id"]],
        [&Json::Null, &json!(first.event_id())]
    );
    assert!(project.fail(&["status"]).contains("nothing has been indexed"));

    let _running = project.start(&["run", "--port", "0"]);
    project.wait_for_head(&chain);
    assert_eq!(
        show()["writes"][1]["before"],
        json!({ "id": first.from, "balance": chain.balances()[&first.from].to_string() })
    );
    project.assert_matches(&chain);
    assert!(project.fail(&["block", "--number", "999"]).contains("it is at block 100"));
}
