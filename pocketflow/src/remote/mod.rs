//! The seam for an engine that spreads a run over many workers. It may change in any release.
//!
//! The engine stores what `journal` describes, and hands out one step of one
//! track at a time. Routing, retries and fallbacks all happen here, in the same code as any run's.

mod advance;
mod share;

use serde::Serialize;
use serde_json::Value;

pub use self::advance::{Assignment, Observer, Remote, Report, remote};
pub(crate) use self::share::Share;
pub use self::share::{Item, Plan, Waypoint};
pub use crate::check::saved::Saved;
pub use crate::definition::{action, decode_state, encode_state};
pub use crate::journal::{Gate, Piece, Position, Stage};
pub use crate::key::Key;
use crate::outcome::item_indices;
use crate::{Error, ErrorKind, Outcome, Question, Status};

pub fn error(kind: ErrorKind, message: String, path: &str, attempts: u32) -> Error {
    Error::of(kind, message).at(path).after(attempts)
}

pub fn answer(value: &impl Serialize) -> Result<Value, Error> {
    crate::encoding::to_value(value).map_err(|cause| {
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
    Outcome::Paused { state, questions }
}

pub fn paused_status(mut questions: Vec<Question>) -> Status {
    questions.sort_by_cached_key(item_indices);
    Status::Paused { questions }
}

pub fn failed_status(message: String) -> Status {
    Status::Failed { message }
}
