//! Writes a draft, critiques it, and revises it until the critic approves.
//!
//! The flow is in `src/patterns/reflection.rs`.

use std::process::ExitCode;

use clap::Parser;
use pocketflow_examples::agent;
use pocketflow_examples::patterns::reflection::reflection;
use pocketflow_examples::runner::Runner;

/// Writes a draft, critiques it, and revises it until the critic approves.
#[derive(Parser)]
#[command(name = "reflection")]
struct Args {
    /// What to write
    #[arg(default_value = "Write a two-sentence invitation to the opening of a library.", value_parser = agent::not_blank)]
    task: String,
    /// The most revisions after the first draft
    #[arg(long, default_value_t = 2)]
    max_revisions: u32,
    #[command(flatten)]
    runner: Runner,
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = reflection(args.runner.llm()?, args.max_revisions);
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    agent::reflect(&args.runner, &flow, &args.task, args.max_revisions).await
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}
