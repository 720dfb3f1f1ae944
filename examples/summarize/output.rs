//! Shows a run's events: drafts on standard output, and notes and progress on standard error.

use std::io::{self, Write};
use std::mem;

use pocketflow::{Event, EventKind};
use serde::Deserialize;

use crate::cli::Args;
use crate::job::{Job, Update};
use crate::progress::Progress;

pub struct Printer<W, N> {
    stdout: W,
    note: N,
    progress: Progress,
    final_only: bool,
    headings: bool,
    names: Vec<String>,
    /// The file that is being summarised, and the last one that got a heading.
    current: Option<usize>,
    headed: Option<usize>,
    line_is_open: bool,
}

impl<W: Write, N: Fn(&str)> Printer<W, N> {
    pub fn new(stdout: W, note: N, args: &Args, job: &Job) -> Self {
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
        }
    }

    pub fn print(&mut self, event: &Event) -> io::Result<()> {
        if let Some(file) = file_index(event)
            && self.current.replace(file) != Some(file)
        {
            self.progress.hide()?;
            (self.note)(&format!("Summarising {}", self.names[file]));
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
                self.line_is_open = !piece.ends_with('\n');
                self.write(&piece)
            }
            Update::Accepted { summary } if self.final_only => self.write(&format!("{summary}\n")),
            Update::Rejected {
                round,
                max_rounds,
                reason,
            } => {
                self.progress.hide()?;
                (self.note)(&format!("Rejected draft {round} of {max_rounds}: {reason}"));
                Ok(())
            }
            Update::Piece(_) | Update::Accepted { .. } => Ok(()),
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
    let (_, rest) = event.path().split_once('[')?;
    rest.split_once(']')?.0.parse().ok()
}
