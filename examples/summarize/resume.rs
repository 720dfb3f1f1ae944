//! `--resume`: a durable run for each file, named after all that its summary depends on.
//!
//! A changed text or option gives another name, so a stale summary is never found. One run over
//! the whole folder could not take in the files that have changed since it began.

use std::path::{Path, PathBuf};

use anyhow::bail;
use pocketflow::prelude::*;
use pocketflow::{ErrorKind, Status};
use sha2::{Digest, Sha256};

use crate::job::{Document, Job, Outcome};
use crate::output::Screen;

pub struct Store {
    sqlite: pocketflow::Store,
    model: String,
    /// The store and what is kept beside it, which may lie in a folder that is being summarised.
    pub files: Vec<PathBuf>,
}

impl Store {
    pub fn open(path: &Path, model: &str) -> anyhow::Result<Self> {
        let sqlite = pocketflow::Store::open(path)?;
        let path = path.canonicalize()?;
        let files = ["", "-wal", "-shm", "-drivers"].map(|suffix| {
            let mut name = path.clone().into_os_string();
            name.push(suffix);
            name.into()
        });
        // One relative path can mean several folders, and one folder has many paths.
        let folder = Path::new(model).canonicalize();
        Ok(Self {
            sqlite,
            model: folder.map_or_else(|_| model.to_owned(), |path| path.display().to_string()),
            files: files.into(),
        })
    }

    pub async fn summarize(
        self,
        flow: impl Node<Document, Outcome> + 'static,
        job: &mut Job,
        screen: &Screen,
    ) -> anyhow::Result<()> {
        // Another model, or another release's prompts, would write other summaries.
        let name = format!("summarize {} {}", env!("CARGO_PKG_VERSION"), self.model);
        let runs = flow.durable(self.sqlite, &name);
        for (file, document) in job.documents.iter().enumerate() {
            let id = run_id(document);
            let doing = match runs.status(&id).await {
                Ok(Status::Finished) => "Already done:",
                Ok(_) => "Resuming",
                Err(error) if error.kind() == ErrorKind::NotFound => "Summarising",
                Err(error) => bail!("{error}"),
            };
            screen.show(|printer| printer.begin(file, doing));
            let run = runs.start(&id, document.clone()).or_resume();
            let run = run.observe(screen.observer()).cancel_on(screen.broken());
            let outcome = match run.await {
                Ok(pocketflow::Outcome::Finished { state, action, .. }) => {
                    if let Outcome::Summarized = action {
                        screen.show(|printer| printer.show_summary(&state.draft.text));
                    }
                    Ok(action)
                }
                Ok(pocketflow::Outcome::Paused { .. }) => unreachable!("the flow has no gate"),
                Err(error) if error.kind() == ErrorKind::Busy => {
                    bail!(
                        "another process is summarising {} with this --resume file",
                        document.name
                    )
                }
                Err(error) => Err(error),
            };
            screen.check()?;
            job.failures.extend(document.failure(outcome));
        }
        Ok(())
    }
}

/// The file's name is left out, so that a file that has moved keeps its summary.
fn run_id(document: &Document) -> String {
    let digest = Sha256::digest(document.parts.concat());
    let text: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    format!(
        "{text} {} words {} rounds",
        document.max_words, document.max_rounds
    )
}
