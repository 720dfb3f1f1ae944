//! The errors of a store, before they are told which store it was.

use std::fmt;

use pocketflow_core::base::{Error, ErrorKind};

/// Why the store did not do something.
pub(super) enum Fault {
    /// The request was wrong, as for a run that does not exist.
    Refused(Error),
    /// Something that was saved cannot be read back. It holds the whole message.
    Damaged(String),
    /// The disk has no room left.
    #[cfg_attr(not(feature = "sqlite"), expect(dead_code))]
    Full,
    /// The store has failed in another way.
    Broken(Box<dyn std::error::Error + Send + Sync>),
}

impl Fault {
    pub(super) fn broken(cause: impl Into<String>) -> Self {
        Self::Broken(cause.into().into())
    }

    pub(super) fn damaged(what: &str) -> Self {
        Self::Damaged(format!("its data is damaged: {what}"))
    }

    /// `verb` is what could not be done to `store`, such as "read".
    pub(super) fn into_error(self, verb: &str, store: impl fmt::Display) -> Error {
        let is_damage = matches!(self, Self::Damaged(_));
        let cause = match self {
            Self::Refused(error) => return error,
            Self::Broken(cause) => cause,
            Self::Damaged(_) | Self::Full => self.to_string().into(),
        };
        let summary = format!("cannot {verb} the store {store}");
        let error = Error::of(ErrorKind::Store, summary).because(cause);
        if is_damage { error } else { error.in_outage() }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused(error) => error.fmt(f),
            Self::Damaged(message) => message.fmt(f),
            Self::Full => f.write_str("database or disk is full"),
            Self::Broken(cause) => cause.fmt(f),
        }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        Self::Broken(error.into())
    }
}
