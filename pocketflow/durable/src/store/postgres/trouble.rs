//! What an error from the database means. No other file looks at a statement's error code.

use std::error::Error as _;
use std::fmt;

use tokio_postgres::error::{Severity, SqlState};

use crate::store::fault::Fault;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Trouble {
    /// The same statement may go well later, so it is sent again. It may have taken effect.
    Outage,
    /// Something about this call is at fault, such as its size or a lock on its run. Other calls
    /// would go well.
    Call,
    /// No call will go well until someone mends the store, as with a missing right or a full disk.
    Store,
}

impl Trouble {
    pub(super) fn of(error: &tokio_postgres::Error) -> Self {
        error.as_db_error().map_or(Self::Outage, |error| {
            let ends_session = error.parsed_severity() != Some(Severity::Error);
            Self::of_code(error.code().code(), ends_session)
        })
    }

    fn of_code(code: &str, ends_session: bool) -> Self {
        match (code.get(..2).unwrap_or_default(), code) {
            // `statement_timeout` or a cancel, and `lock_timeout`.
            (_, "57014" | "55P03") => Self::Call,
            // A lost connection, a clash of transactions, or a server that stops or starts.
            ("08" | "40" | "57", _) => Self::Outage,
            // A server that has turned read-only, or that has no connection to spare.
            (_, "25006" | "53300") => Self::Outage,
            // Poolers say this while their database is away.
            (_, "XX000") if ends_session => Self::Outage,
            // A bad value, a constraint, a limit on size, a trigger, too little memory, or damaged rows.
            ("22" | "23" | "54" | "P0" | "XX", _) | (_, "53200") if !ends_session => Self::Call,
            _ => Self::Store,
        }
    }
}

/// Whether the server takes no writes, as an old primary does after a failover.
pub(super) fn is_read_only(error: &tokio_postgres::Error) -> bool {
    error.code() == Some(&SqlState::READ_ONLY_SQL_TRANSACTION)
}

/// Why a statement gave no rows.
#[derive(Clone, Debug)]
pub(super) struct Failed {
    pub(super) trouble: Trouble,
    /// As text, so that the client's version is no part of this library's API.
    pub(super) message: String,
}

impl Failed {
    pub(super) fn outage(message: &str) -> Self {
        Self {
            trouble: Trouble::Outage,
            message: message.to_owned(),
        }
    }

    pub(super) fn unreadable() -> Self {
        Self {
            trouble: Trouble::Store,
            message: "a reply cannot be read".to_owned(),
        }
    }
}

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Failed {}

pub(super) fn is_fault_of_the_call(fault: &Fault) -> bool {
    let is_it = |failed: &Failed| failed.trouble == Trouble::Call;
    matches!(fault, Fault::Broken(cause) if cause.downcast_ref().is_some_and(is_it))
}

impl From<tokio_postgres::Error> for Failed {
    fn from(error: tokio_postgres::Error) -> Self {
        Self {
            trouble: Trouble::of(&error),
            message: match (error.as_db_error(), error.source()) {
                (Some(refusal), _) => refusal.message().to_owned(),
                (None, Some(cause)) => format!("{error}: {cause}"),
                (None, None) => error.to_string(),
            },
        }
    }
}

impl From<Failed> for Fault {
    fn from(failed: Failed) -> Self {
        Self::Broken(Box::new(failed))
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        Failed::from(error).into()
    }
}

#[cfg(test)]
mod tests {
    use super::Trouble;

    #[test]
    fn each_code_is_an_outage_a_fault_of_the_call_or_a_fault_of_the_store() {
        for (codes, ends_session, trouble) in [
            ("08006 40001 40P01 25006", false, Trouble::Outage),
            ("08P01 57P01 57P03 53300 XX000", true, Trouble::Outage),
            ("57014 55P03 23514 54000 XX000", false, Trouble::Call),
            ("42501 42883 53100", false, Trouble::Store),
            ("28P01 3D000 22023", true, Trouble::Store),
        ] {
            for code in codes.split(' ') {
                assert_eq!(Trouble::of_code(code, ends_session), trouble, "{code}");
            }
        }
    }
}
