//! Starting a `worker_child.rs`, and striking it.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use pocketflow::prelude::*;
use pocketflow::{Durable, Store};

use crate::fixtures::*;

pub struct Process {
    child: Child,
    /// What it has printed.
    pub log: Log,
}

impl Process {
    /// Its slow step takes `seconds`, except in a run whose id is "quick".
    pub async fn start(url: &str, name: &str, seconds: u64) -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_child"));
        command.args(["postgres-worker", url, name, &seconds.to_string()]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, log) = (command.spawn().unwrap(), Log::default());
        let (output, printed) = (BufReader::new(child.stdout.take().unwrap()), log.clone());
        std::thread::spawn(move || output.lines().for_each(|line| printed.add(line.unwrap())));
        let process = Self { child, log };
        process.log.until("started").await;
        process
    }

    pub fn connect(&mut self) {
        writeln!(self.child.stdin.as_ref().unwrap()).unwrap();
    }

    /// Sends a signal such as `STOP`.
    pub fn signal(&self, signal: &str) {
        let kill = format!("kill -s {signal} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    pub fn begin_shutdown(&mut self) {
        self.child.stdin = None;
    }

    /// Lets it shut down, which must go well.
    pub fn quit(mut self) {
        assert!(self.child.wait().unwrap().success());
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The processes' flow, for enqueuing and reading its runs.
pub fn signed(store: Store) -> Durable<Trail> {
    fn nothing(_: &mut Trail) {}
    let (first, slow, last) = (nothing, nothing, nothing);
    flow! { first >> slow >> last }.durable(store, "signed")
}
