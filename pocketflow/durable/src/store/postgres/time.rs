//! The database's time, known without asking for it, so that deciding a write needs no round trip.
//!
//! Most replies carry the database's time. It was read between the request and the reply, which
//! bounds how far it is from this machine's. The estimate moves only as far as those bounds demand.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use pocketflow_core::base::lock;

use crate::rules::time::{between, to_nanos};
use crate::store::clock::Clock;

/// Clocks drift apart, so an estimate is trusted for only this long.
const GOOD_FOR: Duration = Duration::from_secs(10);

/// If this machine's two clocks differ by more, it has slept or its time has been set.
const LEAP: Duration = Duration::from_millis(50);

/// The database rounds its time to microseconds.
const ROUNDING: i64 = 2000;

pub(super) struct DatabaseTime {
    /// A test's clock, which stands in for the database's.
    own: Option<Clock>,
    estimate: Mutex<Estimate>,
}

#[derive(Default)]
struct Estimate {
    /// How far the database is ahead of this machine.
    offset: i64,
    checked_at: Option<(Instant, i64)>,
}

pub(super) fn local_time() -> i64 {
    to_nanos(SystemTime::now())
}

impl DatabaseTime {
    pub(super) fn new(own: Option<Clock>) -> Self {
        Self {
            own,
            estimate: Mutex::default(),
        }
    }

    /// The time to give to a statement, unless the database's clock gives it.
    pub(super) fn own(&self) -> Option<i64> {
        self.own.as_ref().map(Clock::now)
    }

    pub(super) fn now(&self) -> i64 {
        let estimated = || local_time().saturating_add(lock(&self.estimate).offset);
        self.own().unwrap_or_else(estimated)
    }

    pub(super) fn is_known(&self) -> bool {
        let is_recent = |(instant, local): (Instant, i64)| {
            let age = instant.elapsed();
            age < GOOD_FOR && age.abs_diff(between(local, local_time())) < LEAP
        };
        self.own.is_some() || lock(&self.estimate).checked_at.is_some_and(is_recent)
    }

    /// Notes the time in the reply to a request that was made at the [`local_time`] `asked_at`.
    pub(super) fn note(&self, asked_at: i64, replied: i64) {
        let (mut estimate, now) = (lock(&self.estimate), local_time());
        let (least, most) = (replied - now - ROUNDING, replied - asked_at + ROUNDING);
        estimate.offset = estimate.offset.min(most).max(least);
        estimate.checked_at = Some((Instant::now(), now));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_follows_a_database_that_is_hours_ahead_or_behind() {
        const HOUR: i64 = 3_600_000_000_000;
        let time = DatabaseTime::new(None);
        assert!(!time.is_known());
        for hours in [5, -3, 0] {
            let asked_at = local_time();
            time.note(asked_at, asked_at + hours * HOUR);
            let error = time.now() - local_time() - hours * HOUR;
            assert!(error.abs() < HOUR / 10, "{error}");
        }
    }
}
