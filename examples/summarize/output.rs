//! Shows a run's events: drafts on standard output, and notes on standard error.

use std::io::{self, Write};
use std::mem;

use pocketflow::{Event, EventKind};
use serde::Deserialize;

use crate::job::Update;

pub struct Printer<W> {
    stdout: W,
    final_only: bool,
    line_is_open: bool,
}

impl<W: Write> Printer<W> {
    pub fn new(stdout: W, final_only: bool) -> Self {
        Self {
            stdout,
            final_only,
            line_is_open: false,
        }
    }

    pub fn print(&mut self, event: &Event) -> io::Result<()> {
        match event.kind() {
            EventKind::Output { value, .. } => self.print_update(Update::deserialize(value)?)?,
            // Any other event means that no draft is being written.
            _ if mem::take(&mut self.line_is_open) => writeln!(self.stdout)?,
            _ => {}
        }
        self.stdout.flush()
    }

    fn print_update(&mut self, update: Update) -> io::Result<()> {
        match update {
            Update::Piece(piece) if !self.final_only => {
                self.line_is_open = !piece.ends_with('\n');
                write!(self.stdout, "{piece}")
            }
            Update::Accepted { summary } if self.final_only => writeln!(self.stdout, "{summary}"),
            Update::Rejected {
                round,
                max_rounds,
                reason,
            } => {
                eprintln!("Rejected draft {round} of {max_rounds}: {reason}");
                Ok(())
            }
            Update::Piece(_) | Update::Accepted { .. } => Ok(()),
        }
    }
}
