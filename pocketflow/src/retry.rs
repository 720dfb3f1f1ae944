//! Trying `exec` again.

use std::future::Future;
use std::time::Duration;

use futures_util::FutureExt;

use crate::error::{Cause, Error, ErrorKind};
use crate::event::EventKind;
use crate::key::Key;
use crate::scope::Scope;

const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(60);

/// A pause that backs off is up to this many times longer than its nominal length.
const JITTER: f64 = 1.25;

/// What to do about a failed try. A node's `retry = path` option names a `fn(&E) -> Retry`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Retry {
    /// The error is permanent: do not try again.
    Never,
    /// Try again after the pause that the node's options give.
    #[default]
    Backoff,
    /// Try again after exactly this pause, as a `Retry-After` header asks.
    After(Duration),
}

/// A node's retry options.
#[derive(Clone, Copy)]
#[doc(hidden)]
pub struct Policy {
    attempts: u32,
    wait: Duration,
    backoff: Option<f64>,
    max_wait: Duration,
}

#[doc(hidden)]
impl Policy {
    #[inline]
    pub fn new(
        scope: &Scope<'_>,
        attempts: usize,
        wait: Option<Duration>,
        backoff: Option<f64>,
        max_wait: Option<Duration>,
    ) -> Result<Self, Error> {
        if attempts == 0 {
            return Err(scope.error(ErrorKind::Failed, "needs `attempts` to be at least 1"));
        }
        if backoff.is_some_and(|factor| factor.is_nan() || factor < 1.0) {
            return Err(scope.error(ErrorKind::Failed, "needs `backoff` to be at least 1.0"));
        }
        let wait = wait.unwrap_or_default();
        Ok(Self {
            attempts: u32::try_from(attempts).unwrap_or(u32::MAX),
            wait,
            backoff,
            max_wait: max_wait.unwrap_or(DEFAULT_MAX_WAIT).max(wait),
        })
    }

    fn pause_after(&self, attempt: u32) -> Duration {
        let Some(factor) = self.backoff.filter(|_| !self.wait.is_zero()) else {
            return self.wait;
        };
        let nominal = self.wait.as_secs_f64() * factor.powf(f64::from(attempt - 1));
        // At the cap the spread goes downwards, so that capped retries do not fall into step.
        let longest = (nominal * JITTER).min(self.max_wait.as_secs_f64());
        let shortest = longest / JITTER;
        let seconds = shortest + (longest - shortest) * Key::random().fraction();
        Duration::try_from_secs_f64(seconds)
            .unwrap_or(Duration::MAX)
            .clamp(self.wait, self.max_wait)
    }
}

/// How one try failed.
#[doc(hidden)]
pub enum Failure {
    Returned(Retry, Cause),
    TimedOut(Duration),
}

/// Gives one try its time limit.
pub fn limit<F: Future>(
    timeout: Duration,
    attempt: F,
) -> impl Future<Output = Result<F::Output, Failure>> {
    tokio::time::timeout(timeout, attempt)
        .map(move |result| result.map_err(|_| Failure::TimedOut(timeout)))
}

/// Counts the tries of one piece of work.
#[doc(hidden)]
pub struct Tries(u32);

#[doc(hidden)]
impl Tries {
    pub const FIRST: Self = Self(1);

    #[inline]
    pub fn attempt(&self) -> u32 {
        self.0
    }

    /// Gives the pause before the next try, or the error if there is to be none.
    #[cold]
    pub fn failed(
        &mut self,
        failure: Failure,
        policy: &Policy,
        scope: &Scope<'_>,
    ) -> Result<impl Future<Output = ()> + Send + use<>, Error> {
        let attempt = self.0;
        let wait = match failure {
            _ if attempt >= policy.attempts || scope.halted().is_some() => None,
            Failure::Returned(Retry::Never, _) => None,
            Failure::Returned(Retry::After(wait), _) => Some(wait),
            _ => Some(policy.pause_after(attempt)),
        };
        let Some(wait) = wait else {
            return Err(failure.into_error(attempt, scope));
        };

        scope.tell(|| EventKind::Retrying {
            attempt,
            wait,
            message: failure.message(),
        });
        self.0 += 1;
        Ok(async move {
            if wait.is_zero() {
                tokio::task::yield_now().await;
            } else {
                tokio::time::sleep(wait).await;
            }
        })
    }
}

#[doc(hidden)]
impl Failure {
    fn message(&self) -> String {
        match self {
            Self::Returned(_, cause) => (**cause).as_ref().to_string(),
            Self::TimedOut(limit) => format!("no result within {limit:?}"),
        }
    }

    #[cold]
    pub fn into_error(self, attempts: u32, scope: &Scope<'_>) -> Error {
        if let Some(halt) = scope.halted() {
            return halt;
        }
        let tries = if attempts > 1 {
            format!(" after {attempts} tries")
        } else {
            String::new()
        };
        match self {
            Self::Returned(_, cause) => scope
                .error(ErrorKind::Failed, format!("failed in exec{tries}"))
                .caused_by(cause),
            Self::TimedOut(_) => {
                let what = format!("timed out in exec{tries}: {}", self.message());
                scope.error(ErrorKind::TimedOut, what)
            }
        }
        .after(attempts)
    }
}
