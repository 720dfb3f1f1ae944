//! What the workflow keeps between its events.

use std::sync::Arc;
use std::time::SystemTime;

use pocketflow::__private::remote::Remote;
use temporalio_macros::workflow;

use crate::heartbeat::Heartbeat;
use crate::request::Request;
use crate::schedule::Schedule;
use crate::time::Time;

/// The only workflow type.
#[workflow]
pub(crate) struct RunWorkflow {
    pub(super) flow: Arc<dyn Remote>,
    /// A replay does not compare the timeouts of activities, so workers may differ in this.
    pub(super) heartbeat: Heartbeat,
    /// This is `None` until `run` has read its input. The SDK may call a handler before that.
    pub(super) schedule: Option<Schedule>,
    /// The requests that arrived before `run` had read its input.
    pub(super) early: Vec<Request>,
    /// Whether a request has come since the workflow last looked for tasks to start.
    pub(super) has_news: bool,
}

impl RunWorkflow {
    pub(crate) fn new(flow: Arc<dyn Remote>) -> Self {
        Self {
            flow,
            heartbeat: Heartbeat::DEFAULT,
            schedule: None,
            early: Vec::new(),
            has_news: false,
        }
    }

    pub(crate) fn with_heartbeat(self, heartbeat: Heartbeat) -> Self {
        Self { heartbeat, ..self }
    }

    pub(super) fn schedule(&mut self) -> &mut Schedule {
        self.schedule.as_mut().expect("`run` sets it first")
    }

    pub(super) fn schedule_at(&mut self, now: Time) -> &mut Schedule {
        let schedule = self.schedule();
        schedule.set_time(now);
        schedule
    }
}

pub(super) fn time(workflow_time: Option<SystemTime>) -> Time {
    workflow_time
        .expect("a workflow that has started has a time")
        .into()
}
