//! Finding and running the programs that fixtures are made of.

use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};

/// The root of the repository.
pub fn repo_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the crate is in crates/")
}

/// Runs a command to its end. The error holds all that it printed.
pub(crate) fn try_run(command: &mut Command) -> Result<(), String> {
    match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            let printed = [output.stdout, output.stderr].concat();
            Err(format!("{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&printed)))
        }
        Err(error) => Err(format!("{command:?}: {error}")),
    }
}

/// Runs a command that must succeed.
pub(crate) fn run(command: &mut Command) {
    try_run(command).unwrap_or_else(|error| panic!("{error}"));
}

/// A loopback port that was free a moment ago.
pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("bind a loopback port").port()
}
