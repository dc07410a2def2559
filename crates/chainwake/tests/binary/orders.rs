//! The `orders` template on Anvil: all that can become of a payment.

use chainwake_testkit::{Anvil, TestStore, on_every_store};
use nix::sys::signal::Signal;
use serde_json::{Value as Json, json};

use crate::support::{Project, Running, get, run_node_script, send, wait_for};

const TOKEN: &str = "the-token";
const PRICE: &str = "0x2386f26fc10000";
const FINALITY: u64 = 6;
/// Beside the template's own handler: every call, in order.
const TRAIL: &str = r#"
import { Trail } from "chainwake/model";
onSubmission("order", ({ hash, status, final }, { store }) => {
  const calls = `${store.get(Trail, hash)?.calls ?? ""} ${final ? "final" : status}`.trim();
  store.upsert(new Trail({ id: hash, calls }));
});"#;

struct Shop {
    anvil: Anvil,
    contract: String,
    buyers: Vec<String>,
    project: Project,
    running: Option<Running>,
    /// Whether the indexer is killed and started again after each step.
    crashes: bool,
}

impl Shop {
    fn open(store: &TestStore, crashes: bool) -> Self {
        let anvil = Anvil::start(31337);
        let contract = anvil.deploy_shop();
        anvil.rpc("evm_setAutomine", json!([false]));
        let project = Project::from_template("orders", &anvil.ws_url(), &contract).on(store);
        project.append(".env", &format!("CHAINWAKE_TOKEN={TOKEN}\n")).append("handlers.ts", TRAIL);
        project.append("schema.graphql", "type Trail @entity { calls: String! }");
        project.replace("chainwake.yaml", "    rpc:", &format!("    finality: {FINALITY}\n    rpc:"));
        project.replace("chainwake.yaml", "    event: Shop", "    dropAfter: 2\n    event: Shop");
        let mut shop = Self { buyers: anvil.accounts(), anvil, contract, project, running: None, crashes };
        shop.start();
        shop
    }

    fn start(&mut self) {
        self.running.take().map(|running| running.stop(Signal::SIGKILL));
        self.running = Some(self.project.start(&["run", "--port", "0"]).ready());
    }

    fn maybe_crash(&mut self) {
        if self.crashes {
            self.start();
        }
    }

    fn url(&self, path: &str) -> String {
        self.running.as_ref().unwrap().url(path)
    }

    /// Sends a purchase, with these fields changed.
    fn pay(&self, buyer: usize, changes: Json) -> String {
        let data =
            format!("0x{}{:064x}", const_hex::encode(&alloy_primitives::keccak256("buy(uint32)")[..4]), 2);
        let mut payment = json!({ "from": self.buyers[buyer], "to": self.contract, "value": PRICE, "data": data, "gas": "0x20000", "nonce": "0x0", "gasPrice": "0x100000000" });
        changes.as_object().into_iter().flatten().for_each(|(key, value)| payment[key] = value.clone());
        self.anvil.rpc("eth_sendTransaction", json!([payment])).as_str().unwrap().to_owned()
    }

    /// A submission that Anvil has signed, after this change to what it signs.
    fn signed(&self, signer: usize, hash: &str, email: &str, change: impl FnOnce(&mut Json)) -> Json {
        let (mut typed, data) = (
            get(&self.url("/submissions")).1["chains"]["mainnet"]["typedData"].take(),
            json!({ "email": email }),
        );
        typed["message"] = json!({ "hash": hash, "kind": "order", "data": data.to_string() });
        change(&mut typed);
        let signature = self.anvil.rpc("eth_signTypedData_v4", json!([self.buyers[signer], typed]));
        json!({ "chain": "mainnet", "hash": hash, "kind": "order", "data": data, "signature": signature })
    }

    fn post(&self, submission: &Json) -> u16 {
        send(|client| client.post(self.url("/submissions")).json(submission)).0
    }

    #[track_caller]
    fn submit(&mut self, buyer: usize, hash: &str) {
        assert_eq!(self.post(&self.signed(buyer, hash, &format!("buyer{buyer}@example.org"), |_| {})), 202);
        self.maybe_crash();
    }

    fn mine(&mut self, blocks: u64) {
        self.anvil.rpc("anvil_mine", json!([blocks]));
        self.maybe_crash();
    }

