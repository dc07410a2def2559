//! The other things that handlers do, each from the start of `sync` to its exit.

use std::collections::HashMap;
use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, query_postgres};

use super::{Setup, verdict};
use crate::check::{Database, Tables, check};
use crate::measure::Usage;
use crate::workload::Workload;

const CHILDREN: u32 = 100_000;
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

pub(crate) fn run() -> Result<()> {
    println!(
        "| Workload | Events | Seconds | Events/s | Peak RSS | Target | Met |\n| --- | --: | --: | --: | --: | --- | --- |"
    );
    slow_calls(15_000)?;
    slow_calls(150_000)?;
    cold_start()?;
    factory()?;
    for name in ["onBatch", "no code"] {
        let chain = Workload::Balances.chain();
        let node = SimNode::start(chain.clone(), NodeSpec::default());
        let setup = Setup::new(&chain, &node.url())?;
        match name {
            "onBatch" => fs::write(setup.project().join("handlers.ts"), BATCHES)?,
            _ => ["handlers.ts", "schema.graphql"]
                .iter()
                .try_for_each(|file| fs::remove_file(setup.project().join(file)))?,
        }
        report(name, chain.transfers().count(), &setup.sync()?, &setup, None)?;
    }
    Ok(())
}

/// `events` must be the number of rows that were added.
fn report(
    name: &str,
    events: usize,
    usage: &Usage,
    setup: &Setup,
    target: Option<(&str, bool)>,
) -> Result<()> {
    let rows = query_postgres(&setup.url, "SELECT count(*) FROM transfer")
        .concat()
        .into_iter()
        .flatten()
        .collect::<String>();
    ensure!(rows == events.to_string(), "{name}: {rows} rows for {events} events");
    print_row(name, events, usage, target);
    Ok(())
}

fn print_row(
    name: &str,
    events: usize,
    &Usage { seconds, peak_megabytes }: &Usage,
    target: Option<(&str, bool)>,
) {
    let (target, met) = target.map_or(("", ""), |(target, is_met)| (target, verdict(is_met)));
    println!(
        "| {name} | {events} | {seconds:.2} | {:.0} | {peak_megabytes:.0} MB | {target} | {met} |",
        events as f64 / seconds
    );
}

fn slow_calls(events: usize) -> Result<()> {
    let chain = SimChain::new(ChainSpec {
        accounts: 50_000,
        transfers_per_block: 5..=5,
        empty_blocks: 0.0,
        ..ChainSpec::default()
    });
    chain.mine(events as u64 / 5);
    chain.mine_empty(256);
    let node = SimNode::start(
        chain.clone(),
        NodeSpec { call_latency: Duration::from_millis(200), ..NodeSpec::default() },
    );
    let setup = Setup::new(&chain, &node.url())?;
    setup.edit(
        "chainwake.yaml",
        "    abi:\n",
        "    abi:\n      - function quote(uint256 amount) returns (uint256)\n",
    )?;
    setup.edit("handlers.ts", "(event, { store })", "async (event, { store, call })")?;
    setup.edit(
        "handlers.ts",
        "      value,\n",
        "      value: await call(\"Token.quote\", { args: [value] }),\n",
    )?;
    let usage = setup.sync()?;
    ensure!(node.calls()["eth_call"] == events as u64, "{:?} for {events} events", node.calls());
    let target = (events == 15_000).then_some(("under 3 s", usage.seconds < 3.0));
    report("one call an event, of 200 ms", events, &usage, &setup, target)
}

/// The second half of `balances`, in a new process and with the database 1 ms away, beside the first half.
fn cold_start() -> Result<()> {
    let (chain, middle) = (Workload::Balances.chain(), Workload::Balances.last_block() / 2);
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let mut setup = Setup::new(&chain, &node.url())?;
    let early = chain.transfers().filter(|transfer| transfer.block_number <= middle).count();
    let (late, end) = (chain.transfers().count() - early, format!("    end: {middle}\n    rpc:"));
    setup.edit("chainwake.yaml", "    rpc:", &end)?;
    let first = setup.sync()?;
    print_row("`balances`, first half", early, &first, None);
    setup.edit("chainwake.yaml", &end, "    rpc:")?;
    let (direct, port) = (
        setup.url.clone(),
        setup.url.rsplit(':').next().and_then(|end| end.split('/').next()).context("a port")?.parse()?,
    );
    setup.url = direct.replace(&format!(":{port}/"), &format!(":{}/", delay(port)?));
    let second = setup.sync()?;
    check(&Database::Postgres(direct), &Tables::CHAINWAKE, &chain)?;
    let is_met = late as f64 / second.seconds >= early as f64 / first.seconds / 2.0;
    print_row(
        "second half: cold, 1 ms to the database",
        late,
        &second,
        Some(("half the first half's rate", is_met)),
    );
    Ok(())
}

/// A port that leads to this one, and holds each answer for a millisecond.
fn delay(port: u16) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own = listener.local_addr()?.port();
    let pass = |mut from: &TcpStream, mut to: &TcpStream, pause: Duration| {
        let (mut buffer, _) = (vec![0; 1 << 20], to.set_nodelay(true));
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            std::thread::sleep(pause);
            let _ = to.write_all(&buffer[..length]);
        }
        let _ = to.shutdown(Shutdown::Both);
    };
    let relay = move |client: TcpStream| {
        let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
        std::thread::scope(|scope| {
            scope.spawn(|| pass(&client, &server, Duration::ZERO));
            pass(&server, &client, Duration::from_millis(1));
        });
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = std::thread::spawn(move || relay(client)))
    });
    Ok(own)
}

/// Ten children are added in each block, of twice as many contracts that log the same event.
fn factory() -> Result<()> {
    let spec = ChainSpec {
        accounts: 50_000,
        tokens: 2 * CHILDREN,
        transfers_per_block: 1..=55,
        ..ChainSpec::default()
    };
    let chain = SimChain::new(spec);
    chain.mine(20_000);
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let (setup, children) =
        (Setup::new(&chain, &node.url())?, (0..CHILDREN).map(|at| chain.token(at)).collect::<Vec<_>>());
    fs::write(setup.project().join("children.json"), serde_json::to_string(&children.concat())?)?;
    setup.edit("chainwake.yaml", &format!("        address: {}\n", chain.token(0)), "")?;
    let factory = r#"import { onBlock } from "chainwake"; import children from "./children.json";
        onBlock({ every: 1 }, ({ number }, ctx) => {
          for (const child of children.slice(420 * number, 420 * number + 420).match(/.{42}/g) ?? []) ctx.track("Token", child);
        });
        function"#;
    setup.edit("handlers.ts", "function", factory)?;
    let added: HashMap<_, _> = children.into_iter().zip((0..).map(|at| at / 10)).collect();
    let events =
        chain.transfers().filter(|it| added.get(&it.token).is_some_and(|block| *block <= it.block_number));
    report("100,000 tracked contracts", events.count(), &setup.sync()?, &setup, None)
}
