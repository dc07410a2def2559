//! What TypeScript handlers can do.

use chainwake_testkit::{TestStore, on_every_store};
use nix::sys::signal::Signal;
use serde_json::json;

use crate::support::Project;

on_every_store!(the_store_behaves_as_documented, a_failed_block_leaves_nothing_and_can_be_retried);

/// The assertions are in the handler, which marks that it got to its end.
fn the_store_behaves_as_documented(store: &TestStore) {
    let (project, _chain, _node) = Project::on_chain_of(1);
    let project = project.on(store);
    project
        .write("schema.graphql", include_str!("store.graphql"))
        .write("handlers.ts", include_str!("store.test.ts"));
    project.succeed(&["sync"]);
    assert_eq!(
        project.query("{ ownerById(id: \"done\") { name } }"),
        json!({ "ownerById": { "name": "Done" } })
    );
}

fn a_failed_block_leaves_nothing_and_can_be_retried(store: &TestStore) {
    // One block that is final, and one that is not.
    for first_block in [40, 95] {
        let (store, (project, chain, _node)) = (store.another(), Project::on_chain_of(100));
        let project = project.on(&store);
        let failing =
            chain.transfers().find(|it| it.block_number >= first_block && it.log_index == 1).unwrap();
        let throw = format!(
            "  store.count(Transfer);\n  if (event.id === '{}') throw new RangeError('no\\nway');\n}});",
            failing.event_id()
        );
        project.replace("handlers.ts", "});\n\nfunction", &format!("{throw}\n\nfunction"));
        let message = project.fail(&["sync"]);
        let (block, transaction) = (failing.block_number, &failing.transaction_hash);
        assert!(message.starts_with("handlers.ts:20:"), "{message}");
        assert!(message.ends_with(&format!("RangeError: no\\nway (handling Token.Transfer on mainnet, block {block}, transaction {transaction}, log 1)")), "{message}");
        let before = chain.transfers().filter(|it| it.block_number < block).count();
        assert_eq!(project.query("{ transfers { id } }")["transfers"].as_array().unwrap().len(), before);
        assert!(project.status()["problem"].as_str().unwrap().contains("RangeError"));

        project.replace("handlers.ts", &throw, "});").succeed(&["sync", "--keep-data"]);
        project.assert_matches(&chain);
    }
}

#[test]
fn events_arrive_in_order_with_their_fields() {
    let (project, chain, _node) = Project::on_chain_of(60);
    project.write("schema.graphql", "type Seen @entity { event: JSON! }");
    project.write("lib/index.ts", "export { plain } from './plain.js'; export enum Step { Next = 1 }");
    project.write("lib/plain.ts", "import suffix from '../suffix.json'; export const plain = (e: any) => ({ ...e, args: { ...e.args, value: e.args.value + suffix.big } });");
    project.write("suffix.json", "{ \"big\": \"n\" }");
    project.write(
        "handlers.ts",
        r#"import { on } from "chainwake"; import { Seen } from "chainwake/model"; import { plain, Step } from "./lib";
           on("Token.Transfer(address,address,uint256)", async (event, ctx) => {
             const id = String((await ctx.store.count(Seen)) + Step.Next).padStart(5, "0");
             await ctx.store.insert(new Seen({ id, event: plain(event) }));
             if (id === "00001") { ctx.log.warn({ n: 1n }, "first\nline"); console.log("from", [event.chain]); }
           });"#,
    );
    let log = project.succeed(&["sync"]).stderr;
    assert!(
        log.contains("WARN first\\nline {\"n\":\"1\"}") && log.contains("INFO from [\"mainnet\"]"),
        "{log}"
    );
    let expected = chain.transfers().map(|it| {
        json!({ "event": { "id": it.event_id(), "chain": "mainnet", "address": it.token, "logIndex": it.log_index,
            "args": { "from": it.from, "to": it.to, "value": format!("{}n", it.value) }, "transactionHash": it.transaction_hash,
            "block": { "number": it.block_number, "hash": it.block_hash, "timestamp": it.timestamp * 1000 } } })
    });
    assert_eq!(project.query("{ seens { event } }")["seens"], json!(expected.collect::<Vec<_>>()));
}

#[test]
fn nothing_that_goes_wrong_in_a_handler_is_silent() {
    for (body, cause) in [
        ("Promise.resolve().then(() => { throw new Error('later') })", "handlers.ts:3:"),
        ("await new Promise(() => {})", "a promise that nothing will resolve"),
        ("const deeper = (): number => deeper() + 1; deeper()", "stack"),
        ("const all = []; for (;;) all.push('x'.repeat(1 << 24) + all.length)", "more than 512 MB of memory"),
        ("await fetch('http://127.0.0.1')", "fetch is not defined"),
        ("await import('./schema.graphql')", "cannot import"),
        ("throw 7", ": 7 (handling"),
    ] {
        let (project, _chain, _node) = Project::on_chain_of(5);
        project.write(
            "handlers.ts",
            &format!("import {{ on }} from 'chainwake';\non('Token.Transfer', async () => {{\n{body};\n}});"),
        );
        let message = project.fail(&["sync"]);
        assert!(message.contains(cause), "{body}: {message}");
    }
}

#[test]
fn a_misspelt_field_is_refused_and_other_properties_are_ignored() {
    for (rows, meant) in [
        ("new A({ id: 'a', nickname: 'Ann' })", Some("nickName")),
        ("Object.assign(new A({ id: 'a', nickName: 'A', j: null }), { nikName: 'Ann' })", Some("nickName")),
        ("new A({ id: 'a', j: { X: 1 } })", Some("x")),
        ("new A({ id: 'a', j: new J({ X: 1 }) })", Some("x")),
        ("new A({ ...event.args, id: 'a', j: { ...event.args } })", None),
    ] {
        let (project, _chain, _node) = Project::on_chain_of(5);
        project.write(
            "schema.graphql",
            "type A @entity { nickName: String, j: J, constructor: String } type J { x: Int }",
        );
        project.write(
            "handlers.ts",
            &format!(
                "import {{ on }} from 'chainwake'; import {{ A, J }} from 'chainwake/model';
                 on('Token.Transfer', (event, ctx) => ctx.store.upsert({rows}));"
            ),
        );
        match meant {
            Some(meant) => {
                assert!(project.fail(&["sync"]).contains(&format!("did you mean `{meant}`?")), "{rows}")
            }
            None => drop(project.succeed(&["sync"])),
        }
    }
}

#[test]
fn an_endless_loop_does_not_keep_it_from_stopping() {
    let (project, _chain, _node) = Project::on_chain_of(5);
    project.write(
        "handlers.ts",
        "import { on } from 'chainwake'; on('Token.Transfer', () => { console.log('looping'); for (;;); });",
    );
    let running = project.start(&["sync"]);
    running.wait_for_log("looping");
    assert!(running.stop(Signal::SIGINT).status.success());
}
