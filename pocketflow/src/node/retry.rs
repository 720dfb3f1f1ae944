//! The work on one input: the tries of `exec`, then `fallback` if they have all failed.
//!
//! For a node with `attempts`, `timeout`, `retry` and a `fallback`, `#[node]` writes in effect:
//!
//! ```text
//! prep_then(prep(state), |input| async {
//!     let one_try = |attempt| async {
//!         let returned = limit(timeout, exec(&input)).await?;
//!         returned.map_err(|error| Failure::Returned(retry(&error), error))
//!     };
//!     let result = tries(&policy, scope, one_try).await;
//!     or_fallback(result, |error| fallback(&input, error)).await
//! })
//! ```

use std::future::Future;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::or_ready::OrReady;
use super::policy::Policy;
use super::returns::overriding_error;
use super::saved_tries;
use crate::base::{Cause, Error, ErrorKind, EventKind, chain_text};
use crate::runtime::closing::shutdown_error;
use crate::runtime::{NodeContext, Scope};

/// What to do about a failed try. A node's `retry = path` option names a `fn(&E) -> Retry`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// The error is permanent: do not try again. A `fallback` still gets it.
    Never,
    /// Try again after the pause that the node's options give.
    #[default]
    Backoff,
    /// Try again after exactly this pause, as a `Retry-After` header asks.
    After(Duration),
    /// The error dooms the whole run, as a bad key does: fail with
    /// [`Stopped`](crate::ErrorKind::Stopped), whatever `fallback`, `keep_going` or an `Err` edge say.
    Stop,
}

/// How one try failed.
#[doc(hidden)]
pub enum Failure {
    /// `exec` returned an error, and the node's `retry` function has judged it.
    Returned(Retry, Cause),
    TimedOut(Duration),
    /// A `blocking` try never began, because the runtime is being dropped.
    RuntimeGone,
    /// The run is stopping, so the try never began or does not count.
    Overridden(Error),
}

/// Drops the context of a try that has returned `tried`.
#[doc(hidden)]
#[inline]
pub fn end_try<Out>(mut context: NodeContext, tried: Result<Out, Failure>) -> Result<Out, Failure> {
    context.check_stop().map_err(Failure::Overridden)?;
    tried.inspect(|_| context.keep_try())
}

/// Calls `exec` with the number of the try, from 1, until it succeeds or no try is left.
#[doc(hidden)]
#[expect(
    clippy::manual_async_fn,
    reason = "a declared `Send` holds where an inferred one cannot be proved"
)]
pub fn tries<Out, Try: Future<Output = Result<Out, Failure>> + Send>(
    policy: &Policy,
    scope: &Scope<'_>,
    mut exec: impl FnMut(u32) -> Try + Send,
) -> impl Future<Output = Result<Out, Error>> + Send {
    async move {
        let mut attempt = 1;
        if let Some(resumed) = saved_tries::resume(policy, scope) {
            attempt = resumed.await?;
            scope.check_may_try()?;
            scope.record(|recorder, path| recorder.begin_try(path, Some(attempt)));
        }
        loop {
            let next = match exec(attempt).await {
                Ok(output) => return Ok(output),
                Err(failure) => after_failure(failure, attempt, policy, scope)?,
            };
            match next {
                Next::Pause(Duration::ZERO) => tokio::task::yield_now().await,
                Next::Pause(wait) => tokio::time::sleep(wait).await,
                Next::Boxed(pause) => pause.await?,
            }
            if scope.is_closing() {
                return Err(Error::waiting());
            }
            scope.check_may_try()?;
            attempt += 1;
            scope.record(|recorder, path| recorder.begin_try(path, Some(attempt)));
        }
    }
}

/// What comes between a failed try and the next.
enum Next<'a> {
    Pause(Duration),
    /// Under a worker the failure is saved first, also if it was the last. Under a budget, the pause
    /// ends once that is spent.
    Boxed(BoxFuture<'a, Result<(), Error>>),
}

