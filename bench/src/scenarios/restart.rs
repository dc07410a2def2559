//! The second half of `balances`, in a new process and with the database 1 ms away, beside the first half.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::time::Duration;

use anyhow::{Context, Result};
use chainwake_testkit::{NodeSpec, SimNode};

use super::verdict;
use crate::check::{Tables, check};
use crate::setup::Setup;
use crate::workload::Workload;

pub(crate) fn run() -> Result<()> {
    let (chain, middle) = (Workload::Balances.chain(), Workload::Balances.last_block() / 2);
    let node = SimNode::start(chain.clone(), NodeSpec::default());
    let mut setup = Setup::new(&chain, &node.url())?;
    let (late, end) = (chain.transfers_from(middle + 1).count(), format!("    end: {middle}\n    rpc:"));
    setup.edit("chainwake.yaml", "    rpc:", &end)?;
    let first = setup.sync()?;
    setup.edit("chainwake.yaml", &end, "    rpc:")?;
    let port =
        setup.url.rsplit(':').next().and_then(|end| end.split('/').next()).context("a port")?.parse()?;
    setup.url = setup.url.replace(&format!(":{port}/"), &format!(":{}/", delay(port)?));
    let second = setup.sync()?;
    let early = check(&setup.database, &Tables::CHAINWAKE, chain.transfers())? - late;
    let (first, second) = (early as f64 / first.seconds, late as f64 / second.seconds);
    println!("| First half | Second half | Target | Met |\n| --: | --: | --- | --- |");
    println!(
        "| {first:.0} events/s | {second:.0} events/s | half the rate | {} |",
        verdict(second >= first / 2.0)
    );
    Ok(())
}

/// A port that leads to this one, and holds each answer for a millisecond.
fn delay(port: u16) -> Result<u16> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let own = listener.local_addr()?.port();
    let pass = |mut from: &TcpStream, mut to: &TcpStream, pause: Duration| {
        let (mut buffer, _) = (vec![0; 1 << 20], to.set_nodelay(true));
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            std::thread::sleep(pause);
            let _ = to.write_all(&buffer[..length]);
        }
        let _ = to.shutdown(Shutdown::Both);
    };
    let relay = move |client: TcpStream| {
        let Ok(server) = TcpStream::connect(("127.0.0.1", port)) else { return };
        std::thread::scope(|scope| {
            scope.spawn(|| pass(&client, &server, Duration::ZERO));
            pass(&server, &client, Duration::from_millis(1));
        });
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = std::thread::spawn(move || relay(client)))
    });
    Ok(own)
}
