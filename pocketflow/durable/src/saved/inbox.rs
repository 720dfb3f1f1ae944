//! The trait through which a driver looks at its run's queue of signals, without taking any.

use std::collections::HashSet;

use pocketflow_core::runtime::hooks::Saving;

#[derive(Clone)]
pub(crate) enum Peek {
    Names,
    /// The oldest signal with this name that comes after any such number.
    Oldest(String, Option<i64>),
}

/// What the queue holds, as far as it was asked.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Peeked {
    /// The number of the newest signal or answer that the run has accepted.
    pub(crate) last_message: i64,
    pub(crate) names: HashSet<String>,
    /// Its number, and its value as JSON text.
    pub(crate) oldest: Option<(i64, String)>,
}

pub(crate) trait Inbox: Send + Sync {
    /// It sees all writes that were queued before it.
    fn peek(&self, peek: Peek) -> Saving<Peeked>;

    /// Finishes once the run has accepted a message whose number comes `after` this one.
    fn until_message(&self, after: i64) -> Saving;
}
