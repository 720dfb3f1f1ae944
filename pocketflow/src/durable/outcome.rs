//! What a durable run reports.

use std::time::SystemTime;

use crate::question::Question;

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

/// One finished step in a run's history.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedStep {
    /// Counts from 1. [`fork`](crate::Durable::fork) takes it.
    pub number: u64,
    /// The node that ran, such as `research/Fetch`, or a fan-out, such as `[b, c]`.
    pub path: String,
    /// The label of the action that it picked.
    pub action: String,
    /// When it was saved.
    pub time: SystemTime,
}
