//! A real EVM node, with a real ERC-20 to deploy on it.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use alloy_primitives::{U256, keccak256};
use serde_json::{Value, json};

use crate::process::{repo_root, run};

/// Foundry's Anvil, mining a block for each transaction. Dropping it ends the process.
pub struct Anvil {
    process: Child,
    address: String,
}

impl Anvil {
    /// Starts the binary that `npm ci` installed.
    pub fn start(chain_id: u64) -> Self {
        let mut process = Command::new(binary())
            .args(["--host", "127.0.0.1", "--port", "0", "--chain-id", &chain_id.to_string()])
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .spawn()
            .expect("start anvil, which `npm ci` installs");
        let mut lines = BufReader::new(process.stdout.take().expect("stdout is piped")).lines();
        let address = lines.find_map(|line| Some(line.ok()?.strip_prefix("Listening on ")?.to_owned()));
        // Anvil logs every call, and would block on a full pipe.
        thread::spawn(move || lines.map_while(Result::ok).count());
        Self { process, address: address.expect("anvil prints its address") }
    }

    /// Its HTTP endpoint.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Its WebSocket endpoint.
    pub fn ws_url(&self) -> String {
        format!("ws://{}", self.address)
    }

    /// Makes a call that must succeed, and returns its result.
    pub fn rpc(&self, method: &str, params: Value) -> Value {
        crate::rpc(&self.url(), method, params).unwrap_or_else(|error| panic!("{method}: {error}"))
    }

    /// The funded, unlocked accounts, in lower case.
    pub fn accounts(&self) -> Vec<String> {
        let accounts = self.rpc("eth_accounts", json!([]));
        accounts.as_array().expect("a list of accounts").iter().map(lower_case).collect()
    }

    /// Deploys OpenZeppelin's ERC-20, mints 10^27 units to the first account and returns its address.
    pub fn deploy_erc20(&self) -> String {
        static BYTECODE: LazyLock<String> = LazyLock::new(compile_token);
        lower_case(
            &self.transact(json!({ "from": self.accounts()[0], "data": *BYTECODE }))["contractAddress"],
        )
    }

    /// Transfers tokens, and returns once that is mined.
    pub fn transfer(&self, token: &str, from: &str, to: &str, amount: U256) {
        let data = call_data("transfer(address,uint256)", &[word(to), amount]);
        self.transact(json!({ "from": from, "to": token, "data": data }));
    }

    /// What the contract's `balanceOf` says at the head.
    pub fn balance_of(&self, token: &str, account: &str) -> U256 {
        let data = call_data("balanceOf(address)", &[word(account)]);
        word(&lower_case(&self.rpc("eth_call", json!([{ "to": token, "data": data }, "latest"]))))
    }

    /// Sends a transaction that must succeed, and returns its receipt.
    fn transact(&self, transaction: Value) -> Value {
        let hash = self.rpc("eth_sendTransaction", json!([transaction]));
        let deadline = Instant::now() + Duration::from_secs(30);
        loop {
            let receipt = self.rpc("eth_getTransactionReceipt", json!([hash]));
            if !receipt.is_null() {
                assert_eq!(receipt["status"], "0x1", "transaction {hash} reverted");
                return receipt;
            }
            assert!(Instant::now() < deadline, "transaction {hash} was not mined");
            thread::sleep(Duration::from_millis(2));
        }
    }
}

impl Drop for Anvil {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The native program. Killing npm's wrapper script would leave that running.
fn binary() -> PathBuf {
    let system = if env::consts::OS == "macos" { "darwin" } else { env::consts::OS };
    let processor = if env::consts::ARCH == "aarch64" { "arm64" } else { "amd64" };
    repo_root().join(format!("node_modules/@foundry-rs/anvil-{system}-{processor}/bin/anvil"))
}

fn compile_token() -> String {
    let modules = repo_root().join("node_modules");
    let output = tempfile::tempdir().expect("create a temporary directory");
    run(Command::new(modules.join(".bin/solcjs"))
        .current_dir(repo_root().join("crates/testkit/contracts"))
        .args(["--bin", "Token.sol", "--base-path", ".", "--include-path"])
        .arg(&modules)
        .arg("--output-dir")
        .arg(output.path()));
    let bytecode = fs::read_to_string(output.path().join("Token_sol_Token.bin")).expect("read solc's output");
    format!("0x{bytecode}")
}

fn call_data(signature: &str, arguments: &[U256]) -> String {
    let mut data = keccak256(signature)[..4].to_vec();
    data.extend(arguments.iter().flat_map(U256::to_be_bytes::<32>));
    const_hex::encode_prefixed(data)
}

fn word(hex: &str) -> U256 {
    hex.parse().unwrap_or_else(|error| panic!("{hex}: {error}"))
}

fn lower_case(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_lowercase()
}
