//! `record`: showing a call's input and output to the run's hooks, which may know its result.
//!
//! For each input, `#[node]` asks [`recall_call`] for a result. If there is none, it makes the call.
//! Either way it then gives the result to [`record_call`].

use std::cell::LazyCell;

use pocketflow_json::{Codec, Shown};

use crate::base::{ErrorKind, Halt, Json};
use crate::runtime::Scope;
use crate::runtime::hooks::Note;

#[inline]
pub fn recall_call<Out>(
    input: &dyn Shown,
    codec: &Codec<Out>,
    scope: &Scope<'_>,
) -> Option<Result<Out, Halt>> {
    let text = LazyCell::new(|| input.to_sorted_text().map(Json::from));
    let input = || (*text).clone();
    scope.note(Note::CallBegan(&input));
    if scope.must_fail(true) {
        return None;
    }
    let mut output = None;
    let mut read = |json: &[u8]| (codec.decode)(json).map(|read| output = Some(read));
    match scope.ask_hooks(|hooks| hooks.recall_call(&input, &mut read, scope))? {
        Ok(()) => output.map(Ok),
        Err(error) => Some(Err(error.into())),
    }
}

/// Notes how a call ended, unless that was for a reason of the run's own.
#[inline]
pub fn record_call<Out>(result: &Result<Out, Halt>, codec: &Codec<Out>, scope: &Scope<'_>) {
    match result {
        Ok(output) => scope.note(Note::CallReturned(&|| (codec.encode)(output))),
        Err(Halt::Failed(error))
            if error.is_recoverable() || error.kind() == ErrorKind::Stopped =>
        {
            scope.note_failure(error);
            scope.note(Note::CallFailed(error));
        }
        Err(_) => {}
    }
}
