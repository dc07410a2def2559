//! What each command does.

mod index;
mod init;
mod inspect;
mod reset;
mod serve;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use chainwake_engine::Until;
use tokio::runtime::Runtime;
use tokio_util::sync::CancellationToken;

use crate::ProjectFiles;
use crate::cli::{Command, Target};
use crate::terminal::Terminal;

pub(crate) fn run(command: Command, terminal: &Terminal) -> Result<ExitCode> {
    let runtime = Runtime::new()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Init(options) => init::init(&options)?,
            Command::Run { target, indexing, server } => {
                index::index(target.into(), &indexing, Until::Stopped, Some(&server), terminal).await?
            }
            Command::Sync { target, indexing, timeout } => {
                let until = Until::CaughtUp(Duration::from_secs(timeout.into()));
                index::index(target.into(), &indexing, until, None, terminal).await?;
            }
            Command::Serve { target, server } => serve::serve(&target.into(), &server).await?,
            Command::Query { target, query, variables } => {
                return inspect::query(&target.into(), query, variables.as_deref()).await;
            }
            Command::Status { target, json } => inspect::status(&target.into(), json).await?,
            Command::Reset { target, yes } => reset::reset(&target.into(), yes).await?,
        }
        Ok(ExitCode::SUCCESS)
    });
    // Whatever still runs holds nothing that is committed.
    std::mem::forget(runtime);
    outcome
}

impl From<Target> for ProjectFiles {
    fn from(target: Target) -> Self {
        Self { directory: target.dir, database: target.database }
    }
}

/// Prints a line of a command's result. A reader that has left, such as `head`, is no error.
fn print(text: impl AsRef<[u8]>) -> Result<()> {
    match std::io::stdout().write_all(&[text.as_ref(), b"\n"].concat()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Cancelled by SIGINT or SIGTERM, from now on.
fn stop_signal() -> Result<CancellationToken> {
    #[cfg(unix)]
    let signals = {
        use tokio::signal::unix::{SignalKind, signal};
        [signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]
    };
    #[cfg(windows)]
    let signals = [tokio::signal::windows::ctrl_c()?];
    let stop = CancellationToken::new();
    for mut signal in signals {
        let stop = stop.clone();
        tokio::spawn(async move { signal.recv().await.inspect(|()| stop.cancel()) });
    }
    Ok(stop)
}
