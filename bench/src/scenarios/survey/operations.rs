//! The time of commands, queries and a reorg, on tables that are already filled.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use chainwake_testkit::{NodeSpec, Running, SimChain, SimNode, send};
use serde_json::{Value as Json, json};

use super::{Figures, chain};
use crate::measure::measure;
use crate::scenarios::percentile;
use crate::scenarios::queries::relate;
use crate::setup::{Setup, Store, program};

const PATIENCE: Duration = Duration::from_secs(300);
const REPEATS: usize = 5;
/// `$DEEP` is nine tenths of the transfers, and `$ID` an account.
const QUERIES: [(&str, &str); 9] = [
    (
        "a deep page",
        r#"{ transfersConnection(orderBy: id_ASC, after: "$DEEP", first: 100) { edges { node { id value from { balance } } } } }"#,
    ),
    ("`totalCount`", "{ transfersConnection(orderBy: id_ASC) { totalCount } }"),
    ("the top 10 without an index", "{ transfers(orderBy: value_DESC, limit: 10) { id } }"),
    ("a sum of all", "{ transfersAggregate { sum { value } } }"),
    (
        "the top 10 groups by count",
        "{ transfersAggregate(groupBy: to, orderBy: count_DESC, limit: 10) { key { to } count } }",
    ),
    ("a filter on a relation's id", r#"{ transfers(where: { from: { id_eq: "$ID" } }, limit: 20) { id } }"#),
    (
        "a filter on a relation's field",
        r#"{ transfers(where: { from: { balance_gt: "0" } }, limit: 20) { id } }"#,
    ),
    ("`some` of a list", r#"{ accounts(where: { sent_some: { to_eq: "$ID" } }, limit: 20) { id } }"#),
    ("5 rows for each of 100", "{ accounts(limit: 100) { sent(orderBy: id_DESC, limit: 5) { id } } }"),
];

pub(super) fn time(store: Store, blocks: u64, only: &str) -> Result<Figures> {
    let is_wanted = |name: &str| name.contains(only);
    let mut names = QUERIES.map(|(name, _)| name).into_iter().chain([
        "start-up",
        "a reorg of 60 blocks",
        "`verify`",
        "a rebuild",
        "a `dev` reload",
    ]);
    if !names.any(is_wanted) {
        return Ok(Figures::new());
    }
    let (chain, mut figures) = (chain(blocks), Figures::new());
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let setup = Setup::on(store, &chain, &node.ws_url())?;
    relate(&setup)?;
    setup.sync()?;
    let mut note = |name: &'static str, work: &mut dyn FnMut() -> Result<f64>| {
        if is_wanted(name) {
            let millis = work()?;
            eprintln!("{name} on {}: {millis:.0} ms", store.name());
            figures.push((
                name,
                if millis < 1000.0 { format!("{millis:.0} ms") } else { format!("{:.1} s", millis / 1000.0) },
            ));
        }
        anyhow::Ok(())
    };
    let millis =
        |action: &str| Ok(1000.0 * measure(&mut setup.command(action)?, &setup.log(), None)?.seconds);

    let started = Instant::now();
    let server = Running::start(setup.command("run")?.args(["--port", "0"])).ready();
    note("start-up", &mut || Ok(started.elapsed().as_secs_f64() * 1000.0))?;
    let account = chain.transfers_from(blocks).last().map(|transfer| transfer.to).unwrap_or_default();
    for (name, query) in QUERIES {
        let query = query.replace("$DEEP", &(blocks * 25 / 10 * 9).to_string()).replace("$ID", &account);
        note(name, &mut || median(|| ask(&server, &query).map(drop)))?;
    }
    note("a reorg of 60 blocks", &mut || {
        chain.mine(60);
        wait_for_head(&server, &chain)?;
        median(|| {
            chain.reorg(60, 61);
            wait_for_head(&server, &chain)
        })
    })?;
    drop(server);
    note("`verify`", &mut || millis("sync").and_then(|_| millis("verify")))?;
    note("a rebuild", &mut || {
        setup.edit("handlers.ts", "+= amount", "-= amount").and_then(|()| millis("sync"))
    })?;
    note("a `dev` reload", &mut || {
        let server =
            Running::start(program("chainwake")?.arg("dev").arg(setup.project()).args(["--port", "0"]))
                .ready();
        let balance = || ask(&server, &format!(r#"{{ accountById(id: "{account}") {{ balance }} }}"#));
        let (before, started) = (balance()?, Instant::now());
        setup.edit("handlers.ts", "= amount", "= 2n * amount")?;
        poll(|| Ok(balance()? != before)).map(|()| started.elapsed().as_secs_f64() * 1000.0)
    })?;
    Ok(figures)
}

fn median(work: impl Fn() -> Result<()>) -> Result<f64> {
    let time = |_| {
        let started = Instant::now();
        work().map(|()| started.elapsed())
    };
    Ok(percentile(&mut (0..REPEATS).map(time).collect::<Result<Vec<_>>>()?, 0.5))
}

fn ask(server: &Running, query: &str) -> Result<Json> {
    let (_, mut answer) = send(|client| client.post(server.graphql_url()).json(&json!({ "query": query })));
    ensure!(answer["errors"].is_null() && answer["data"].is_object(), "{query}: {answer}");
    Ok(answer["data"].take())
}

fn poll(is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let started = Instant::now();
    while !is_done()? {
        ensure!(started.elapsed() < PATIENCE, "nothing changed for {PATIENCE:?}");
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

fn wait_for_head(server: &Running, chain: &SimChain) -> Result<()> {
    let newest = "{ transfers(orderBy: id_DESC, limit: 1) { blockNumber } }";
    poll(|| Ok(ask(server, newest)?["transfers"][0]["blockNumber"] == chain.head()))
}
