//! Plays the story of `examples/governance` on Anvil, and runs a command with the node's URL in `RPC_URL`.

use std::process::Command;

use chainwake_testkit::{Anvil, Clock, Dao};

fn main() {
    let anvil = Anvil::start(31337);
    Dao::deploy(&anvil, Clock::Blocks).play();
    let command: Vec<_> = std::env::args().skip(1).collect();
    let status = Command::new(&command[0]).args(&command[1..]).env("RPC_URL", anvil.url()).status();
    assert!(status.expect("start the command").success());
}
