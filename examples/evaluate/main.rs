//! Shows what a changed prompt does to past runs of `reflection`, and pays only for its own node.

mod table;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{anyhow, ensure};
use clap::Parser;
use pocketflow::{ErrorKind, Recording, prelude::*};
use pocketflow_examples::llm::{Llm, TOKENS};
use pocketflow_examples::patterns::reflection::{Work, reflection};
use pocketflow_examples::{options::Options, runner, terminal};

use table::{Row, Verdict};

/// Replays recordings of `reflection` with one node live, and prints what changed and what it cost
#[derive(Parser)]
#[command(name = "evaluate")]
struct Args {
    /// A folder of files that `reflection --record` saved
    #[arg(default_value = "runs")]
    folder: PathBuf,
    /// The node that calls the model. The others take their replies from the recording
    #[arg(long, default_value = "judge", value_parser = ["draft", "critique", "judge"])]
    live: String,
    /// No recording starts once the live calls have used this many tokens in all
    #[arg(long, default_value_t = 20_000)]
    budget: u64,
    /// The most revisions, as when the runs were recorded
    #[arg(long, default_value_t = 2)]
    max_revisions: u32,
    #[command(flatten)]
    options: Options,
}

fn files_in(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let list = || -> io::Result<Vec<_>> { folder.read_dir()?.map(|it| Ok(it?.path())).collect() };
    let mut files =
        list().map_err(|error| anyhow!("cannot read the folder {folder:?}: {error}"))?;
    files.retain(|file| file.is_file() && !table::name(file).starts_with('.'));
    ensure!(!files.is_empty(), "the folder {folder:?} has no recordings");
    files.sort();
    Ok(files)
}

/// The first draft's prompt is the task itself.
fn first_state(recording: &Recording) -> Option<Work> {
    let mut entries = recording.entries().into_iter();
    let request = entries.find(|entry| entry.path == "draft")?.input?;
    request["messages"][0]["text"].as_str().map(Work::new)
}

async fn replay(file: &Path, llm: &Llm, args: &Args) -> Row {
    let old = match Recording::load(file) {
        Ok(old) => old,
        Err(error) => return Row::new(file, Verdict::Damaged, error),
    };
    let Some(mut work) = first_state(&old) else {
        return Row::new(file, Verdict::Damaged, "it holds no run of `reflection`");
    };
    let flow = reflection(llm.clone(), args.max_revisions);
    let new = Recording::new();
    let mut run = flow.run(&mut work).replay(&old).live(&args.live);
    if args.options.trace {
        run = run.observe(|event| drop(writeln!(io::stderr(), "{event}")));
    }
    let result = run.record(&new).cancel_on(tokio::signal::ctrl_c()).await;

    let changes = old.compare(&new);
    let has_changed = changes.parts_at().is_some() || !changes.changed_outputs().is_empty();
    let mut row = match &result {
        Ok(_) if has_changed => Row::new(file, Verdict::Changed, &changes),
        Ok(_) => Row::new(file, Verdict::Same, ""),
        Err(error) => match error.kind() {
            ErrorKind::NotRecorded => {
                Row::new(file, Verdict::Drifted, format!("{error}\n{changes}"))
            }
            ErrorKind::EndOfRecording => Row::new(file, Verdict::EndsWaiting, &changes),
            ErrorKind::Cancelled => Row::new(file, Verdict::Interrupted, ""),
            _ => Row::new(file, Verdict::Failed, error),
        },
    };
    // Part of a run would seem cheaper than the whole.
    row.tokens = result.is_ok().then(|| changes.spent(TOKENS));
    // A replayed call counts in the run's total too, but nobody pays for it again.
    let entries = new.entries();
    let live = entries.iter().filter(|entry| entry.path == args.live);
    row.paid = live.filter_map(|entry| entry.spent.get(TOKENS)).sum();
    row
}

async fn evaluate(args: &Args, llm: &Llm, progress: impl Fn(&str)) -> anyhow::Result<Vec<Row>> {
    let files = files_in(&args.folder)?;
    let (mut rows, budget) = (Vec::<Row>::new(), args.budget);
    for (number, file) in (1..).zip(&files) {
        let paid: u64 = rows.iter().map(|row| row.paid).sum();
        rows.push(if paid >= budget {
            Row::new(file, Verdict::NotRun, "the budget is reached")
        } else if rows.iter().any(|row| row.verdict == Verdict::Interrupted) {
            Row::new(file, Verdict::NotRun, "")
        } else {
            let (count, name) = (files.len(), table::name(file));
            progress(&format!(
                "{number} of {count}: {name} ({paid} of {budget} tokens paid)"
            ));
            replay(file, llm, args).await
        });
    }
    Ok(rows)
}

async fn run(args: Args) -> anyhow::Result<()> {
    let llm = args.options.llm()?;
    let flow = reflection(llm.clone(), args.max_revisions);
    if args.options.drew(&flow)? {
        return Ok(());
    }
    let rows = evaluate(&args, &llm, terminal::note).await?;
    terminal::print(&table::of(&rows))?;
    let missed = rows.iter().filter(|row| !row.verdict.is_finding()).count();
    let all = rows.len();
    ensure!(
        missed == 0,
        "{missed} of {all} recordings were not evaluated"
    );
    Ok(())
}

#[tokio::main]
async fn main() -> ExitCode {
    runner::exit(run(Args::parse()).await)
}
