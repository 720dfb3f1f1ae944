//! The user's side of the program.

use std::io::{self, Write};
use std::sync::Arc;
use std::thread;

pub trait Console: Send + Sync {
    fn show(&self, text: &str) -> io::Result<()>;
    /// Blocks for a line, which lacks its line feed at the end of input.
    fn read_line(&self) -> io::Result<String>;
}

/// Standard error and standard input. Standard output is kept for the report.
pub struct Terminal;

impl Console for Terminal {
    fn show(&self, text: &str) -> io::Result<()> {
        io::stderr().write_all(text.as_bytes())
    }

    fn read_line(&self) -> io::Result<String> {
        let mut line = String::new();
        io::stdin().read_line(&mut line).map(|_| line)
    }
}

/// Reads on a thread that is not tokio's, or the program could not end until Enter is pressed.
pub async fn next_line(console: Arc<dyn Console>) -> anyhow::Result<String> {
    let (sender, line) = tokio::sync::oneshot::channel();
    thread::spawn(move || sender.send(console.read_line()));
    Ok(line.await??)
}
