//! The time and memory that a command takes. Memory is read from Linux's `/proc`.

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::setup::Background;

const POLL: Duration = Duration::from_millis(5);
const POLLS_PER_SAMPLE: u32 = 4;

pub(crate) struct Usage {
    pub(crate) seconds: f64,
    /// Resident memory of the process and its descendants, in units of 10^6 bytes.
    pub(crate) peak_megabytes: f64,
}

/// Runs a command from its start to its successful exit, or until it prints `last_words`. What it prints goes to
/// `log`, and into the error.
pub(crate) fn measure(command: &mut Command, log: &Path, last_words: Option<&str>) -> Result<Usage> {
    let output = File::create(log)?;
    command.stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let (started, mut peak) = (Instant::now(), 0);
    let mut process = Background(command.spawn().with_context(|| format!("cannot start {command:?}"))?);
    for poll in 0.. {
        if let Some(status) = process.0.try_wait()? {
            ensure!(status.success(), "{command:?}: {status}\n{}", fs::read_to_string(log)?);
            break;
        }
        if poll % POLLS_PER_SAMPLE == 0 {
            peak = peak.max(tree_peak_bytes(process.0.id()));
            if last_words.is_some_and(|words| fs::read_to_string(log).is_ok_and(|text| text.contains(words)))
            {
                break;
            }
        }
        std::thread::sleep(POLL);
    }
    ensure!(peak > 0, "could not read the memory use of {command:?}");
    Ok(Usage { seconds: started.elapsed().as_secs_f64(), peak_megabytes: peak as f64 / 1e6 })
}

pub(crate) fn succeed(command: &mut Command) -> Result<()> {
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let printed = [output.stdout, output.stderr].concat();
    ensure!(output.status.success(), "{command:?}: {}\n{}", output.status, String::from_utf8_lossy(&printed));
    Ok(())
}

/// A figure of `/proc/PID/status`, in bytes.
pub(crate) fn memory(pid: u32, figure: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let kibibytes = status.lines().find_map(|line| line.strip_prefix(figure)?.strip_suffix("kB"));
    kibibytes.and_then(|number| number.trim().parse::<u64>().ok()).unwrap_or(0) * 1024
}

/// Adds up the kernel's high-water marks, so that a peak between two samples still counts.
pub(crate) fn tree_peak_bytes(pid: u32) -> u64 {
    memory(pid, "VmHWM:") + children(pid).into_iter().map(tree_peak_bytes).sum::<u64>()
}

fn children(pid: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let lists: String =
        threads.filter_map(|task| fs::read_to_string(task.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}
