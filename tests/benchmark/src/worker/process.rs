//! A worker in a process of its own, which says on request what it has used.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use cpu_time::ProcessTime;
use pocketflow::Store;
use serde::{Deserialize, Serialize};

use super::waits;

/// Makes the command be that process.
pub const PROCESS_FLAG: &str = "--worker";

#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub cpu_seconds: f64,
    /// The peak of its resident memory, which unlike the heap counter includes SQLite's.
    pub kibibytes: f64,
}

pub struct WorkerProcess {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl WorkerProcess {
    /// Returns once the process has opened the store.
    pub fn start(store: &Path) -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .arg(PROCESS_FLAG)
            .arg(store)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(child.stdout.take().context("it has no output")?);
        let mut process = Self { child, replies };
        process.usage()?;
        Ok(process)
    }

    pub fn usage(&mut self) -> Result<Usage> {
        writeln!(self.child.stdin.as_ref().context("it has no input")?)?;
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        serde_json::from_str(&reply).context("the worker's process has ended")
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}

/// Works on `store`, and answers each line of input with a [`Usage`], until the input ends.
pub fn serve(store: &Path) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.spawn(waits::on(Store::open(store)?).worker().run());
    for _ in std::io::stdin().lines() {
        let usage = Usage {
            cpu_seconds: ProcessTime::now().as_duration().as_secs_f64(),
            kibibytes: peak_kibibytes()?,
        };
        println!("{}", serde_json::to_string(&usage)?);
    }
    Ok(())
}

fn peak_kibibytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let peak = peak.context("the system gives no peak of memory")?;
    Ok(peak.trim_end_matches("kB").trim().parse()?)
}
