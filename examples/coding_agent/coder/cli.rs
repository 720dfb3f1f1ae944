//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::ensure;
use clap::value_parser;
use pocketflow_examples::{agent, options::Options, tools::Folder};

use crate::coder::work::Setup;

/// Code takes more tokens than prose does, so this errs on the safe side.
const BYTES_PER_TOKEN: usize = 2;
/// For the fixed parts of a prompt.
const INSTRUCTION_BYTES: usize = 2000;
const LEAST_ROOM: usize = 4000;

/// Works on a task in a folder. It asks before each command and each patch.
#[derive(Debug, clap::Parser)]
#[command(name = "coding_agent", mut_arg("max_tokens", |arg| arg.default_value("1024")))]
pub struct Args {
    /// What to do
    #[arg(value_parser = agent::not_blank, required_unless_present_any = ["resume", "mermaid"])]
    pub task: Option<String>,
    /// The project's folder
    #[arg(long, required_unless_present = "mermaid")]
    dir: Option<PathBuf>,
    /// Go on with the folder's unfinished task
    #[arg(long, conflicts_with = "task")]
    pub resume: bool,
    /// Drop the folder's unfinished task, and start this one
    #[arg(long, conflicts_with = "resume")]
    pub discard: bool,
    /// Approve every command and patch. Commands can do whatever you can
    #[arg(long)]
    pub yes: bool,
    /// Where runs are saved, outside the folder [default: pocketflow/coding_agent.db in
    /// $XDG_STATE_HOME or ~/.local/state]
    #[arg(long, value_name = "FILE")]
    pub store: Option<PathBuf>,
    /// The most turns for the task
    #[arg(long, default_value_t = 50, value_parser = value_parser!(u32).range(1..=50))]
    max_turns: u32,
    /// The seconds after which a command is stopped
    #[arg(long, default_value_t = 30, value_parser = value_parser!(u64).range(1..=86_400))]
    command_timeout: u64,
    /// The size of the model's context
    #[arg(long, default_value_t = 8192)]
    context_tokens: u32,
    #[command(flatten)]
    pub options: Options,
}

impl Args {
    pub fn setup(&self) -> anyhow::Result<Setup> {
        let prompt_tokens = self.context_tokens.saturating_sub(self.options.max_tokens) as usize;
        let room = (prompt_tokens * BYTES_PER_TOKEN).saturating_sub(INSTRUCTION_BYTES);
        ensure!(
            room >= LEAST_ROOM,
            "--context-tokens must be at least {} more than --max-tokens",
            (LEAST_ROOM + INSTRUCTION_BYTES) / BYTES_PER_TOKEN
        );
        // The task, the rules and the latest result are never compacted, so each has a share.
        let share = room / 5;
        ensure!(
            self.task.as_ref().is_none_or(|task| task.len() <= share),
            "the task is longer than {share} bytes; shorten it, or raise --context-tokens"
        );
        let mut folder = Folder::open(self.dir.as_deref().unwrap_or(".".as_ref()))?;
        folder.max_output = share.min(16_000);
        Ok(Setup {
            folder,
            room,
            max_turns: self.max_turns,
            command_timeout: Duration::from_secs(self.command_timeout),
        })
    }
}
