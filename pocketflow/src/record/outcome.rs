//! What a durable run reports.

use crate::base::Question;

/// Where a durable run came to rest.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome<S, A = ()> {
    /// The flow ended.
    #[non_exhaustive]
    Finished {
        /// The final state.
        state: S,
        /// The action that the flow ended with.
        action: A,
    },
    /// Nothing more can run until a question is answered.
    #[non_exhaustive]
    Paused {
        /// The state after the last finished step.
        state: S,
        /// The open questions, which may be answered in any order.
        questions: Vec<Question>,
    },
}

/// The condition of a stored run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// A task, in this process or another, is driving it.
    Running,
    /// It is unfinished and has no driver: it was enqueued or forked, or its driver died.
    Ready,
    /// It waits for answers.
    #[non_exhaustive]
    Paused {
        /// The open questions.
        questions: Vec<Question>,
    },
    /// The flow ended.
    Finished,
    /// An error or a limit stopped it. It can be resumed.
    #[non_exhaustive]
    Failed {
        /// The error's message.
        message: String,
    },
    /// It was cancelled. It can be resumed.
    Cancelled,
}
