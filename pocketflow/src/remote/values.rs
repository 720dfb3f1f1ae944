//! Builds the library's public types, whose constructors are private, from what the engine stored.

use serde::Serialize;
use serde_json::Value;

use crate::base::{Error, ErrorKind, NodePath, Question, encoding};
use crate::record::{Outcome, Status, Waits};

pub fn error(kind: ErrorKind, message: String, path: &str, attempts: u32) -> Error {
    Error::of(kind, message).at(path).after(attempts)
}

/// An answer as JSON text.
pub fn answer(value: &impl Serialize) -> Result<String, Error> {
    encoding::to_json(value).map_err(|cause| {
        Error::of(ErrorKind::BadAnswer, "the answer cannot be saved").because(cause)
    })
}

pub fn question(id: String, path: String, value: Value) -> Question {
    Question { id, path, value }
}

pub fn finished<S, A>(state: S, action: A) -> Outcome<S, A> {
    Outcome::Finished { state, action }
}

pub fn paused<S, A>(state: S, mut questions: Vec<Question>) -> Outcome<S, A> {
    questions.sort_by_cached_key(item_indices);
    waits(questions).into_outcome(state)
}

pub fn paused_status(mut questions: Vec<Question>) -> Status {
    questions.sort_by_cached_key(item_indices);
    waits(questions).into_status()
}

fn waits(questions: Vec<Question>) -> Waits {
    Waits {
        questions,
        ..Waits::default()
    }
}

pub fn failed_status(message: String) -> Status {
    Status::Failed { message }
}

fn item_indices(question: &Question) -> Vec<usize> {
    NodePath::from_stored(&question.path).items().collect()
}
