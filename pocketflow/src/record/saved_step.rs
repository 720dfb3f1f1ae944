//! An entry of a run's history.

use std::time::SystemTime;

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
