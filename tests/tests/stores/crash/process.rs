//! Starting a `child.rs` and talking to it.

use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use crate::crash::shipping::Log;
use crate::crash::trial::Trial;

pub const CHILD: &str = env!("CARGO_BIN_EXE_child");

fn command(trial: &Trial) -> Command {
    let mut command = Command::new(CHILD);
    command.arg("orders").arg(trial.path());
    command
}

/// Its work goes into the log of its trial.
pub struct Process {
    child: Child,
    lines: Lines<BufReader<ChildStdout>>,
    log: Log,
}

impl Process {
    pub fn new(trial: &Trial) -> Self {
        Self::spawn(trial, &mut command(trial))
    }

    /// One that has taken the run as far as the work called `name`, and waits in the middle of it.
    pub fn holding(trial: &Trial, name: &str) -> Self {
        let mut process = Self::spawn(trial, command(trial).arg(name));
        assert_eq!(process.ask("finish order"), "holding");
        process
    }

    pub fn spawn(trial: &Trial, command: &mut Command) -> Self {
        Self::with_log(trial.log(), command)
    }

    pub fn with_log(log: Log, command: &mut Command) -> Self {
        let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let mut process = Self { child, lines, log };
        assert_eq!(process.reply(), "ready");
        process
    }

    pub fn send(&mut self, command: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{command}").unwrap();
    }

    pub fn next_line(&mut self) -> Option<String> {
        let line = self.lines.next()?.unwrap();
        if let Some((name, key)) = line
            .strip_prefix("did ")
            .and_then(|rest| rest.split_once(' '))
        {
            (self.log)(name, key);
        }
        Some(line)
    }

    /// The next line that is not about work. An error is its kind, a colon and its message.
    pub fn reply(&mut self) -> String {
        std::iter::from_fn(|| self.next_line())
            .find(|line| !line.starts_with("did "))
            .expect("the process ended without a reply")
    }

    pub fn ask(&mut self, command: &str) -> String {
        self.send(command);
        self.reply()
    }

    /// As `kill -9` does.
    pub fn kill(mut self) {
        self.child.kill().unwrap();
        assert!(!self.child.wait().unwrap().success());
        while self.next_line().is_some() {}
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Lets it close its store and end.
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

pub fn is_any(reply: &str, kinds: &[&str]) -> bool {
    kinds.contains(&reply.split(':').next().unwrap())
}
