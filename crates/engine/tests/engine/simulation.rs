//! From one seed: random chains, reorgs, submissions, provider faults, database faults, crashes and batch sizes.
//! Afterwards the tables must equal a fresh index.
//!
//! The seed fixes all that is done to the indexer. How its threads interleave still varies.
//! `CHAINWAKE_SEEDS=17..18` repeats a seed, and `CHAINWAKE_SEEDS=0..10000` runs many.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use chainwake_schema::{Filter, Value};
use chainwake_source::Finality;
use chainwake_store::Store;
use chainwake_submissions::{Claim, now_millis};
use chainwake_testkit::{ChainSpec, Faults, NodeSpec, SimChain, SimNode, TestStore};
use fastrand::Rng;

use crate::abilities::{CHAIN_SEED, Style, TOKENS};
use crate::rig::{BADGE, Event, Handled, Rig, SEEN, cell, is_at_head, record, set, wait_until};

/// Most of a seed's time is spent waiting.
const THREADS: usize = 8;

#[test]
fn on_sqlite() {
    run_seeds(0..240, TestStore::sqlite);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn on_postgres() {
    run_seeds(1000..1060, TestStore::postgres);
}

#[test]
#[ignore = "needs MariaDB"]
fn on_mysql() {
    run_seeds(2000..2040, TestStore::mysql);
}

fn run_seeds(default: Range<u64>, store: fn() -> TestStore) {
    let chosen = std::env::var("CHAINWAKE_SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("CHAINWAKE_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (seeds, failed) = (Mutex::new(chosen.unwrap_or(default)), Mutex::new(Vec::new()));
    let next = || seeds.lock().unwrap().next().filter(|_| failed.lock().unwrap().len() < 5);
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    let thread = std::thread::Builder::new().name(format!("seed {seed}"));
                    if thread.spawn(move || simulate(seed, store())).unwrap().join().is_err() {
                        failed.lock().unwrap().push(format!("CHAINWAKE_SEEDS={seed}..{}", seed + 1));
                    }
                }
            });
        }
    });
    assert_eq!(failed.into_inner().unwrap(), [""; 0], "these seeds failed");
}

/// Inserts, updates, deletes and re-creates rows. What chains share commutes; the rest depends on order.
fn handle(event: &Event, store: &mut Store) -> Handled {
    record(event, store)?;
    let shared = format!("mod-{}", event.amount % 4);
    let residue = (cell(store, &shared)?.unwrap_or(0) + event.amount) % 3;
    set(store, &shared, Some(residue).filter(|residue| *residue != 0))?;

    let own = format!("{}-{}", event.chain, event.amount % 5);
    let digest = (cell(store, &own)?.unwrap_or(7) * 31 + event.amount + event.block as i64) % 100_003;
    let key = Value::Int(event.chain as i64 * 10 + digest % 4);
    // Rows trade a unique key, found by a query that must see this block's own writes.
    let holders = store.find(BADGE, &Filter::equal("value", key.clone()).into())?;
    let dropped: Vec<_> = holders.iter().map(|row| row[0].clone()).chain([Value::text(&own)]).collect();
    store.remove(BADGE, &dropped)?;
    if digest % 11 == 0 {
        store.remove(SEEN, &[Value::text(&event.id)])?;
    }
    if digest % 3 == 0 {
        return set(store, &own, None);
    }
    set(store, &own, Some(digest))?;
    store.insert(BADGE, &[[Value::text(&own), key, Value::text(&own)].into()])
}

struct World {
    chain: SimChain,
    finality_depth: u64,
    nodes: Vec<(SimNode, NodeSpec)>,
    highest: u64,
}

/// What was done to the indexer, shown if the seed fails.
struct Story(Vec<String>);

impl Drop for Story {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0.join("\n"));
        }
    }
}

fn maybe<T>(rng: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (rng.u8(..4) == 0).then(|| make(rng))
}

fn random_node(rng: &mut Rng, has_finalized_tag: bool) -> NodeSpec {
    let faults = Faults::all(rng.u64(..), [0.0, 0.0, 0.01, 0.03][rng.usize(..4)]);
    NodeSpec {
        log_timestamps: rng.bool(),
        finalized_tag: has_finalized_tag,
        max_range: maybe(rng, |rng| rng.u64(3..40)),
        max_results: maybe(rng, |rng| rng.usize(3..30)),
        max_batch: maybe(rng, |rng| rng.usize(1..6)),
        truncate_at: maybe(rng, |rng| rng.usize(16..40)),
        silent_socket: rng.bool(),
        calls_by_hash: rng.u8(..4) > 0,
        faults: Faults { hang: faults.hang / 20.0, ..faults },
        ..NodeSpec::default()
    }
}

