//! What the patterns' tests share.

use std::fs;

use pocketflow_examples::{llm, model, tools::Folder};
use tempfile::TempDir;

use crate::patterns::scripted::Scripted;

/// A folder that holds `costs.txt`. It lasts as long as the `TempDir`.
pub fn costs() -> (TempDir, Folder) {
    let dir = TempDir::new().unwrap();
    fs::write(dir.path().join("costs.txt"), "Roof: 90\nStairs: 150\n").unwrap();
    let folder = Folder::open(dir.path()).unwrap();
    (dir, folder)
}

/// All the messages of the request `number`, from 0.
pub fn prompt(model: &Scripted, number: usize) -> String {
    let messages = model.requests().swap_remove(number).messages;
    messages
        .into_iter()
        .map(|message| message.text + "\n")
        .collect()
}

/// Checks that the request `number`, from 0, told the model `text`.
#[track_caller]
pub fn assert_told(model: &Scripted, number: usize, text: &str) {
    let prompt = prompt(model, number);
    assert!(prompt.contains(text), "{text:?} is not in:\n{prompt}");
}

/// An error that is not tried again.
pub fn out_of_memory() -> llm::Error {
    model::Error::Compute("out of memory".into()).into()
}
