//! A worker and a supervisor answer questions together. The flows are in `src/patterns/multi_agent/`.

use std::process::ExitCode;

use anyhow::ensure;
use clap::Parser;
use pocketflow_examples::patterns::multi_agent::{Outcome, Status, Task, Team, multi_agent};
use pocketflow_examples::runner::Runner;
use pocketflow_examples::terminal::{note, print};

/// A worker answers questions while a supervisor reviews its answers, and sends poor ones back
#[derive(Parser)]
struct Args {
    /// The questions, each in quotes
    #[arg(default_values = ["What is the capital of France?", "What is a lighthouse for?"])]
    questions: Vec<String>,
    /// The most times that one answer is sent back
    #[arg(long, default_value_t = 2)]
    max_revisions: u8,
    #[command(flatten)]
    runner: Runner,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = multi_agent(args.runner.llm()?, args.max_revisions.into());
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    for (number, question) in (1..).zip(&args.questions) {
        ensure!(!question.trim().is_empty(), "question {number} is empty");
    }
    args.runner.warn_if_small();

    let mut team = Team::new(&args.questions);
    let result = args.runner.run(&flow, &mut team).await;
    let printed = (1..)
        .zip(&team.tasks())
        .try_for_each(|(number, task)| show(number, task));
    ensure!(
        result? == Outcome::Accepted,
        "not every answer was accepted within --max-revisions {}",
        args.max_revisions
    );
    printed
}

fn show(number: usize, task: &Task) -> anyhow::Result<()> {
    let Some(answer) = &task.answer else {
        note(&format!("question {number} was not answered"));
        return Ok(());
    };
    print(&format!("{number}. {}\n{answer}\n\n", task.question))?;
    for feedback in &task.feedback {
        note(&format!("answer {number} was sent back: {feedback}"));
    }
    if task.cut_off {
        note(&format!("answer {number} is cut off; raise --max-tokens"));
    }
    match task.status {
        Status::Open => note(&format!("answer {number} had not been accepted yet")),
        Status::Rejected => note(&format!("answer {number} was rejected")),
        Status::Accepted => {}
    }
    Ok(())
}