    /// Finality moves from one block that the indexer has read to another.
    fn finalize(&mut self) {
        wait_for("the head", || (self.project.status()["height"] == self.anvil.head()).then_some(()));
        self.mine(FINALITY + 1);
    }

    fn read(&self, query: &str) -> Json {
        send(|client| client.post(self.url("/graphql")).bearer_auth(TOKEN).json(&json!({ "query": query }))).1
            ["data"]
            .take()
    }

    fn order(&self, hash: &str) -> Json {
        self.read(&format!(r#"{{ orderById(id: "{hash}") {{ status email item }} }}"#))["orderById"].take()
    }

    #[track_caller]
    fn expect(&mut self, hash: &str, calls: &str) {
        let mut last = Json::Null;
        wait_for(calls, || {
            let found =
                self.read(&format!(r#"{{ trailById(id: "{hash}") {{ calls }} }}"#))["trailById"]["calls"]
                    .take();
            if std::mem::replace(&mut last, found.clone()) != found {
                eprintln!("{hash}: {found}");
            }
            (found == calls).then_some(())
        });
        self.maybe_crash();
    }
}

fn paid(status: &str, buyer: usize) -> Json {
    json!({ "status": status, "email": format!("buyer{buyer}@example.org"), "item": "2" })
}

fn every_fate(store: &TestStore, crashes: bool) {
    let mut shop = Shop::open(store, crashes);
    let changes =
        [json!({}), json!({ "value": "0x1" }), json!({}), json!({}), json!({ "to": shop.buyers[0] })];
    let [good, reverted, slow, cancelled, unrelated] =
        std::array::from_fn(|at| shop.pay(at + 1, changes[at].clone()));
    for (buyer, hash) in (1..).zip([&good, &reverted, &slow, &cancelled, &unrelated]) {
        shop.submit(buyer, hash);
        shop.expect(hash, "pending");
    }
    let faster = shop.pay(3, json!({ "gasPrice": "0x200000000" }));
    shop.pay(4, json!({ "gasPrice": "0x200000000", "to": shop.buyers[4], "value": "0x0", "data": "0x" }));
    let late = shop.pay(6, json!({}));
    shop.mine(1);
    assert_eq!(get(&shop.url(&format!("/transactions/mainnet/{good}?wait=indexed"))).1["indexed"], true);
    assert_eq!(shop.order(&good), paid("Paid", 1));
    for (hash, status) in
        [(&reverted, "reverted"), (&unrelated, "reverted"), (&slow, "replaced"), (&cancelled, "replaced")]
    {
        shop.expect(hash, &format!("pending {status}"));
        assert_eq!(shop.order(hash), Json::Null);
    }
    shop.expect(&faster, "pending succeeded");
    assert_eq!(shop.order(&faster), paid("Paid", 3));
    assert_eq!(get(&shop.url(&format!("/transactions/mainnet/{slow}"))).1["replacedBy"], faster);

    // Dropped, and mined after all.
    let lost = shop.pay(7, json!({}));
    shop.submit(7, &lost);
    shop.anvil.rpc("anvil_dropTransaction", json!([lost]));
    shop.expect(&lost, "pending dropped");
    assert_eq!(shop.order(&lost), Json::Null);
    assert_eq!(shop.pay(7, json!({})), lost);
    shop.mine(1);
    shop.finalize();
    shop.expect(&lost, "pending dropped succeeded final");

    // Out of the chain, and in again.
    let shaky = shop.pay(8, json!({}));
    shop.submit(8, &shaky);
    shop.expect(&shaky, "pending");
    shop.mine(1);
    shop.expect(&shaky, "pending succeeded");
    shop.anvil.rpc("anvil_reorg", json!([1, []]));
    wait_for("the reorg", || (shop.order(&shaky)["status"] == "Pending").then_some(()));
    assert_eq!(shop.pay(8, json!({})), shaky);
    shop.mine(1);
    wait_for("the second inclusion", || (shop.order(&shaky) == paid("Paid", 8)).then_some(()));

    shop.submit(6, &late);
    shop.expect(&late, "pending succeeded final");
    shop.finalize();
    assert_eq!(get(&shop.url(&format!("/transactions/mainnet/{shaky}?wait=final"))).1["final"], true);
    for (buyer, hash) in [(1, &good), (3, &faster), (6, &late), (7, &lost), (8, &shaky)] {
        assert_eq!(shop.order(hash), paid("Final", buyer));
    }
    shop.expect(&good, "pending succeeded final");

    let everything = "{ orders { id buyer status item paid email } trails { id calls } }";
    let before = shop.read(everything);
    assert!(!shop.running.take().unwrap().stop(Signal::SIGTERM).stderr.contains("example.org"));
    shop.project.succeed(&["verify"]);
    store.sql("DELETE FROM trail");
    assert_eq!(shop.project.run(&["verify"]).status.code(), Some(1));
    for command in [&["verify", "--repair"][..], &["reset", "--yes"]] {
        shop.project.succeed(command);
        shop.start();
        assert_eq!(shop.read(everything), before, "after {command:?}");
        shop.running = None;
    }
    // A final order that was heard of at the tip outlives a reorg of that tip, also after a reset.
    shop.start();
    let last = shop.pay(9, json!({}));
    shop.mine(1);
    shop.finalize();
    shop.submit(9, &last);
    shop.expect(&last, "pending succeeded final");
    shop.running = None;
    shop.project.succeed(&["reset", "--yes"]);
    shop.start();
    shop.anvil.rpc("anvil_reorg", json!([1, []]));
    shop.mine(1);
    shop.finalize();
    shop.expect(&last, "pending succeeded final");
}

on_every_store!(
    #[ignore = "needs Anvil"]
    payments_succeed_revert_are_replaced_dropped_and_reorganized,
    a_kill_at_each_stage_changes_nothing
);

fn payments_succeed_revert_are_replaced_dropped_and_reorganized(store: &TestStore) {
    every_fate(store, false);
}

fn a_kill_at_each_stage_changes_nothing(store: &TestStore) {
    every_fate(store, true);
}

#[test]
#[ignore = "needs Anvil"]
fn nobody_can_attach_data_to_anothers_transaction() {
    let store = TestStore::sqlite();
    let mut shop = Shop::open(&store, false);
    let hash = shop.pay(1, json!({}));
    let forgeries = [
        shop.signed(2, &hash, "thief", |_| {}),
        shop.signed(1, &hash, "thief", |typed| typed["message"]["data"] = json!("{}")),
        shop.signed(1, &hash, "thief", |typed| typed["message"]["kind"] = json!("refund")),
        shop.signed(1, &hash, "thief", |typed| typed["domain"]["chainId"] = json!(1)),
        shop.signed(1, &hash, "thief", |typed| typed["domain"]["name"] = json!("another project")),
    ];
    assert_eq!(forgeries.each_ref().map(|forgery| shop.post(forgery)), [403; 5]);
    let mut unsigned = forgeries[0].clone();
    unsigned["signature"] = Json::Null;
    assert_eq!(
        send(|client| client.post(shop.url("/submissions")).bearer_auth(TOKEN).json(&unsigned)).0,
        401
    );

    // While no node has the transaction, a forgery cannot be told from the real thing.
    shop.anvil.rpc("anvil_dropTransaction", json!([hash]));
    assert_eq!(forgeries.each_ref().map(|forgery| shop.post(forgery)), [202; 5]);
    shop.submit(1, &hash);
    assert_eq!(shop.post(&shop.signed(1, &hash, "buyer1@example.org", |_| {})), 200);
    assert_eq!(shop.post(&shop.signed(1, &hash, "other", |_| {})), 409);
    assert_eq!(shop.read("{ trails { id } }")["trails"], json!([]));
    shop.pay(1, json!({}));
    shop.mine(1);
    shop.expect(&hash, "pending succeeded");
    assert_eq!(shop.order(&hash), paid("Paid", 1));
    assert_eq!(store.column("SELECT count(*) FROM _chainwake_submission"), ["1"]);
}

#[test]
#[ignore = "needs Anvil and Chromium"]
fn the_page_pays_submits_waits_and_shows_the_order() {
    let store = TestStore::sqlite();
    let shop = Shop::open(&store, false);
    shop.anvil.rpc("evm_setIntervalMining", json!([1]));
    run_node_script("shop.test.js", &[&shop.url("/app/"), &shop.anvil.url()]);
    assert_eq!(
        shop.read("{ orders { name email item } }")["orders"],
        json!([{ "name": "A buyer", "email": "buyer@example.org", "item": "2" }])
    );
}
