//! Projects on disk, and the processes that run them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use chainwake_testkit::{ChainSpec, NodeSpec, SimChain, SimNode, TestStore, repo_root};
pub(crate) use chainwake_testkit::{Finished, Running, get, send, wait_for};
use serde_json::{Value as Json, json};
use tempfile::TempDir;

pub(crate) struct Project {
    folder: TempDir,
    database: Option<String>,
}

pub(crate) fn chain_of(blocks: u64) -> (SimChain, SimNode) {
    let chain = SimChain::new(ChainSpec::default());
    chain.mine(blocks);
    (chain.clone(), SimNode::start(chain, NodeSpec::default()))
}

/// What the `erc20` template must make of a chain.
pub(crate) fn erc20_truth(chain: &SimChain) -> Json {
    let transfers: Vec<_> = (chain.transfers())
        .map(|it| json!({ "id": it.event_id(), "from": it.from, "to": it.to, "value": it.value.to_string(), "transactionHash": it.transaction_hash }))
        .collect();
    let accounts: Vec<_> = chain
        .balances()
        .iter()
        .map(|(id, balance)| json!({ "id": id, "balance": balance.to_string() }))
        .collect();
    json!({ "transfers": transfers, "accounts": accounts })
}

pub(crate) const ERC20_QUERY: &str =
    "{ transfers { id from to value transactionHash } accounts { id balance } }";

impl Project {
    pub(crate) fn empty() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), database: None }
    }

    pub(crate) fn erc20(rpc: &str, token: &str) -> Self {
        let project = Self::empty();
        project.succeed(&["init", "--rpc", rpc, "--address", token]);
        project
    }

    /// The `erc20` template on a new chain.
    pub(crate) fn on_chain_of(blocks: u64) -> (Self, SimChain, SimNode) {
        let (chain, node) = chain_of(blocks);
        (Self::erc20(&node.url(), &chain.token(0)), chain, node)
    }

    pub(crate) fn from_template(name: &str, rpc: &str, address: &str) -> Self {
        let project = Self::empty();
        project.succeed(&["init", "--template", name, "--rpc", rpc, "--address", address]);
        project
    }

    /// Handlers that may use all of "chainwake", and `note(ctx, value)` to add to what [`Project::notes`] gives.
    pub(crate) fn with_notes(&self, code: &str) -> &Self {
        let prelude = r#"import * as all from "chainwake"; import { Note, Tally } from "chainwake/model"; Object.assign(globalThis, all);
            const note = ({ store }, value) => {
              const count = (store.get(Tally, "")?.count ?? 0) + 1;
              store.upsert(new Tally({ id: "", count }));
              store.insert(new Note({ id: String(count).padStart(6, "0"), value }));
            };"#;
        self.write("schema.graphql", "type Note @entity { value: JSON } type Tally @entity { count: Int! }")
            .write("handlers.ts", &format!("{}\n{code}", prelude.replace('\n', "")))
    }

    pub(crate) fn notes(&self) -> Vec<Json> {
        self.query("{ notes { value } }")["notes"]
            .as_array()
            .unwrap()
            .iter()
            .map(|note| note["value"].clone())
            .collect()
    }

    pub(crate) fn append(&self, name: &str, text: &str) -> &Self {
        self.write(name, &(fs::read_to_string(self.path(name)).unwrap() + text))
    }

    pub(crate) fn link_node_modules(&self) {
        std::os::unix::fs::symlink(repo_root().join("node_modules"), self.path("node_modules")).unwrap();
    }

    /// From now on it has only its archive.
    pub(crate) fn go_offline(&self) -> &Self {
        self.replace("chainwake.yaml", "rpc: ${RPC_URL}", "archive: .chainwake/archive/mainnet")
    }

    pub(crate) fn on(self, store: &TestStore) -> Self {
        self.on_url(&store.url())
    }

    pub(crate) fn on_url(self, url: &str) -> Self {
        Self { database: Some(url.to_owned()), ..self }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
        self
    }

    #[track_caller]
    pub(crate) fn replace(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = fs::read_to_string(self.path(name)).unwrap();
        assert!(text.contains(old), "{name} has no {old:?}");
        self.write(name, &text.replacen(old, new, 1))
    }

    pub(crate) fn start(&self, arguments: &[&str]) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chainwake"));
        command
            .env_clear()
            .env("TZ", "JST-9")
            .arg(arguments[0])
            .arg(self.folder.path())
            .args(&arguments[1..]);
        command.args(self.database.iter().flat_map(|url| ["--database", url]));
        Running::start(&mut command)
    }

    pub(crate) fn run(&self, arguments: &[&str]) -> Finished {
        self.start(arguments).finish()
    }

    #[track_caller]
    pub(crate) fn succeed(&self, arguments: &[&str]) -> Finished {
        let finished = self.run(arguments);
        assert!(
            finished.status.success(),
            "{arguments:?}: {}\n{}{}",
            finished.status,
            finished.stdout,
            finished.stderr
        );
        finished
    }

    /// The one line that says why a command failed.
    #[track_caller]
    pub(crate) fn fail(&self, arguments: &[&str]) -> String {
        let Finished { status, stderr, .. } = self.run(arguments);
        let errors: Vec<_> = stderr.lines().filter_map(|line| line.strip_prefix("error: ")).collect();
        assert!(
            status.code() == Some(1) && errors.len() == 1 && stderr.ends_with(&format!("{}\n", errors[0])),
            "{status}\n{stderr}"
        );
        errors[0].to_owned()
    }

    #[track_caller]
    pub(crate) fn query(&self, query: &str) -> Json {
        serde_json::from_str::<Json>(&self.succeed(&["query", "-q", query]).stdout).unwrap()["data"].take()
    }

    /// The first chain's status, or null while there is none.
    pub(crate) fn status(&self) -> Json {
        serde_json::from_str::<Json>(&self.run(&["status", "--json"]).stdout)
            .map_or(Json::Null, |status| status["chains"][0].clone())
    }

    #[track_caller]
    pub(crate) fn assert_matches(&self, chain: &SimChain) {
        assert!(self.query(ERC20_QUERY) == erc20_truth(chain), "the tables differ from the chain");
    }

    #[track_caller]
    pub(crate) fn wait_for_head(&self, chain: &SimChain) {
        let hash = json!(chain.block_hash(chain.head()));
        wait_for("the head to be indexed", || (self.status()["hash"] == hash).then_some(()));
    }
}

pub(crate) fn post(url: &str, query: &str) -> (u16, Json) {
    send(|client| {
        client
            .post(url)
            .header("accept", "application/graphql-response+json")
            .json(&json!({ "query": query }))
    })
}

/// Runs a script of `tests/clients`, which must succeed.
pub(crate) fn run_node_script(script: &str, arguments: &[&str]) {
    chainwake_testkit::run_node_script(&format!("crates/chainwake/tests/clients/{script}"), arguments);
}
