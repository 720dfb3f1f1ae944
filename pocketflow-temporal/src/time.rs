//! Times as a record keeps them.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

/// The nanoseconds since 1970. That reaches to the year 2262, and a time outside the range counts
/// as its nearest end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Time(i64);

impl Time {
    pub(crate) fn plus(self, wait: Duration) -> Self {
        let wait = wait.as_nanos().try_into().unwrap_or(i64::MAX);
        Self(self.0.saturating_add(wait))
    }

    /// It is zero if `earlier` is in fact later.
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0).try_into().unwrap_or(0))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        let since = time.duration_since(SystemTime::UNIX_EPOCH);
        Self(0).plus(since.unwrap_or_default())
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> Self {
        Self::UNIX_EPOCH + time.since(Time(0))
    }
}
