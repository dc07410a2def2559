//! The programs under test, as processes.

use std::fs;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tempfile::NamedTempFile;

use crate::process::{repo_root, run};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// A process, which is killed when dropped.
pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

/// A process that has ended.
#[expect(missing_docs, reason = "the names say it all")]
pub struct Finished {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Polls until there is an outcome.
#[track_caller]
pub fn wait_for<T>(what: &str, mut poll: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(outcome) = poll() {
            return outcome;
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Runs the script at this path in the repository, which must succeed.
pub fn run_node_script(script: &str, arguments: &[&str]) {
    run(Command::new("timeout").args(["120", "node"]).arg(repo_root().join(script)).args(arguments));
}

impl Running {
    /// Starts it, with its output in files.
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command.stdin(Stdio::null()).stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.stderr.path()).unwrap()
    }

    /// What follows `text` on the first line of the log that has it.
    #[track_caller]
    pub fn wait_for_log(&self, text: &str) -> String {
        wait_for(text, || {
            self.log()
                .split_inclusive('\n')
                .find_map(|line| Some(line.strip_suffix('\n')?.split_once(text)?.1.to_owned()))
        })
    }

    /// Where it serves GraphQL.
    pub fn graphql_url(&self) -> String {
        self.wait_for_log("serving GraphQL at ")
    }

    /// The URL of any path on its server.
    pub fn url(&self, path: &str) -> String {
        self.graphql_url().replace("/graphql", path)
    }

    /// Waits until it serves, and its tables are up to date.
    #[track_caller]
    pub fn ready(self) -> Self {
        wait_for("the server to be ready", || (crate::get(&self.url("/ready")).0 == 200).then_some(()));
        self
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether it has ended.
    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Sends it a signal.
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.child.id() as i32), signal).unwrap();
    }

    /// Sends it a signal that ends it.
    pub fn stop(self, signal: Signal) -> Finished {
        self.signal(signal);
        self.finish()
    }

    /// Waits for its end.
    pub fn finish(mut self) -> Finished {
        let status = wait_for("the process to end", || self.child.try_wait().unwrap());
        Finished { status, stdout: fs::read_to_string(self.stdout.path()).unwrap(), stderr: self.log() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}
