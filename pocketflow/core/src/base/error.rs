//! Why a run stopped.

use std::cell::Cell;
use std::error::Error as StdError;
use std::fmt;

use pocketflow_json::decode_plainly;
use serde_json::{Value, json};

pub type DynError = dyn StdError + Send + Sync + 'static;

/// A node's own error. It is held by `AsRef` because boxing an `anyhow::Error` as a `dyn Error`
/// would hide the error inside it.
pub type Cause = Box<dyn AsRef<DynError> + Send + Sync>;

/// The function of a node in which an error arose.
#[derive(Clone, Copy)]
pub enum Phase {
    Prep,
    Exec,
    Fallback,
    Post,
}

impl fmt::Display for Phase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Prep => "prep",
            Self::Exec => "exec",
            Self::Fallback => "fallback",
            Self::Post => "post",
        })
    }
}

/// Why a run stopped. The message names the node, the phase and the cause.
///
/// Since the message holds every cause, `std::error::Error::source` gives none, and a report such as
/// `anyhow`'s shows each once. Reach them with [`source`](Self::source) or [`downcast_ref`](Self::downcast_ref).
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    path: String,
    summary: String,
    attempts: u32,
    cause: Option<Cause>,
    /// Whether observers have heard of it.
    reported: bool,
    is_outage: bool,
    is_provisional: bool,
    is_mistake: bool,
}

thread_local! {
    /// Whether `downcast_ref` is asking some error for its source. An [`Error`] then gives its cause.
    /// Looking for nested ones by type would miss those in a `Box` or a transparent wrapper.
    static IS_SEARCHING: Cell<bool> = const { Cell::new(false) };
}

impl Error {
    /// A `Failed` error with no path, to hand to a `fallback` in a unit test.
    ///
    /// To find the cause again with [`downcast_ref`](Self::downcast_ref), pass it bare, not inside
    /// an `anyhow::Error`.
    pub fn new(cause: impl Into<Box<dyn StdError + Send + Sync>>) -> Self {
        Self::of(ErrorKind::Failed, "a node failed")
            .because(cause)
            .after(1)
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// Where it went wrong, such as `research/Fetch`. Empty if no node was involved.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// How often the function that failed was tried; 0 if no function failed.
    pub fn attempts(&self) -> u32 {
        self.0.attempts
    }

    /// The error that the node returned, if it returned one. Once the error has been saved, as it is
    /// for an `Err` edge or `keep_going` in a durable run, this is only its text.
    pub fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let cause: &DynError = (**self.0.cause.as_ref()?).as_ref();
        Some(cause)
    }

    /// Finds an `E` in the node's error or its sources, also inside an `anyhow::Error`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.causes().find_map(|cause| cause.downcast_ref())
    }

    fn causes(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        std::iter::successors(self.source(), |&cause| {
            let was_searching = IS_SEARCHING.replace(true);
            let source = cause.source();
            IS_SEARCHING.set(was_searching);
            source
        })
    }
}

/// For the library's own crates.
#[doc(hidden)]
impl Error {
    pub fn of(kind: ErrorKind, summary: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            path: String::new(),
            summary: summary.into(),
            attempts: 0,
            cause: None,
            reported: false,
            is_outage: false,
            is_provisional: false,
            is_mistake: false,
        }))
    }

    /// Marks a failure of something that the run depends on, which may pass and is no fault of the run's.
    pub fn in_outage(mut self) -> Self {
        self.0.is_outage = true;
        self
    }

    pub fn is_outage(&self) -> bool {
        self.0.is_outage
    }

    /// Marks an error that may only be due to a failure beside it, which is yet to come. The work
    /// beside it goes on, and any such failure takes its place.
    pub fn provisional(mut self, is_provisional: bool) -> Self {
        self.0.is_provisional = is_provisional;
        self
    }

    pub fn is_provisional(&self) -> bool {
        self.0.is_provisional
    }

    /// Marks a mistake in the program, which no other route through the flow could mend.
    pub fn by_mistake(mut self) -> Self {
        self.0.is_mistake = true;
        self
    }

    pub(crate) fn is_mistake(&self) -> bool {
        self.0.is_mistake
    }

    /// Whether `fallback`, `keep_going` or an `Err` edge may take this error. Any other stops the run.
    pub fn is_recoverable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Failed | ErrorKind::TimedOut) && !self.is_mistake()
    }

    pub fn at(mut self, path: impl fmt::Display) -> Self {
        self.0.path = path.to_string();
        self
    }

    pub fn after(mut self, attempts: u32) -> Self {
        self.0.attempts = attempts;
        self
    }

    pub(crate) fn caused_by(mut self, cause: Cause) -> Self {
        self.0.cause = Some(cause);
        self
    }

    pub fn because(self, cause: impl Into<Box<DynError>>) -> Self {
        self.caused_by(Box::new(cause.into()))
    }

    /// The same error again, which observers have already heard of.
    pub(crate) fn duplicate(&self) -> Self {
        let duplicate = Self::of(self.kind(), self.to_string()).at(self.path());
        let mut duplicate = duplicate.after(self.attempts());
        duplicate.0.reported = true;
        duplicate.0.is_mistake = self.is_mistake();
        duplicate.provisional(self.is_provisional())
    }

    /// True once, so that observers hear of an error once however far it travels.
    pub(crate) fn take_unreported(&mut self) -> bool {
        !std::mem::replace(&mut self.0.reported, true)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.summary)?;
        self.source()
            .map_or(Ok(()), |cause| write!(f, ": {}", chain_text(cause)))
    }
}

