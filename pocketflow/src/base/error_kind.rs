//! The kinds of errors, and their names in a store.

/// What kind of thing stopped a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A node returned an error, or one of its options had an impossible value.
    Failed,
    /// A node's last try passed the node's `timeout`.
    TimedOut,
    /// The run passed its time limit.
    OutOfTime,
    /// The run reached its step limit.
    OutOfSteps,
    /// The future given to `cancel_on` finished, or the stored run was cancelled.
    Cancelled,
    /// A run that cannot pause reached a gate, and has no `answer_with`.
    Unanswered,
    /// An answer or a signal did not decode, or the gate's `post` refused an answer. A durable
    /// run stays paused.
    BadAnswer,
    /// The store has no such run, or the run has no such step.
    NotFound,
    /// The store already has a run with this id.
    AlreadyExists,
    /// The run has another driver. Nothing was done.
    Busy,
    /// The run is not waiting for this answer, cannot take this signal, or has already ended.
    NotAsked,
    /// The stored run does not fit this flow or its types, or the flow has a gate that cannot
    /// pause. The stored run is untouched.
    Incompatible,
    /// The store could not be read or written, or a value could not be saved. The same
    /// goes for the file of a recording.
    Store,
    /// The run has spent its `budget`.
    OverBudget,
    /// A node's `retry` function gave [`Retry::Stop`](crate::Retry::Stop).
    Stopped,
    /// A [`replay`](crate::Run::replay) came to a call or a wait that its recording lacks.
    NotRecorded,
}

const STORED_NAMES: [(ErrorKind, &str); 16] = [
    (ErrorKind::Failed, "failed"),
    (ErrorKind::TimedOut, "timed_out"),
    (ErrorKind::OutOfTime, "out_of_time"),
    (ErrorKind::OutOfSteps, "out_of_steps"),
    (ErrorKind::Cancelled, "cancelled"),
    (ErrorKind::Unanswered, "unanswered"),
    (ErrorKind::BadAnswer, "bad_answer"),
    (ErrorKind::NotFound, "not_found"),
    (ErrorKind::AlreadyExists, "already_exists"),
    (ErrorKind::Busy, "busy"),
    (ErrorKind::NotAsked, "not_asked"),
    (ErrorKind::Incompatible, "incompatible"),
    (ErrorKind::Store, "store"),
    (ErrorKind::OverBudget, "over_budget"),
    (ErrorKind::Stopped, "stopped"),
    (ErrorKind::NotRecorded, "not_recorded"),
];

#[doc(hidden)]
pub fn kind_name(kind: ErrorKind) -> &'static str {
    let known = STORED_NAMES.iter().find(|known| known.0 == kind);
    known.map_or("failed", |known| known.1)
}

/// A name that this release does not know stands for `Failed`.
#[doc(hidden)]
pub fn named_kind(name: &str) -> ErrorKind {
    let known = STORED_NAMES.iter().find(|known| known.1 == name);
    known.map_or(ErrorKind::Failed, |known| known.0)
}
