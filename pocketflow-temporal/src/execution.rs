//! A client's calls to the server. A run is a chain of executions, each with a history of its own.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use pocketflow::{Error, ErrorKind};
use temporalio_client::errors::{
    WorkflowInteractionError, WorkflowStartError, WorkflowUpdateError,
};
use temporalio_client::{
    HistoryEventFilterType, NamespacedClient, WorkflowExecutionDescription, WorkflowExecutionInfo,
    WorkflowExecutionStatus, WorkflowFetchHistoryOptions, WorkflowHandle, WorkflowIdReusePolicy,
    WorkflowStartOptions,
};
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::activity_definition::INCOMPATIBLE;
use crate::fault::{Fault, error, unavailable};
use crate::message::{Id, MAX_BYTES, Message};
use crate::names::{task_queue, workflow_id};
use crate::record::{Answer, Record, Snapshot, unreadable};
use crate::request::Request;
use crate::workflow::Flow;

/// How often workers refuse a step while a client waits, before it gives up on one that fits.
const REFUSALS: i32 = 3;

pub(crate) struct Run {
    pub(crate) client: temporalio_client::Client,
    pub(crate) flow: Arc<str>,
    pub(crate) id: String,
}

pub(crate) enum Standing {
    /// Finished, paused or stopped.
    AtRest(Record),
    /// No worker has begun a step in this execution, which has this record as its input.
    Ready(String, Record),
    /// The same, but a request has come that no worker has acted on.
    Requested(Record),
    Running(String),
    /// It was ended from outside, as by `temporal workflow terminate`.
    Lost(String, Error),
}

enum Closed {
    AtRest(Record),
    /// It goes on in this execution.
    Continued(String),
    Lost(Error),
}

