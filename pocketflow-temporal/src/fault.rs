//! Errors in a form that can be stored. An error's cause is kept only as text in its message.

use std::fmt::Display;

use pocketflow::__private::remote;
use pocketflow::{Error, ErrorKind};
use serde::{Deserialize, Serialize};
use temporalio_client::errors::{
    WorkflowInteractionError, WorkflowQueryError, WorkflowUpdateError,
};
use temporalio_client::tonic::Status;

use crate::message::MAX_BYTES;

const MAX_MESSAGE_BYTES: usize = 16_000;

/// The stored form of an [`Error`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Fault {
    kind: String,
    pub(crate) message: String,
    pub(crate) path: String,
    pub(crate) attempts: u32,
}

impl Fault {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind: remote::kind_name(kind).to_owned(),
            message: message.into(),
            path: String::new(),
            attempts: 0,
        }
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the run was cancelled")
    }

    /// Says that something is over Temporal's size limit. `what` begins the message, which goes on
    /// with "takes … bytes".
    pub(crate) fn too_large(what: impl Display, bytes: usize) -> Self {
        let message = format!("{what} takes {bytes} bytes, and Temporal's limit is {MAX_BYTES}");
        Self::new(ErrorKind::Store, message)
    }

    pub(crate) fn at(self, path: &str) -> Self {
        Self {
            path: path.to_owned(),
            ..self
        }
    }

    pub(crate) fn after(self, attempts: u32) -> Self {
        Self { attempts, ..self }
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        remote::named_kind(&self.kind)
    }

    /// Cuts a long message short, so that a record always has room for the reason that it stopped.
    pub(crate) fn shortened(mut self) -> Self {
        if self.message.len() > MAX_MESSAGE_BYTES {
            self.message
                .truncate(self.message.floor_char_boundary(MAX_MESSAGE_BYTES));
            self.message.push('…');
        }
        self
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::new(error.kind(), error.to_string())
            .at(error.path())
            .after(error.attempts())
            .shortened()
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        remote::error(fault.kind(), fault.message, &fault.path, fault.attempts)
    }
}

pub(crate) fn error(kind: ErrorKind, message: impl Into<String>) -> Error {
    Fault::new(kind, message).into()
}

/// Turns an error from Temporal's SDK into a `Store` error. `what` says what could not be done.
///
/// Only the root cause is given, because the layers above it repeat it as debug text.
pub(crate) fn unavailable(what: impl Display, cause: &(dyn std::error::Error + 'static)) -> Error {
    let cause = match (
        cause.downcast_ref(),
        cause.downcast_ref(),
        cause.downcast_ref(),
    ) {
        // These errors wrap a gRPC status, but their `source` does not return it.
        (Some(WorkflowInteractionError::Rpc(status)), _, _)
        | (_, Some(WorkflowQueryError::Rpc(status)), _)
        | (_, _, Some(WorkflowUpdateError::Rpc(status))) => status,
        _ => cause,
    };
    let root = std::iter::successors(Some(cause), |cause| cause.source())
        .last()
        .unwrap_or(cause);
    let text = root
        .downcast_ref::<Status>()
        .map_or_else(|| root.to_string(), |status| status.message().to_owned());
    error(ErrorKind::Store, format!("{what}: {text}"))
}
