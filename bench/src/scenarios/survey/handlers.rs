//! The time of `sync` with handlers that do more than the template's.

use std::fs;

use anyhow::{Result, ensure};
use chainwake_testkit::{NodeSpec, SimNode};

use super::{Figures, chain};
use crate::setup::{Setup, Store};

const BATCHES: &str = r#"import { onBatch } from "chainwake"; import { Account, Transfer } from "chainwake/model";
onBatch(async (ctx) => {
  const transfers = [];
  for (const { header, logs } of ctx.blocks) for (const log of logs) {
    const [from, to, value] = ["0x" + log.topics[1].slice(26), "0x" + log.topics[2].slice(26), BigInt(log.data)];
    const { id, transactionHash } = log;
    transfers.push(new Transfer({ id, from, to, value, blockNumber: header.height, timestamp: new Date(header.timestamp), transactionHash }));
    for (const [id, change] of [[from, -value], [to, value]]) {
      await ctx.store.upsert(new Account({ id, balance: ((await ctx.store.get(Account, id))?.balance ?? 0n) + change }));
    }
  }
  await ctx.store.insert(transfers);
});"#;

/// Its name, how it changes the template, and the rows of which there must be one for each transfer.
type Case = (&'static str, fn(&Setup) -> Result<()>, &'static str);

const CASES: [Case; 9] = [
    ("the template", |_| Ok(()), "transfer"),
    ("`onBatch`", |setup| Ok(fs::write(setup.project().join("handlers.ts"), BATCHES)?), "transfer"),
    (
        "`find` by an index",
        |setup| {
            add(
                setup,
                "",
                r#"store.find(model.Transfer, { where: { to }, take: 1, order: { id: "DESC" } });"#,
            )
        },
        "transfer",
    ),
    (
        "a unique field",
        |setup| {
            add(
                setup,
                "type Row @entity { id: ID! key: String! @unique }",
                "store.insert(new model.Row({ id, key: event.transactionHash + event.logIndex }));",
            )
        },
        r#""row""#,
    ),
    ("a delete", |setup| add(setup, "type Row @entity { id: ID! }", TOGGLE), "transfer"),
    (
        "a delete of what others could point at",
        |setup| add(setup, "type Row @entity { id: ID! } type Holder @entity { id: ID! row: Row }", TOGGLE),
        "transfer",
    ),
    ("a row of 100 fields", wide_rows, r#""row" WHERE f99 IS NOT NULL"#),
    (
        "a string of 10 kB",
        |setup| {
            add(
                setup,
                "type Row @entity { id: ID! text: String! }",
                "store.insert(new model.Row({ id, text: to.repeat(240) }));",
            )
        },
        r#""row""#,
    ),
    ("200 entities", many_entities, "transfer"),
];

const TOGGLE: &str = "const row = store.get(model.Row, to); if (row) store.remove(row); else store.insert(new model.Row({ id: to }));";

pub(super) fn time(store: Store, blocks: u64, only: &str) -> Result<Figures> {
    let chain = chain(blocks);
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let time = |(name, change, rows): Case| {
        let setup = Setup::on(store, &chain, &node.url())?;
        change(&setup)?;
        let usage = setup.sync()?;
        ensure!(setup.count(rows)? == chain.transfers().count(), "{name}: rows are missing");
        eprintln!("{name} on {}: {:.2} s, {:.0} MB", store.name(), usage.seconds, usage.peak_megabytes);
        Ok((name, format!("{:.1} s", usage.seconds)))
    };
    CASES.into_iter().filter(|(name, ..)| name.contains(only)).map(time).collect()
}

/// Adds entities, and a second handler for each transfer.
fn add(setup: &Setup, entities: &str, code: &str) -> Result<()> {
    setup.append("schema.graphql", entities)?;
    let handler = format!(
        r#"on("Token.Transfer", (event, {{ store }}) => {{ const {{ id, args: {{ to, value }} }} = event; {code} }});"#
    );
    setup.append("handlers.ts", &format!("import * as model from \"chainwake/model\";\n{handler}"))
}

fn wide_rows(setup: &Setup) -> Result<()> {
    let list = |item: fn(usize) -> String| (0..100).map(item).collect::<String>();
    let fields = list(|at| format!("f{at}: {}! ", ["Int", "String", "BigInt", "Boolean"][at % 4]));
    let values = list(|at| format!("f{at}: {}, ", ["event.logIndex", "to", "value", "true"][at % 4]));
    add(
        setup,
        &format!("type Row @entity {{ id: ID! {fields} }}"),
        &format!("store.insert(new model.Row({{ id, {values} }}));"),
    )
}

fn many_entities(setup: &Setup) -> Result<()> {
    let entities: String = (0..198)
        .map(|at| format!("type Row{at} @entity {{ id: ID! owner: Account! value: BigInt! }}\n"))
        .collect();
    add(setup, &entities, "store.insert(new model[`Row${value % 198n}`]({ id, owner: to, value }));")
}
