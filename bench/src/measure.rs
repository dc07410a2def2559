//! The time and memory that a command takes. Memory is read from Linux's `/proc`.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

const SAMPLE_INTERVAL: Duration = Duration::from_millis(20);

pub(crate) struct Usage {
    pub(crate) seconds: f64,
    /// Resident memory of the process and its descendants, in units of 10^6 bytes.
    pub(crate) peak_megabytes: f64,
}

/// Runs a command from start to successful exit. What it prints goes to `log`, and into the error.
pub(crate) fn measure(command: &mut Command, log: &Path) -> Result<Usage> {
    let output = File::create(log)?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let started = Instant::now();
    let mut child = command.spawn().with_context(|| format!("cannot start {command:?}"))?;
    let pid = child.id();
    let (running, ended) = mpsc::channel::<()>();
    let sampler = thread::spawn(move || {
        let mut peak = 0;
        while ended.recv_timeout(SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            peak = peak.max(tree_peak_bytes(pid));
        }
        peak
    });
    let status = child.wait()?;
    let seconds = started.elapsed().as_secs_f64();
    drop(running);
    let peak = sampler.join().expect("the sampler does not panic");
    ensure!(status.success(), "{command:?}: {status}\n{}", fs::read_to_string(log)?);
    ensure!(peak > 0, "could not read the memory use of {command:?}");
    Ok(Usage { seconds, peak_megabytes: peak as f64 / 1e6 })
}

/// Adds up the kernel's high-water marks, so that a peak between two samples still counts.
pub(crate) fn tree_peak_bytes(pid: u32) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"));
    let own = kibibytes.and_then(|number| number.trim().parse::<u64>().ok()).unwrap_or(0) * 1024;
    own + children(pid).into_iter().map(tree_peak_bytes).sum::<u64>()
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}
