//! New code and new schemas, while the API is in use.

use std::sync::atomic::{AtomicBool, Ordering};

use chainwake_testkit::{NodeSpec, TestStore, on_every_store};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{ERC20_QUERY, Project, erc20_truth, post, wait_for};

on_every_store!(
    no_request_fails_or_sees_a_part,
    what_only_adds_is_added_in_place,
    a_rebuild_that_fails_or_is_killed_leaves_the_old_tables,
    what_users_have_built_is_never_dropped,
    a_new_field_does_not_take_over_a_users_column,
    an_index_can_come_and_go_over_long_values,
);

/// Gives accounts a field that no old row has.
fn count_changes(project: &Project) -> &Project {
    (project.replace("schema.graphql", "balance: BigInt!", "balance: BigInt!\n  changes: Int! @index"))
        .replace("handlers.ts", "balance: 0n", "balance: 0n, changes: 0")
        .replace(
            "handlers.ts",
            "account.balance += amount;",
            "account.balance += amount; account.changes += 1;",
        )
}

fn no_request_fails_or_sees_a_part(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(200);
    let project = project.on(store);
    project.succeed(&["sync"]);
    let replica = Project::empty().on(store).start(&["serve", "--port", "0"]);
    let (url, truth, is_done) =
        (replica.graphql_url(), json!({ "data": erc20_truth(&chain) }), AtomicBool::new(false));
    let ask_constantly = || {
        while !is_done.load(Ordering::Relaxed) {
            let (status, body) = post(&url, ERC20_QUERY);
            assert!(status == 200 && body == truth, "{status} {}", body["errors"]);
        }
    };
    let redeploy = || {
        let sync = |project: &Project| assert!(project.succeed(&["sync"]).stderr.contains("rebuilding"));
        sync(project.append("handlers.ts", "globalThis.version = 2;"));
        sync(count_changes(&project));
        let total = wait_for("the new schema", || {
            post(&url, "{ accountsAggregate { sum { changes } } }").1["data"]["accountsAggregate"][0]["sum"]["changes"].as_str().map(String::from)
        });
        assert_eq!(total, (2 * chain.transfers().count()).to_string());
        sync(project.replace("schema.graphql", "  blockNumber: Int!\n", "").replace(
            "handlers.ts",
            "blockNumber: event.block.number,",
            "",
        ));
        wait_for("the field to go", || {
            post(&url, "{ transfers { blockNumber } }").1["data"].is_null().then_some(())
        });
    };
    std::thread::scope(|scope| {
        (0..2).for_each(|_| drop(scope.spawn(ask_constantly)));
        let outcome = scope.spawn(redeploy).join();
        is_done.store(true, Ordering::Relaxed);
        outcome.unwrap();
    });
    assert_eq!((store.index_count("transfer"), store.index_count("account")), (2, 1));
    assert!(store.tables().iter().all(|table| !table.contains("next")), "{:?}", store.tables());

    chain.reorg(3, 9);
    project.succeed(&["sync"]);
    project.assert_matches(&chain);
}

fn what_only_adds_is_added_in_place(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(60);
    let project = project.on(store);
    project.succeed(&["sync"]);
    project.replace("schema.graphql", "balance: BigInt!", "worth: BigInt @index\n  balance: BigInt! @index");
    project.append("schema.graphql", "type Label @entity { account: Account }");
    // The journal's rows are from before the new field.
    chain.reorg(3, 9);
    assert!(!project.succeed(&["sync"]).stderr.contains("rebuilding"));
    project.assert_matches(&chain);
    assert_eq!(
        project.query("{ accounts(limit: 1) { worth } labels { id } }"),
        json!({ "accounts": [{ "worth": null }], "labels": [] })
    );
    assert_eq!(store.index_count("account"), 2);

    chain.mine(1);
    let log = project
        .replace(
            "handlers.ts",
            "store.upsert(account)",
            "store.upsert(Object.assign(account, { worth: 1n }))",
        )
        .succeed(&["sync", "--keep-data"])
        .stderr;
    let count = |filter| {
        project.query(&format!("{{ accounts(where: {{ worth_isNull: {filter} }}) {{ id }} }}"))["accounts"]
            .as_array()
            .unwrap()
            .len()
    };
    assert!(!log.contains("rebuilding") && count(true) > 0 && count(false) > 0, "{log}");
    assert!(count_changes(&project).fail(&["sync", "--keep-data"]).contains("may only gain"));
}

