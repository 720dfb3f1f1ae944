//! Times as stores keep them: the nanoseconds since 1970.
//!
//! That reaches to the year 2262. A time outside the range counts as its nearest end.

use std::time::{Duration, SystemTime};

pub(crate) fn to_nanos(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    later(0, since.unwrap_or_default())
}

pub(crate) fn to_time(nanos: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + between(0, nanos)
}

pub(crate) fn later(time: i64, by: Duration) -> i64 {
    time.saturating_add(by.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// It is zero if `end` is the earlier.
pub(crate) fn between(start: i64, end: i64) -> Duration {
    Duration::from_nanos(end.saturating_sub(start).try_into().unwrap_or(0))
}
