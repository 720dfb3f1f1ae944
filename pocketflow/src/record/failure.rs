//! An error as it is saved. Its cause survives only as text.

use crate::base::{Error, ErrorKind};

#[derive(Clone)]
pub(crate) struct Failure {
    pub(crate) kind: ErrorKind,
    pub(crate) path: String,
    pub(crate) message: String,
    pub(crate) attempts: u32,
}

impl Failure {
    pub(crate) fn of(error: &Error) -> Self {
        Self {
            kind: error.kind(),
            path: error.path().to_owned(),
            message: error.to_string(),
            attempts: error.attempts(),
        }
    }

    pub(crate) fn into_error(self) -> Error {
        let error = Error::of(self.kind, self.message);
        error.at(self.path).after(self.attempts)
    }
}
