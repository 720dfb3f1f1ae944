//! What a node's functions may return, and how their errors become the run's.

use std::convert::Infallible;

use crate::base::{Action, Cause, Error, ErrorKind, Phase};
use crate::runtime::{Scope, closing};

/// What `post` may return.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an action",
    label = "expected `()`, an enum with `#[derive(Action)]`, or a `Result` of one",
    note = "with `#[derive(Action)] enum Verdict {{ Retry }}`, returning `Verdict::Retry` takes the edge \"retry\""
)]
pub trait PostResult {
    type Action: Action;
    type Error;

    fn into_result(self) -> Result<Self::Action, Self::Error>;
}

#[diagnostic::do_not_recommend]
impl<A: Action> PostResult for A {
    type Action = A;
    type Error = Infallible;

    #[inline]
    fn into_result(self) -> Result<A, Infallible> {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl<A: Action, E> PostResult for Result<A, E> {
    type Action = A;
    type Error = E;

    #[inline]
    fn into_result(self) -> Self {
        self
    }
}

/// A way to keep a user's error of type `E`. `check::cause` picks one.
#[diagnostic::on_unimplemented(
    message = "`{E}` cannot be a node's error",
    label = "the error of this `Result`",
    note = "use a type that implements `std::error::Error` and is `Send + Sync + 'static`, a `String` or an `anyhow::Error`"
)]
pub trait IntoCause<E> {
    fn into_cause(error: E) -> Cause;
}

/// The error for a function that is tried only once, and has failed.
#[cold]
pub fn failed(scope: &Scope<'_>, phase: Phase, cause: Cause) -> Error {
    overriding_error(scope).unwrap_or_else(|| {
        let what = format_args!("failed in {phase}");
        let error = scope.place.error(ErrorKind::Failed, what);
        error.caused_by(cause).after(1)
    })
}

/// What to report in place of a failure at `scope`, if the run is stopping for a reason of its own.
/// That reason may be the failure's cause, so no retry, `fallback` or `keep_going` gets to see it.
#[cold]
pub(crate) fn overriding_error(scope: &Scope<'_>) -> Option<Error> {
    if let Err(out_of_steps) = scope.check_step_limit() {
        return Some(out_of_steps);
    }
    if scope.is_closing() {
        return Some(Error::waiting());
    }
    let is_stored = scope.monitor?.journal().is_some();
    (is_stored && closing::is_runtime_shutting_down()).then(closing::shutdown_error)
}
