//! The workflow's one timer, which stands for the earliest sleep or deadline.

use std::pin::Pin;
use std::task::Context;
use std::time::Duration;

use temporalio_sdk::{
    CancellableFuture, TimerOptions, TimerResult, WorkflowCancellationToken, WorkflowContext,
};

use super::state::{RunWorkflow, time};
use crate::time::Time;

/// The server refuses a timer of no length, and one of over a century. If a timer fires before the
/// due time, the workflow sets another.
const SHORTEST: Duration = Duration::from_millis(1);
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

type Timer<'a> = Pin<Box<dyn CancellableFuture<Output = TimerResult> + 'a>>;

#[derive(Default)]
pub(super) struct Alarm<'a>(Option<(Time, Timer<'a>)>);

impl<'a> Alarm<'a> {
    /// Sets it for `due`, or with `None`, turns it off.
    pub(super) fn set(&mut self, ctx: &'a WorkflowContext<RunWorkflow>, due: Option<Time>) {
        if self.0.as_ref().map(|(set_for, _)| *set_for) == due {
            return;
        }
        if let Some((_, timer)) = self.0.take() {
            timer.cancel();
        }
        self.0 = due.map(|due| {
            let wait = due.since(time(ctx.workflow_time()));
            // With a token of its own, the timer is not cancelled along with the workflow.
            let options = TimerOptions::builder(wait.clamp(SHORTEST, LONGEST))
                .cancellation_token(WorkflowCancellationToken::new());
            (due, Box::pin(ctx.timer(options.build())) as Timer<'a>)
        });
    }

    /// Polls the timer. Once it has fired, the alarm is off.
    pub(super) fn has_fired(&mut self, task: &mut Context<'_>) -> bool {
        let fired = self
            .0
            .take_if(|(_, timer)| timer.as_mut().poll(task).is_ready());
        fired.is_some()
    }
}
