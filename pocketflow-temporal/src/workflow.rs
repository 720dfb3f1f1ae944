//! The workflow, which starts an activity for each task that a [`Schedule`] hands out.
//!
//! When a run pauses or stops, its workflow continues as new. The record is then the input of an
//! execution with almost no history, where clients can read it without a worker.

use std::future::{Future, poll_fn};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use pocketflow::__private::remote::Remote;
use pocketflow::ErrorKind;
use temporalio_common::RetryPolicy;
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityCancellationType, ActivityExecutionError, ActivityOptions, ContinueAsNewOptions,
    MemoValue, SyncWorkflowContext, WaitConditionOptions, WorkflowCancellationToken,
    WorkflowContext, WorkflowContextView, WorkflowResult,
};

use crate::activity_definition::{HEARTBEAT_TIMEOUT, StepActivity};
use crate::fault::Fault;
use crate::message::{Id, MAX_BYTES, Message};
use crate::record::{End, Record};
use crate::request::Request;
use crate::schedule::Schedule;
use crate::task::{Report, Task};

/// The server requires a time limit for an activity, so this one is too long to matter. A node's
/// own `timeout` is applied inside the activity.
const STEP_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

/// The only workflow type. The names of its signal, update and query methods are the names that the
/// server knows them by, so they must not change.
#[workflow]
pub(crate) struct RunWorkflow {
    flow: Arc<dyn Remote>,
    /// This is `None` until `run` has read its input. The SDK may call a handler before that.
    schedule: Option<Schedule>,
    /// The requests that have arrived and have not been applied yet.
    inbox: Vec<Request>,
}

struct RunningActivity<'a> {
    key: Id,
    cancellation: WorkflowCancellationToken,
    result: Pin<Box<dyn Future<Output = Result<Message, ActivityExecutionError>> + 'a>>,
}

#[workflow_methods(factory_only)]
impl RunWorkflow {
    #[run(name = "pocketflow")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        record: Message,
    ) -> WorkflowResult<Message> {
        // A panic fails only this workflow task. Temporal retries it, so a worker that can read the
        // record can still take the run.
        let record = Record::read(&record).unwrap_or_else(|error| panic!("{error}"));
        if record.is_at_rest() {
            // If an execution's first workflow task only rejects answers, the server discards it,
            // and the SDK then loses its place in the history. The server keeps a task that issues
            // any command, so this one writes a memo.
            let format = MemoValue::new(record.format.number());
            ctx.upsert_memo([("pocketflow_format", Some(format))])?;
        }
        ctx.state_mut(|state| state.schedule = Some(Schedule::new(record)));
        let (record, is_done) = run_until_close(ctx).await;
        if is_done {
            return Ok(record);
        }
        match ctx.continue_as_new(record, ContinueAsNewOptions::default())? {}
    }

    #[signal]
    pub(crate) fn control(&mut self, _ctx: &mut SyncWorkflowContext<Self>, request: Message) {
        if let Ok(request @ (Request::Stop(_) | Request::Resume)) = request.read() {
            self.inbox.push(request);
        }
    }

    #[update_validator(answer)]
    fn check_answer(
        &self,
        _ctx: &WorkflowContextView,
        request: &Message,
    ) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
        self.validate_answer(request)
            .map_err(|fault| serde_json::json!(fault).to_string().into())
    }

    /// Takes an answer that `check_answer` has accepted, and gives the id of this execution.
    #[update]
    pub(crate) fn answer(
        &mut self,
        ctx: &mut SyncWorkflowContext<Self>,
        request: Message,
    ) -> String {
        self.inbox.extend(request.read().ok());
        ctx.run_id().to_owned()
    }

    /// The snapshot of the frame `key`, or of the run's own flow if `key` is `None`. The reply is
    /// `null` if there is no such frame.
    #[query]
    pub(crate) fn snapshot(&self, _ctx: &WorkflowContextView, key: Option<Id>) -> Message {
        let record = self.schedule.as_ref().map(|schedule| &schedule.record);
        let frame = record.and_then(|record| record.frames.get(&key.unwrap_or(record.key)));
        Message::of(&frame.map(|frame| &frame.snapshot))
    }
}

impl RunWorkflow {
    pub(crate) fn new(flow: Arc<dyn Remote>) -> Self {
        Self {
            flow,
            schedule: None,
            inbox: Vec::new(),
        }
    }

    fn schedule(&mut self) -> &mut Schedule {
        self.schedule.as_mut().expect("`run` sets it first")
    }

