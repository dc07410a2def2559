//! A real EVM node, with real contracts to deploy on it.

mod contracts;
mod dao;
mod exchange;

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use alloy_dyn_abi::DynSolType;
use alloy_primitives::{U256, hex, keccak256};
use serde_json::{Value, json};

pub use self::dao::{Clock, Dao};
pub use self::exchange::Exchange;
use crate::process::repo_root;

/// Gas to spare, since an estimate is made for another block than the one that a transaction gets into.
const GAS: &str = "0x1800000";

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
        self.deploy(contracts::compiled("Token"), "()", &[])
    }

    /// Deploys the contract of the `orders` template, and returns its address.
    pub fn deploy_shop(&self) -> String {
        self.deploy(contracts::compiled("Shop"), "()", &[])
    }

    /// Transfers tokens, and returns once that is mined.
    pub fn transfer(&self, token: &str, from: &str, to: &str, amount: U256) {
        self.send(from, token, "transfer(address,uint256)", &[to, &amount.to_string()]);
    }

    /// What the contract's `balanceOf` says at the head.
    pub fn balance_of(&self, token: &str, account: &str) -> U256 {
        self.call(token, "balanceOf(address)", &[account], self.head())[0]
    }

    /// The height of the last block.
    pub fn head(&self) -> u64 {
        word(&self.rpc("eth_blockNumber", json!([]))).to()
    }

    /// Calls a function in a transaction that must succeed, and returns its receipt. Arguments are as `cast` takes them.
    pub fn send(&self, from: &str, to: &str, signature: &str, arguments: &[&str]) -> Value {
        self.transact(transaction(from, to, signature, arguments))
    }

    /// The words that a function returns at a block.
    pub fn call(&self, to: &str, signature: &str, arguments: &[&str], block: u64) -> Vec<U256> {
        let call = json!({ "to": to, "data": call_data(signature, arguments) });
        let returned = hex::decode(lower_case(&self.rpc("eth_call", json!([call, format!("{block:#x}")]))))
            .expect("hex");
        returned.chunks(32).map(U256::from_be_slice).collect()
    }

    /// Deploys a contract from the first account, and returns its address.
    fn deploy(&self, bytecode: &str, types: &str, arguments: &[&str]) -> String {
        let data = format!("0x{}{}", bytecode.trim_start_matches("0x"), encode(types, arguments));
        lower_case(
            &self.transact(json!({ "from": self.accounts()[0], "data": data, "gas": GAS }))["contractAddress"],
        )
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

fn transaction(from: &str, to: &str, signature: &str, arguments: &[&str]) -> Value {
    json!({ "from": from, "to": to, "data": call_data(signature, arguments), "gas": GAS })
}

fn encode(types: &str, arguments: &[&str]) -> String {
    if arguments.is_empty() {
        return String::new();
    }
    let values =
        DynSolType::parse(types).and_then(|types| types.coerce_str(&format!("({})", arguments.join(","))));
    hex::encode(values.unwrap_or_else(|error| panic!("{types}: {error}")).abi_encode_params())
}

fn call_data(signature: &str, arguments: &[&str]) -> String {
    let types = &signature[signature.find('(').expect("a signature has parameters")..];
    format!("0x{}{}", hex::encode(&keccak256(signature)[..4]), encode(types, arguments))
}

fn word(hex: &Value) -> U256 {
    lower_case(hex).parse().unwrap_or_else(|error| panic!("{hex}: {error}"))
}

fn lower_case(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is not a string")).to_lowercase()
}
