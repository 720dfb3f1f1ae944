//! A worker in a process of its own, which works from one line of input until the input ends.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result};
use pocketflow::Store;

use super::slow_calls;

/// Makes the command be that process.
pub const PROCESS_FLAG: &str = "--postgres-worker";
/// The worker's default.
pub const SLOTS: usize = 100;

pub struct WorkerProcess {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl WorkerProcess {
    /// Returns once the process has connected.
    pub fn connect(url: &str) -> Result<Self> {
        let mut child = Command::new(std::env::current_exe()?)
            .args([PROCESS_FLAG, url])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let replies = BufReader::new(child.stdout.take().context("it has no output")?);
        let mut process = Self { child, replies };
        process.read_calls()?;
        Ok(process)
    }

    pub fn begin(&self) -> Result<()> {
        Ok(writeln!(
            self.child.stdin.as_ref().context("it has no input")?
        )?)
    }

    /// Gives the number of steps that it began.
    pub fn stop(mut self) -> Result<u64> {
        self.child.stdin = None;
        self.read_calls()
    }

    fn read_calls(&mut self) -> Result<u64> {
        let mut reply = String::new();
        self.replies.read_line(&mut reply)?;
        reply
            .trim()
            .parse()
            .context("the worker's process has ended")
    }
}

impl Drop for WorkerProcess {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.child.wait();
    }
}

/// Prints its count of steps once it has connected, and again at the end.
pub fn serve(url: &str) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    let runs = slow_calls::on(runtime.block_on(Store::connect(url))?);
    println!("{}", slow_calls::calls());
    for _ in std::io::stdin().lines() {
        runtime.spawn(runs.worker().slots(SLOTS).run());
    }
    println!("{}", slow_calls::calls());
    Ok(())
}
