//! What handlers ask of a node: calls, transactions, receipts and logs with certain arguments.

use std::time::Duration;

use alloy_primitives::{U256, keccak256};
use chainwake_testkit::{ChainSpec, NodeSpec, REVERTING, SimChain, SimNode, Transfer, call_result};
use serde_json::{Value as Json, json};

use crate::support::{Project, chain_of, wait_for};

const ONE_CALL: &str = r#"on("Token.Transfer", async (event, ctx) => {
    console.log("handled");
    note(ctx, String(await ctx.call("Token.balanceOf", { args: [event.args.to] })));
});"#;

fn with_calls(blocks: u64, code: &str) -> (Project, SimChain, SimNode) {
    let (project, chain, node) = Project::on_chain_of(blocks);
    let functions = "      - function balanceOf(address owner) external view returns (uint256)\n      - function name() returns (string memory)\n    chains:";
    project
        .replace("chainwake.yaml", "    chains:\n      mainnet", &format!("{functions}\n      mainnet"))
        .with_notes(code);
    (project, chain, node)
}

fn balances(chain: &SimChain) -> Vec<Json> {
    let balance = |it: Transfer| {
        let owner = it.to.parse::<alloy_primitives::Address>().unwrap().into_word();
        let data = [&keccak256("balanceOf(address)")[..4], &owner[..]].concat();
        json!(
            U256::from_be_bytes(
                call_result(it.block_hash.parse().unwrap(), it.token.parse().unwrap(), &data).0
            )
            .to_string()
        )
    };
    chain.transfers().map(balance).collect()
}

fn calls(node: &SimNode) -> u64 {
    node.calls().get("eth_call").copied().unwrap_or(0)
}

/// One by one, these would take several times the patience of a test.
#[test]
fn calls_are_made_at_the_events_block_many_at_once_and_then_come_from_the_archive() {
    let (project, chain, node) = with_calls(1000, ONE_CALL);
    chain.mine_empty(50);
    node.set_spec(NodeSpec { call_latency: Duration::from_millis(200), ..NodeSpec::default() });
    let log = project.succeed(&["sync"]).stderr;
    let (wanted, made) = (balances(&chain), calls(&node));
    assert_eq!(project.notes(), wanted);
    assert_eq!(log.matches("handled").count(), wanted.len(), "the scout was heard");
    assert!(made <= wanted.len() as u64, "{made} calls");

    project.replace("handlers.ts", "handled", "again").succeed(&["sync"]);
    assert_eq!((project.notes(), calls(&node)), (wanted.clone(), made));
    project.go_offline().replace("handlers.ts", "again", "offline").succeed(&["sync"]);
    assert_eq!(project.notes(), wanted);
    let message = project.replace("handlers.ts", "args.to", "address").fail(&["sync"]);
    assert!(message.contains("the archive lacks the call of 0x70a08231"), "{message}");
}

#[test]
fn a_node_that_takes_no_block_hash_is_asked_by_height() {
    let (project, chain, node) = with_calls(60, ONE_CALL);
    node.set_spec(NodeSpec { calls_by_hash: false, ..NodeSpec::default() });
    project.succeed(&["sync"]);
    assert_eq!(project.notes(), balances(&chain));
}

#[test]
fn calls_that_cannot_be_foreseen_do_not_flood_the_node() {
    let (project, chain, node) = with_calls(
        250,
        r#"on("Token.Transfer", async (event, ctx) => {
            const last = ctx.store.get(Tally, "last")?.count ?? 0;
            const next = await ctx.call("Token.balanceOf", { args: ["0x" + String(last).padStart(40, "0")] });
            ctx.store.upsert(new Tally({ id: "last", count: (last + 1 + Number(next % 999983n)) % 1000003 }));
        });"#,
    );
    project.succeed(&["sync"]);
    let events = chain.transfers().count() as u64;
    assert!(calls(&node) < 8192 + 4 * events, "{} calls for {events} events", calls(&node));
}

#[test]
fn a_guess_that_the_node_refuses_is_not_made_again_and_again() {
    let (project, chain, node) = with_calls(
        100,
        r#"on("Token.Transfer", async (event, ctx) => {
            const balance = await ctx.call("Token.balanceOf", { args: [event.args.to] });
            // Only a scout gets here.
            if (balance === 0n && event.logIndex === 2) await ctx.call("Token.quote", { args: [2n ** 256n - 1n] });
        });"#,
    );
    project
        .replace(
            "chainwake.yaml",
            "    abi:\n",
            "    abi:\n      - function quote(uint256) returns (uint256)\n",
        )
        .succeed(&["sync"]);
    let events = chain.transfers().count() as u64;
    assert!(calls(&node) < 8 * events, "{} calls for {events} events", calls(&node));
}

