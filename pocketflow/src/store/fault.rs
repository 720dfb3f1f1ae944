//! The errors of a store, before they are told which store it was.

use std::fmt;

use crate::base::{Error, ErrorKind};

/// Why the store did not do something.
pub(super) enum Fault {
    /// The request was wrong, as for a run that does not exist.
    Refused(Error),
    /// The store itself has failed.
    Broken(Box<dyn std::error::Error + Send + Sync>),
}

impl Fault {
    pub(super) fn refused(kind: ErrorKind, summary: String) -> Self {
        Self::Refused(Error::of(kind, summary))
    }

    pub(super) fn broken(cause: impl Into<String>) -> Self {
        Self::Broken(cause.into().into())
    }

    pub(super) fn damaged(what: &str) -> Self {
        Self::broken(format!("the file is damaged: {what}"))
    }

    /// `verb` is what could not be done to `store`, such as "read".
    pub(super) fn into_error(self, verb: &str, store: impl fmt::Display) -> Error {
        match self {
            Self::Refused(error) => error,
            Self::Broken(cause) => {
                Error::of(ErrorKind::Store, format!("cannot {verb} the store {store}"))
                    .because(cause)
            }
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Broken(cause) => cause.fmt(f),
        }
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.into())
    }
}
