//! Counting the parts of a run that are at work, so that a worker can tell when it only waits.

use std::time::Duration;

use super::monitor::Monitor;

/// A shorter pause between tries is not worth letting another run in for.
pub const LONG_PAUSE: Duration = Duration::from_secs(1);

/// Adds to the count of a run's strands, or takes from it, until it is dropped.
pub(crate) struct Strands<'a> {
    monitor: Option<&'a Monitor>,
    added: isize,
}

impl<'a> Strands<'a> {
    #[inline]
    pub(super) fn new(monitor: Option<&'a Monitor>, added: isize) -> Self {
        let mut strands = Self { monitor, added: 0 };
        strands.set(added);
        strands
    }

    #[inline]
    pub(crate) fn set(&mut self, added: isize) {
        if let Some(monitor) = self.monitor.filter(|_| added != self.added) {
            let change = added - std::mem::replace(&mut self.added, added);
            (monitor.hooks().iter()).for_each(|hooks| hooks.note_strands(change));
        }
    }
}

impl Drop for Strands<'_> {
    #[inline]
    fn drop(&mut self) {
        self.set(0);
    }
}
