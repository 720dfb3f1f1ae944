//! Starting a run, and finding its executions.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use pocketflow::{Error, ErrorKind};
use temporalio_client::errors::{WorkflowInteractionError, WorkflowStartError};
use temporalio_client::{
    NamespacedClient, WorkflowExecutionDescription, WorkflowExecutionInfo, WorkflowExecutionStatus,
    WorkflowHandle, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_common::protos::temporal::api::common::v1::Payloads;

use crate::fault::{Fault, error, unavailable};
use crate::message::{MAX_BYTES, Message};
use crate::names::{task_queue, workflow_id};
use crate::record::Record;
use crate::workflow::RunWorkflow;

/// How long a client waits before it repeats a call that the server cannot serve yet.
pub(super) const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) struct RunHandle {
    pub(crate) client: temporalio_client::Client,
    pub(crate) flow: Arc<str>,
    pub(crate) id: String,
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

    /// Gives the id of the latest execution, and whether it is still open. One that an operator
    /// has paused in Temporal is.
    pub(super) async fn latest_execution(&self) -> Result<(String, bool), Error> {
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

    pub(super) async fn describe(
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
    pub(super) fn handle(
        &self,
        execution: Option<&str>,
    ) -> WorkflowHandle<temporalio_client::Client, RunWorkflow> {
        let info = WorkflowExecutionInfo::builder()
            .namespace(self.client.namespace())
            .workflow_id(self.workflow_id())
            .maybe_run_id(execution.map(str::to_owned));
        WorkflowHandle::new(self.client.clone(), info.build())
    }

    pub(super) fn workflow_id(&self) -> String {
        workflow_id(&self.flow, &self.id)
    }

    pub(super) fn call_failed(&self, cause: &(dyn std::error::Error + 'static)) -> Error {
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

pub(super) fn read_record(payloads: Option<Payloads>) -> Result<Record, Error> {
    let payload = payloads.and_then(|payloads| payloads.payloads.into_iter().next());
    Record::read(&payload.map(Message::from).unwrap_or_default())
}