    /// Checks that an answer can be accepted. The client never shows the messages of two of these
    /// errors: it tries again after `Busy`, and writes its own message for `NotAsked`.
    fn validate_answer(&self, request: &Message) -> Result<(), Fault> {
        let schedule = self.schedule.as_ref();
        let schedule = schedule.ok_or_else(|| Fault::new(ErrorKind::Busy, "the run is loading"))?;
        let Ok(Request::Answer { question, answer }) = request.read() else {
            return Err(Fault::new(
                ErrorKind::Incompatible,
                "the worker cannot read the request",
            ));
        };
        let path = schedule.path_of_open_gate(&question, &self.inbox);
        let path =
            path.ok_or_else(|| Fault::new(ErrorKind::NotAsked, "the question is not open"))?;
        let size = Message::of(&(&schedule.record, &self.inbox)).len() + request.len();
        if size > MAX_BYTES {
            let what = format!("the answer to `{path}` cannot be saved: with it, the run");
            return Err(Fault::too_large(what, size).at(path));
        }
        Ok(self.flow.check_answer(path, answer.value.text())?)
    }
}

/// Starts activities and applies reports and requests until this execution should close. Gives the
/// encoded record, and whether the run has finished.
async fn run_until_close(ctx: &WorkflowContext<RunWorkflow>) -> (Message, bool) {
    let flow = ctx.state(|state| Arc::clone(&state.flow));
    let mut activities: Vec<RunningActivity<'_>> = Vec::new();
    let mut cancelled = pin!(ctx.cancelled());
    let (mut has_had_event, mut has_started_any) = (false, false);
    loop {
        let is_history_full = has_started_any && ctx.continue_as_new_suggested();
        // An execution that begins at rest stays open until something happens. Otherwise a paused
        // run would continue as new without end.
        let closing = ctx.state_mut(|state| {
            let record = &state.schedule().record;
            let is_done = matches!(record.end, Some(End::Done(_)));
            let closes = is_done || is_history_full || (has_had_event && record.is_at_rest());
            (closes && activities.is_empty()).then(|| (Message::of(record), is_done))
        });
        if let Some(closing) = closing {
            return closing;
        }

        for RunningActivity {
            key, cancellation, ..
        } in &activities
        {
            if ctx.state_mut(|state| state.schedule().is_unwanted(*key)) {
                cancellation.cancel();
            }
        }
        // A request that arrived with the input may stop the run, so no task starts before it has
        // been applied.
        if !is_history_full && ctx.state(|state| state.inbox.is_empty()) {
            let label = |path, position: &_| flow.label(path, position);
            let tasks = ctx.state_mut(|state| state.schedule().hand_out(label));
            has_started_any |= !tasks.is_empty();
            activities.extend(
                tasks
                    .into_iter()
                    .map(|(key, task)| start_activity(ctx, key, task)),
            );
        }

        let uncancellable =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
        let mut requested = pin!(
            ctx.wait_condition_with_options(|state| !state.inbox.is_empty(), uncancellable.build())
        );
        // The futures are polled by hand and in a fixed order. The combinators of `futures` use
        // wakers of their own, which break Temporal's replay.
        let (is_cancelled, results) = poll_fn(|task| {
            let mut results = Vec::new();
            activities.retain_mut(|activity| match activity.result.as_mut().poll(task) {
                Poll::Ready(result) => {
                    results.push((activity.key, activity.report(result)));
                    false
                }
                Poll::Pending => true,
            });
            let is_cancelled = cancelled.as_mut().poll(task).is_ready();
            if is_cancelled || !results.is_empty() || requested.as_mut().poll(task).is_ready() {
                Poll::Ready((is_cancelled, results))
            } else {
                Poll::Pending
            }
        })
        .await;

        has_had_event = true;
        ctx.state_mut(|state| {
            // Requests are applied before reports, because answers were checked against the record
            // as it is now.
            let requests = std::mem::take(&mut state.inbox);
            for request in requests
                .into_iter()
                .chain(is_cancelled.then(|| Request::Stop(Fault::cancelled())))
            {
                state.schedule().request(request);
            }
            for (key, report) in results {
                state.schedule().take_back(key, report.as_ref());
            }
        });
    }
}

fn start_activity(ctx: &WorkflowContext<RunWorkflow>, key: Id, task: Task) -> RunningActivity<'_> {
    // An activity fails only if its worker is lost or cannot take the step. Another worker may
    // succeed, so the retries have no limit.
    let retries = RetryPolicy::builder()
        .initial_interval(Duration::from_millis(200))
        .maximum_interval(Duration::from_secs(3));
    let cancellation = WorkflowCancellationToken::new();
    let options = ActivityOptions::with_start_to_close_timeout(STEP_TIMEOUT)
        .summary(task.label[..task.label.floor_char_boundary(300)].to_owned())
        .heartbeat_timeout(HEARTBEAT_TIMEOUT)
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
    fn report(&self, result: Result<Message, ActivityExecutionError>) -> Option<Message> {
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
