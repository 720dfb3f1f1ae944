//! Does a task with one checked call to a calculator or a file tool.
//!
//! The flow is in `src/patterns/tool_use/mod.rs`.

use std::process::ExitCode;

use anyhow::bail;
use clap::Parser;
use pocketflow_examples::agent::{self, Dir};
use pocketflow_examples::patterns::tool_use::{Job, Limits, Outcome, tool_use};
use pocketflow_examples::runner::Runner;
use pocketflow_examples::terminal;

/// Does a task with one checked call to a calculator or a file tool.
#[derive(Parser)]
#[command(name = "tool_use")]
struct Args {
    /// What to do
    #[arg(default_value = "Calculate 240000 * 2 / 3", value_parser = agent::not_blank)]
    task: String,
    #[command(flatten)]
    dir: Dir,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    runner: Runner,
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = tool_use(args.runner.llm()?, args.dir.open()?, args.limits);
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    let mut job = Job::new(&args.task);
    let outcome = agent::run(&args.runner, &flow, &mut job).await;
    agent::print(&job.result.unwrap_or_default())?;
    match outcome? {
        Outcome::Verified => Ok(()),
        Outcome::NoToolNeeded => {
            terminal::note("no tool was used, so this answer is the model's own, and unchecked");
            Ok(())
        }
        Outcome::FellBack => bail!("no call to a tool succeeded, so this answer is unchecked"),
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}