#[test]
fn a_failed_call_can_be_caught_and_says_why() {
    let (project, _chain, node) = with_calls(
        1,
        &format!(
            r#"onBlock({{ every: 1000 }}, async (block, ctx) => {{
                const zero = "0x" + "0".repeat(40);
                for (const [name, options] of [
                    ["Token.name", {{ address: "{REVERTING:#x}" }}], ["Token.name", {{ address: zero }}], ["Token.name"], ["Token.nme"],
                    ["Token.name", {{ address: undefined }}], ["Token.balanceOf", {{ args: [7] }}], ["Token.balanceOf"], ["Token.name", {{ arg: [] }}],
                ]) try {{ note(ctx, await ctx.call(name, options).catch((error) => "rejected " + error.message)); }} catch (error) {{ note(ctx, error.message); }}
            }});"#
        ),
    );
    project.replace("chainwake.yaml", "    rpc:", "    finality: 0\n    rpc:").succeed(&["sync"]);
    let causes = [
        "it reverted: execution reverted: quota exceeded",
        "it returned nothing",
        "the 32 bytes that it returned do not fit the ABI",
        "did you mean `name`?",
        "expected an address, got \"undefined\"",
        "owner: expected an address, got 7",
        "expected a list of 1 values",
        "unknown field `arg`",
    ];
    let notes = project.notes();
    assert_eq!(notes.len(), causes.len());
    notes
        .iter()
        .zip(causes)
        .for_each(|(note, cause)| assert!(note.as_str().unwrap().contains(cause), "{note}"));
    assert_eq!(notes.iter().filter(|note| note.as_str().unwrap().starts_with("rejected")).count(), 3);
    // A sick node might have said those, so they are trusted only where there is none to ask.
    let before = calls(&node);
    project.replace("handlers.ts", "1000", "2000").succeed(&["sync"]);
    assert!(calls(&node) > before);
    project.go_offline().replace("handlers.ts", "2000", "3000").succeed(&["sync"]);
    assert_eq!(project.notes(), notes);
}

#[test]
fn a_node_without_the_state_stalls_only_its_own_chain_and_no_handler_can_catch_that() {
    let (project, chain, node) = with_calls(
        100,
        &ONE_CALL
            .replace("await ctx.call", "event.chain === 'other' ? 0 : await ctx.call")
            .replace("] })", "] }).catch(() => 'caught')"),
    );
    let other = SimChain::new(ChainSpec { chain_id: 2, ..ChainSpec::default() });
    let other_node = SimNode::start(other.clone(), NodeSpec::default());
    project
        .replace(
            "chainwake.yaml",
            "contracts:",
            &format!("  other: {{ rpc: '{}' }}\ncontracts:", other_node.url()),
        )
        .append("chainwake.yaml", &format!("      other: {{ address: {} }}\n", other.token(0)));
    node.set_spec(NodeSpec { state_pruned_below: 50, ..NodeSpec::default() });
    let running = project.start(&["run", "--port", "0"]);
    running.wait_for_log("need an archive node");
    other.mine(80);
    wait_for("the other chain", || (project.notes().len() == other.transfers().count()).then_some(()));
    wait_for("the problem", || {
        project.status()["problem"].as_str()?.contains("missing trie node").then_some(())
    });

    node.set_spec(NodeSpec::default());
    project.wait_for_head(&chain);
    let own_notes = || project.notes().into_iter().filter(|note| note != "0").collect::<Vec<_>>();
    let before = balances(&chain);
    assert_eq!(own_notes(), before);

    // Its open blocks are lifted by the other's backfill, and must come back although it waits.
    node.set_spec(NodeSpec { state_pruned_below: u64::MAX, ..NodeSpec::default() });
    chain.mine(5);
    wait_for("the problem", || project.status()["problem"].as_str().map(drop));
    other.mine(200);
    wait_for("the other chain", || (project.notes().len() >= other.transfers().count()).then_some(()));
    assert_eq!(own_notes(), before);
}

