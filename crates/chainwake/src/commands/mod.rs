//! What each command does.

mod block;
mod dev;
mod index;
mod init;
mod inspect;
mod reset;
mod serve;
mod test;
mod verify;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::Result;
use chainwake_engine::{Project, Until};
use chainwake_script::STACK_BYTES;
use clap::CommandFactory;
use tokio::runtime::Runtime;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::cli::{Cli, Command, Folder, Node, Target};
use crate::terminal::Terminal;
use crate::{App, ProjectFiles};

pub(crate) fn run(command: Command, app: Option<Arc<App>>, terminal: &Terminal) -> Result<ExitCode> {
    let in_folder =
        |folder: Folder| ProjectFiles { directory: folder.dir, app: app.clone(), ..ProjectFiles::default() };
    let files = |target: Target| ProjectFiles { database: target.database, ..in_folder(target.folder) };
    let with_node = |target: Target, node: Node| ProjectFiles { node, ..files(target) };
    let runtime = Runtime::new()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Init(options) => init::init(&options)?,
            Command::Run { target, node, indexing, server } => {
                index::index(with_node(target, node), &indexing, Until::Stopped, Some(&server), terminal)
                    .await?
            }
            Command::Sync { target, node, indexing, patience } => {
                index::index(with_node(target, node), &indexing, (&patience).into(), None, terminal).await?;
            }
            Command::Block { target, number, node } => {
                return block::block(with_node(target, node), number).await;
            }
            Command::Verify { target, node, audit } => {
                return verify::verify(with_node(target, node), &audit, terminal).await;
            }
            Command::Dev { folder, server } => dev::dev(in_folder(folder), &server, terminal).await?,
            Command::Test { folder, only } => return test::test(in_folder(folder), only).await,
            Command::Types(folder) => in_folder(folder).write_types()?,
            Command::Serve { target, server } => serve::serve(&files(target), &server).await?,
            Command::Query { target, query, variables } => {
                return inspect::query(&files(target), query, variables.as_deref()).await;
            }
            Command::Status { target, json } => inspect::status(&files(target), json).await?,
            Command::Completions { shell } => {
                let (program, mut script) = (std::env::current_exe()?, Vec::new());
                clap_complete::generate(
                    shell,
                    &mut Cli::command(),
                    program.file_stem().unwrap_or_default().to_string_lossy(),
                    &mut script,
                );
                print(script)?
            }
            Command::Reset { target, yes } => reset::reset(&files(target), yes).await?,
        }
        Ok(ExitCode::SUCCESS)
    });
    // Whatever still runs holds nothing that is committed.
    std::mem::forget(runtime);
    outcome
}

/// Runs work that calls handlers, on a thread with the stack that they need.
async fn on_handler_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let (result, outcome) = oneshot::channel();
    let thread = std::thread::Builder::new().name("handlers".into()).stack_size(STACK_BYTES);
    thread.spawn(move || drop(result.send(work())))?;
    Ok(outcome.await?)
}

async fn load(files: &ProjectFiles) -> Result<Project> {
    let files = files.clone();
    let project = on_handler_thread(move || files.load(true)).await??;
    crate::project::warn_of_unused_types(&project.definition);
    Ok(project)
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
