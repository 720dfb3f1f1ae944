//! Shows what the flow says: replies on standard output, the prompt and notes on standard error.

use std::io::{self, IsTerminal, Write};
use std::mem;
use std::sync::{Arc, Mutex};

use anyhow::bail;
use pocketflow::{Event, EventKind};
use pocketflow_examples::patterns::chat::Said;
use pocketflow_examples::terminal;
use serde::Deserialize;
use tokio::sync::SetOnce;

#[derive(Clone)]
pub struct Screen {
    /// What has been shown of the reply under way.
    reply: Arc<Mutex<String>>,
    error: Arc<SetOnce<anyhow::Error>>,
    prompts: bool,
}

impl Screen {
    pub fn new() -> Self {
        Self {
            reply: Arc::default(),
            error: Arc::default(),
            prompts: io::stdin().is_terminal(),
        }
    }

    pub fn observer(&self) -> impl FnMut(&Event) + use<> {
        let screen = self.clone();
        move |event| match event.kind() {
            EventKind::Output { value, .. } => {
                if let Ok(said) = Said::deserialize(value) {
                    screen.show(said);
                }
            }
            EventKind::Retrying { message, .. } => {
                screen.show(Said::Note(format!("starting the reply again: {message}")))
            }
            _ => {}
        }
    }

    /// Ends the line of the prompt or of the reply, and gives what was shown of the reply.
    pub fn end_line(&self) -> String {
        let seen = self.end_reply();
        if seen.is_empty() && self.prompts {
            let _ = writeln!(io::stderr());
        }
        seen
    }

    /// Finishes once a write has failed.
    pub fn broken(&self) -> impl Future + Send {
        self.error.wait()
    }

    pub fn check(&self) -> anyhow::Result<()> {
        match self.error.get() {
            Some(error) => bail!("{error}"),
            None => Ok(()),
        }
    }

    fn show(&self, said: Said) {
        match said {
            Said::Text(piece) => {
                self.print(&piece);
                self.reply.lock().unwrap().push_str(&piece);
            }
            Said::Note(note) => {
                self.end_reply();
                terminal::note(&note);
            }
            Said::Ready => {
                self.end_reply();
                if self.prompts {
                    let _ = write!(io::stderr(), "> ");
                }
            }
        }
    }

    fn end_reply(&self) -> String {
        let seen = mem::take(&mut *self.reply.lock().unwrap());
        if !seen.is_empty() {
            self.print("\n");
        }
        seen
    }

    fn print(&self, text: &str) {
        if let Err(error) = terminal::print(text) {
            // Errors after the first are of no interest.
            let _ = self.error.set(error);
        }
    }
}
