//! Summarises text files of any length with a small language model.

mod check;
mod cli;
mod condense;
mod each_file;
mod job;
mod output;
mod program;
mod progress;
#[cfg(feature = "agents")]
mod remote;
mod resume;
mod split;
mod summarize;
#[cfg(test)]
mod tests;

use std::io;
use std::process::ExitCode;

use pocketflow::prelude::*;
use pocketflow_examples::model::{Chat, Model};

use check::check;
use condense::{Condense, measure};
use job::{Document, Outcome};
use split::{Split, Splitter};
use summarize::Summarize;

/// Summarises one file.
fn summary_flow(model: impl Chat + Splitter + Clone) -> impl Node<Document, Outcome> {
    let split = Split(model.clone());
    let condense = Condense(model.clone());
    let summarize = Summarize(model);
    flow! {
        split >> measure;
        measure - "long" >> condense >> measure;
        measure - "short" >> summarize >> check;
        check - "retry" >> summarize;
        check - "accept" >> return Outcome::Summarized;
        check - "give_up" >> return Outcome::GaveUp;
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let note = |line: &str| eprintln!("{line}");
    let args = cli::Args::from_env();
    #[cfg(feature = "agents")]
    if args.uses_server {
        let model = remote::Remote::connect(pocketflow_examples::llm::Llm::from_env());
        return program::run(&args, model, io::stdout(), note).await;
    }
    if args.uses_server {
        note(
            "error: LLM_BASE_URL is set, but this build has no client for a server; run the command without --no-default-features",
        );
        return ExitCode::FAILURE;
    }
    program::run(&args, Model::named(&args.model), io::stdout(), note).await
}