fn a_rebuild_that_fails_or_is_killed_leaves_the_old_tables(store: &TestStore) {
    let (project, chain, node) = Project::on_chain_of(200);
    let project = project.on(store);
    project.succeed(&["sync"]);
    let (before, trap) = (erc20_truth(&chain), "if (event.block.number > 150) throw 'oops';");
    count_changes(&project).replace(
        "handlers.ts",
        "addToBalance(store, from",
        &format!("{trap} addToBalance(store, from"),
    );
    assert!(project.fail(&["sync"]).contains("oops"));
    assert_eq!(project.query(ERC20_QUERY), before);

    chain.mine(100);
    node.set_spec(NodeSpec { pruned_below: 300, ..NodeSpec::default() });
    let running = project.replace("handlers.ts", trap, "").start(&["run", "--port", "0"]);
    running.wait_for_log("rebuilding");
    assert_eq!(post(&running.graphql_url(), ERC20_QUERY).1["data"], before);
    running.stop(Signal::SIGKILL);
    assert_eq!(project.query(ERC20_QUERY), before);

    node.set_spec(NodeSpec::default());
    project.succeed(&["sync"]);
    project.assert_matches(&chain);
}

fn what_users_have_built_is_never_dropped(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(60);
    let project = project.on(store);
    project.succeed(&["sync"]);
    store.sql("CREATE TABLE theirs (n int)");
    store.sql("CREATE VIEW holders AS SELECT id FROM account");
    store.sql("CREATE INDEX mine ON account (id)");
    let is_postgres = matches!(store, TestStore::Postgres(_));
    if is_postgres {
        store.sql("GRANT SELECT (id) ON account TO pg_monitor; GRANT INSERT ON account TO pg_monitor");
        store.sql("ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC");
    }
    let message = count_changes(&project).fail(&["sync"]);
    assert!(message.contains("`account`, and your index `mine` would go"), "{message}");
    project.assert_matches(&chain);

    store.sql(if matches!(store, TestStore::MySql(_)) {
        "DROP INDEX mine ON account"
    } else {
        "DROP INDEX mine"
    });
    chain.mine(20);
    project.succeed(&["sync"]);
    assert_eq!(store.column("SELECT id FROM holders").len(), chain.balances().len());
    assert!(store.tables().contains(&"theirs".into()));
    if is_postgres {
        let rights = "SELECT has_column_privilege('pg_monitor', 'account', 'id', 'SELECT'), has_table_privilege('pg_monitor', 'account', 'INSERT'),
            has_table_privilege('pg_monitor', 'account', 'SELECT')";
        assert_eq!(store.sql(rights)[0], ["t", "t", "f"].map(|flag| Some(flag.to_owned())));
    }
}

fn a_new_field_does_not_take_over_a_users_column(store: &TestStore) {
    let (project, _chain, _node) = Project::on_chain_of(20);
    let project = project.on(store);
    project.succeed(&["sync"]);
    store.sql("ALTER TABLE account ADD COLUMN note text");
    store.sql("UPDATE account SET note = 'mine'");
    let message = project.replace("schema.graphql", "balance:", "note: String balance:").fail(&["sync"]);
    assert!(message.contains("already has a column `note`"), "{message}");
}

fn an_index_can_come_and_go_over_long_values(store: &TestStore) {
    let (project, _chain, _node) = Project::on_chain_of(20);
    let long = "Array.from({ length: 150 }, (_, at) => keccak256(textToHex(event.id + at))).join()";
    let project = project.on(store);
    project.replace("handlers.ts", "on, type", "on, keccak256, textToHex, type").succeed(&["sync"]);
    project.replace("schema.graphql", "to: String! @index", "to: String!");
    project.replace("handlers.ts", "      to,", &format!("to: {long},")).succeed(&["sync"]);
    assert_eq!(store.index_count("transfer"), 1);
    for (old, new, indexes) in
        [("to: String!", "to: String! @index", 2), ("from: String! @index", "from: String!", 1)]
    {
        assert!(project.replace("schema.graphql", old, new).succeed(&["sync"]).stderr.contains("in place"));
        assert_eq!(store.index_count("transfer"), indexes);
    }
}
