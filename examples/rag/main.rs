//! Answers a question from a folder of texts. The flow is in `src/patterns/rag/mod.rs`.

use std::env;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::ensure;
use clap::{Parser, value_parser};
use pocketflow::{Event, EventKind, Node};
use pocketflow_examples::llm::MiniLm;
use pocketflow_examples::patterns::rag::{Inquiry, default_index, rag, rag_without_index};
use pocketflow_examples::runner::Runner;
use pocketflow_examples::terminal::{note, print};

/// Answers a question from the text files in a folder, and cites their lines
///
/// Indexing and searching happen on this machine, and work best in English. If LLM_BASE_URL is set,
/// that server gets the question and the passages that are cited.
#[derive(Parser)]
struct Args {
    /// What to ask
    #[arg(default_value = "How much is a return ticket for the ferry?")]
    question: String,
    /// The folder to search, with its subfolders but not its hidden files [default: the sample texts]
    #[arg(long, requires = "question")]
    folder: Option<PathBuf>,
    /// The file that keeps the index, outside the folder [default: one in your cache folder]
    #[arg(long, value_name = "FILE")]
    index: Option<PathBuf>,
    /// How many passages the model is given
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    passages: u8,
    #[command(flatten)]
    runner: Runner,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let embedder = Arc::new(MiniLm::default());
    let (llm, passages) = (args.runner.llm()?, args.passages.into());
    let flow = match args.runner.is_replay() {
        true => rag_without_index(llm, embedder, passages).boxed(),
        false => rag(llm, embedder, passages).boxed(),
    };
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    ensure!(!args.question.trim().is_empty(), "the question is empty");
    let folder = args.folder.clone().unwrap_or_else(samples);
    let index = match &args.index {
        Some(index) => index.clone(),
        // The folder may be gone by now, and a replay opens no index.
        None if args.runner.is_replay() => PathBuf::new(),
        None => default_index(&folder)?,
    };
    args.runner.warn_if_small();

    let mut inquiry = Inquiry::new(args.question.trim(), folder, index);
    let run = args.runner.run(&flow, &mut inquiry);
    let result = run.observe(show_note).await;
    let printed = show(&inquiry);
    result?;
    printed
}

/// The sample folder, by a short path if it is below the current one.
fn samples() -> PathBuf {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("data");
    let here = env::current_dir().unwrap_or_default();
    match folder.strip_prefix(here) {
        Ok(short) if short.is_dir() => short.to_owned(),
        _ => folder,
    }
}

fn show_note(event: &Event) {
    if let EventKind::Output { value, .. } = event.kind()
        && let Some(text) = value.as_str()
    {
        note(&one_line(text));
    }
}

fn show(inquiry: &Inquiry) -> anyhow::Result<()> {
    if !inquiry.answer.is_empty() {
        print(&format!("{}\n\n", inquiry.answer))?;
    }
    if !inquiry.sources.is_empty() {
        print("Sources, the nearest first:\n")?;
    }
    for source in &inquiry.sources {
        print(&format!("  {}\n", one_line(&source.citation())))?;
    }
    Ok(())
}

/// A file's name with a line break in it must not pass for two.
fn one_line(text: &str) -> String {
    text.replace('\n', "\\n")
}
