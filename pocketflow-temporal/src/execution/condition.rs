//! Reading how a run stands.

use std::time::SystemTime;

use futures::TryStreamExt;
use pocketflow::Error;
use serde::de::DeserializeOwned;
use temporalio_client::errors::WorkflowQueryError;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::closing::Closed;
use super::handle::{RunHandle, read_record};
use crate::fault::unavailable;
use crate::mailbox::Entry;
use crate::message::{Id, Message};
use crate::record::{Record, Snapshot, unreadable};
use crate::workflow::RunWorkflow;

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

impl RunHandle {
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
        let mut execution = execution.to_owned();
        let (mut input, mut is_requested, mut has_timer_fired) = (None, false, false);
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
                    return Ok(Condition::Running(execution));
                }
                Some(
                    Attributes::WorkflowExecutionSignaledEventAttributes(_)
                    | Attributes::WorkflowExecutionCancelRequestedEventAttributes(_)
                    | Attributes::WorkflowExecutionUpdateAcceptedEventAttributes(_),
                ) => is_requested = true,
                Some(Attributes::TimerFiredEventAttributes(_)) => has_timer_fired = true,
                // It has just closed with no step taken, as after a signal that no gate waits for.
                Some(Attributes::WorkflowExecutionContinuedAsNewEventAttributes(next)) => {
                    (execution, input) = (next.new_execution_run_id, next.input);
                    (is_requested, has_timer_fired) = (false, false);
                }
                _ => {}
            }
        }
        let record = read_record(input)?;
        // The timer alone does not tell, because it takes a worker to set it.
        let now = SystemTime::now().into();
        let is_due = has_timer_fired || record.wake_at().is_some_and(|due| due <= now);
        Ok(match (is_requested, record.is_at_rest() && !is_due) {
            (true, _) => Condition::Requested(record),
            (false, true) => Condition::AtRest(record),
            (false, false) => Condition::Ready(execution, record),
        })
    }

    /// The run's record, unless its last execution has begun a step. Only a worker then has it.
    async fn record(&self) -> Result<Option<Record>, Error> {
        let condition = match self.condition().await? {
            Condition::EndedFromOutside(execution, _) => {
                self.condition_from_history(&execution).await?
            }
            condition => condition,
        };
        Ok(match condition {
            Condition::AtRest(record)
            | Condition::Ready(_, record)
            | Condition::Requested(record) => Some(record),
            Condition::Running(_) | Condition::EndedFromOutside(..) => None,
        })
    }

    /// The latest snapshot of the run's own flow.
    pub(crate) async fn snapshot(&self) -> Result<Snapshot, Error> {
        if let Some(record) = self.record().await? {
            return Ok(record.own_frame().snapshot.clone());
        }
        let handle = self.handle(None);
        let reply = handle.query(RunWorkflow::snapshot, None::<Id>, Default::default());
        self.read_reply("state", reply.await)
    }

    pub(crate) async fn inbox(&self) -> Result<Vec<Entry>, Error> {
        if let Some(record) = self.record().await? {
            return Ok(record.inbox());
        }
        let handle = self.handle(None);
        let reply = handle.query(RunWorkflow::inbox, (), Default::default());
        self.read_reply("inbox", reply.await)
    }

    /// Reads a worker's reply to a query for a `part` of the run.
    fn read_reply<T: DeserializeOwned>(
        &self,
        part: &str,
        reply: Result<Message, WorkflowQueryError>,
    ) -> Result<T, Error> {
        let what = format_args!("the {part} of {self} could not be had from a worker");
        let reply = reply.map_err(|cause| unavailable(what, &cause))?;
        reply.read().map_err(unreadable)
    }
}
