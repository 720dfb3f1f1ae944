//! Gates: nodes that wait for an answer, a signal or a time in place of running `exec`.
//!
//! This is what `#[node]` calls. `waiting.rs` does the waiting, in the same way for all three.

use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::waiting::{Wanted, wait};
use crate::base::encoding::{Answer, Shown};
use crate::base::{Cause, Error, ErrorKind, Phase};
use crate::node::returns::{failed, overriding_error};
use crate::record::{Awaits, Due};
use crate::runtime::Scope;

/// An answer to the gate's input.
pub fn question<In: Shown>(input: &In, scope: &Scope<'_>) -> Result<Wanted, Error> {
    let asked = input.to_value().map_err(|cause| {
        let what = "cannot ask its question";
        scope.place.error(ErrorKind::Failed, what).because(cause)
    })?;
    Ok(Wanted::new(Awaits::Answer, asked))
}

pub fn signal(name: &str) -> Wanted {
    Wanted::new(Awaits::Signal(name.to_owned()), name.into())
}

/// Gets what is `wanted`, or leaves the run to wait for it.
pub fn receive<'a, T: Answer>(
    wanted: Wanted,
    scope: &'a Scope<'a>,
) -> BoxFuture<'a, Result<T, Error>> {
    Box::pin(async move {
        let value = decoded(wanted, scope).await?;
        Ok(value.expect("only a gate with a due time expires"))
    })
}

#[diagnostic::on_unimplemented(
    message = "with a `deadline`, `post` must take `Option<{Self}>`",
    label = "put this type in an `Option`; `None` means that the deadline has passed"
)]
pub trait Missable: Sized {
    type Value;

    fn of(value: Option<Self::Value>) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T> Missable for Option<T> {
    type Value = T;

    fn of(value: Self) -> Self {
        value
    }
}

/// As [`receive`], but gives `None` once the `deadline` has passed.
pub fn receive_within<'a, T: Missable<Value: Answer>>(
    wanted: Wanted,
    deadline: Duration,
    scope: &'a Scope<'a>,
) -> BoxFuture<'a, Result<T, Error>> {
    let wanted = wanted.until(Due::After(deadline));
    Box::pin(async move { decoded(wanted, scope).await.map(T::of) })
}

#[diagnostic::on_unimplemented(
    message = "the `prep` of a sleep must return a `Duration` or a `SystemTime`, not `{Self}`",
    label = "return how long to sleep, or until when"
)]
pub trait WakeTime {
    fn due(self) -> Due;
}

#[diagnostic::do_not_recommend]
impl WakeTime for Duration {
    fn due(self) -> Due {
        Due::After(self)
    }
}

#[diagnostic::do_not_recommend]
impl WakeTime for SystemTime {
    fn due(self) -> Due {
        Due::At(self)
    }
}

pub fn wake_time<T: WakeTime>(time: T) -> Due {
    time.due()
}

pub fn sleep<'a>(due: Due, scope: &'a Scope<'a>) -> BoxFuture<'a, Result<(), Error>> {
    let wanted = Wanted::new(Awaits::Time, Value::Null).until(due);
    Box::pin(async move { wait(wanted, scope).await.map(drop) })
}

async fn decoded<T: Answer>(wanted: Wanted, scope: &Scope<'_>) -> Result<Option<T>, Error> {
    let is_question = wanted.is_question();
    let json = wait(wanted, scope).await?;
    let decode = |json: String| T::from_json(&json);
    json.map(decode).transpose().map_err(|cause| {
        let (kind, what) = match is_question {
            true => (ErrorKind::BadAnswer, "cannot read the answer"),
            false if scope.progress.is_none() => (ErrorKind::BadAnswer, "cannot read the signal"),
            false => (ErrorKind::Failed, "cannot read the signal"),
        };
        throw_away_value(scope);
        scope.place.error(kind, what).because(cause)
    })
}

/// The error for a gate whose `post` has failed. Unless it was given an answer, which can be asked
/// for again, that is a failure like any other.
pub fn refused(cause: Cause, had_answer: bool, scope: &Scope<'_>) -> Error {
    if let Some(error) = overriding_error(scope) {
        return error;
    }
    throw_away_value(scope);
    if !had_answer {
        return failed(scope, Phase::Post, cause);
    }
    let what = "refused the answer in post";
    let error = scope.place.error(ErrorKind::BadAnswer, what);
    error.caused_by(cause).after(1)
}

/// Opens the gate again, if the run is stored and the gate has had an answer or a signal.
fn throw_away_value(scope: &Scope<'_>) {
    if let Some(gates) = scope.progress.map(|progress| &progress.journal().gates)
        && let Some(gate) = gates.stored(scope.key())
        && gate.answer.is_some()
    {
        match gate.is_question() {
            true => gates.wait_at(gate),
            false => gates.drop_signal(gate),
        }
    }
}
