//! What a try waits for before it starts: its `permit`, and room in the run's budget.

use std::future::{Future, IntoFuture};

use super::retry::Failure;
use crate::base::Error;
use crate::runtime::Scope;

/// Refuses a try once the budget is spent. The start of a step checks that too, so `#[node]` calls
/// this only where something may have been spent since.
#[inline]
pub fn may_try(scope: &Scope<'_>) -> Result<(), Failure> {
    scope.check_may_try().map_err(Failure::Overridden)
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

/// Awaits a `permit`, and gives what the try must hold.
pub fn permit<P: Permit>(
    permit: P,
    scope: &Scope<'_>,
) -> impl Future<Output = Result<P::Held, Failure>> + Send {
    let wait = permit.wait();
    async move {
        may_try(scope)?;
        // The box keeps these nested futures from counting against the compiler's recursion limit.
        let held = match scope.has_budget() || scope.journal_under_worker().is_some() {
            true => Box::pin(scope.within_budget(until_shutdown(wait, scope))).await,
            false => Ok(Some(wait.await)),
        };
        let held = held.map_err(Failure::Overridden)?;
        match held.filter(|_| !scope.is_closing()) {
            Some(held) => {
                may_try(scope)?;
                scope.record(|recorder, path| recorder.begin_try(path, None));
                Ok(held)
            }
            None => Err(Failure::Overridden(Error::waiting())),
        }
    }
}

/// A worker that shuts down lets go of a run here, as in a pause between tries.
async fn until_shutdown<T>(wait: impl Future<Output = T>, scope: &Scope<'_>) -> Option<T> {
    let journal = scope.journal_under_worker();
    match journal.as_ref().and_then(|journal| journal.supervision()) {
        Some(worker) => worker.unless_shut_down(wait).await,
        None => Some(wait.await),
    }
}
