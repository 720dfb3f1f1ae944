//! Turns a text into a Rust value. The flow is in `src/patterns/extract.rs`.

mod contact;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{bail, ensure};
use clap::{Parser, value_parser};
use pocketflow_examples::patterns::extract::{Extraction, extract};
use pocketflow_examples::runner::Runner;
use pocketflow_examples::{terminal, text};

use contact::Contact;

const SAMPLE: &str =
    "My name is Sherlock Holmes. My email is holmes@example.com and my phone is 020 7946 0221.";

/// Extracts a person's name, email and phone from a text, and prints them as JSON
#[derive(Parser)]
struct Args {
    /// The text
    #[arg(default_value = SAMPLE)]
    text: String,
    /// Read the text from this file instead
    #[arg(long, short, conflicts_with = "text")]
    file: Option<PathBuf>,
    /// The most replies to ask for
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u8).range(1..))]
    max_tries: u8,
    #[command(flatten)]
    runner: Runner,
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    args.runner.end(run(&args).await)
}

async fn run(args: &Args) -> anyhow::Result<()> {
    let flow = extract::<Contact>(args.runner.llm()?, args.max_tries.into());
    if args.runner.drew(&flow)? {
        return Ok(());
    }
    let text = match &args.file {
        Some(path) => text::read(path)?,
        None if Path::new(&args.text).is_file() => bail!(
            "{:?} is a file; to read it, put --file before it",
            args.text
        ),
        None => args.text.clone(),
    };
    ensure!(!text.trim().is_empty(), "the text is empty");
    args.runner.warn_if_small();

    let mut extraction = Extraction::new(tidy(&text));
    let result = args.runner.run(&flow, &mut extraction).await;
    for (number, misfit) in (1..).zip(&extraction.misfits) {
        terminal::note(&format!("reply {number} did not fit: {}", misfit.reason));
    }
    if let Some(contact) = &extraction.value {
        return terminal::print(&json(contact)?);
    }
    let mut misfits = extraction.misfits.iter().rev();
    if let Some(reply) = misfits.find_map(|misfit| misfit.reply.as_ref()) {
        terminal::note(&format!("the last reply was {reply}"));
    }
    result?;
    bail!("no reply fitted within --max-tries {}", args.max_tries)
}

/// Mail programs put no-break spaces in names and numbers, where a search would not find them.
fn tidy(text: &str) -> String {
    text.trim().replace(['\u{a0}', '\u{202f}'], " ")
}

/// Escapes, in JSON's own way, the characters that JSON allows but a terminal would obey.
fn json(contact: &Contact) -> serde_json::Result<String> {
    let mut json = String::new();
    for character in serde_json::to_string_pretty(contact)?.chars() {
        if character != '\n' && terminal::acts(character) {
            json += &format!("\\u{:04x}", u32::from(character));
        } else {
            json.push(character);
        }
    }
    Ok(json + "\n")
}
