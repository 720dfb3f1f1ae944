//! Reads standard input on a thread of its own, since a read that waits would keep tokio from ending.

use std::io::{self, BufRead, IsTerminal};
use std::thread;

use anyhow::{anyhow, bail};
use pocketflow_examples::terminal::note;
use tokio::sync::{mpsc, oneshot};

/// The lines, and the error that ended them early, if one did.
pub fn lines() -> (mpsc::Receiver<String>, oneshot::Receiver<anyhow::Error>) {
    let (sender, lines) = mpsc::channel(1);
    let (fail, error) = oneshot::channel();
    thread::spawn(move || {
        if let Err(error) = forward(&sender) {
            let _ = fail.send(error);
        }
    });
    (lines, error)
}

fn forward(sender: &mpsc::Sender<String>) -> anyhow::Result<()> {
    let typed = io::stdin().is_terminal();
    for (index, bytes) in io::stdin().lock().split(b'\n').enumerate() {
        let bytes = bytes.map_err(|error| anyhow!("cannot read standard input: {error}"))?;
        // Zeros are the sign of UTF-16 without a byte-order mark.
        match String::from_utf8(bytes)
            .ok()
            .filter(|text| !text.contains('\0'))
        {
            Some(text) => {
                let text = text.replace(['\u{feff}', '\u{1a}'], "");
                for line in text.split_terminator('\r') {
                    sender.blocking_send(line.to_owned())?;
                }
                if text.is_empty() {
                    sender.blocking_send(text)?;
                }
            }
            None if typed => {
                note("that line is not UTF-8 text; type it again");
                sender.blocking_send(String::new())?;
            }
            None => bail!(
                "line {} of standard input is not UTF-8 text; save it as UTF-8",
                index + 1
            ),
        }
    }
    Ok(())
}
