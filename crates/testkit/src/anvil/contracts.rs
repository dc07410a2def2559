//! Bytecode: compiled from `contracts/`, or as an npm package has it.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

use crate::process::{repo_root, run};

/// A contract of ours or one that ours import, by its name.
pub(super) fn compiled(name: &str) -> &'static str {
    static BYTECODE: LazyLock<HashMap<String, String>> = LazyLock::new(compile);
    &BYTECODE[name]
}

fn compile() -> HashMap<String, String> {
    let modules = repo_root().join("node_modules");
    let output = tempfile::tempdir().expect("create a temporary directory");
    run(Command::new(modules.join(".bin/solcjs"))
        .current_dir(repo_root())
        .args(["Token", "Dao", "Exchange"].map(|name| format!("crates/testkit/contracts/{name}.sol")))
        .args(["examples/orders/Shop.sol", "--bin", "--optimize", "--base-path", ".", "--include-path"])
        .arg(&modules)
        .arg("--output-dir")
        .arg(output.path()));
    let read = |file: fs::DirEntry| {
        let name = file.file_name().to_str()?.strip_suffix(".bin")?.rsplit('_').next()?.to_owned();
        Some((name, fs::read_to_string(file.path()).ok()?))
    };
    fs::read_dir(output.path()).expect("read solc's output").flatten().filter_map(read).collect()
}

/// The bytecode of the artifact at this path in `node_modules`.
pub(super) fn published(path: &str) -> String {
    let text = fs::read_to_string(repo_root().join("node_modules").join(path))
        .expect("`npm ci` installs the artifact");
    let artifact: Value = serde_json::from_str(&text).expect("an artifact is JSON");
    artifact["bytecode"].as_str().expect("an artifact has bytecode").to_owned()
}
