//! What follows a failed try. A stored run saves it first, so that a restart neither calls early
//! nor grants more tries. The futures are boxed, since most steps never need them.

use std::time::Duration;

use futures_util::future::{BoxFuture, Either, OptionFuture};

use super::policy::Policy;
use super::try_error::TryError;
use crate::base::{Error, EventKind, Halt, SavedError};
use crate::runtime::hooks::{FailedTries, Note};
use crate::runtime::{LONG_PAUSE, Scope};

/// Tells observers that try number `attempt` has failed, and waits for the next.
#[cold]
pub(super) fn pause_before_retry<'a>(
    error: TryError,
    attempt: u32,
    pause: Duration,
    scope: &'a Scope<'a>,
) -> BoxFuture<'a, Result<(), Halt>> {
    Box::pin(async move {
        error.note(scope)?;
        scope.check_may_try()?;
        (scope.hooks().iter()).for_each(|hooks| hooks.note_retry(attempt, pause, &error, scope));
        save(attempt, Ok(pause), scope).await?;
        scope.tell(move || EventKind::Retrying {
            attempt,
            wait: pause,
            message: error.to_string(),
        });
        wait_for_try(attempt + 1, pause, scope).await
    })
}

/// How the node's work ends, when try number `attempt` was its last.
#[cold]
pub(super) fn give_up<'a>(
    error: TryError,
    attempt: u32,
    scope: &'a Scope<'a>,
) -> BoxFuture<'a, Halt> {
    Box::pin(async move {
        match error.into_halt(attempt, scope).recover() {
            Ok(error) => {
                let saved = save(error.attempts(), Err(&error), scope).await;
                saved.err().unwrap_or(error).into()
            }
            Err(halt) => halt,
        }
    })
}

/// If an earlier driver has tried this work, waits out its pause and gives the number of the next try.
#[inline]
pub(super) fn resume_earlier_tries<'a>(
    policy: &Policy,
    scope: &'a Scope<'a>,
) -> Option<BoxFuture<'a, Result<u32, Halt>>> {
    let FailedTries { count, next } = scope.ask_hooks(|hooks| hooks.earlier_tries(scope))?;
    // The node may allow fewer tries in this build. It then gets one, for want of an error to give.
    let attempt = count.saturating_add(1).min(policy.attempts());
    Some(Box::pin(async move {
        wait_for_try(attempt, next.map_err(SavedError::into_error)?, scope).await?;
        Ok(attempt)
    }))
}

async fn save(count: u32, next: Result<Duration, &Error>, scope: &Scope<'_>) -> Result<(), Error> {
    let tries = || FailedTries {
        count,
        next: next.map_err(SavedError::of),
    };
    match scope.ask_hooks(|hooks| hooks.save_tries(&tries, scope)) {
        Some(saving) => saving.await,
        None => Ok(()),
    }
}

async fn wait_for_try(attempt: u32, pause: Duration, scope: &Scope<'_>) -> Result<(), Halt> {
    // A run with no pauses needs no timer in its runtime.
    let wait = match pause.is_zero() || scope.hooks().iter().any(|hooks| hooks.skips_pauses()) {
        true => Either::Left(tokio::task::yield_now()),
        false => Either::Right(tokio::time::sleep(pause)),
    };
    let wait = async {
        let _idle = (pause > LONG_PAUSE).then(|| scope.strands(-1));
        wait.await;
        OptionFuture::from(scope.ask_hooks(|hooks| hooks.until_slot())).await;
    };
    scope.idle(wait, Some(pause)).await?;
    scope.check_not_closing()?;
    scope.check_may_try()?;
    scope.note(Note::TryBegan(Some(attempt)));
    Ok(())
}
