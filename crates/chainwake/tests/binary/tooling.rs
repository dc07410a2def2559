//! A day's work on a project: `test`, `dev`, types, helpers and packages.

use std::process::Command;

use chainwake_testkit::repo_root;
use serde_json::json;

use crate::support::{ERC20_QUERY, Project, erc20_truth, post, wait_for};

const TEMPLATES: [&str; 5] = ["erc20", "governance", "multichain", "orders", "uniswap"];

fn new_project(template: &str) -> Project {
    let project = Project::empty();
    project.succeed(&["init", "--template", template]);
    project
}

#[test]
fn every_template_passes_its_own_tests_without_a_node() {
    for template in TEMPLATES {
        let project = new_project(template);
        assert!(project.write(".env", "").succeed(&["test"]).stdout.ends_with(" passed, 0 failed\n"));
    }
}

#[test]
fn a_failed_test_names_its_line_and_the_handlers() {
    let project = new_project("governance");
    project.replace("handlers.ts", "forVotes > againstVotes", "forVotes < againstVotes");
    project.replace("handlers.test.ts", "  mockCall(\"Governor.state\", 2);\n", "\n");
    let finished = project.run(&["test"]);
    assert_eq!(finished.status.code(), Some(1));
    for part in [
        "handlers.test.ts:39:",
        "expected \"Succeeded\", got \"Defeated\"",
        "a handler calls Governor.state",
        "2 passed, 2 failed",
    ] {
        assert!(finished.stdout.contains(part), "{part}: {}", finished.stdout);
    }
    assert!(project.fail(&["test", "--only", "no such test"]).contains("no test was found"));
}

#[test]
fn dev_follows_the_files_and_survives_broken_ones() {
    let (project, chain, node) = Project::on_chain_of(200);
    let running =
        project.replace("handlers.ts", "Token.Transfer", "Token.Transfr").start(&["dev", "--port", "0"]);
    let url = running.graphql_url();
    let wait_until =
        |query: &str, wanted| wait_for(query, || (post(&url, query).1["data"] == wanted).then_some(()));
    running.wait_for_log("did you mean `Transfer`?");
    project.replace("handlers.ts", "Token.Transfr", "Token.Transfer");
    wait_until(ERC20_QUERY, erc20_truth(&chain));

    // The last good code goes on.
    project.append("handlers.ts", "const broken = ;\n");
    running.wait_for_log("handlers.ts:26:");
    chain.mine(3);
    wait_until(ERC20_QUERY, erc20_truth(&chain));
    project.replace(
        "handlers.ts",
        "const broken = ;",
        "on('Token.Transfer', () => { throw new Error('at run time'); });",
    );
    running.wait_for_log("at run time");
    wait_until(ERC20_QUERY, erc20_truth(&chain));

    let requests = node.calls()["eth_getLogs"];
    project.with_notes("on('Token.Transfer', (_, ctx) => note(ctx, 0));");
    wait_until("{ tallies { count } }", json!({ "tallies": [{ "count": chain.transfers().count() }] }));
    assert!(node.calls()["eth_getLogs"] < requests + 10 && !project.path("data").exists());
}

#[test]
fn the_helpers_hash_and_code() {
    let (project, _chain, _node) = Project::on_chain_of(1);
    project.with_notes(
        r#"onSetup((ctx) => {
          const types = "address to, (int8 small, string[] names) pair, bytes2";
          const [to, pair, tag] = decodeAbi(types, encodeAbi(types, ["0x" + "AB".repeat(20), { small: -3n, names: ["é"] }, new Uint8Array([1, 2])]));
          const thrown = (work) => { try { work(); } catch (error) { return error.message; } };
          note(ctx, [
            keccak256(textToHex("Transfer(address,address,uint256)")), checksumAddress("0xa0b86991c6218b36c1d19d4a2e9eb0ce3606eb48"),
            encodeAbi(["uint8", "bool"], [255, true]), [to, pair, tag], decodeAbi("uint8 a, uint8 length", "0x" + "00".repeat(63) + "07").length,
            hexToText("0x4d4b502000"), new Date(0).getHours(), thrown(() => note(ctx, [Promise.resolve()])).slice(-22), thrown(() => encodeAbi("uint8", [256])), thrown(() => keccak256("text")),
          ]);
        });"#,
    );
    project.succeed(&["sync"]);
    let wanted = json!([
        chainwake_testkit::TRANSFER_TOPIC, "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48", format!("0x{:064x}{:064x}", 255, 1),
        [format!("0x{}", "ab".repeat(20)), { "small": -3, "names": ["é"] }, "0x0102"], 2, "MKP ", 0, "is an `await` missing?",
        "arg0: expected a uint8, got 256", "expected 0x and an even number of hex digits, got `text`",
    ]);
    assert_eq!(project.notes(), [wanted]);
}

