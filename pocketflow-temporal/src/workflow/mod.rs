//! The workflow, which starts an activity for each task that a [`Schedule`] hands out.
//!
//! When a run pauses or stops, its workflow continues as new. The record is then the input of an
//! execution with almost no history, where clients can read it without a worker.

mod alarm;
mod events;
mod running_activity;
mod state;

use pocketflow::ErrorKind;
use temporalio_macros::workflow_methods;
use temporalio_sdk::{
    ContinueAsNewOptions, MemoValue, SyncWorkflowContext, WorkflowContext, WorkflowContextView,
    WorkflowResult,
};

use self::events::run_until_close;
pub(crate) use self::state::RunWorkflow;
use self::state::time;
use crate::fault::Fault;
use crate::message::{Id, Message};
use crate::record::Record;
use crate::request::Request;
use crate::schedule::Schedule;

/// Why an update is refused. Its message is a [`Fault`] as JSON.
type Refusal = Box<dyn std::error::Error + Send + Sync>;

// The server knows the signal, update and query methods by their names, so those must not change.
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
        let now = time(ctx.workflow_time());
        ctx.state_mut(|state| {
            state.schedule = Some(Schedule::new(record));
            for request in std::mem::take(&mut state.early) {
                state.schedule_at(now).request(request);
            }
        });
        let (record, is_done) = run_until_close(ctx).await;
        if is_done {
            return Ok(record);
        }
        match ctx.continue_as_new(record, ContinueAsNewOptions::default())? {}
    }

    #[signal]
    pub(crate) fn control(&mut self, ctx: &mut SyncWorkflowContext<Self>, request: Message) {
        let Ok(request @ (Request::Stop(_) | Request::Resume | Request::Retry)) = request.read()
        else {
            return;
        };
        self.has_news = true;
        match self.schedule {
            Some(_) => self.schedule_at(time(ctx.workflow_time())).request(request),
            None => self.early.push(request),
        }
    }

    #[update_validator(answer)]
    fn check_answer(&self, _ctx: &WorkflowContextView, request: &Message) -> Result<(), Refusal> {
        self.check(request).map_err(refusal)
    }

    /// Takes an answer, and gives the id of this execution.
    #[update]
    pub(crate) fn answer(
        &mut self,
        ctx: &mut SyncWorkflowContext<Self>,
        request: Message,
    ) -> Result<String, Refusal> {
        self.accept(ctx, &request).map_err(refusal)
    }

    #[update_validator(deliver)]
    fn check_delivery(&self, _ctx: &WorkflowContextView, request: &Message) -> Result<(), Refusal> {
        self.check(request).map_err(refusal)
    }

    /// Takes a signal or a wake, and gives the id of this execution.
    #[update]
    pub(crate) fn deliver(
        &mut self,
        ctx: &mut SyncWorkflowContext<Self>,
        request: Message,
    ) -> Result<String, Refusal> {
        self.accept(ctx, &request).map_err(refusal)
    }

    /// The snapshot of the frame `key`, or of the run's own flow if `key` is `None`. The reply is
    /// `null` if there is no such frame.
    #[query]
    pub(crate) fn snapshot(&self, _ctx: &WorkflowContextView, key: Option<Id>) -> Message {
        let record = self.schedule.as_ref().map(|schedule| &schedule.record);
        let frame = record.and_then(|record| record.frames.get(&key.unwrap_or(record.key)));
        Message::of(&frame.map(|frame| &frame.snapshot))
    }

    /// The messages that no step has used.
    #[query]
    pub(crate) fn inbox(&self, _ctx: &WorkflowContextView) -> Message {
        Message::of(&(self.schedule.as_ref()).map(|schedule| schedule.record.inbox()))
    }
}

impl RunWorkflow {
    /// Checks that an update can be accepted. After `Busy`, the client tries again.
    fn check(&self, request: &Message) -> Result<(), Fault> {
        let schedule = self.schedule.as_ref();
        let schedule = schedule.ok_or_else(|| Fault::new(ErrorKind::Busy, "the run is loading"))?;
        schedule.check(&read_request(request)?, &*self.flow)
    }

    /// Applies an update that `check` has accepted.
    fn accept(
        &mut self,
        ctx: &SyncWorkflowContext<Self>,
        request: &Message,
    ) -> Result<String, Fault> {
        let request = read_request(request)?;
        self.has_news = true;
        let schedule = self.schedule_at(time(ctx.workflow_time()));
        // A validator cannot read the clock, so it may pass an answer whose deadline has just gone.
        if let Request::Answer { question, .. } = &request {
            schedule.open_question(question)?;
        }
        schedule.request(request);
        Ok(ctx.run_id().to_owned())
    }
}

fn read_request(request: &Message) -> Result<Request, Fault> {
    let unreadable = |_| {
        Fault::new(
            ErrorKind::Incompatible,
            "the worker cannot read the request",
        )
    };
    request.read().map_err(unreadable)
}

fn refusal(fault: Fault) -> Refusal {
    serde_json::json!(fault).to_string().into()
}
