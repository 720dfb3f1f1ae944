//! Everything around the flow: its inputs, its observer and the exit code.

use std::io::Write;
use std::process::ExitCode;

use anyhow::bail;
use pocketflow::prelude::*;
use pocketflow_examples::model::{self, Chat};
use tokio::sync::mpsc;

use crate::cli::Args;
use crate::job::{Document, Job};
use crate::output::Printer;
use crate::split::Splitter;
use crate::{files, summary_flow};

/// `note` takes the lines that are meant for standard error.
pub async fn run(
    args: &Args,
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone, model::Error>>,
    stdout: impl Write + Send + 'static,
    note: impl Fn(&str) + Clone + Send + 'static,
) -> ExitCode {
    // The files come first, so that a mistyped name costs no download and no wait.
    let mut job = read_job(args, &note);
    if job.documents.is_empty() {
        return ExitCode::FAILURE;
    }
    let printer = Printer::new(stdout, note.clone(), args, &job);
    if let Err(error) = summarize(&mut job, load_model, printer).await {
        note(&format!("error: {error:#}"));
        return ExitCode::FAILURE;
    }

    for failure in &job.failures {
        note(&format!("error: {failure}"));
    }
    let failed = job.unreadable + job.failures.len();
    if failed == 0 {
        return ExitCode::SUCCESS;
    }
    if args.names_several_files() {
        let done = job.documents.len() - job.failures.len();
        note(&format!("{done} summarised, {failed} failed"));
    }
    ExitCode::FAILURE
}

fn read_job(args: &Args, note: &impl Fn(&str)) -> Job {
    let mut job = Job::default();
    files::read_all(&args.paths, |found| match found {
        files::Found::Text { path, text } => job.documents.push(Document::new(
            path.display().to_string(),
            text,
            args.max_words.into(),
            args.rounds.into(),
        )),
        files::Found::FolderLink(path) => {
            note(&format!(
                "Skipping {}: it links to a folder",
                path.display()
            ));
        }
        files::Found::Problem(problem) => {
            job.unreadable += 1;
            note(&format!("error: {problem}"));
        }
    });
    job
}

async fn summarize(
    job: &mut Job,
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone, model::Error>>,
    mut printer: Printer<impl Write + Send + 'static, impl Fn(&str) + Send + 'static>,
) -> anyhow::Result<()> {
    let (report_write_error, mut write_errors) = mpsc::unbounded_channel();
    let mut write_error = None;
    let result = summary_flow(load_model.await?)
        .run(job)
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
    Ok(result?)
}
