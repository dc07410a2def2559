//! `onBatch`, with a callback as it is written for Subsquid's processor.

use chainwake_testkit::{TestStore, on_every_store};
use serde_json::json;

use crate::support::Project;

on_every_store!(a_subsquid_callback_runs_as_it_is);

const SCHEMA: &str =
    "type Owner @entity { received: BigInt! }  type Gift @entity { to: Owner!  height: Int!  at: DateTime! }";
const CALLBACK: &str = r#"
import { onBatch } from "chainwake";
import { Gift, Owner } from "chainwake/model";

onBatch(async (ctx) => {
  const started = Date.now();
  const gifts: Gift[] = [];
  for (const block of ctx.blocks) {
    for (const log of block.logs) {
      try {
        if (log.logIndex === 4) throw new Error("the fifth");
        const id = "0x" + log.topics[2].slice(26);
        const owner = (await ctx.store.get(Owner, id)) ?? new Owner({ id, received: 0n });
        owner.received += BigInt(log.data);
        await ctx.store.save(owner);
        gifts.push(new Gift({ id: log.id, to: { id }, height: block.header.height, at: new Date(log.block.timestamp) }));
      } catch (error) {
        ctx.log.error({ error, id: log.id }, "cannot handle a log");
      }
    }
  }
  await ctx.store.insert(gifts);
  ctx.log.info(`batch of ${ctx.blocks.length} in ${Date.now() - started} ms, head ${ctx.isHead}`);
});"#;

fn a_subsquid_callback_runs_as_it_is(store: &TestStore) {
    let (project, chain, _node) = Project::on_chain_of(200);
    let project = project.on(store);
    let log =
        project.write("schema.graphql", SCHEMA).write("handlers.ts", CALLBACK).succeed(&["sync"]).stderr;
    assert!(
        log.contains("ERROR cannot handle a log {\"error\":\"Error: the fifth\",\"id\":\"00000"),
        "{log}"
    );
    let batches: Vec<_> = log.lines().filter(|line| line.contains("batch of")).collect();
    assert!(
        batches.len() < 60
            && batches.last().unwrap().contains("batch of 1 ")
            && batches.last().unwrap().ends_with("true")
    );

    chain.reorg(5, 6);
    project.succeed(&["sync"]);
    let gifts = chain.transfers().filter(|it| it.log_index != 4).map(|it| {
        let id = format!("{:010}-{}-{:06}", it.block_number, &it.block_hash[2..7], it.log_index);
        json!({ "id": id, "to": { "id": it.to }, "height": it.block_number })
    });
    assert_eq!(project.query("{ gifts { id to { id } height } }")["gifts"], json!(gifts.collect::<Vec<_>>()));
}

#[test]
fn a_batch_that_fails_loses_only_the_block_at_fault() {
    let (project, chain, _node) = Project::on_chain_of(200);
    let failing = chain.transfers().find(|it| it.block_number > 100).unwrap().block_number;
    project.with_notes(&format!(
        "onBatch((ctx) => ctx.blocks.forEach((it) => {{ it.logs.forEach(() => note(ctx, 0)); if (it.header.height === {failing}) throw 1; }}));"
    ));
    assert!(project.fail(&["sync"]).ends_with(&format!("(in onBatch on mainnet, block {failing})")));
    assert_eq!(project.notes().len(), chain.transfers().filter(|it| it.block_number < failing).count());
    project.append("chainwake.yaml", "onError: skip\n").succeed(&["sync"]);
    assert_eq!(project.notes().len(), chain.transfers().filter(|it| it.block_number != failing).count());

    let message = project.with_notes("onBatch(() => {}); on('Token.Transfer', () => {});").fail(&["sync"]);
    assert!(message.contains("not both"), "{message}");
}
