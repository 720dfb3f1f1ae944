//! What a try waits for before it starts: its `permit`, and room in the run's budget.

use std::future::{Future, IntoFuture};

use super::try_error::{FORCED, TryError};
use crate::base::{Error, ErrorKind, Halt};
use crate::runtime::Scope;
use crate::runtime::hooks::Note;

/// Refuses a try once the budget is spent. The start of a step checks that too, so `#[node]` calls
/// this only where something may have been spent since.
#[inline]
pub fn may_try(scope: &Scope<'_>) -> Result<(), TryError> {
    scope.check_may_try()?;
    unless_forced(scope)
}

/// Refuses a try that a rehearsal makes fail.
#[inline]
pub fn unless_forced(scope: &Scope<'_>) -> Result<(), TryError> {
    match must_fail(scope) {
        false => Ok(()),
        true => Err(TryError::forced()),
    }
}

/// Whether a rehearsal makes this try fail.
#[inline]
pub fn must_fail(scope: &Scope<'_>) -> bool {
    scope.must_fail(true)
}

/// How a node's only try ends if it must fail. The error comes back in a register, as a `Halt` would not.
#[inline(always)]
pub fn forced_failure(scope: &Scope<'_>) -> Halt {
    Halt::Failed(forced_error(scope))
}

#[cold]
#[inline(never)]
fn forced_error(scope: &Scope<'_>) -> Error {
    let error = scope.place.error(ErrorKind::Failed, "failed in exec");
    error.because(FORCED).after(1)
}

#[diagnostic::on_unimplemented(
    message = "`permit` takes a future, not `{Self}`",
    label = "expected a future that is `Send`, such as `self.semaphore.acquire()`",
    note = "leave out `.await`: the library awaits it before each try"
)]
pub trait Permit: Sized {
    type Held;

    fn wait(self) -> impl Future<Output = Self::Held> + Send;
}

#[diagnostic::do_not_recommend]
impl<F: IntoFuture<IntoFuture: Send>> Permit for F {
    type Held = F::Output;

    fn wait(self) -> impl Future<Output = F::Output> + Send {
        self.into_future()
    }
}

/// Awaits a `permit`, and gives its output. The try holds that, or fails if it is an `Err`.
pub fn permit<P: Permit>(
    permit: P,
    scope: &Scope<'_>,
) -> impl Future<Output = Result<P::Held, TryError>> + Send {
    let wait = permit.wait();
    async move {
        may_try(scope)?;
        // The box keeps these nested futures from counting against the compiler's recursion limit.
        let held = match scope.may_end_idling() {
            true => Box::pin(scope.idle(wait, None)).await?,
            false => wait.await,
        };
        scope.check_not_closing()?;
        may_try(scope)?;
        scope.note(Note::TryBegan(None));
        Ok(held)
    }
}
