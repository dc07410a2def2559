//! Each mistake gets one message with its place and its cause, and changes nothing.

use std::net::TcpListener;

use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, TestStore, on_every_store};

use crate::support::{Project, chain_of};

on_every_store!(a_table_that_is_not_ours_is_refused, the_database_keeps_to_its_chain);

const CONFIG: &str = "chainwake.yaml";
const ABI: &str = "\n      - event Transfer(address indexed from, address indexed to, uint256 value)";

#[track_caller]
fn assert_says(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let (chain, node) = chain_of(5);
    let (handlers, schema) = ("handlers.ts", "schema.graphql");
    for (file, old, new, place, cause) in [
        (CONFIG, "    rpc:", "    finalty: 5\n    rpc:", "chainwake.yaml:5:", "did you mean `finality`"),
        (CONFIG, "    rpc:", "\trpc:", "chainwake.yaml:5:", "tab"),
        (CONFIG, "${RPC_URL}", "${NO_SUCH_URL}", "chainwake.yaml:5:", "NO_SUCH_URL is not set"),
        (CONFIG, "${RPC_URL}", "localhost:8545", "chainwake.yaml:5:", "starts with http://"),
        (CONFIG, "address: 0x", "address: 0x1", "chainwake.yaml:12:", "is not an address"),
        (CONFIG, "start: 0", "start: -1", "chainwake.yaml:13:", "`-1` is not a whole number"),
        (CONFIG, "start: 0", "start: 9\n        end: 3", "chainwake.yaml:12:", "is after `end: 3`"),
        (CONFIG, "      mainnet:", "      mainet:", "chainwake.yaml:12:", "did you mean `mainnet`"),
        (CONFIG, "uint256 value", "uint257 value", "chainwake.yaml:9:", "`uint257` is not a Solidity type"),
        (CONFIG, ABI, " abis/missing.json", "chainwake.yaml:8:", "cannot read"),
        (CONFIG, ABI, " abis/comma.json", "abis/comma.json:3:", "trailing comma"),
        (CONFIG, ABI, " abis/type.json", "abis/type.json:2:", "`adress` is not a Solidity type"),
        (
            CONFIG,
            "chains:",
            "database: mongodb://user:secret@host\nchains:",
            "chainwake.yaml:3:",
            "starts with `postgres://`",
        ),
        (".env", "RPC_URL=", "\nRPC URL=", ".env:2:", "NAME=value"),
        (schema, "balance: BigInt!", "balance: Bigint!", "schema.graphql:5:", "did you mean `BigInt`"),
        (schema, "type Transfer @entity {", "type Transfer @entity", "schema.graphql:9:", "expected"),
        (handlers, "= event.args;", "= event.args +;", "handlers.ts:5:", "Unexpected token"),
        (
            handlers,
            "Token.Transfer",
            "Token.Transfr",
            "handlers.ts:4:",
            "no event `Transfr`; did you mean `Transfer`",
        ),
        (handlers, "Token.Transfer", "Tokn.Transfer", "handlers.ts:4:", "did you mean `Token`"),
        (
            handlers,
            "Account, Transfer }",
            "Account, Transfer }\nfrom 'chainwake/model'; import { Nope } from 'chainwake/model'; Nope; import {}",
            "handlers.ts:3:",
            "Nope",
        ),
        (handlers, "\n\non", "\nimport './missing';\non", "handlers.ts:3:", "cannot import \"./missing\""),
        (handlers, "\n\non", "\nimport 'node:fs';\non", "handlers.ts:3:", "modules of Node.js"),
        (handlers, "\n\non", "\nimport './lib/throws';\non", "lib/throws.ts:3:", "Error: not today"),
        (handlers, "\n\non", "\nimport './lib/broken';\non", "lib/broken.ts:2:", "Unexpected token"),
    ] {
        let project = Project::erc20(&node.url(), &chain.token(0));
        project.write("abis/comma.json", "[\n\"event A()\",\n]");
        project.write(
            "abis/type.json",
            "[\n{\"type\":\"event\",\"name\":\"A\",\"inputs\":[{\"type\":\"adress\",\"name\":\"\"}]}]",
        );
        project
            .write("lib/throws.ts", "interface Gone {}\n\nthrow new Error('not today');")
            .write("lib/broken.ts", "\nlet x = ;");
        let message = project.replace(file, old, new).fail(&["sync"]);
        assert!(
            message.starts_with(place) && message.contains(cause) && !message.contains("secret"),
            "{new}: {message}"
        );
        assert!(!project.path("data").exists(), "{new} touched the database");
    }
}

