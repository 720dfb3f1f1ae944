//! `record`: noting the input and the output of a call, and taking them from an earlier recording.
//!
//! For each input, `#[node]` asks [`recall_call`] for a result. If there is none, it makes the call.
//! Either way it then gives the result to [`record_call`]. A wait does the same with its answer.

use std::borrow::Cow;
use std::error::Error as StdError;

use serde_json::Value;

use crate::base::encoding::{Codec, Shown};
use crate::base::{Error, ErrorKind};
use crate::record::Failure;
use crate::record::recording::{Call, Draft, Ended, Json};
use crate::runtime::{Mode, Playback, Scope};

/// Notes the call's input. Gives its result instead of the node, if the run has a recording to use.
#[inline]
pub fn recall_call<Out>(
    input: &dyn Shown,
    codec: &Codec<Out>,
    scope: &Scope<'_>,
) -> Option<Result<Out, Error>> {
    let monitor = scope.monitor?;
    if monitor.recorder().is_none() && monitor.playback().is_none() {
        return None;
    }
    let input = input.to_sorted_text().map(Json::from);
    scope.record(|recorder, path| match &input {
        Ok(input) => recorder.begin_call(path, input.clone()),
        Err(cause) => recorder.fail(path, || format!("its input cannot be recorded: {cause}")),
    });
    let playback = monitor.playback()?;
    let recalled = recall(playback, input, codec, scope);
    match playback.mode {
        Mode::Reuse => recalled.ok(),
        Mode::Replay => Some(recalled.flatten()),
    }
}

/// The outer error says why the recording has no result.
fn recall<Out>(
    playback: &Playback,
    input: Result<Json, String>,
    codec: &Codec<Out>,
    scope: &Scope<'_>,
) -> Result<Result<Out, Error>, Error> {
    scope.check_may_try()?;
    let lacks = |cause: String| not_recorded(playback, cause, scope);
    let input = input.map_err(|cause| lacks(format!("its input cannot be recorded: {cause}")))?;
    let (call, output) = take(playback, &input, scope)?;
    if let Ended::Failed(failure) = &call.ended {
        return Ok(Err(failure.clone().into_error()));
    }
    let output = (codec.decode)(output.map_or(&[], |output| output.as_bytes()));
    output.map(Ok).map_err(|cause| {
        lacks(format!(
            "the recorded output does not fit its type: {cause}"
        ))
    })
}

/// Uses up a recorded call. A replay spends what that did.
fn take<'a>(
    playback: &'a Playback,
    input: &Json,
    scope: &Scope<'_>,
) -> Result<(&'a Call, Option<&'a Json>), Error> {
    let path = scope.place.path();
    let taken = playback.take(path.as_str(), scope.place.visits(), input);
    let (call, output) = taken.map_err(|lack| not_recorded(playback, lack, scope))?;
    if let Some(monitor) = scope.monitor.filter(|_| playback.mode == Mode::Replay) {
        call.spent
            .iter()
            .for_each(|(name, amount)| monitor.spend(&path, name, *amount));
    }
    Ok((call, output))
}

fn not_recorded(
    playback: &Playback,
    cause: impl Into<Box<dyn StdError + Send + Sync>>,
    scope: &Scope<'_>,
) -> Error {
    let error = scope
        .place
        .error(ErrorKind::NotRecorded, "is not in the recording");
    // In the recorded run, a failure beside this call may have dropped it.
    error
        .because(cause)
        .provisional(playback.may_have_dropped(scope.place.path().as_str()))
}

/// Notes how a call ended, unless that was for a reason of the run's own.
#[inline]
pub fn record_call<Out>(result: &Result<Out, Error>, codec: &Codec<Out>, scope: &Scope<'_>) {
    scope.record(|recorder, path| match result {
        Ok(output) => match (codec.encode)(output) {
            Ok(json) => recorder.end_call(path, Ended::Returned, Some(one_line(&json))),
            Err(cause) => recorder.fail(path, || format!("its output cannot be recorded: {cause}")),
        },
        Err(error) if error.is_recoverable() || error.kind() == ErrorKind::Stopped => {
            scope.record_failure(error);
            recorder.end_call(path, Ended::Failed(Failure::of(error)), None);
        }
        Err(_) => {}
    });
}

/// Only a `RawValue` can put line ends in JSON, and only between its tokens.
fn one_line(json: &[u8]) -> Json {
    // The strict check is many times as fast as the lossy one, and JSON passes it.
    let text = str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Cow::from);
    match json.contains(&b'\n') || json.contains(&b'\r') {
        true => text.replace(['\n', '\r'], " ").into(),
        false => text.into(),
    }
}

/// Notes what a gate has `asked`, which for a sleep is nothing. In a replay, gives how its wait ended.
pub(super) fn recall_wait(
    asked: Option<&Value>,
    scope: &Scope<'_>,
) -> Option<Result<Option<String>, Error>> {
    let input = || asked.cloned().map(Draft::input_text);
    scope.record(|recorder, path| {
        input()
            .into_iter()
            .for_each(|input| recorder.begin_call(path, input))
    });
    let playback = scope
        .monitor?
        .playback()
        .filter(|playback| playback.mode == Mode::Replay)?;
    let Some(input) = input() else {
        return Some(Ok(None));
    };
    Some(take(playback, &input, scope).map(|(_, answer)| answer.map(|answer| answer.to_string())))
}

pub(super) fn record_wait(answer: Option<&str>, scope: &Scope<'_>) {
    let output = || answer.map(|answer| one_line(answer.as_bytes()));
    scope.record(|recorder, path| recorder.end_call(path, Ended::Waited, output()));
}
