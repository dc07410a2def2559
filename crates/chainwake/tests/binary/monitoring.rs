//! The status page, the metrics and the log.

use chainwake_testkit::{NodeSpec, SimChain, SimNode, TestStore, free_port, get_text, on_every_store};
use nix::sys::signal::Signal;
use serde_json::Value as Json;

use crate::support::{Project, Running, get, run_node_script, send, wait_for};

on_every_store!(a_replica_reports_what_the_indexer_meets);

const TOKEN: &str = "open-sesame";

/// Has an endpoint that is down, keys in its URLs, a reorg behind it and one failed event.
fn troubled(store: &TestStore) -> (Project, Running, SimChain, SimNode) {
    let (project, chain, node) = Project::on_chain_of(60);
    let project = project.on(store);
    let urls = format!(
        "[\"http://me:secret@127.0.0.1:{}/secret?key=secret\", \"{}?key=secret\"]",
        free_port(),
        node.url()
    );
    project.replace("chainwake.yaml", "${RPC_URL}", &urls).append("chainwake.yaml", "onError: skip\n");
    project.append(".env", &format!("CHAINWAKE_TOKEN={TOKEN}\n"));
    let failing = chain.transfers().next().unwrap().event_id();
    project.append("handlers.ts", &format!("on('Token.Transfer', ({{ id }}) => {{ if (id == '{failing}') throw new Error('<img src=x> broke'); }});"));
    let running = project.start(&["run", "--port", "0", "--log-format", "json"]);
    project.wait_for_head(&chain);
    chain.reorg(3, 5);
    project.wait_for_head(&chain);
    (project, running, chain, node)
}

fn a_replica_reports_what_the_indexer_meets(store: &TestStore) {
    let (project, indexer, chain, _node) = troubled(store);
    let server = project.start(&["serve", "--port", "0"]);
    let metrics = wait_for("the reorg", || {
        Some(get_text(&server.url("/metrics")))
            .filter(|text| text.contains("reorgs_total{chain=\"mainnet\"} 1"))
    });
    let figures = |name: &str| -> Vec<f64> {
        let lines = metrics.lines().filter(|line| line.starts_with(&format!("chainwake_{name}{{")));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse().unwrap()).collect()
    };
    let events = chain.transfers().count() as f64;
    for (name, value) in [
        ("height", chain.head() as f64),
        ("lag_blocks", 0.0),
        ("events", events),
        ("skipped_events", 1.0),
        ("database_up", 1.0),
    ] {
        assert_eq!(figures(name), [value], "{name}");
    }
    assert!(figures("rpc_errors_total")[0] > 0.0 && figures("rpc_calls_total")[1] > 0.0, "{metrics}");
    assert!(
        figures("stage_seconds_total").len() == 4 && figures("stage_seconds_total")[2] > 0.0,
        "{metrics}"
    );

    let public = get_text(&server.url("/status.json"));
    let full = send(|client| client.get(server.url("/status.json")).bearer_auth(TOKEN)).1.to_string();
    assert!(full.contains("broke") && !public.contains("broke"), "{public}");
    let log = indexer.stop(Signal::SIGTERM).stderr;
    let lines: Vec<Json> = log.lines().map(|line| serde_json::from_str(line).expect(line)).collect();
    assert!(
        lines
            .iter()
            .any(|line| line["level"] == "INFO" && line["message"].as_str().unwrap().contains("reorg"))
    );
    for output in [metrics, full, log, project.succeed(&["status"]).stdout] {
        assert!(!output.contains("secret"), "{output}");
    }
}

#[test]
fn the_bottleneck_is_named() {
    for stage in ["node", "handlers"] {
        let (project, _chain, node) = Project::on_chain_of(3000);
        match stage {
            "node" => node.set_spec(NodeSpec { pruned_below: 2000, ..NodeSpec::default() }),
            _ => drop(project.append(
                "handlers.ts",
                "on('Token.Transfer', () => { for (const end = Date.now() + 2; Date.now() < end; ); });",
            )),
        }
        let running = project.start(&["run", "--port", "0"]);
        let named = wait_for("a verdict", || {
            Some(get(&running.url("/status.json")).1["chains"][0]["vitals"]["bottleneck"].clone())
                .filter(|it| it.is_string() && it != "idle")
        });
        assert_eq!(named, stage);
    }
}

#[test]
fn a_server_without_its_database_says_so_and_shows_no_password() {
    for scheme in ["postgres", "mysql"] {
        let project =
            Project::empty().on_url(&format!("{scheme}://me:secret@127.0.0.1:{}/chain", free_port()));
        let server = project.start(&["serve", "--port", "0"]);
        assert_eq!(
            ["/health", "/ready", "/status.json"].map(|path| get(&server.url(path)).0),
            [200, 503, 503]
        );
        let answers = ["/metrics", "/ready", "/", "/graphql?query={__typename}"]
            .map(|path| get_text(&server.url(path)))
            .concat();
        let output = answers + &server.log() + &project.fail(&["status"]);
        assert!(output.contains("chainwake_database_up{} 0") && !output.contains("secret"), "{output}");
    }
}

#[test]
#[ignore = "needs Node.js and Chromium"]
fn the_status_page_shows_it_all() {
    let store = TestStore::sqlite();
    let (project, _indexer, _chain, _node) = troubled(&store);
    run_node_script("status.test.js", &[&project.start(&["serve", "--port", "0"]).url("/"), TOKEN]);
}
