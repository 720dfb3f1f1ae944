//! Summarises a text file with a small language model, and tries again when the result is poor.

mod check;
mod cli;
mod job;
mod output;
mod summarize;
#[cfg(test)]
mod tests;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::bail;
use clap::Parser;
use pocketflow::prelude::*;
use pocketflow_examples::model::{self, Chat, Model};
use pocketflow_examples::text;
use tokio::sync::mpsc;

use check::check;
use cli::Args;
use job::{Job, Outcome};
use output::Printer;
use summarize::Summarize;

fn summary_flow(model: impl Chat) -> impl Node<Job, Outcome> {
    let summarize = Summarize { model };
    flow! {
        summarize >> check;
        check - "retry" >> summarize;
        check - "accept" >> return Outcome::Summarized;
        check - "give_up" >> return Outcome::GaveUp;
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    match summarize_file(&Args::parse(), Model::load(), io::stdout()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// From about here on, the wait for the first word could be taken for a hang.
const SLOW_TEXT_BYTES: usize = 10_000;

async fn summarize_file(
    args: &Args,
    load_model: impl Future<Output = Result<impl Chat, model::Error>>,
    stdout: impl Write + Send + 'static,
) -> anyhow::Result<()> {
    // The file comes first, so that a mistyped name costs no download.
    let mut job = Job::new(
        text::read(&args.file)?,
        args.max_words.into(),
        args.rounds.into(),
    );
    let flow = summary_flow(load_model.await?);
    let file = args.file.display();
    eprintln!("Summarising {file}");
    if job.text.len() > SLOW_TEXT_BYTES {
        eprintln!("A text of this length may take the model a few minutes to read");
    }

    let mut printer = Printer::new(stdout, args.final_only);
    let (report_write_error, mut write_errors) = mpsc::unbounded_channel();
    let mut write_error = None;
    let result = flow
        .run(&mut job)
        .observe(move |event| {
            if let Err(error) = printer.print(event) {
                // Once the run has been cancelled, further errors are of no interest.
                let _ = report_write_error.send(error);
            }
        })
        .cancel_on(async { write_error = write_errors.recv().await })
        .await;
    if let Some(error) = write_error.or_else(|| write_errors.try_recv().ok()) {
        bail!("cannot write to standard output: {error}");
    }

    match result {
        Ok(Outcome::Summarized) => Ok(()),
        Ok(Outcome::GaveUp) => {
            bail!("no summary of {file} passed the check; try a higher --rounds or --max-words")
        }
        Err(error) => match error.downcast_ref::<model::Error>() {
            Some(sizes @ model::Error::PromptTooLong { .. }) => {
                bail!("{file} is too long: {sizes}. Split it, and summarise each part")
            }
            _ => Err(error.into()),
        },
    }
}
