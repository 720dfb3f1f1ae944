//! A store's clock, which tests can set.

use std::sync::Arc;
use std::time::SystemTime;

use crate::rules::time::to_nanos;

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
