//! How one try of `exec` has failed, and what that becomes if it was the last.

use std::fmt;
use std::time::Duration;

use super::policy::Retry;
use crate::base::{Cause, DynError, ErrorKind, Halt, chain_text};
use crate::runtime::Scope;
use crate::runtime::hooks::Note;

pub enum TryError {
    /// `exec` returned an error, and the node's `retry` function has judged it.
    Returned(Retry, Cause),
    TimedOut(Duration),
    /// Its `permit` gave an error, so `exec` was not called.
    NoPermit(Cause),
    /// The run is stopping, so the try never began or does not count.
    Halted(Halt),
}

/// The cause of a failure that a hook has forced.
pub(crate) const FORCED: &str = "the rehearsal made it fail";

impl TryError {
    #[cold]
    pub fn forced() -> Self {
        Self::Returned(Retry::Never, Box::new(Box::<DynError>::from(FORCED)))
    }

    pub(super) fn retry(&self) -> Retry {
        match self {
            Self::Returned(retry, _) => *retry,
            Self::TimedOut(_) | Self::NoPermit(_) => Retry::Backoff,
            Self::Halted(_) => Retry::Never,
        }
    }

    /// Tells the hooks of this failure, unless the run is stopping, which then counts instead.
    pub(super) fn note(&self, scope: &Scope<'_>) -> Result<(), Halt> {
        scope.check_not_stopping()?;
        match self {
            Self::Returned(_, cause) => {
                let with_causes = fmt::from_fn(|f| f.write_str(&chain_text((**cause).as_ref())));
                scope.note(Note::Failed(&with_causes));
            }
            Self::TimedOut(_) | Self::NoPermit(_) => scope.note(Note::Failed(self)),
            Self::Halted(Halt::Failed(error)) => scope.note_failure(error),
            Self::Halted(Halt::Suspended(_)) => {}
        }
        Ok(())
    }

    /// How the node's work ends, when this was the last of `attempts` tries.
    #[cold]
    pub(super) fn into_halt(self, attempts: u32, scope: &Scope<'_>) -> Halt {
        if let Err(stopping) = self.note(scope) {
            return stopping;
        }
        let tries = match attempts {
            1 => String::new(),
            _ => format!(" after {attempts} tries"),
        };
        let error = match self {
            Self::Returned(Retry::Stop, cause) => {
                let what = format!("stopped the run in exec{tries}");
                scope.place.error(ErrorKind::Stopped, what).caused_by(cause)
            }
            Self::Returned(_, cause) => {
                let what = format!("failed in exec{tries}");
                scope.place.error(ErrorKind::Failed, what).caused_by(cause)
            }
            Self::TimedOut(_) => {
                let what = format!("timed out in exec{tries}: {self}");
                scope.place.error(ErrorKind::TimedOut, what)
            }
            Self::NoPermit(cause) => {
                let what = format!("failed to get its permit{tries}");
                scope.place.error(ErrorKind::Failed, what).caused_by(cause)
            }
            Self::Halted(halt) => return halt,
        };
        error.after(attempts).into()
    }
}

impl<T: Into<Halt>> From<T> for TryError {
    fn from(halt: T) -> Self {
        Self::Halted(halt.into())
    }
}

impl fmt::Display for TryError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Returned(_, cause) => write!(f, "{}", (**cause).as_ref()),
            Self::TimedOut(limit) => write!(f, "no result within {limit:?}"),
            Self::NoPermit(cause) => write!(f, "no permit: {}", chain_text((**cause).as_ref())),
            Self::Halted(_) => f.write_str("the run is stopping"),
        }
    }
}
