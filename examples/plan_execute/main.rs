//! Plans the steps to a goal, executes each, and synthesises an answer.
//!
//! The flow is in `src/patterns/plan_execute.rs`.

use std::process::ExitCode;

use anyhow::bail;
use clap::Parser;
use pocketflow::Node;
use pocketflow_examples::agent::{self, Dir};
use pocketflow_examples::patterns::plan_execute::{
    Outcome, Project, plan_execute, plan_execute_with_tools,
};
use pocketflow_examples::patterns::tool_use::Limits;
use pocketflow_examples::runner::Runner;

/// Plans the steps to a goal, executes each, and synthesises an answer.
#[derive(Parser)]
#[command(name = "plan_execute")]
#[command(mut_group("Dir", |options| options.requires("validate_tools")))]
#[command(mut_group("Limits", |options| options.requires("validate_tools")))]
struct Args {
    /// What to achieve
    #[arg(default_value = "Work out the monthly cost of a repair that costs 240000 and takes 18 months.", value_parser = agent::not_blank)]
    goal: String,
    /// The most steps in the plan
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u32).range(1..=100))]
    max_steps: u32,
    /// Do each step with a checked call to a tool, instead of by the model alone
    #[arg(long)]
    validate_tools: bool,
    #[command(flatten)]
    dir: Dir,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    runner: Runner,
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let llm = args.runner.llm()?;
    let flow = if args.validate_tools {
        plan_execute_with_tools(llm, args.max_steps, args.dir.open()?, args.limits).boxed()
    } else {
        plan_execute(llm, args.max_steps).boxed()
    };
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    let mut project = Project::new(&args.goal);
    let outcome = agent::run(&args.runner, &flow, &mut project).await;
    agent::print(&project.result())?;
    match outcome? {
        Outcome::Done => Ok(()),
        Outcome::Unverified => bail!(
            "the tools failed in steps {:?}, so this answer is unchecked",
            project.unverified
        ),
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}
