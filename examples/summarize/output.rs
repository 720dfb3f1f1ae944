//! Shows a run's events: drafts on standard output, and notes and progress on standard error.

use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Mutex};

use anyhow::bail;
use pocketflow::{Event, EventKind};
use serde::Deserialize;
use tokio::sync::SetOnce;

use crate::cli::Args;
use crate::job::{Job, Update};
use crate::progress::Progress;

/// Shares the printer with the runs' observers, and stops the work once output fails.
#[derive(Clone)]
pub struct Screen {
    printer: Arc<Mutex<Printer>>,
    error: Arc<SetOnce<io::Error>>,
}

impl Screen {
    pub fn new(printer: Printer) -> Self {
        Self {
            printer: Arc::new(Mutex::new(printer)),
            error: Arc::default(),
        }
    }

    pub fn show(&self, print: impl FnOnce(&mut Printer) -> io::Result<()>) {
        if let Err(error) = print(&mut self.printer.lock().unwrap()) {
            // Errors after the first are of no interest.
            let _ = self.error.set(error);
        }
    }

    pub fn observer(&self) -> impl FnMut(&Event) + use<> {
        let screen = self.clone();
        move |event| screen.show(|printer| printer.print(event))
    }

    /// Finishes once a write has failed.
    pub fn broken(&self) -> impl Future + Send {
        self.error.wait()
    }

    pub fn check(&self) -> anyhow::Result<()> {
        match self.error.get() {
            Some(error) => bail!("cannot write to standard output: {error}"),
            None => Ok(()),
        }
    }
}

pub struct Printer {
    stdout: Box<dyn Write + Send>,
    note: Box<dyn Fn(&str) + Send>,
    progress: Progress,
    final_only: bool,
    headings: bool,
    names: Vec<String>,
    /// The file that is being summarised, and the last one that got a heading.
    current: Option<usize>,
    headed: Option<usize>,
    line_is_open: bool,
    /// Whether the file's latest draft has been printed. An earlier process may have written it.
    draft_is_shown: bool,
}

impl Printer {
    pub fn new(
        stdout: Box<dyn Write + Send>,
        note: Box<dyn Fn(&str) + Send>,
        args: &Args,
        job: &Job,
    ) -> Self {
        Self {
            stdout,
            note,
            progress: Progress::default(),
            final_only: args.final_only,
            headings: args.names_several_files(),
            names: job.documents.iter().map(|file| file.name.clone()).collect(),
            current: None,
            headed: None,
            line_is_open: false,
            draft_is_shown: false,
        }
    }

    /// Says which file the following events are about, and what is being done with it.
    pub fn begin(&mut self, file: usize, doing: &str) -> io::Result<()> {
        self.current = Some(file);
        self.draft_is_shown = false;
        self.progress.count_files(file, self.names.len());
        self.progress.hide()?;
        (self.note)(&format!("{doing} {}", self.names[file]));
        Ok(())
    }

    /// Prints the current file's summary, unless it has just been printed.
    pub fn show_summary(&mut self, summary: &str) -> io::Result<()> {
        if mem::replace(&mut self.draft_is_shown, true) {
            return Ok(());
        }
        self.write(&format!("{summary}\n"))
    }

    fn print(&mut self, event: &Event) -> io::Result<()> {
        if let Some(file) = file_index(event)
            && self.current != Some(file)
        {
            self.begin(file, "Summarising")?;
        }
        if let EventKind::Output { value, .. } = event.kind() {
            return self.print_update(Update::deserialize(value)?);
        }
        // Any other event means that no draft is being written.
        if mem::take(&mut self.line_is_open) {
            self.write("\n")?;
        }
        self.progress.update(event);
        Ok(())
    }

    fn print_update(&mut self, update: Update) -> io::Result<()> {
        match update {
            Update::Piece(piece) if !self.final_only => {
                self.draft_is_shown = true;
                self.line_is_open = !piece.ends_with('\n');
                self.write(&piece)
            }
            Update::Accepted { summary } => self.show_summary(&summary),
            Update::Rejected {
                round,
                max_rounds,
                reason,
            } => {
                self.draft_is_shown = false;
                self.progress.hide()?;
                (self.note)(&format!("Rejected draft {round} of {max_rounds}: {reason}"));
                Ok(())
            }
            Update::Piece(_) => Ok(()),
        }
    }

    /// A heading waits for its file's first text, so that none stands over nothing.
    fn write(&mut self, text: &str) -> io::Result<()> {
        self.progress.hide()?;
        if let Some(file) = self.current
            && self.headings
            && self.headed != self.current
        {
            let gap = self.headed.replace(file).map_or("", |_| "\n");
            writeln!(self.stdout, "{gap}==> {} <==", self.names[file])?;
        }
        self.stdout.write_all(text.as_bytes())?;
        self.stdout.flush()
    }
}

/// The 2 of `EachFile[2]/condense[7]`.
fn file_index(event: &Event) -> Option<usize> {
    let rest = event.path().strip_prefix("EachFile[")?;
    rest.split_once(']')?.0.parse().ok()
}
