//! A node's retry options: how often `exec` is tried, and how long the pauses are.

use std::time::Duration;

use crate::base::{Error, ErrorKind, Key};
use crate::runtime::Scope;

const DEFAULT_MAX_WAIT: Duration = Duration::from_secs(60);

/// A pause that backs off is up to this many times longer than its nominal length.
const JITTER: f64 = 1.25;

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

#[derive(Clone, Copy)]
pub struct Policy {
    attempts: u32,
    wait: Duration,
    backoff: Option<f64>,
    max_wait: Duration,
}

impl Policy {
    #[inline]
    pub fn new(
        scope: &Scope<'_>,
        attempts: usize,
        wait: Option<Duration>,
        backoff: Option<f64>,
        max_wait: Option<Duration>,
    ) -> Result<Self, Error> {
        let refuse = |what| Err(scope.place.error(ErrorKind::Failed, what).by_mistake());
        if attempts == 0 {
            return refuse("needs `attempts` to be at least 1");
        }
        if backoff.is_some_and(|factor| factor.is_nan() || factor < 1.0) {
            return refuse("needs `backoff` to be at least 1.0");
        }
        let wait = wait.unwrap_or_default();
        Ok(Self {
            attempts: u32::try_from(attempts).unwrap_or(u32::MAX),
            wait,
            backoff,
            max_wait: max_wait.unwrap_or(DEFAULT_MAX_WAIT).max(wait),
        })
    }

    pub(super) fn attempts(&self) -> u32 {
        self.attempts
    }

    /// The pause after the failed try numbered `attempt`, from 1, or `None` if no try follows it.
    pub(super) fn pause_after(&self, attempt: u32, retry: Retry) -> Option<Duration> {
        match retry {
            _ if attempt >= self.attempts => None,
            Retry::Never | Retry::Stop => None,
            Retry::After(pause) => Some(pause),
            Retry::Backoff => Some(self.backoff_after(attempt)),
        }
    }

    fn backoff_after(&self, attempt: u32) -> Duration {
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