impl Run {
    /// Gives the first execution.
    pub(crate) async fn start(&self, record: &Record) -> Result<String, Error> {
        let record = Message::of(record);
        if record.len() > MAX_BYTES {
            return Err(Fault::too_large(
                format!("the state of {self} cannot be saved: it"),
                record.len(),
            )
            .into());
        }
        let options = WorkflowStartOptions::new(task_queue(&self.flow), self.workflow_id())
            .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate);
        match self
            .client
            .start_workflow(Flow::run, record, options.build())
            .await
        {
            Ok(started) => Ok(started.info().run_id.clone().unwrap_or_default()),
            Err(WorkflowStartError::AlreadyStarted { .. }) => Err(error(
                ErrorKind::AlreadyExists,
                format!("{self} already exists"),
            )),
            Err(cause) => Err(unavailable(
                format_args!("{self} could not be started"),
                &cause,
            )),
        }
    }

    /// Gives the execution that took the answer. It waits for a worker, which checks it.
    pub(crate) async fn answer(&self, question: &str, answer: Answer) -> Result<String, Error> {
        let not_asked = || {
            let message =
                format!("{self} is not waiting for an answer to the question {question:?}");
            error(ErrorKind::NotAsked, message)
        };
        let request = Message::of(&Request::Answer {
            question: question.to_owned(),
            answer,
        });
        if request.len() > MAX_BYTES {
            return Err(Fault::too_large("the answer cannot be saved: it", request.len()).into());
        }
        loop {
            let handle = self.handle(None);
            let failure = match handle
                .execute_update(Flow::answer, request.clone(), Default::default())
                .await
            {
                Ok(execution) => return Ok(execution),
                Err(WorkflowUpdateError::Failed(failure)) => failure,
                Err(WorkflowUpdateError::NotFound(_)) => match self.latest().await? {
                    (_, true) => continue,
                    (_, false) => return Err(not_asked()),
                },
                Err(cause) => {
                    return Err(unavailable(
                        format_args!("{self} could not be answered"),
                        &cause,
                    ));
                }
            };
            match serde_json::from_str::<Fault>(&failure.message) {
                Ok(fault) if fault.kind() == ErrorKind::Busy => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                Ok(fault) if fault.kind() == ErrorKind::NotAsked => return Err(not_asked()),
                Ok(fault) => return Err(fault.into()),
                Err(_) => {
                    return Err(error(
                        ErrorKind::Store,
                        format!("{self} could not be answered: {}", failure.message),
                    ));
                }
            }
        }
    }

    /// Gives the execution that has the request, or the last one if the run is over.
    pub(crate) async fn control(&self, request: &Request) -> Result<String, Error> {
        loop {
            let (execution, is_open) = self.latest().await?;
            if !is_open {
                return Ok(execution);
            }
            let handle = self.handle(Some(&execution));
            match handle
                .signal(Flow::control, Message::of(request), Default::default())
                .await
            {
                Ok(()) => return Ok(execution),
                // It has closed in the meantime.
                Err(WorkflowInteractionError::NotFound(_)) => {}
                Err(cause) => return Err(self.unreachable(&cause)),
            }
        }
    }

    /// Needs no worker.
    pub(crate) async fn standing(&self) -> Result<Standing, Error> {
        let (execution, is_open) = self.latest().await?;
        if is_open {
            return self.standing_by_history(&execution).await;
        }
        Ok(match self.closed(&execution).await? {
            Closed::AtRest(record) => Standing::AtRest(record),
            Closed::Continued(next) => Standing::Running(next),
            Closed::Lost(error) => Standing::Lost(execution, error),
        })
    }

    async fn standing_by_history(&self, execution: &str) -> Result<Standing, Error> {
        let mut events = self
            .handle(Some(execution))
            .fetch_history(Default::default());
        let (mut input, mut is_requested) = (None, false);
        while let Some(event) = events
            .try_next()
            .await
            .map_err(|cause| self.unreachable(&cause))?
        {
            match event.attributes {
                Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => {
                    input = started.input
                }
                Some(Attributes::ActivityTaskScheduledEventAttributes(_)) => {
                    return Ok(Standing::Running(execution.to_owned()));
                }
                Some(
                    Attributes::WorkflowExecutionSignaledEventAttributes(_)
                    | Attributes::WorkflowExecutionCancelRequestedEventAttributes(_)
                    | Attributes::WorkflowExecutionUpdateAcceptedEventAttributes(_),
                ) => is_requested = true,
                _ => {}
            }
        }
        let record = read_record(input)?;
        Ok(match (is_requested, record.is_at_rest()) {
            (true, _) => Standing::Requested(record),
            (false, true) => Standing::AtRest(record),
            (false, false) => Standing::Ready(execution.to_owned(), record),
        })
    }

    /// Of the run's own flow. It needs a worker if the last execution has begun a step.
    pub(crate) async fn snapshot(&self) -> Result<Snapshot, Error> {
        let standing = match self.standing().await? {
            Standing::Lost(execution, _) => self.standing_by_history(&execution).await?,
            standing => standing,
        };
        if let Standing::AtRest(record) | Standing::Ready(_, record) | Standing::Requested(record) =
            standing
        {
            return Ok(record.top().snapshot.clone());
        }
        let reply = self
            .handle(None)
            .query(Flow::snapshot, None::<Id>, Default::default())
            .await;
        let what = format_args!("the state of {self} could not be had from a worker");
        reply
            .map_err(|cause| unavailable(what, &cause))?
            .read()
            .map_err(unreadable)
    }

    /// Waits for `execution` to close, and for those after it until the run is at rest.
    pub(crate) async fn rest(&self, mut execution: String) -> Result<Record, Error> {
        loop {
            let closed = tokio::select! {
                closed = self.closed(&execution) => closed?,
                refusal = self.refusal(&execution) => return Err(refusal),
            };
            match closed {
                Closed::AtRest(record) => return Ok(record),
                Closed::Continued(next) => execution = next,
                Closed::Lost(error) => return Err(error),
            }
        }
    }

    async fn closed(&self, execution: &str) -> Result<Closed, Error> {
        let options = WorkflowFetchHistoryOptions::builder()
            .wait_new_event(true)
            .event_filter_type(HistoryEventFilterType::CloseEvent);
        let mut events = self.handle(Some(execution)).fetch_history(options.build());
        let event = events
            .try_next()
            .await
            .map_err(|cause| self.unreachable(&cause))?;
        let lost = |how: &str| Closed::Lost(error(ErrorKind::Store, format!("{self} {how}")));
        Ok(match event.and_then(|event| event.attributes) {
            Some(Attributes::WorkflowExecutionCompletedEventAttributes(completed)) => {
                Closed::AtRest(read_record(completed.result)?)
            }
            Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(continued)) => {
                match read_record(continued.input)? {
                    record if record.is_at_rest() => Closed::AtRest(record),
                    _ => Closed::Continued(continued.new_execution_run_id),
                }
            }
            Some(Attributes::WorkflowExecutionTerminatedEventAttributes(terminated)) => lost(
                &format!("was terminated in Temporal: {}", terminated.reason),
            ),
            _ => lost("was ended in Temporal, without a result"),
        })
    }

    /// Finishes only if the workers keep finding that the run does not fit their flow.
    async fn refusal(&self, execution: &str) -> Error {
        let mut first_seen = HashMap::new();
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let Ok(described) = self.describe(Some(execution)).await else {
                continue;
            };
            for activity in described.into_raw().pending_activities {
                if let Some(failure) = activity.last_failure
                    && let Some(FailureInfo::ApplicationFailureInfo(info)) = &failure.failure_info
                    && info.r#type == INCOMPATIBLE
                    && activity.attempt
                        >= *first_seen
                            .entry(activity.activity_id)
                            .or_insert(activity.attempt)
                            + REFUSALS
                {
                    return error(ErrorKind::Incompatible, failure.message);
                }
            }
        }
    }

    /// The latest execution, and whether it is still open.
    async fn latest(&self) -> Result<(String, bool), Error> {
        loop {
            let latest = self.describe(None).await?;
            if latest.status() != WorkflowExecutionStatus::ContinuedAsNew {
                let is_open = latest.status() == WorkflowExecutionStatus::Running;
                return Ok((latest.run_id().to_owned(), is_open));
            }
        }
    }

    async fn describe(
        &self,
        execution: Option<&str>,
    ) -> Result<WorkflowExecutionDescription, Error> {
        self.handle(execution)
            .describe(Default::default())
            .await
            .map_err(|cause| match cause {
                WorkflowInteractionError::NotFound(status)
                    if !status.message().starts_with("Namespace") =>
                {
                    error(ErrorKind::NotFound, format!("{self} does not exist"))
                }
                cause => self.unreachable(&cause),
            })
    }

    /// With no `execution`, each call goes to the latest.
    fn handle(&self, execution: Option<&str>) -> WorkflowHandle<temporalio_client::Client, Flow> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(self.workflow_id())
            .maybe_run_id(execution.map(str::to_owned));
        WorkflowHandle::new(self.client.clone(), info.build())
    }

    fn workflow_id(&self) -> String {
        workflow_id(&self.flow, &self.id)
    }

    fn unreachable(&self, cause: &(dyn std::error::Error + 'static)) -> Error {
        unavailable(
            format_args!("a call to Temporal about {self} failed"),
            cause,
        )
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the run {:?} of {:?}", self.id, self.flow)
    }
}

fn read_record(payloads: Option<Payloads>) -> Result<Record, Error> {
    let payload = payloads.and_then(|payloads| payloads.payloads.into_iter().next());
    Record::read(&payload.map(Message::from).unwrap_or_default())
}
