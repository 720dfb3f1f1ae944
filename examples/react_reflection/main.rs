//! Answers a question with tools, critiques the answer, and looks again until the critic approves.
//!
//! The flow is in `src/patterns/react_reflection.rs`.

use std::process::ExitCode;

use clap::Parser;
use pocketflow_examples::agent::{self, Dir};
use pocketflow_examples::patterns::react_reflection::react_reflection;
use pocketflow_examples::runner::Runner;

/// Answers a question with tools, critiques the answer, and looks again until the critic approves.
#[derive(Parser)]
#[command(name = "react_reflection")]
struct Args {
    /// What to find out
    #[arg(default_value = "How much will the heritage fund pay for the lighthouse?", value_parser = agent::not_blank)]
    question: String,
    #[command(flatten)]
    dir: Dir,
    /// The most rounds of thought and action for each draft, counting the one that answers
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: u32,
    /// The most revisions after the first draft
    #[arg(long, default_value_t = 2)]
    max_revisions: u32,
    #[command(flatten)]
    runner: Runner,
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = react_reflection(
        args.runner.llm()?,
        args.dir.open()?,
        args.max_iterations,
        args.max_revisions,
    );
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    agent::reflect(&args.runner, &flow, &args.question, args.max_revisions).await
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}
