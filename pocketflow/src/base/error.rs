//! Why a run stopped.

use std::error::Error as StdError;
use std::fmt;

use super::error_kind::ErrorKind;

pub(crate) type DynError = dyn StdError + Send + Sync + 'static;

/// A node's own error. It is held by `AsRef` because boxing an `anyhow::Error` as a `dyn Error`
/// would hide the error inside it.
#[doc(hidden)]
pub type Cause = Box<dyn AsRef<DynError> + Send + Sync>;

/// The function of a node in which an error arose.
#[derive(Clone, Copy)]
#[doc(hidden)]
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
pub struct Error(Box<Details>);

struct Details {
    kind: ErrorKind,
    path: String,
    summary: String,
    attempts: u32,
    cause: Option<Cause>,
    /// Whether observers have heard of it.
    reported: bool,
    is_waiting: bool,
    is_outage: bool,
    is_provisional: bool,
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

    /// The error that the node returned, if it returned one.
    pub fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let cause: &DynError = (**self.0.cause.as_ref()?).as_ref();
        Some(cause)
    }

    /// Finds an `E` in the node's error or its sources, also inside an `anyhow::Error`.
    pub fn downcast_ref<E: StdError + 'static>(&self) -> Option<&E> {
        self.causes().find_map(|cause| cause.downcast_ref())
    }

    fn causes(&self) -> impl Iterator<Item = &(dyn StdError + 'static)> {
        std::iter::successors(self.source(), |&cause| cause.source())
    }

    pub(crate) fn of(kind: ErrorKind, summary: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            path: String::new(),
            summary: summary.into(),
            attempts: 0,
            cause: None,
            reported: false,
            is_waiting: false,
            is_outage: false,
            is_provisional: false,
        }))
    }

    /// Says that some work cannot finish until something arrives from outside. Work beside it goes
    /// on, and the driver then pauses the run. Users never see this error.
    pub(crate) fn waiting() -> Self {
        let mut waiting = Self::of(ErrorKind::Unanswered, "the run is paused");
        (waiting.0.reported, waiting.0.is_waiting) = (true, true);
        waiting
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.0.is_waiting
    }

    /// Marks a failure of the store itself, which may pass and is no fault of the run's.
    pub(crate) fn in_outage(mut self) -> Self {
        self.0.is_outage = true;
        self
    }

    #[cfg_attr(not(feature = "__durable"), expect(dead_code))]
    pub(crate) fn is_outage(&self) -> bool {
        self.0.is_outage
    }

    /// Marks an error that may only be due to a failure beside it, which is yet to come. The work
    /// beside it goes on, and any such failure takes its place.
    pub(crate) fn provisional(mut self, is_provisional: bool) -> Self {
        self.0.is_provisional = is_provisional;
        self
    }

    pub(crate) fn is_provisional(&self) -> bool {
        self.0.is_provisional
    }

    /// Whether `fallback`, `keep_going` or an `Err` edge may take this error. Any other stops the run.
    pub(crate) fn is_recoverable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Failed | ErrorKind::TimedOut)
    }

    pub(crate) fn at(mut self, path: impl fmt::Display) -> Self {
        self.0.path = path.to_string();
        self
    }

    pub(crate) fn after(mut self, attempts: u32) -> Self {
        self.0.attempts = attempts;
        self
    }

    pub(crate) fn caused_by(mut self, cause: Cause) -> Self {
        self.0.cause = Some(cause);
        self
    }

    pub(crate) fn because(self, cause: impl Into<Box<DynError>>) -> Self {
        self.caused_by(Box::new(cause.into()))
    }

    /// The same error again, which observers have already heard of.
    pub(crate) fn duplicate(&self) -> Self {
        let duplicate = Self::of(self.kind(), self.to_string()).at(self.path());
        let mut duplicate = duplicate.after(self.attempts());
        duplicate.0.reported = true;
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
pub(crate) fn chain_text(error: &(dyn StdError + 'static)) -> String {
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
        self.source()
    }
}
