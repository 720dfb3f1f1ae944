//! The tries of `exec` under a worker, which saves each failure, so that a restart neither calls
//! early nor grants more tries. The futures are boxed to keep those of other runs small.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;

use super::policy::Policy;
use crate::base::Error;
use crate::record::{Failure, Saving, Tries, Writer};
use crate::runtime::closing::is_runtime_shutting_down;
use crate::runtime::{Journal, Progress, Scope};

/// If an earlier driver has tried this work, waits out its pause and gives the number of the next try.
#[inline]
pub(super) fn resume<'a>(
    policy: &Policy,
    scope: &'a Scope<'_>,
) -> Option<BoxFuture<'a, Result<u32, Error>>> {
    let journal = scope.journal_under_worker()?;
    let tries = journal.supervision()?.take_tries(|| scope.key())?;
    // The node may allow fewer tries in this build. It then gets one, for want of an error to give.
    let attempt = tries.failed.saturating_add(1).min(policy.attempts());
    Some(Box::pin(async move {
        let wait = tries.next.map_err(Failure::into_error)?;
        wait_out(&journal, wait, scope).await.map(|()| attempt)
    }))
}

/// Saves that `failed` tries have failed, calls `tell`, and waits for the next try.
pub(super) fn pause<'a>(
    journal: Arc<Journal>,
    failed: u32,
    wait: Duration,
    tell: impl FnOnce() + Send + 'a,
    scope: &'a Scope<'_>,
) -> BoxFuture<'a, Result<(), Error>> {
    let saving = save(&journal, failed, Ok(wait), scope);
    Box::pin(async move {
        saving.await?;
        tell();
        wait_out(&journal, wait, scope).await
    })
}

/// Gives the node's `error`: at once, or under a worker as a future that saves it first.
pub(super) fn give_up(
    error: Error,
    scope: &Scope<'_>,
) -> Result<BoxFuture<'static, Result<(), Error>>, Error> {
    match scope.journal_under_worker() {
        Some(journal) if error.is_recoverable() => {
            let saving = save(&journal, error.attempts(), Err(Failure::of(&error)), scope);
            Ok(Box::pin(async move { saving.await.and(Err(error)) }))
        }
        _ => Err(error),
    }
}

fn save(
    journal: &Journal,
    failed: u32,
    next: Result<Duration, Failure>,
    scope: &Scope<'_>,
) -> Saving {
    // A try that fails because its run or its runtime is being stopped does not count.
    if scope.is_closing() || is_runtime_shutting_down() {
        return Box::pin(std::future::ready(Ok(())));
    }
    journal.save_tries(Tries {
        key: scope.key(),
        owner: scope.progress.map_or(journal.run_key, Progress::key),
        failed,
        next,
    })
}

async fn wait_out(journal: &Journal, wait: Duration, scope: &Scope<'_>) -> Result<(), Error> {
    match journal.supervision() {
        Some(worker) if !scope.within_budget(worker.pause(wait)).await? => Err(Error::waiting()),
        _ => Ok(()),
    }
}
