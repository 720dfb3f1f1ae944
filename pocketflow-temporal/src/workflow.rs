//! The one workflow type, which turns a [`Schedule`] into activities.
//!
//! A run that comes to rest continues as new. Its record is then the input of an execution with
//! next to no history, where clients can read it without a worker.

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
use crate::record::{End, FORMAT, Record};
use crate::request::Request;
use crate::schedule::Schedule;
use crate::task::{Report, Task};

/// The server wants a limit. A node's own `timeout` is applied inside the activity.
const STEP_TIMEOUT: Duration = Duration::from_secs(10 * 365 * 24 * 60 * 60);

#[workflow]
pub(crate) struct Flow {
    flow: Arc<dyn Remote>,
    /// The first handlers may be called before `run` has read its input.
    schedule: Option<Schedule>,
    inbox: Vec<Request>,
}

struct Activity<'a> {
    key: Id,
    cancellation: WorkflowCancellationToken,
    result: Pin<Box<dyn Future<Output = Result<Message, ActivityExecutionError>> + 'a>>,
}

#[workflow_methods(factory_only)]
impl Flow {
    #[run(name = "pocketflow")]
    pub(crate) async fn run(
        ctx: &mut WorkflowContext<Self>,
        record: Message,
    ) -> WorkflowResult<Message> {
        // A panic fails only the workflow task, and leaves the run to a worker that can read it.
        let record = Record::read(&record).unwrap_or_else(|error| panic!("{error}"));
        if record.is_at_rest() {
            // The server discards a first task that only rejects answers, and the SDK then loses its
            // place in the history. Any command keeps the task.
            ctx.upsert_memo([("pocketflow_format", Some(MemoValue::new(FORMAT)))])?;
        }
        ctx.state_mut(|state| state.schedule = Some(Schedule::new(record)));
        let (record, is_done) = carry_on(ctx).await;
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
        self.admit(request)
            .map_err(|fault| serde_json::json!(fault).to_string().into())
    }

    /// Gives the id of the execution that took it.
    #[update]
    pub(crate) fn answer(
        &mut self,
        ctx: &mut SyncWorkflowContext<Self>,
        request: Message,
    ) -> String {
        self.inbox.extend(request.read().ok());
        ctx.run_id().to_owned()
    }

    /// Of the frame with a key, or of the run's own. It is `null` if there is none.
    #[query]
    pub(crate) fn snapshot(&self, _ctx: &WorkflowContextView, key: Option<Id>) -> Message {
        let record = self.schedule.as_ref().map(|schedule| &schedule.record);
        let frame = record.and_then(|record| record.frames.get(&key.unwrap_or(record.key)));
        Message::of(&frame.map(|frame| &frame.snapshot))
    }
}

impl Flow {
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

    /// The client tries again after `Busy`, and words `NotAsked` itself.
    fn admit(&self, request: &Message) -> Result<(), Fault> {
        let schedule = self.schedule.as_ref();
        let schedule = schedule.ok_or_else(|| Fault::new(ErrorKind::Busy, "the run is loading"))?;
        let Ok(Request::Answer { question, answer }) = request.read() else {
            return Err(Fault::new(
                ErrorKind::Incompatible,
                "the worker cannot read the request",
            ));
        };
        let path = schedule.asker(&question, &self.inbox);
        let path =
            path.ok_or_else(|| Fault::new(ErrorKind::NotAsked, "the question is not open"))?;
        let size = Message::of(&(&schedule.record, &self.inbox)).len() + request.len();
        if size > MAX_BYTES {
            let what = format!("the answer to `{path}` cannot be saved: with it, the run");
            return Err(Fault::too_large(what, size).at(path));
        }
        let value = answer.value.value().map_err(|cause| {
            Fault::new(
                ErrorKind::BadAnswer,
                format!("`{path}` cannot read the answer: {cause}"),
            )
            .at(path)
        })?;
        Ok(self.flow.check_answer(path, &value)?)
    }
}

/// Runs until this execution should close. Gives the record, and whether the run has finished.
async fn carry_on(ctx: &WorkflowContext<Flow>) -> (Message, bool) {
    let flow = ctx.state(|state| Arc::clone(&state.flow));
    let mut activities: Vec<Activity<'_>> = Vec::new();
    let mut cancelled = pin!(ctx.cancelled());
    let (mut has_news, mut has_started_any) = (false, false);
    loop {
        let is_full = has_started_any && ctx.continue_as_new_suggested();
        let closing = ctx.state_mut(|state| {
            let record = &state.schedule().record;
            let is_done = matches!(record.end, Some(End::Done(_)));
            let closes = is_done || is_full || (has_news && record.is_at_rest());
            (closes && activities.is_empty()).then(|| (Message::of(record), is_done))
        });
        if let Some(closing) = closing {
            return closing;
        }

        for Activity {
            key, cancellation, ..
        } in &activities
        {
            if ctx.state_mut(|state| state.schedule().is_unwanted(*key)) {
                cancellation.cancel();
            }
        }
        // A request that came with the input goes first: it may stop the run.
        if !is_full && ctx.state(|state| state.inbox.is_empty()) {
            let label = |path: &str, position: &_| flow.label(path, position);
            let tasks = ctx.state_mut(|state| state.schedule().hand_out(label));
            has_started_any |= !tasks.is_empty();
            activities.extend(tasks.into_iter().map(|(key, task)| start(ctx, key, task)));
        }

        let uncancellable =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
        let mut requested = pin!(
            ctx.wait_condition_with_options(|state| !state.inbox.is_empty(), uncancellable.build())
        );
        // Polled by hand and in order: the combinators of `futures` have wakers that break replay.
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

        has_news = true;
        ctx.state_mut(|state| {
            // Answers go first, since they were checked against the record as it is now.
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

fn start(ctx: &WorkflowContext<Flow>, key: Id, task: Task) -> Activity<'_> {
    // An activity fails only if its worker is lost or cannot do it. Another is tried without end.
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
    Activity {
        key,
        cancellation,
        result,
    }
}

impl Activity<'_> {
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
