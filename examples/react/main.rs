//! Answers a question by turns of thought, action and observation, with a calculator and a folder.
//!
//! The flow is in `src/patterns/react/mod.rs`.

use std::process::ExitCode;

use anyhow::bail;
use clap::Parser;
use pocketflow_examples::agent::{self, Dir};
use pocketflow_examples::patterns::react::{Inquiry, Outcome, react};
use pocketflow_examples::runner::Runner;

/// Answers a question by turns of thought, action and observation, with a calculator and a folder.
#[derive(Parser)]
#[command(name = "react")]
struct Args {
    /// What to find out
    #[arg(default_value = "How much will the heritage fund pay for the lighthouse?", value_parser = agent::not_blank)]
    question: String,
    #[command(flatten)]
    dir: Dir,
    /// The most rounds of thought and action, counting the one that answers
    #[arg(long, default_value_t = 6, value_parser = clap::value_parser!(u32).range(1..))]
    max_iterations: u32,
    #[command(flatten)]
    runner: Runner,
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = react(args.runner.llm()?, args.dir.open()?, args.max_iterations);
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    let mut inquiry = Inquiry::new(&args.question);
    let outcome = agent::run(&args.runner, &flow, &mut inquiry).await;
    agent::print(&inquiry.result())?;
    match outcome? {
        Outcome::Answered => Ok(()),
        Outcome::OutOfIterations => {
            bail!("no answer within --max-iterations {}", args.max_iterations)
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}
