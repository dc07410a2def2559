//! GraphQL over HTTP, from `run` and `serve`.

use chainwake_testkit::{TestStore, on_every_store};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::{ERC20_QUERY, Project, erc20_truth, post, send, wait_for};

on_every_store!(serve_starts_before_the_tables_and_needs_no_node);

fn serve_starts_before_the_tables_and_needs_no_node(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(60);
    let server = Project::empty().on(store).start(&["serve", "--port", "0"]);
    let url = server.graphql_url();
    assert!(url.starts_with("http://127.0.0.1:"));
    assert_eq!(post(&url, ERC20_QUERY).0, 503);
    project.on(store).succeed(&["sync"]);
    assert_eq!(post(&url, ERC20_QUERY), (200, json!({ "data": erc20_truth(&chain) })));
    assert!(server.stop(Signal::SIGTERM).status.success());
}

#[test]
fn requests_come_by_get_and_post_and_bad_ones_are_refused() {
    let (project, chain, _node) = Project::on_chain_of(60);
    let running = project.start(&["run", "--port", "0"]);
    let (url, first) = (running.graphql_url(), chain.transfers().next().unwrap());
    project.wait_for_head(&chain);
    let by_id = format!(
        "{url}?query=query($id:String!){{transferById(id:$id){{to}}}}&variables={}",
        json!({ "id": first.event_id() })
    );
    assert_eq!(
        send(|client| client.get(by_id)),
        (200, json!({ "data": { "transferById": { "to": first.to } } }))
    );
    assert_eq!(
        post(&url, "{ __type(name: \"Account\") { fields { name } } }").1["data"]["__type"]["fields"][1]["name"],
        "balance"
    );

    let aliases: String = (0..1000).map(|at| format!("a{at}: id ")).collect();
    for (query, status, message) in [
        ("{ accounts { id nope } }".to_owned(), 400, "nope"),
        ("{ accounts(limit: -1) { id } }".to_owned(), 400, "`limit` cannot be negative"),
        (format!("{{ accounts {{ {aliases} }} }}"), 400, "limit of 1000 fields"),
        (
            format!("{{ accounts(where: {}{{}}{}) {{ id }} }}", "{AND: ".repeat(20), "}".repeat(20)),
            400,
            "limit of 16 levels",
        ),
        ("{a".repeat(50_000), 400, "limit"),
        (" ".repeat(300_000), 413, "limit of 262144 bytes"),
    ] {
        let (found, body) = post(&url, &query);
        assert!(
            found == status && body["errors"][0]["message"].as_str().unwrap().contains(message),
            "{found} {body}"
        );
    }
    assert_eq!(send(|client| client.post(&url).header("content-type", "application/json").body("[]")).0, 400);
}

#[test]
fn the_api_stays_up_after_a_handler_fails() {
    let (project, _chain, _node) = Project::on_chain_of(60);
    project.replace(
        "handlers.ts",
        "  addToBalance(store, to, value);",
        "  if (event.block.number > 30) null.oops;",
    );
    let running = project.start(&["run", "--port", "0"]);
    running.wait_for_log("indexing has stopped");
    let newest = wait_for("an answer", || {
        post(&running.graphql_url(), "{ transfers(orderBy: id_DESC, limit: 1) { blockNumber } }").1["data"]["transfers"][0]["blockNumber"].as_u64()
    });
    assert!((25..=30).contains(&newest));
    assert!(running.stop(Signal::SIGINT).status.success());
}

#[test]
fn subsquids_flags_and_variables_are_accepted() {
    let (project, _chain, _node) = Project::on_chain_of(60);
    project.succeed(&["sync"]);
    project.write(".env", "GQL_PORT=0\nGQL_DB_CONNECTION_POOL_SIZE=2");
    let flags = "serve --subscriptions --no-squid-status --max-request-size 1 --max-root-fields 2 --max-response-size 5 --sql-statement-timeout 9000";
    let server = project.start(&flags.split(' ').collect::<Vec<_>>());
    assert!(!server.graphql_url().contains(":4350"));
    for (query, message) in [
        ("{ squidStatus { height } }".to_owned(), "squidStatus"),
        (" ".repeat(1100), "limit of 1024 bytes"),
        ("{ a: __typename b: __typename c: __typename }".to_owned(), "limit of 2 root fields"),
        ("{ accounts { id } }".to_owned(), "limit of 5 rows"),
    ] {
        let body = post(&server.graphql_url(), &query).1;
        assert!(body["errors"][0]["message"].as_str().unwrap().contains(message), "{body}");
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn subsquids_database_variables_are_accepted() {
    let (store, (project, chain, _node)) = (TestStore::postgres(), Project::on_chain_of(60));
    project.on(&store).succeed(&["sync"]);
    let url = reqwest::Url::parse(&store.url()).unwrap();
    let replica = Project::empty();
    replica.write(
        ".env",
        &format!(
            "DB_HOST=127.0.0.1\nDB_PORT={}\nDB_NAME={}\nDB_PASS='p@ss%/'",
            url.port().unwrap(),
            &url.path()[1..]
        ),
    );
    replica.assert_matches(&chain);
}
