//! A chain, its node, and a folder to scan it in.

use std::process::Command;

use chainwake_testkit::graphene::{GrapheneChain, GrapheneNode, GrapheneSpec, Network};
use chainwake_testkit::{Running, TestStore};
use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

pub(crate) const DAY: u32 = 86_400;

pub(crate) struct World {
    pub(crate) chain: GrapheneChain,
    pub(crate) node: GrapheneNode,
    pub(crate) variables: Vec<(&'static str, String)>,
    folder: TempDir,
    database: Option<String>,
}

impl World {
    pub(crate) fn new(network: Network, age_in_days: u32) -> Self {
        let chain = GrapheneChain::new(network, u64::from(age_in_days * DAY));
        let node = GrapheneNode::start(&chain, GrapheneSpec::default());
        Self { chain, node, variables: Vec::new(), folder: tempfile::tempdir().unwrap(), database: None }
    }

    pub(crate) fn on(self, store: &TestStore) -> Self {
        Self { database: Some(store.url()), ..self }
    }

    fn start(&self, arguments: &[&str]) -> Running {
        let mut command = Command::new(env!("CARGO_BIN_EXE_chainwake-golos"));
        command.env_clear().envs(self.variables.clone()).current_dir(&self.folder).args(arguments);
        Running::start(command.args(self.database.iter().flat_map(|url| ["--database", url])))
    }

    pub(crate) fn serve(&self) -> Running {
        self.start(&["run", "--port", "0", "--rpc", &self.node.url("http")])
    }

    #[track_caller]
    pub(crate) fn succeed(&self, arguments: &[&str]) -> String {
        let finished = self.start(arguments).finish();
        assert!(finished.status.success(), "{arguments:?}: {}{}", finished.stdout, finished.stderr);
        finished.stdout
    }

    pub(crate) fn sync(&self) {
        self.succeed(&["sync", "--rpc", &self.node.url("http")]);
    }

    /// The rows of one root field, each as the values of its fields.
    #[track_caller]
    pub(crate) fn rows(&self, query: &str) -> Vec<String> {
        fn spell(json: &Json) -> String {
            match json {
                Json::Object(fields) => fields.values().map(spell).collect::<Vec<_>>().join(" "),
                other => other.as_str().map_or_else(|| other.to_string(), str::to_owned),
            }
        }
        let answer: Json = self.succeed(&["query", "-q", &format!("{{ rows: {query} }}")]).parse().unwrap();
        answer["data"]["rows"].as_array().unwrap().iter().map(spell).collect()
    }

    #[track_caller]
    pub(crate) fn count(&self, entities: &str, condition: &str) -> u64 {
        self.rows(&format!("{entities}Aggregate(where: {{ {condition} }}) {{ count }}"))[0].parse().unwrap()
    }
}

pub(crate) fn create(name: &str) -> Json {
    json!(["account_create", { "creator": "miners", "new_account_name": name }])
}

pub(crate) fn post(author: &str, permlink: &str, title: &str) -> Json {
    json!(["comment", { "parent_author": "", "parent_permlink": "tag", "author": author, "permlink": permlink, "title": title, "body": "text" }])
}

pub(crate) fn vote(voter: &str, author: &str, permlink: &str, weight: i32) -> Json {
    json!(["vote", { "voter": voter, "author": author, "permlink": permlink, "weight": weight }])
}

pub(crate) fn custom(signer: &str, json: impl ToString) -> Json {
    json!(["custom_json", { "required_auths": [], "required_posting_auths": [signer], "id": "follow", "json": json.to_string() }])
}

pub(crate) fn follow(follower: &str, following: &str, what: &str) -> Json {
    custom(follower, json!(["follow", { "follower": follower, "following": following, "what": [what] }]))
}

pub(crate) fn block(account: &str, other: &str) -> Json {
    json!(["account_setup", { "account": account, "settings": [[0, { "account": other, "block": true }]] }])
}

pub(crate) fn transfer(from: &str, to: &str, memo: &str) -> Json {
    json!(["transfer", { "from": from, "to": to, "amount": "0.001 GOLOS", "memo": memo }])
}

/// The private key of a password, as a wallet shows it.
pub(crate) fn wif(password: &str) -> String {
    let key = [&[0x80], &Sha256::digest(password)[..]].concat();
    bs58::encode([&key, &Sha256::digest(Sha256::digest(&key))[..4]].concat()).into_string()
}