#[test]
fn where_picks_logs_by_their_indexed_arguments() {
    let (chain, node) = chain_of(100);
    let project = Project::erc20(&node.url(), &chain.token(0));
    let [a, b, c] = [0, 1, 2].map(|position| chain.transfers().nth(position).unwrap().to);
    project.with_notes(&format!(
        r#"on("Token.Transfer", {{ where: [{{ to: ["{a}", "{b}"] }}, {{ from: "{c}" }}] }}, (event, ctx) => note(ctx, event.id));"#
    ));
    project.succeed(&["sync"]);
    let wanted = chain
        .transfers()
        .filter(|it| it.to == a || it.to == b || it.from == c)
        .map(|it| json!(it.event_id()));
    assert_eq!(project.notes(), wanted.collect::<Vec<_>>());
    // What the archive has is now too little.
    project.with_notes(r#"on("Token.Transfer", (event, ctx) => note(ctx, 0));"#).succeed(&["sync"]);
    assert_eq!(project.notes().len(), chain.transfers().count());
    for (filter, cause) in [
        ("value: 1", "no indexed argument `value`"),
        ("to: undefined", "expected an address"),
        ("to: []", "matches nothing"),
    ] {
        let message = project
            .with_notes(&format!(r#"on("Token.Transfer", {{ where: {{ {filter} }} }}, () => {{}});"#))
            .fail(&["sync"]);
        assert!(message.starts_with("handlers.ts:2:") && message.contains(cause), "{message}");
    }
}

/// The node has forgotten the hashes of the older ones.
#[test]
fn an_event_can_have_its_transaction_and_its_receipt() {
    let (project, chain, _node) = Project::on_chain_of(100);
    project.with_notes(
        r#"on("Token.Transfer", { transaction: true, receipt: true }, ({ transaction, receipt, logIndex }, ctx) => note(ctx, [
            transaction.hash, transaction.to, `${typeof transaction.nonce} ${transaction.gas + 1n} ${receipt.status + 1} ${receipt.gasUsed + 1n}`,
            receipt.logs.some((log) => log.logIndex === logIndex), receipt.l1Fee,
        ]));"#,
    );
    project.succeed(&["sync"]);
    let wanted = chain
        .transfers()
        .map(|it| json!([it.transaction_hash, it.token, "number 100001 2 52001", true, null]));
    assert_eq!(project.notes(), wanted.collect::<Vec<_>>());
}

#[test]
fn a_tracked_contract_counts_from_the_start_of_the_block_that_adds_it() {
    let chain = SimChain::new(ChainSpec { tokens: 3, transfers_per_block: 8..=8, ..ChainSpec::default() });
    chain.mine(100);
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let (project, all) =
        (Project::erc20(&node.url(), &chain.token(0)), chain.transfers().collect::<Vec<_>>());
    // A block in which the grandchild logs, then the child, and then the factory.
    let is_nested = |three: &&[Transfer]| {
        three[0].block_number > 10
            && three[0].block_number == three[2].block_number
            && three.iter().map(|it| it.token.clone()).eq([2, 1, 0].map(|token| chain.token(token)))
    };
    let creator = &all.windows(3).find(is_nested).unwrap()[2];
    let abi = "abi: ['event Transfer(address indexed from, address indexed to, uint256 value)']";
    project.append("chainwake.yaml", &format!("  Child: {{ {abi}, chains: {{ mainnet: {{}} }} }}\n  Grandchild:\n    {abi}\n    chains:\n      mainnet:\n"));
    project.with_notes(&format!(
        r#"on("Token.Transfer", (event, ctx) => {{ note(ctx, event.id); if (event.id === "{}") ctx.track("Child", "{}"); }});
           on("Child.Transfer", (event, ctx) => {{ note(ctx, event.id); ctx.track("Grandchild", "{}"); }});
           on("Grandchild.Transfer", (event, ctx) => note(ctx, event.id));"#,
        creator.event_id(), chain.token(1), chain.token(2)
    ));
    project.succeed(&["sync"]);
    let (before, after) = all.split_at(all.iter().position(|it| it == creator).unwrap() + 1);
    let of = |token| {
        before.iter().filter(|it| it.block_number == creator.block_number).filter(move |it| it.token == token)
    };
    let own = before.iter().filter(|it| it.token == chain.token(0));
    let children = || of(chain.token(1));
    let wanted =
        own.chain(children().take(1)).chain(of(chain.token(2))).chain(children().skip(1)).chain(after);
    assert_eq!(project.notes(), wanted.map(|it| json!(it.event_id())).collect::<Vec<_>>());

    let message = project.with_notes(r#"on("Child.Transfer", () => {});"#).fail(&["sync"]);
    assert!(message.starts_with("chainwake.yaml:") && message.contains("no handler adds one"), "{message}");
}
