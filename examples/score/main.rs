//! Scores a model on small tasks with checkable answers, through the examples' own flows.

#[allow(dead_code, reason = "the terminal is not used here")]
#[path = "../coding_agent/coder/mod.rs"]
mod coder;
#[path = "../extract/contact.rs"]
mod contact;
mod run;
mod task;
#[cfg(test)]
mod tests;

use std::fs;
use std::process::ExitCode;
use std::time::Instant;

use clap::{Parser, ValueEnum};
use pocketflow_examples::llm::{Llm, Message};
use pocketflow_examples::model::CAPABLE_MODEL;
use pocketflow_examples::{runner, terminal};

use run::Bench;
use task::Example;

/// Scores the model that the LLM_* variables name, and measures its speed and memory.
#[derive(Parser)]
#[command(name = "score")]
struct Args {
    /// The examples whose tasks to run [default: all]
    examples: Vec<Example>,
    /// Run the ten tasks that no prompt was tuned on
    #[arg(long)]
    untuned: bool,
    /// Show each step on standard error
    #[arg(long)]
    trace: bool,
}

async fn run(args: Args) -> anyhow::Result<()> {
    let llm = Llm::from_env_or(CAPABLE_MODEL)?;
    terminal::print(&format!("{}\n{}\n\n", llm.name(), speed(&llm).await?))?;
    let bench = Bench::new(llm, args.trace)?;
    let mut tasks = task::read(if args.untuned {
        task::UNTUNED
    } else {
        task::TUNED
    })?;
    tasks.retain(|task| args.examples.is_empty() || args.examples.contains(&task.example));

    let (start, mut passed) = (Instant::now(), Vec::new());
    for task in &tasks {
        let result = bench.run(task).await.map_err(|error| error.to_string());
        let verdict = match result.and_then(|output| task.check(&output)) {
            Ok(()) => {
                passed.push(task.example);
                "pass".to_owned()
            }
            Err(fault) => format!("FAIL: {fault}"),
        };
        terminal::print(&format!(
            "{}: {:?}\n  {verdict}\n",
            task.example, task.input
        ))?;
    }

    let mut summary = String::from("\n");
    for example in Example::value_variants() {
        let total = tasks.iter().filter(|task| task.example == *example).count();
        let right = passed.iter().filter(|&passed| passed == example).count();
        if total > 0 {
            summary += &format!("{example}: {right} of {total}\n");
        }
    }
    let (seconds, memory) = (
        start.elapsed().as_secs(),
        peak_memory().unwrap_or("not known".into()),
    );
    summary += &format!(
        "{} of {} in {seconds} s; peak memory {memory}\n",
        passed.len(),
        tasks.len()
    );
    terminal::print(&summary)
}

/// The first call loads the model. In the second, the first piece of text ends the reading.
async fn speed(llm: &Llm) -> anyhow::Result<String> {
    let mut llm = llm.clone();
    llm.settings.max_tokens = 64;
    let start = Instant::now();
    llm.chat(&[Message::user("Say hi.")]).await?;
    let loading = start.elapsed().as_secs_f64();

    let prompt = concat!(
        include_str!("../data/lighthouse.txt"),
        "\nRetell this at length."
    );
    let (start, mut reading) = (Instant::now(), None);
    let mark = |_: &str| reading = reading.or(Some(start.elapsed().as_secs_f64()));
    let reply = llm.stream(&[Message::user(prompt)], mark).await?;
    let whole = start.elapsed().as_secs_f64();
    let reading = reading.unwrap_or(whole);
    Ok(format!(
        "first reply after {loading:.0} s; reads {:.0} and writes {:.1} tokens a second",
        reply.prompt_tokens as f64 / reading,
        reply.reply_tokens as f64 / (whole - reading),
    ))
}

/// That of this process, as Linux gives it.
fn peak_memory() -> Option<String> {
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?;
    let kibibytes: f64 = line.trim_end_matches("kB").trim().parse().ok()?;
    Some(format!("{:.2} GB", kibibytes * 1024.0 / 1e9))
}

#[tokio::main]
async fn main() -> ExitCode {
    runner::exit(run(Args::parse()).await)
}