#[test]
fn files_work_as_editors_save_them() {
    let (project, chain, _node) = Project::on_chain_of(20);
    project
        .write("abi.json", "[\"event Transfer(address indexed from, address indexed to, uint256 value)\"]")
        .replace(CONFIG, ABI, " abi.json");
    project.replace(CONFIG, "${RPC_URL}", "[${RPC_URL}, '${UNSET:-}${RPC_URL}']");
    for file in [CONFIG, ".env", "abi.json", "schema.graphql", "handlers.ts"] {
        let text = std::fs::read_to_string(project.path(file)).unwrap();
        project.write(file, &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    }
    project.succeed(&["sync"]);
    project.assert_matches(&chain);
}

#[test]
fn a_wrong_chain_id_is_refused() {
    let (project, _chain, node) = Project::on_chain_of(5);
    project.replace(CONFIG, "    rpc:", "    id: 1\n    rpc:");
    assert_says(&project.fail(&["sync"]), &["chainwake.yaml:5:", &node.url(), "id 31337, not 1"]);
    assert!(!project.path("data").exists());
}

#[test]
fn the_default_token_is_not_looked_for_on_another_chain() {
    let (project, _chain, node) = Project::on_chain_of(5);
    let folder = project.path("default").display().to_string();
    let chainwake = || std::process::Command::new(env!("CARGO_BIN_EXE_chainwake"));
    assert!(chainwake().args(["init", &folder, "--rpc", &node.url()]).output().unwrap().status.success());
    let refusal = chainwake().args(["sync", &folder]).output().unwrap().stderr;
    assert_says(&String::from_utf8_lossy(&refusal), &["id 31337, not 1"]);
}

fn the_database_keeps_to_its_chain(store: &TestStore) {
    let (project, chain, node) = Project::on_chain_of(20);
    let project = project.on(store);
    project.succeed(&["sync"]);
    let other =
        SimNode::start(SimChain::new(ChainSpec { chain_id: 5, ..ChainSpec::default() }), NodeSpec::default());
    assert_says(&project.replace(".env", &node.url(), &other.url()).fail(&["sync"]), &["id 31337, not 5"]);
    project.assert_matches(&chain);
}

fn a_table_that_is_not_ours_is_refused(store: &TestStore) {
    store.sql("CREATE TABLE transfer (note text)");
    let (project, _chain, _node) = Project::on_chain_of(5);
    assert_says(&project.on(store).fail(&["sync"]), &["`transfer` that chainwake did not create"]);
    assert_eq!(store.tables(), ["transfer"]);
}

#[test]
fn a_node_or_database_that_is_away_is_named_without_its_secrets() {
    let closed = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mute = TcpListener::bind("127.0.0.1:0").unwrap();
    for address in [closed, mute.local_addr().unwrap()] {
        let (project, _chain, node) = Project::on_chain_of(5);
        let url = format!("http://user:secret@{address}/secret?key=secret");
        let mut logs = vec![project.replace(".env", &node.url(), &url).run(&["sync", "--timeout", "1"])];
        project.replace(".env", &url, &node.url());
        logs.push(project.on_url(&format!("postgres://user:secret@{address}/secret")).run(&[
            "sync",
            "--timeout",
            "1",
        ]));
        for finished in logs {
            assert_says(&finished.stderr, &[&address.to_string(), "trying again", "gave up after 1s"]);
            assert!(
                finished.status.code() == Some(1) && !finished.stderr.contains("secret"),
                "{}",
                finished.stderr
            );
        }
    }
}

#[test]
fn a_node_that_comes_back_is_used() {
    let (project, chain, node) = Project::on_chain_of(50);
    node.set_spec(NodeSpec { down: true, ..NodeSpec::default() });
    let running = project.start(&["sync"]);
    running.wait_for_log("trying again");
    node.set_spec(NodeSpec::default());
    assert!(running.finish().status.success());
    project.assert_matches(&chain);
}

#[test]
fn init_overwrites_nothing() {
    let project = Project::empty();
    assert_says(&project.fail(&["init", "--address", "0x12"]), &["--address", "is not an address"]);
    assert_says(&project.fail(&["init", "--template", "nope"]), &["choose from erc20"]);
    assert_says(&project.write("handlers.ts", "mine").fail(&["init"]), &["handlers.ts already exists"]);
    assert_says(&project.fail(&["status"]), &["there is no chainwake.yaml"]);
}