/// Decides what follows a failed try: a pause and another try, or the node's error.
#[cold]
fn after_failure<'a>(
    failure: Failure,
    attempt: u32,
    policy: &Policy,
    scope: &'a Scope<'_>,
) -> Result<Next<'a>, Error> {
    let wait = match failure {
        _ if !policy.has_try_after(attempt) => None,
        Failure::Returned(Retry::Never | Retry::Stop, _)
        | Failure::RuntimeGone
        | Failure::Overridden(_) => None,
        Failure::Returned(Retry::After(wait), _) => Some(wait),
        Failure::Returned(Retry::Backoff, _) | Failure::TimedOut(_) => {
            Some(policy.pause_after(attempt))
        }
    };
    let Some(wait) = wait else {
        let error = failure.into_error(attempt, scope);
        return saved_tries::give_up(error, scope).map(Next::Boxed);
    };
    overriding_error(scope).map_or(Ok(()), Err)?;
    failure.record(scope);
    scope.check_may_try()?;
    let tell = move || {
        scope.tell(|| EventKind::Retrying {
            attempt,
            wait,
            message: failure.message(),
        });
    };
    let Some(journal) = scope.journal_under_worker() else {
        tell();
        return Ok(match scope.has_budget() && !wait.is_zero() {
            true => Next::Boxed(Box::pin(scope.within_budget(tokio::time::sleep(wait)))),
            false => Next::Pause(wait),
        });
    };
    let pause = saved_tries::pause(journal, attempt, wait, tell, scope);
    Ok(Next::Boxed(pause))
}

/// The result of a node without `attempts`, whose first try is its last.
#[doc(hidden)]
#[inline]
pub fn only_try<Out>(tried: Result<Out, Failure>, scope: &Scope<'_>) -> Result<Out, Error> {
    tried.map_err(|failure| failure.into_error(1, scope))
}

/// Gives one try its time limit.
#[doc(hidden)]
pub fn limit<F: Future>(
    timeout: Duration,
    exec: F,
) -> impl Future<Output = Result<F::Output, Failure>> {
    tokio::time::timeout(timeout, exec)
        .map(move |result| result.map_err(|_| Failure::TimedOut(timeout)))
}

/// Lets `fallback` stand in for work that has failed. It gets the node's own failures and
/// timeouts. What stops the whole run, such as the step limit, passes it by.
#[doc(hidden)]
#[inline]
pub fn or_fallback<Out, StandIn: Future<Output = Result<Out, Error>>>(
    result: Result<Out, Error>,
    fallback: impl FnOnce(Error) -> StandIn,
) -> OrReady<StandIn, Result<Out, Error>> {
    match result {
        Err(error) if error.is_recoverable() => OrReady::work(fallback(error)),
        result => OrReady::ready(result),
    }
}

impl Failure {
    fn message(&self) -> String {
        match self {
            Self::Returned(_, cause) => (**cause).as_ref().to_string(),
            Self::TimedOut(limit) => format!("no result within {limit:?}"),
            Self::RuntimeGone => shutdown_error().to_string(),
            Self::Overridden(error) => error.to_string(),
        }
    }

    fn record(&self, scope: &Scope<'_>) {
        match self {
            Self::Overridden(error) => scope.record_failure(error),
            Self::Returned(_, cause) => {
                scope.record(|recorder, path| {
                    recorder.fail(path, || chain_text((**cause).as_ref()))
                });
            }
            _ => scope.record(|recorder, path| recorder.fail(path, || self.message())),
        }
    }

    /// The node's error, when this was the last of `attempts` tries.
    #[cold]
    fn into_error(self, attempts: u32, scope: &Scope<'_>) -> Error {
        if let Some(error) = overriding_error(scope) {
            return error;
        }
        self.record(scope);
        let tries = match attempts {
            1 => String::new(),
            _ => format!(" after {attempts} tries"),
        };
        match self {
            Self::Returned(Retry::Stop, cause) => {
                let what = format!("stopped the run in exec{tries}");
                scope.place.error(ErrorKind::Stopped, what).caused_by(cause)
            }
            Self::Returned(_, cause) => {
                let what = format!("failed in exec{tries}");
                scope.place.error(ErrorKind::Failed, what).caused_by(cause)
            }
            Self::RuntimeGone => return shutdown_error(),
            Self::Overridden(error) => return error,
            Self::TimedOut(_) => {
                let what = format!("timed out in exec{tries}: {}", self.message());
                scope.place.error(ErrorKind::TimedOut, what)
            }
        }
        .after(attempts)
    }
}
