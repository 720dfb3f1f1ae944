//! How often a step tells the server that its worker is alive.

use std::ops::RangeInclusive;
use std::time::Duration;

/// How many heartbeats a worker may miss before its steps go to another.
const MISSED: u32 = 5;

/// The time between a step's heartbeats. A cancellation reaches the step in the reply to one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Heartbeat(pub(crate) Duration);

impl Heartbeat {
    pub(crate) const DEFAULT: Self = Self(Duration::from_secs(2));

    pub(crate) const ALLOWED: RangeInclusive<Duration> =
        Duration::from_secs(1)..=Duration::from_secs(60 * 60);

    /// The heartbeat of a step that was scheduled with `timeout`. The worker that scheduled it may
    /// have another setting than the one that takes it.
    pub(crate) fn within(timeout: Option<Duration>) -> Self {
        timeout.map_or(Self::DEFAULT, |timeout| Self(timeout / MISSED))
    }

    pub(crate) fn timeout(self) -> Duration {
        self.0 * MISSED
    }
}
