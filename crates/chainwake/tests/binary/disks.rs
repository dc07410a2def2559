//! Files that cannot be written.

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::Uid;

use crate::support::{ERC20_QUERY, Project, Running, erc20_truth};

const NOBODY: u32 = 65534;

fn assert_stops(sync: &mut Command, words: &str) {
    let finished = Running::start(sync).finish();
    let error = finished.stderr.lines().last().unwrap_or_default();
    assert!(
        finished.status.code() == Some(1) && error.contains("chainwake.sqlite") && error.contains(words),
        "{}",
        finished.stderr
    );
}

#[test]
fn a_file_that_cannot_grow_is_named_and_nothing_is_lost() {
    let (project, chain, _node) = Project::on_chain_of(40);
    project.succeed(&["sync"]);
    chain.mine(1500);
    let limited = r#"trap "" XFSZ; ulimit -f 2000; exec "$0" sync "$1" --timeout 2"#;
    assert_stops(
        Command::new("sh").args(["-c", limited, env!("CARGO_BIN_EXE_chainwake")]).arg(project.path("")),
        "disk",
    );
    assert!(project.status()["height"].as_u64() >= Some(40));
    project.succeed(&["sync"]);
    project.assert_matches(&chain);
}

#[test]
fn a_read_only_folder_is_named_and_nothing_is_lost() {
    let (project, chain, _node) = Project::on_chain_of(40);
    project.succeed(&["sync"]);
    let before = erc20_truth(&chain);
    chain.mine(40);
    // Root may write anywhere, so another user runs it, from where that user can.
    fs::copy(env!("CARGO_BIN_EXE_chainwake"), project.path("chainwake")).unwrap();
    let set_mode = |mode| {
        assert!(Command::new("chmod").args(["-R", mode]).arg(project.path("")).status().unwrap().success())
    };
    set_mode("a=rX");
    let mut sync = Command::new(project.path("chainwake"));
    if Uid::effective().is_root() {
        sync.uid(NOBODY);
    }
    assert_stops(sync.args(["sync", "--timeout", "2"]).arg(project.path("")), "denied");
    set_mode("u+w");
    assert_eq!(project.query(ERC20_QUERY), before);
    project.succeed(&["sync"]);
    project.assert_matches(&chain);
}
