//! Shares the printer with the runs' observers, and stops the work once output fails.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use anyhow::bail;
use pocketflow::Event;
use tokio::sync::SetOnce;

use crate::output::Printer;

pub struct Screen<W, N> {
    printer: Arc<Mutex<Printer<W, N>>>,
    error: Arc<SetOnce<io::Error>>,
}

impl<W: Write, N: Fn(&str)> Screen<W, N> {
    pub fn new(printer: Printer<W, N>) -> Self {
        Self {
            printer: Arc::new(Mutex::new(printer)),
            error: Arc::default(),
        }
    }

    pub fn show(&self, print: impl FnOnce(&mut Printer<W, N>) -> io::Result<()>) {
        if let Err(error) = print(&mut self.printer.lock().unwrap()) {
            // Errors after the first are of no interest.
            let _ = self.error.set(error);
        }
    }

    pub fn observer(&self) -> impl FnMut(&Event) + use<W, N> {
        let screen = Self {
            printer: self.printer.clone(),
            error: self.error.clone(),
        };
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
