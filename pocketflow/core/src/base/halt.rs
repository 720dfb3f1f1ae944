//! Why some work has stopped short of its result.

use super::error::{Error, ErrorKind};

/// It travels up through the nodes and flows around the work. Users see only the error inside.
pub enum Halt {
    Failed(Error),
    /// Nothing has gone wrong, and a later driver of the stored run goes on with the work.
    Suspended(Suspension),
}

/// Why work is left for later. Where work side by side gives several, the greatest one counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Suspension {
    /// It needs an answer, a signal or a time.
    Waiting,
    /// Another machine is to do it.
    Delegated,
    /// Its driver is letting go of the run, as a worker does when it shuts down.
    Released,
    /// It is about to be dropped, and is polled only so that it can save what has arrived.
    Closing,
}

impl Halt {
    /// The error for a `fallback`, `keep_going` or an `Err` edge, if they may take this.
    #[inline]
    pub fn recover(self) -> Result<Error, Self> {
        match self {
            Self::Failed(error) if error.is_recoverable() => Ok(error),
            halt => Err(halt),
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) => Some(error),
            Self::Suspended(_) => None,
        }
    }

    /// How a plain run ends. Only hooks that save a run suspend it, so it has an error.
    pub(crate) fn into_error(self) -> Error {
        match self {
            Self::Failed(error) => error,
            Self::Suspended(_) => Error::of(ErrorKind::Unanswered, "a plain run cannot pause"),
        }
    }
}

impl From<Error> for Halt {
    #[inline]
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<Suspension> for Halt {
    #[inline]
    fn from(reason: Suspension) -> Self {
        Self::Suspended(reason)
    }
}
