//! The work on one input: the tries of `exec`, then `fallback` if they have all failed.
//!
//! For a node with `attempts`, `timeout`, `retry` and a `fallback`, `#[node]` writes in effect:
//!
//! ```text
//! prep_then(prep(state), |input| async {
//!     let one_try = |attempt| async {
//!         let returned = limit(timeout, exec(&input)).await?;
//!         returned.map_err(|error| TryError::Returned(retry(&error), error))
//!     };
//!     let result = tries(&policy, scope, one_try).await;
//!     or_fallback(result, |error| fallback(&input, error)).await
//! })
//! ```

use std::future::Future;
use std::time::Duration;

use futures_util::FutureExt;

use super::between_tries::{give_up, pause_before_retry, resume_earlier_tries};
use super::futures::{OrReady, Then};
use super::permit::{forced_failure, must_fail};
use super::policy::Policy;
use super::try_error::TryError;
use crate::base::{Error, Halt};
use crate::runtime::{NodeContext, Scope};

/// Calls `exec` with the number of the try, from 1, until it succeeds or no try is left.
#[expect(
    clippy::manual_async_fn,
    reason = "a declared `Send` holds where an inferred one cannot be proved"
)]
pub fn tries<Out, Try: Future<Output = Result<Out, TryError>> + Send>(
    policy: &Policy,
    scope: &Scope<'_>,
    mut exec: impl FnMut(u32) -> Try + Send,
) -> impl Future<Output = Result<Out, Halt>> + Send {
    async move {
        let mut attempt = 1;
        // A stored run may have used up some of its tries before a restart.
        if let Some(resuming) = resume_earlier_tries(policy, scope) {
            attempt = resuming.await?;
        }
        loop {
            let error = match exec(attempt).await {
                Ok(output) => return Ok(output),
                Err(error) => error,
            };
            match policy.pause_after(attempt, error.retry()) {
                Some(pause) => pause_before_retry(error, attempt, pause, scope).await?,
                None => return Err(give_up(error, attempt, scope).await),
            }
            attempt += 1;
        }
    }
}

/// The result of a node without `attempts`, whose first try is its last.
#[inline]
pub fn only_try<Out>(tried: Result<Out, TryError>, scope: &Scope<'_>) -> Result<Out, Halt> {
    tried.map_err(|error| error.into_halt(1, scope))
}

/// Like `prep_then`, for the usual node, whose work is one try of an async `exec` and no more.
///
/// The node's own future then need not hold the scope. The compiler would prove anew for each node
/// that all which a scope leads to is `Sync`, and that is slow.
#[inline]
pub fn prep_then_try<In, Out: Send, Try: Future<Output = Result<Out, TryError>> + Send>(
    prepared: Result<In, Halt>,
    scope: &Scope<'_>,
    exec: impl FnOnce(In) -> Try,
) -> Result<impl Future<Output = Result<Out, Halt>> + Send, Halt> {
    let input = prepared?;
    if must_fail(scope) {
        return Err(forced_failure(scope));
    }
    Ok(Then {
        future: exec(input),
        then: move |tried| only_try(tried, scope),
    })
}

/// Gives one try its time limit.
pub fn limit<F: Future>(
    timeout: Duration,
    exec: F,
) -> impl Future<Output = Result<F::Output, TryError>> {
    tokio::time::timeout(timeout, exec)
        .map(move |result| result.map_err(|_| TryError::TimedOut(timeout)))
}

/// Drops the context of a try that has returned `tried`. If a run `within` the try has stopped this
/// run too, that takes the place of whatever `exec` made of it.
#[inline]
pub fn end_try<Out>(
    mut context: NodeContext,
    tried: Result<Out, TryError>,
) -> Result<Out, TryError> {
    context.check_stop()?;
    tried.inspect(|_| context.succeed())
}

/// Lets `fallback` stand in for work that has failed. It gets the node's own failures and
/// timeouts. What stops the whole run, such as the step limit, passes it by.
#[inline]
pub fn or_fallback<Out, StandIn: Future<Output = Result<Out, Halt>>>(
    result: Result<Out, Halt>,
    fallback: impl FnOnce(Error) -> StandIn,
) -> OrReady<StandIn, Result<Out, Halt>> {
    match result {
        Err(Halt::Failed(error)) if error.is_recoverable() => OrReady::work(fallback(error)),
        result => OrReady::ready(result),
    }
}