fn random_world(rng: &mut Rng, chain_id: u64, style: Style) -> World {
    let finality_depth = rng.u64(1..12);
    let chain = SimChain::new(ChainSpec {
        children_per_block: 0,
        seed: CHAIN_SEED,
        fork_seed: rng.u64(..),
        tokens: if style == Style::Everything { TOKENS } else { 1 },
        chain_id,
        accounts: 8,
        transfers_per_block: 1..=3,
        empty_blocks: rng.f64() * 0.8,
        null_rounds: maybe(rng, |_| 0.2).unwrap_or(0.0),
        finality_depth,
        indexed_blocks: if style == Style::Orders { usize::MAX } else { 64 },
    });
    chain.mine(rng.u64(0..90));
    let has_finalized_tag = rng.u8(..8) > 0;
    let specs: Vec<_> = (0..rng.usize(1..=2)).map(|_| random_node(rng, has_finalized_tag)).collect();
    let nodes = specs.into_iter().map(|spec| (SimNode::start(chain.clone(), spec.clone()), spec)).collect();
    World { highest: chain.head(), chain, finality_depth, nodes }
}

fn randomize_options(rng: &mut Rng, rig: &mut Rig, story: &mut Story) {
    rig.options.batch_blocks = [1, 7, 10_000][rng.usize(..3)];
    rig.options.store.cache_bytes = [3_000, 1 << 20][rng.usize(..2)];
    story.0.push(format!(
        "batches of {}, a cache of {}",
        rig.options.batch_blocks, rig.options.store.cache_bytes
    ));
}

/// On SQLite, commits fail at their last statement for a moment. On a server, connections are cut.
fn disturb_database(store: &TestStore) {
    if !matches!(store, TestStore::Sqlite(_)) {
        return store.cut_connections();
    }
    store.sql(
        "CREATE TRIGGER fault BEFORE UPDATE ON _chainwake_state BEGIN SELECT RAISE(ABORT, 'injected'); END",
    );
    std::thread::sleep(Duration::from_millis(15));
    store.sql("DROP TRIGGER fault");
}

/// Submits a transaction, mostly a recent one. Gives its hash, unless the claim is a stranger's.
fn submit_one(rng: &mut Rng, rig: &Rig, chain: &SimChain) -> Option<String> {
    let transfers: Vec<_> = chain.transfers().collect();
    let age = [rng.usize(..4), rng.usize(..4), rng.usize(..100)][rng.usize(..3)];
    let (hash, is_strangers) = (transfers.iter().nth_back(age)?.transaction_hash.clone(), rng.u8(..5) == 0);
    rig.submit(Claim {
        chain: format!("chain{}", chain.chain_id()),
        hash: hash.parse().unwrap(),
        kind: "order".into(),
        signer: is_strangers.then(Default::default),
        data: "1".into(),
        received: now_millis(),
        sent: None,
        unseen_since: None,
    });
    (!is_strangers).then_some(hash)
}

