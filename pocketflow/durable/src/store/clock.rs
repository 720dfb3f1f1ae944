//! A store's clock, and times as stores keep them: the nanoseconds since 1970.
//!
//! That reaches to the year 2262. A time outside the range counts as its nearest end.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

#[derive(Clone)]
pub(crate) struct Clock(Arc<dyn Fn() -> SystemTime + Send + Sync>);

impl Clock {
    pub(super) fn new(now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        Self(Arc::new(now))
    }

    pub(super) fn now(&self) -> i64 {
        to_nanos(self.0())
    }
}

pub(super) fn to_nanos(time: SystemTime) -> i64 {
    let since = time.duration_since(SystemTime::UNIX_EPOCH);
    later(0, since.unwrap_or_default())
}

pub(super) fn to_time(nanos: i64) -> SystemTime {
    SystemTime::UNIX_EPOCH + between(0, nanos)
}

pub(super) fn later(time: i64, by: Duration) -> i64 {
    time.saturating_add(by.as_nanos().try_into().unwrap_or(i64::MAX))
}

/// It is zero if `end` is the earlier.
pub(super) fn between(start: i64, end: i64) -> Duration {
    Duration::from_nanos(end.saturating_sub(start).try_into().unwrap_or(0))
}