#[test]
fn common_js_packages_can_be_imported() {
    let (project, _chain, _node) = Project::on_chain_of(1);
    project
        .write("node_modules/old/package.json", r#"{ "main": "main.js", "version": "3" }"#)
        .write("node_modules/old/main.js", "exports.one = 1; Object.assign(exports, require('./more')); try { require('fs') } catch { exports.alone = true }")
        .write("node_modules/old/more.js", "module.exports = { two: require('./main').one + 1, version: require('./package.json').version };")
        .with_notes("import old, { two } from 'old'; import * as named from 'old'; onSetup((ctx) => note(ctx, [old.version, two, named.alone && named.two]));")
        .succeed(&["sync"]);
    assert_eq!(project.notes(), [json!(["3", 2, 2])]);
}

#[test]
#[ignore = "needs npm packages"]
fn viem_and_bn_js_work_in_handlers() {
    let (project, chain, _node) = Project::on_chain_of(20);
    project.link_node_modules();
    project.with_notes(
        r#"import * as viem from "viem"; import BN from "bn.js";
        const abi = viem.parseAbi(["event Transfer(address indexed from, address indexed to, uint256 value)"]);
        onBatch((ctx) => ctx.blocks.flatMap((block) => block.logs).forEach((log) => {
          const { args } = viem.decodeEventLog({ abi, ...log });
          const sameHash = viem.keccak256(viem.toBytes("é" + log.id)) === keccak256(textToHex("é" + log.id));
          note(ctx, [new BN(log.data.slice(2), 16).toString(), String(viem.parseEther(viem.formatEther(args.value))), args.to === checksumAddress(args.to), sameHash]);
        }));"#,
    );
    project.succeed(&["sync"]);
    let wanted = chain.transfers().map(|it| json!([it.value.to_string(), it.value.to_string(), true, true]));
    assert_eq!(project.notes(), wanted.collect::<Vec<_>>());
}

fn type_errors(project: &Project) -> String {
    let tsc = Command::new(repo_root().join("node_modules/.bin/tsc"))
        .args(["--strict", "--project"])
        .arg(project.path(""))
        .output();
    let output = tsc.unwrap();
    assert_eq!(output.status.success(), output.stdout.is_empty());
    String::from_utf8(output.stdout).unwrap()
}

#[test]
#[ignore = "needs TypeScript"]
fn every_template_passes_tsc_and_mistakes_do_not() {
    TEMPLATES
        .into_iter()
        .for_each(|template| assert_eq!(type_errors(&new_project(template)), "", "{template}"));
    let project = new_project("governance");
    project.append("schema.graphql", include_str!("store.graphql")).succeed(&["types"]);
    let mistakes = [
        "on('Governor.VoteCastt', () => {});",
        "on('Governor.VoteCast', (event) => { event.args.wieght; });",
        "on('Governor.VoteCast', (event) => { event.args.weight + 1; });",
        "on('Governor.VoteCast', { where: { weight: 1n } }, () => {});",
        "on('Governor.VoteCast', { receipt: true }, (event) => { event.receipt.gasUsed; event.transaction; });",
        "on('Governor.VoteCast', (_, ctx) => { ctx.call('Governor.state', { args: ['x'] }); });",
        "on('Governor.VoteCast', (_, ctx) => { ctx.track('Timelok', ''); });",
        "on('Governor.VoteCast', (_, ctx) => { ctx.store.get(Vote, '')!.weight = 1; });",
        "new Vote({ id: '' });",
    ];
    let imports = "import { on } from 'chainwake'; import { Vote } from 'chainwake/model';";
    let errors = type_errors(project.write("mistakes.ts", &format!("{imports}{}", mistakes.join("\n"))));
    for line in 1..=mistakes.len() {
        assert!(errors.contains(&format!("mistakes.ts({line},")), "{}: {errors}", mistakes[line - 1]);
    }
    assert!(
        !errors.lines().any(|line| line.contains("error TS") && !line.contains("mistakes.ts(")),
        "{errors}"
    );
}