fn simulate(seed: u64, store: TestStore) {
    let rng = &mut Rng::with_seed(seed);
    let style =
        [Style::Plain, Style::Everything, Style::Everything, Style::Batches, Style::Orders][rng.usize(..5)];
    let mut worlds: Vec<_> =
        (1..=rng.u64(1..=3).min(2)).map(|chain_id| random_world(rng, chain_id, style)).collect();
    let (mut rig, mut story) = (Rig::new(store, handle).in_style(style), Story(vec![format!("{style:?}")]));
    for world in &worlds {
        let urls: Vec<_> =
            world.nodes.iter().map(|(node, _)| if rng.bool() { node.url() } else { node.ws_url() }).collect();
        rig = rig.with(&world.chain, &urls);
        let config = rig.configs.last_mut().unwrap();
        config.finality = maybe(rng, |rng| Finality::Depth(rng.u64(0..15))).unwrap_or_default();
        config.timing.lower_head = Duration::from_millis(rng.u64(0..100));
        config.timing.request = Duration::from_millis(600);
        let specs: Vec<_> = world.nodes.iter().map(|(_, spec)| spec).collect();
        story.0.push(format!(
            "{urls:?} at {}, final at {} or {:?}: {specs:?}",
            world.highest, world.finality_depth, config.finality
        ));
    }
    randomize_options(rng, &mut rig, &mut story);
    // Some seeds strike during the backfill, and the others at the head.
    if rng.u8(..3) == 0 {
        rig.run_until("the tables", |_, _| true);
    } else {
        rig.run_to_head();
    }

    let mut ordered = BTreeSet::new();
    for _ in 0..rng.usize(10..30) {
        let world = rng.choice(&mut worlds).unwrap();
        if style == Style::Orders {
            ordered.extend(submit_one(rng, &rig, &world.chain));
        }
        let reorg = |rng: &mut Rng, depth: u64| {
            // Null rounds make heights a poor count of blocks, so they are counted.
            let blocks = (1..=world.chain.head())
                .filter(|height| world.chain.block_hash(*height).is_some())
                .count() as u64;
            world.chain.reorg(depth.min(blocks), (depth + rng.u64(0..4)).saturating_sub(1));
        };
        let (action, heights) = (
            rng.u8(..100),
            rig.progress().chains.into_iter().map(|chain| (chain.finalized_height, chain.height)),
        );
        story.0.push(format!(
            "action {action} on chain {} at {}, indexed {:?}",
            world.chain.chain_id(),
            world.chain.head(),
            heights.collect::<Vec<_>>()
        ));
        match action {
            0..30 => world.chain.mine(rng.u64(1..4)),
            30..34 => world.chain.mine(rng.u64(30..70)),
            34..60 => {
                let depth = rng.u64(1..=world.finality_depth);
                reorg(rng, depth);
            }
            60..62 => reorg(rng, world.finality_depth + 20),
            62..72 => rig.fuse.store(rng.i64(1..12), Ordering::Relaxed),
            72..78 => {
                rig.stop();
                randomize_options(rng, &mut rig, &mut story);
                continue;
            }
            78..83 => disturb_database(&rig.store),
            83..90 => {
                let (node, spec) = rng.choice(&world.nodes).unwrap();
                node.set_spec(NodeSpec { down: rng.bool(), lag: rng.u64(0..4), ..spec.clone() });
            }
            _ => std::thread::sleep(Duration::from_millis(30)),
        }
        world.highest = world.highest.max(world.chain.head());
        rig.start();
        // Mostly it may catch up, or there would be nothing to undo. A node that is down can prevent that.
        let deadline = Instant::now() + Duration::from_millis([0, 5, 150, 150][rng.usize(..4)]);
        let position = world.chain.chain_id() as usize - 1;
        let is_level = |rig: &Rig| {
            rig.progress().chains.get(position).is_some_and(|status| is_at_head(&world.chain, status))
        };
        while Instant::now() < deadline && !rig.has_ended() && !is_level(&rig) {
            std::thread::sleep(Duration::from_millis(3));
        }
    }

    for world in &worlds {
        world.nodes.iter().for_each(|(node, spec)| node.set_spec(spec.clone()));
        // Until a chain passes a lost final block, it cannot be told from a node that lags.
        world.chain.mine(world.highest - world.chain.head());
    }
    rig.run_to_head();
    // Without batches, a backend that lags can hide logs until they are read again at finality.
    let may_hide = |(_, spec): &(_, NodeSpec)| spec.faults.lagging_backend > 0.0;
    for (position, world) in worlds.iter().enumerate().filter(|(_, world)| world.nodes.iter().any(may_hide)) {
        let last = world.chain.head();
        // Finality moves from one block that was read to another, so twice: the first may be read in one go.
        for _ in 0..2 {
            world.chain.mine_empty(if world.nodes[0].1.finalized_tag { 20 } else { 520 });
            rig.run_to_head();
        }
        rig.run_until("finality", |_, statuses| statuses[position].finalized_height >= Some(last));
    }
    rig.run_to_head();
    // Each order is there, and was confirmed once if its transaction is on the chain.
    let mined: BTreeSet<_> =
        worlds.iter().flat_map(|world| world.chain.transfers()).map(|it| it.transaction_hash).collect();
    let wanted: Vec<_> =
        ordered.iter().map(|hash| format!("order-{hash}={}", u8::from(mined.contains(hash)))).collect();
    story.0.push(format!("wanted {wanted:?}"));
    wait_until("the orders", || {
        rig.start();
        rig.cells().split(' ').filter(|cell| cell.starts_with("order-")).eq(&wanted)
    });
    rig.run_to_head();
    rig.stop();
    // It may have stopped while the handler of a new notice waited for a call.
    if style == Style::Orders {
        for (node, spec) in worlds.iter().flat_map(|world| &world.nodes) {
            node.set_spec(NodeSpec { faults: Faults::default(), ..spec.clone() });
        }
        rig.replay();
    }
    rig.assert_equals_fresh_index();
}
