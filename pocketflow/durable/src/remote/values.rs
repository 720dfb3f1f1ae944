//! Builds the library's public types, whose constructors are private, from what the engine stored.

use pocketflow_core::base::{Error, ErrorKind, Key, NodePath};
use serde::Serialize;

use crate::saved::{Gate, Outcome, Status, Waits};

pub fn error(kind: ErrorKind, message: String, path: &str, attempts: u32) -> Error {
    Error::of(kind, message).at(path).after(attempts)
}

/// An answer as JSON text.
pub fn answer(value: &impl Serialize) -> Result<String, Error> {
    pocketflow_json::to_json(value).map_err(|cause| {
        Error::of(ErrorKind::BadAnswer, "the answer cannot be saved").because(cause)
    })
}

/// The value of the signal `name` as JSON text.
pub fn signal(name: &str, value: &impl Serialize) -> Result<String, Error> {
    pocketflow_json::to_json(value).map_err(|cause| {
        let summary = format!("the signal {name:?} cannot be saved");
        Error::of(ErrorKind::BadAnswer, summary).because(cause)
    })
}

/// A digest of the `once` key of a signal, which takes the same room however long that key is.
pub fn once_digest(run: Key, name: &str, once: &str) -> Key {
    run.derive(name.as_bytes(), 0).derive(once.as_bytes(), 0)
}

pub fn finished<S, A>(state: S, action: A) -> Outcome<S, A> {
    Outcome::Finished { state, action }
}

pub fn paused<S, A>(state: S, gates: Vec<Gate>) -> Outcome<S, A> {
    Waits::at(gates).into_outcome(state)
}

pub fn paused_status(gates: Vec<Gate>) -> Status {
    Waits::at(gates).into_status()
}

pub fn failed_status(message: String) -> Status {
    Status::Failed { message }
}

/// The index of each item on a stored path, outermost first.
pub fn item_indices(path: &str) -> Vec<usize> {
    NodePath::from_stored(path).items().collect()
}
