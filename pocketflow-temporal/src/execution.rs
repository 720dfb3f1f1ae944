//! A client's calls to the server about one run.
//!
//! A run is a chain of workflow executions, each with a history of its own. An execution is named
//! by its id, which Temporal calls a run id.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use pocketflow::__private::remote::Key;
use pocketflow::{Error, ErrorKind};
use temporalio_client::errors::{
    WorkflowInteractionError, WorkflowStartError, WorkflowUpdateError,
};
use temporalio_client::tonic::{Code, Status};
use temporalio_client::{
    HistoryEventFilterType, NamespacedClient, WorkflowExecuteUpdateOptions,
    WorkflowExecutionDescription, WorkflowExecutionInfo, WorkflowExecutionStatus,
    WorkflowFetchHistoryOptions, WorkflowHandle, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_common::protos::temporal::api::common::v1::Payloads;
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use crate::activity_definition::INCOMPATIBLE;
use crate::fault::{Fault, error, unavailable};
use crate::message::{Id, MAX_BYTES, Message};
use crate::names::{task_queue, workflow_id};
use crate::record::{Answer, Record, Snapshot, unreadable};
use crate::request::Request;
use crate::workflow::RunWorkflow;

/// A waiting client gives up once workers have found the same step incompatible this many times.
const MAX_INCOMPATIBLE_ATTEMPTS: i32 = 3;

/// How long a client waits before it repeats a call that the server cannot serve yet.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct RunHandle {
    pub(crate) client: temporalio_client::Client,
    pub(crate) flow: Arc<str>,
    pub(crate) id: String,
}

/// What the server knows of a run. Each `String` is the id of an execution.
pub(crate) enum Condition {
    /// The run has finished, is paused or has been stopped.
    AtRest(Record),
    /// No worker has begun a step in this execution. The record is the execution's input.
    Ready(String, Record),
    /// No worker has begun a step, and a request has come that no worker has acted on.
    Requested(Record),
    Running(String),
    /// The run was ended from outside, for example by `temporal workflow terminate`.
    EndedFromOutside(String, Error),
}

/// How a workflow execution closed.
enum Closed {
    AtRest(Record),
    /// The run goes on in the execution with this id.
    Continued(String),
    EndedFromOutside(Error),
}

impl RunHandle {
    /// Starts the run's workflow, and gives the id of its first execution.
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
            .start_workflow(RunWorkflow::run, record, options.build())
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