/// The message of `error`, with those of its causes.
pub fn chain_text(error: &(dyn StdError + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&cause| cause.source());
    join_once(&Vec::from_iter(chain.map(ToString::to_string)))
}

/// Joins the messages of a chain of causes. Many errors already end with their source's message,
/// and an [`Error`] ends with those of all its causes.
fn join_once(messages: &[String]) -> String {
    let (mut joined, mut source) = (String::new(), "");
    for message in messages.iter().rev() {
        joined = if message.ends_with(&joined) {
            message.clone()
        } else if message.ends_with(source) {
            format!("{message}{}", &joined[source.len()..])
        } else {
            format!("{message}: {joined}")
        };
        source = message;
    }
    joined
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind())
    }
}

impl StdError for Error {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        self.source().filter(|_| IS_SEARCHING.get())
    }
}

/// What kind of thing stopped a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A node or its `permit` gave an error, or an option was refused. Or the program has a mistake,
    /// such as a `concurrency` of 0, which no `fallback`, `keep_going` or `Err` edge takes.
    Failed,
    /// A node's last try passed the node's `timeout`.
    TimedOut,
    /// The run passed its time limit.
    OutOfTime,
    /// The run reached its step limit, or on a worker, a flow took 10,000 steps without a wait.
    OutOfSteps,
    /// The future given to `cancel_on` finished, or the stored run was cancelled.
    Cancelled,
    /// A run that cannot pause reached a gate, and has no `answer_with`.
    Unanswered,
    /// An answer or a signal did not decode, the gate's `post` refused it, or its question has
    /// changed. A durable run goes on waiting.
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
    /// A `Signal` edge has dropped this work. Only the `post` of a `keep_going` node gets it.
    Interrupted,
    /// A [`replay`](crate::Run::replay) has come to where the recorded run was still waiting. Nothing has drifted.
    EndOfRecording,
}

const STORED_NAMES: [(ErrorKind, &str); 18] = [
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
    (ErrorKind::Interrupted, "interrupted"),
    (ErrorKind::EndOfRecording, "end_of_recording"),
];

pub fn kind_name(kind: ErrorKind) -> &'static str {
    let known = STORED_NAMES.iter().find(|known| known.0 == kind);
    known.map_or("failed", |known| known.1)
}

/// A name that this release does not know stands for `Failed`.
pub fn named_kind(name: &str) -> ErrorKind {
    let known = STORED_NAMES.iter().find(|known| known.1 == name);
    known.map_or(ErrorKind::Failed, |known| known.0)
}

/// An error as a store or a recording keeps it. Its cause survives only as text.
#[derive(Clone, Debug, PartialEq)]
pub struct SavedError {
    pub kind: ErrorKind,
    pub path: String,
    pub message: String,
    pub attempts: u32,
}

impl SavedError {
    pub fn of(error: &Error) -> Self {
        Self {
            kind: error.kind(),
            path: error.path().to_owned(),
            message: error.to_string(),
            attempts: error.attempts(),
        }
    }

    pub fn into_error(self) -> Error {
        let error = match self.summary_and_cause() {
            Some((summary, cause)) => Error::of(self.kind, summary).because(cause),
            None => Error::of(self.kind, self.message),
        };
        error.at(self.path).after(self.attempts)
    }

    /// The two halves of a message such as "`Fetch` failed in exec: no route", if a node returned the error.
    fn summary_and_cause(&self) -> Option<(&str, &str)> {
        let was_returned =
            matches!(self.kind, ErrorKind::Failed | ErrorKind::Stopped) && self.attempts > 0;
        self.message.split_once(": ").filter(|_| was_returned)
    }

    pub fn to_json(&self) -> Value {
        json!([kind_name(self.kind), self.path, self.message, self.attempts])
    }

    pub fn from_json(json: &[u8]) -> Result<Self, String> {
        let (kind, path, message, attempts): (String, _, _, _) = decode_plainly(json)?;
        Ok(Self {
            kind: named_kind(&kind),
            path,
            message,
            attempts,
        })
    }
}
