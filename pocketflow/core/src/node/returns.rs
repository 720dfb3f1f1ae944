//! What a node's functions may return, and how their errors become the run's.

use std::convert::Infallible;

use crate::base::{Action, Cause, ErrorKind, Halt, Phase};
use crate::runtime::Scope;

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

/// How the work ends when a function that is tried only once has failed.
#[cold]
pub fn failed(scope: &Scope<'_>, phase: Phase, cause: Cause) -> Halt {
    scope.check_not_stopping().err().unwrap_or_else(|| {
        let what = format_args!("failed in {phase}");
        let error = scope.place.error(ErrorKind::Failed, what);
        error.caused_by(cause).after(1).into()
    })
}