    /// Sends an answer, and waits for a worker to check it. Gives the id of the execution that
    /// accepted it.
    pub(crate) async fn answer(&self, question: &str, answer: Answer) -> Result<String, Error> {
        let not_asked = || {
            let message =
                format!("{self} is not waiting for an answer to the question {question:?}");
            error(ErrorKind::NotAsked, message)
        };
        // With one id for all tries, the server takes the answer once however often it is sent.
        let options = WorkflowExecuteUpdateOptions::builder()
            .update_id(Key::from(answer.ticket).to_string())
            .build();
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
                .execute_update(RunWorkflow::answer, request.clone(), options.clone())
                .await
            {
                Ok(execution) => return Ok(execution),
                Err(WorkflowUpdateError::Failed(failure)) => failure,
                Err(WorkflowUpdateError::NotFound(_)) => match self.latest_execution().await? {
                    (_, true) => continue,
                    (_, false) => return Err(not_asked()),
                },
                Err(WorkflowUpdateError::Rpc(status)) if is_refused_for_now(&status) => {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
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

    /// Sends a request as a signal, and gives the id of the execution that received it. If the run
    /// is over, this sends nothing and gives the id of its last execution.
    pub(crate) async fn signal(&self, request: &Request) -> Result<String, Error> {
        loop {
            let (execution, is_open) = self.latest_execution().await?;
            if !is_open {
                return Ok(execution);
            }
            let handle = self.handle(Some(&execution));
            match handle
                .signal(
                    RunWorkflow::control,
                    Message::of(request),
                    Default::default(),
                )
                .await
            {
                Ok(()) => return Ok(execution),
                // The execution has closed in the meantime, so look for the next one.
                Err(WorkflowInteractionError::NotFound(_)) => {}
                Err(cause) => return Err(self.call_failed(&cause)),
            }
        }
    }

    /// Reads the run's condition from its history, so this works while no worker is running.
    pub(crate) async fn condition(&self) -> Result<Condition, Error> {
        let (execution, is_open) = self.latest_execution().await?;
        if is_open {
            return self.condition_from_history(&execution).await;
        }
        Ok(match self.wait_for_close(&execution).await? {
            Closed::AtRest(record) => Condition::AtRest(record),
            Closed::Continued(next) => Condition::Running(next),
            Closed::EndedFromOutside(error) => Condition::EndedFromOutside(execution, error),
        })
    }

    async fn condition_from_history(&self, execution: &str) -> Result<Condition, Error> {
        let mut events = self
            .handle(Some(execution))
            .fetch_history(Default::default());
        let (mut input, mut is_requested) = (None, false);
        while let Some(event) = events
            .try_next()
            .await
            .map_err(|cause| self.call_failed(&cause))?
        {
            match event.attributes {
                Some(Attributes::WorkflowExecutionStartedEventAttributes(started)) => {
                    input = started.input
                }
                Some(Attributes::ActivityTaskScheduledEventAttributes(_)) => {
                    return Ok(Condition::Running(execution.to_owned()));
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
            (true, _) => Condition::Requested(record),
            (false, true) => Condition::AtRest(record),
            (false, false) => Condition::Ready(execution.to_owned(), record),
        })
    }

    /// The latest snapshot of the run's own flow. Once the last execution has begun a step, only a
    /// worker can give it.
    pub(crate) async fn snapshot(&self) -> Result<Snapshot, Error> {
        let condition = match self.condition().await? {
            Condition::EndedFromOutside(execution, _) => {
                self.condition_from_history(&execution).await?
            }
            condition => condition,
        };
        if let Condition::AtRest(record)
        | Condition::Ready(_, record)
        | Condition::Requested(record) = condition
        {
            return Ok(record.own_frame().snapshot.clone());
        }
        let reply = self
            .handle(None)
            .query(RunWorkflow::snapshot, None::<Id>, Default::default())
            .await;
        let what = format_args!("the state of {self} could not be had from a worker");
        reply
            .map_err(|cause| unavailable(what, &cause))?
            .read()
            .map_err(unreadable)
    }

    /// Waits until the run is at rest, following it from `execution` through any later ones.
    pub(crate) async fn wait_until_at_rest(&self, mut execution: String) -> Result<Record, Error> {
        loop {
            let closed = tokio::select! {
                closed = self.wait_for_close(&execution) => closed?,
                error = self.wait_for_incompatibility(&execution) => return Err(error),
            };
            match closed {
                Closed::AtRest(record) => return Ok(record),
                Closed::Continued(next) => execution = next,
                Closed::EndedFromOutside(error) => return Err(error),
            }
        }
    }

    async fn wait_for_close(&self, execution: &str) -> Result<Closed, Error> {
        loop {
            match self.poll_for_close(execution).await? {
                Some(closed) => return Ok(closed),
                None => tokio::time::sleep(RETRY_INTERVAL).await,
            }
        }
    }

    /// The server holds this call until the execution closes. For one that is paused in Temporal it
    /// replies at once with no closing event, and this gives `None`.
    async fn poll_for_close(&self, execution: &str) -> Result<Option<Closed>, Error> {
        let options = WorkflowFetchHistoryOptions::builder()
            .wait_new_event(true)
            .event_filter_type(HistoryEventFilterType::CloseEvent);
        let mut events = self.handle(Some(execution)).fetch_history(options.build());
        let event = events
            .try_next()
            .await
            .map_err(|cause| self.call_failed(&cause))?;
        let ended =
            |how: &str| Closed::EndedFromOutside(error(ErrorKind::Store, format!("{self} {how}")));
        Ok(Some(match event.and_then(|event| event.attributes) {
            Some(Attributes::WorkflowExecutionCompletedEventAttributes(completed)) => {
                Closed::AtRest(read_record(completed.result)?)
            }
            Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(continued)) => {
                match read_record(continued.input)? {
                    record if record.is_at_rest() => Closed::AtRest(record),
                    _ => Closed::Continued(continued.new_execution_run_id),
                }
            }
            Some(Attributes::WorkflowExecutionTerminatedEventAttributes(terminated)) => ended(
                &format!("was terminated in Temporal: {}", terminated.reason),
            ),
            Some(
                Attributes::WorkflowExecutionFailedEventAttributes(_)
                | Attributes::WorkflowExecutionTimedOutEventAttributes(_)
                | Attributes::WorkflowExecutionCanceledEventAttributes(_),
            ) => ended("was ended in Temporal, without a result"),
            _ => return Ok(None),
        }))
    }

    /// Gives an error once workers have repeatedly found that the run is not compatible with their
    /// flow. Otherwise it never finishes.
    async fn wait_for_incompatibility(&self, execution: &str) -> Error {
        let mut first_seen = HashMap::new();
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let Ok(described) = self.describe(Some(execution)).await else {
                continue;
            };
            for activity in described.into_raw().pending_activities {
                if let Some(message) = activity.last_failure.and_then(incompatibility)
                    && activity.attempt
                        >= *first_seen
                            .entry(activity.activity_id)
                            .or_insert(activity.attempt)
                            + MAX_INCOMPATIBLE_ATTEMPTS
                {
                    return error(ErrorKind::Incompatible, message);
                }
            }
        }
    }

    /// Gives the id of the latest execution, and whether it is still open. One that an operator
    /// has paused in Temporal is.
    async fn latest_execution(&self) -> Result<(String, bool), Error> {
        loop {
            let latest = self.describe(None).await?;
            if latest.status() != WorkflowExecutionStatus::ContinuedAsNew {
                let is_open = matches!(
                    latest.status(),
                    WorkflowExecutionStatus::Running | WorkflowExecutionStatus::Paused
                );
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
                cause => self.call_failed(&cause),
            })
    }

    /// If `execution` is `None`, each call on the handle goes to the latest execution.
    fn handle(
        &self,
        execution: Option<&str>,
    ) -> WorkflowHandle<temporalio_client::Client, RunWorkflow> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(self.workflow_id())
            .maybe_run_id(execution.map(str::to_owned));
        WorkflowHandle::new(self.client.clone(), info.build())
    }

    fn workflow_id(&self) -> String {
        workflow_id(&self.flow, &self.id)
    }

    fn call_failed(&self, cause: &(dyn std::error::Error + 'static)) -> Error {
        unavailable(
            format_args!("a call to Temporal about {self} failed"),
            cause,
        )
    }
}

impl fmt::Display for RunHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the run {:?} of {:?}", self.id, self.flow)
    }
}

/// The message of an activity's failure, if it says that the run does not fit the worker's flow.
/// The server wraps a failure that it finds too large in one of its own.
fn incompatibility(failure: Failure) -> Option<String> {
    match failure.failure_info {
        Some(FailureInfo::ApplicationFailureInfo(info)) if info.r#type == INCOMPATIBLE => {
            Some(failure.message)
        }
        _ => incompatibility(*failure.cause?),
    }
}

/// Whether the server has refused an update only for now.
fn is_refused_for_now(status: &Status) -> bool {
    let says = |words| status.message().contains(words);
    match status.code() {
        // The server holds ten updates for a run at once. gRPC uses this code for a size limit too.
        Code::ResourceExhausted => !says("larger than max"),
        // A workflow task fails on each worker that is too old to read the run.
        Code::FailedPrecondition => says("is paused") || says("Task in failed state"),
        // The server drops the updates that wait, for example when a workflow task times out.
        Code::Unavailable => says("update was aborted"),
        _ => false,
    }
}

fn read_record(payloads: Option<Payloads>) -> Result<Record, Error> {
    let payload = payloads.and_then(|payloads| payloads.payloads.into_iter().next());
    Record::read(&payload.map(Message::from).unwrap_or_default())
}
