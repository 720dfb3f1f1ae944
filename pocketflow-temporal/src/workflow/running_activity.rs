//! Starting the activity for a task, and reading its result.

use std::future::Future;
use std::pin::Pin;
use std::time::Duration;

use pocketflow::ErrorKind;
use temporalio_common::RetryPolicy;
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, WorkflowCancellationToken,
    WorkflowContext,
};

use super::state::RunWorkflow;
use crate::activity_definition::StepActivity;
use crate::fault::Fault;
use crate::message::{Id, Message};
use crate::task::{Report, Task};

/// The server requires a time limit for an activity, so this one is too long to matter. A node's
/// own `timeout` is applied inside the activity.
const STEP_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

pub(super) struct RunningActivity<'a> {
    pub(super) key: Id,
    pub(super) cancellation: WorkflowCancellationToken,
    pub(super) result: Pin<Box<dyn Future<Output = Result<Message, ActivityExecutionError>> + 'a>>,
}

pub(super) fn start_activity(
    ctx: &WorkflowContext<RunWorkflow>,
    key: Id,
    task: Task,
) -> RunningActivity<'_> {
    // An activity fails only if its worker is lost or cannot take the step. Another worker may
    // succeed, so the retries have no limit.
    let retries = RetryPolicy::builder()
        .initial_interval(Duration::from_millis(200))
        .maximum_interval(Duration::from_secs(3));
    let cancellation = WorkflowCancellationToken::new();
    let options = ActivityOptions::with_start_to_close_timeout(STEP_TIMEOUT)
        .summary(task.label[..task.label.floor_char_boundary(300)].to_owned())
        .heartbeat_timeout(ctx.state(|state| state.heartbeat.timeout()))
        .retry_policy(retries.build())
        .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
        .cancellation_token(cancellation.clone());
    let result = Box::pin(ctx.execute_activity(StepActivity, Message::of(&task), options.build()));
    RunningActivity {
        key,
        cancellation,
        result,
    }
}

impl RunningActivity<'_> {
    /// The report to apply for this activity's result, or `None` if the workflow cancelled it.
    pub(super) fn report(
        &self,
        result: Result<Message, ActivityExecutionError>,
    ) -> Option<Message> {
        match result {
            Ok(report) => Some(report),
            Err(_) if self.cancellation.is_cancelled() => None,
            Err(error) => {
                let fault = Fault::new(
                    ErrorKind::Store,
                    format!("Temporal gave up on a step: {error}"),
                );
                Some(Message::of(&Report::Failed(fault)))
            }
        }
    }
}
