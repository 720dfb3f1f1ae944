//! A stored run's state, action and answers, with an error for each that cannot be read or saved.

use std::fmt::Display;

use pocketflow_core::base::{Action, Error, ErrorKind, NodePath, decode_action};
use pocketflow_json::Codec;

pub(crate) fn unreadable_answer(path: &NodePath, cause: String) -> Error {
    Error::of(
        ErrorKind::BadAnswer,
        format!("`{path}` cannot read the answer"),
    )
    .at(path)
    .because(cause)
}

/// Encodes the state that `run` starts with.
pub fn encode_state<S>(codec: &Codec<S>, state: &S, run: &impl Display) -> Result<Vec<u8>, Error> {
    (codec.encode)(state).map_err(|cause| {
        Error::of(
            ErrorKind::Store,
            format!("the state of {run} cannot be saved"),
        )
        .because(cause)
    })
}

/// For showing a state. It may drop fields that another build has saved.
pub fn decode_state<S>(codec: &Codec<S>, bytes: &[u8], run: &impl Display) -> Result<S, Error> {
    (codec.decode)(bytes).map_err(|cause| misfit(run, cause))
}

/// For a state that may be saved again.
pub fn read_state_whole<S>(codec: &Codec<S>, bytes: &[u8], run: &impl Display) -> Result<S, Error> {
    (codec.read_whole)(bytes).map_err(|cause| misfit(run, cause))
}

fn misfit(run: &impl Display, cause: String) -> Error {
    let summary = format!("the stored state of {run} does not fit its type");
    Error::of(ErrorKind::Incompatible, summary).because(cause)
}

/// The action that a stored run ended with.
pub fn action<A: Action>(label: &str, data: Option<&str>) -> Result<A, Error> {
    decode_action(label, data).map_err(|cause| {
        let but = match A::LABELS.contains(&label) {
            true => format!("this flow cannot read its data: {cause}"),
            false => "this flow has no such action".to_owned(),
        };
        let summary = format!("the stored run ended with {label:?}, but {but}");
        Error::of(ErrorKind::Incompatible, summary)
    })
}
