//! Everything around the flow: its inputs, its observer and the exit code.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pocketflow::prelude::*;
use pocketflow_examples::model::{self, Chat};
use pocketflow_examples::text::files::{self, Found};

use crate::cli::Args;
use crate::each_file::EachFile;
use crate::job::{Document, Job};
use crate::output::{Printer, Screen};
use crate::resume::Store;
use crate::split::Splitter;
use crate::summary_flow;

/// `note` takes the lines that are meant for standard error.
pub async fn run(
    args: &Args,
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone + 'static, model::Error>>,
    stdout: impl Write + Send + 'static,
    note: impl Fn(&str) + Clone + Send + 'static,
) -> ExitCode {
    let all_done = summarize(args, load_model, Box::new(stdout), note.clone()).await;
    match all_done.inspect_err(|error| note(&format!("error: {error:#}"))) {
        Ok(true) => ExitCode::SUCCESS,
        _ => ExitCode::FAILURE,
    }
}

/// Gives whether every file got a summary.
async fn summarize(
    args: &Args,
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone + 'static, model::Error>>,
    stdout: Box<dyn Write + Send>,
    note: impl Fn(&str) + Clone + Send + 'static,
) -> anyhow::Result<bool> {
    // The files come first, so that a mistyped name costs no download and no wait.
    let open = |path| Store::open(path, &args.model);
    let store = args.resume.as_deref().map(open).transpose()?;
    let store_files = store.as_ref().map_or(&[][..], |store| &store.files);
    let mut job = read_job(args, store_files, &note);
    if job.documents.is_empty() {
        return Ok(false);
    }
    let flow = summary_flow(load_model.await?);
    let screen = Screen::new(Printer::new(stdout, Box::new(note.clone()), args, &job));
    let result = match store {
        Some(store) => store.summarize(flow, &mut job, &screen).await,
        None => EachFile(flow)
            .run(&mut job)
            .observe(screen.observer())
            .cancel_on(screen.broken())
            .await
            .map_err(Into::into),
    };
    screen.check()?;
    result?;

    for failure in &job.failures {
        note(&format!("error: {failure}"));
    }
    let failed = job.unreadable + job.failures.len();
    if failed > 0 && args.names_several_files() {
        let done = job.documents.len() - job.failures.len();
        note(&format!("{done} summarised, {failed} failed"));
    }
    Ok(failed == 0)
}

fn read_job(args: &Args, store_files: &[PathBuf], note: &impl Fn(&str)) -> Job {
    let mut job = Job::default();
    let skip = |path: &Path, why| note(&format!("Skipping {}: {why}", path.display()));
    let mut fail = |problem: String| {
        job.unreadable += 1;
        note(&format!("error: {problem}"));
    };
    files::read_all(&args.paths, store_files, |found| match found {
        Found::Text { path, text } => job.documents.push(Document::new(
            path.display().to_string(),
            text,
            args.max_words.into(),
            args.rounds.into(),
        )),
        Found::FolderLink(path) => skip(path, "it links to a folder"),
        Found::Excluded(path) => skip(path, "it belongs to --resume"),
        Found::EmptyFolder(path) => fail(format!(
            "the folder {} has no files to summarise (hidden ones are skipped)",
            path.display()
        )),
        Found::Problem(problem) => fail(problem.to_string()),
    });
    job
}
