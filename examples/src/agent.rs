//! What the agents' programs share: their input, their running commentary and their result.

use std::io::{self, Write};
use std::path::PathBuf;

use pocketflow::{EventKind, Node};

use crate::patterns::reflection::{Outcome, Work};
use crate::runner::Runner;
use crate::terminal;
use crate::tools::{self, Folder};

/// Flatten this into the arguments of a program that has file tools.
#[derive(Debug, clap::Args)]
pub struct Dir {
    /// The folder that the tools may list, search and read [default: examples/data]
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Dir {
    /// The folder. The default is found from any working directory.
    pub fn open(&self) -> Result<Folder, tools::Error> {
        match &self.dir {
            Some(dir) => Folder::open(dir),
            None => Folder::open(concat!(env!("CARGO_MANIFEST_DIR"), "/data")),
        }
    }
}

/// The `value_parser` for a task or a question.
pub fn not_blank(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("it is blank"),
        text => Ok(text.to_owned()),
    }
}

/// Runs an agent, with the lines that its nodes emit on standard error.
pub async fn run<S: Send, A: pocketflow::Action>(
    runner: &Runner,
    flow: &impl Node<S, A>,
    state: &mut S,
) -> Result<A, pocketflow::Error> {
    runner.warn_if_small();
    // A trace already holds those lines.
    let shown = !runner.options.trace;
    runner
        .run(flow, state)
        .observe(move |event| {
            if let EventKind::Output { value, .. } = event.kind()
                && let Some(line) = value.as_str().filter(|_| shown)
            {
                let _ = writeln!(io::stderr(), "{}", terminal::plain(line));
            }
        })
        .await
}

/// Runs a reflection on `task` and prints its last draft. Unless that was approved, it fails.
pub async fn reflect(
    runner: &Runner,
    flow: &impl Node<Work, Outcome>,
    task: &str,
    max_revisions: u32,
) -> anyhow::Result<()> {
    let mut work = Work::new(task);
    let outcome = run(runner, flow, &mut work).await;
    print(&work.draft)?;
    match outcome? {
        Outcome::Approved => Ok(()),
        Outcome::OutOfRevisions => {
            anyhow::bail!("the draft was not approved within --max-revisions {max_revisions}")
        }
    }
}

/// Prints a result, whole or partial, unless there is none.
pub fn print(result: &str) -> anyhow::Result<()> {
    match result.trim_end() {
        "" => Ok(()),
        result => terminal::print(&format!("{result}\n")),
    }
}
