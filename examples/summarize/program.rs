//! Everything around the flow: its inputs, its observer and the exit code.

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use pocketflow::prelude::*;
use pocketflow_examples::model::{self, Chat};
use pocketflow_examples::text::files;

use crate::cli::Args;
use crate::each_file::EachFile;
use crate::job::{Document, Job};
use crate::output::Printer;
use crate::resume::Store;
use crate::screen::Screen;
use crate::split::Splitter;
use crate::summary_flow;

/// `note` takes the lines that are meant for standard error.
pub async fn run(
    args: &Args,
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone + 'static, model::Error>>,
    stdout: impl Write + Send + 'static,
    note: impl Fn(&str) + Clone + Send + 'static,
) -> ExitCode {
    // The files come first, so that a mistyped name costs no download and no wait.
    let open = |path| Store::open(path, &args.model);
    let store = match args.resume.as_deref().map(open).transpose() {
        Ok(store) => store,
        Err(error) => {
            note(&format!("error: {error}"));
            return ExitCode::FAILURE;
        }
    };
    let mut job = read_job(
        args,
        store.as_ref().map_or(&[], |store| &store.files),
        &note,
    );
    if job.documents.is_empty() {
        return ExitCode::FAILURE;
    }
    let printer = Printer::new(stdout, note.clone(), args, &job);
    if let Err(error) = summarize(&mut job, store, load_model, printer).await {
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

fn read_job(args: &Args, store_files: &[PathBuf], note: &impl Fn(&str)) -> Job {
    let mut job = Job::default();
    files::read_all(&args.paths, store_files, |found| match found {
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
        files::Found::Excluded(path) => {
            note(&format!(
                "Skipping {}: it belongs to --resume",
                path.display()
            ));
        }
        files::Found::EmptyFolder(path) => {
            job.unreadable += 1;
            note(&format!(
                "error: the folder {} has no files to summarise (hidden ones are skipped)",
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
    store: Option<Store>,
    load_model: impl Future<Output = Result<impl Chat + Splitter + Clone + 'static, model::Error>>,
    printer: Printer<impl Write + Send + 'static, impl Fn(&str) + Send + 'static>,
) -> anyhow::Result<()> {
    let flow = summary_flow(load_model.await?);
    let screen = Screen::new(printer);
    let result = match store {
        Some(store) => store.summarize(flow, job, &screen).await,
        None => EachFile(flow)
            .run(job)
            .observe(screen.observer())
            .cancel_on(screen.broken())
            .await
            .map_err(Into::into),
    };
    screen.check()?;
    result
}
