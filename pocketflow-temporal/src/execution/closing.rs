//! Waiting for a run's executions to close.

use std::collections::HashMap;
use std::time::Duration;

use futures::TryStreamExt;
use pocketflow::{Error, ErrorKind};
use temporalio_client::{HistoryEventFilterType, WorkflowFetchHistoryOptions};
use temporalio_common::protos::temporal::api::failure::v1::Failure;
use temporalio_common::protos::temporal::api::failure::v1::failure::FailureInfo;
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;

use super::handle::{RETRY_INTERVAL, RunHandle, read_record};
use crate::activity_definition::INCOMPATIBLE;
use crate::fault::error;
use crate::record::Record;

/// A waiting client gives up once workers have found the same step incompatible this many times.
const MAX_INCOMPATIBLE_ATTEMPTS: i32 = 3;

/// How a workflow execution closed.
#[expect(clippy::large_enum_variant, reason = "it is matched at once")]
pub(super) enum Closed {
    AtRest(Record),
    /// The run goes on in the execution with this id.
    Continued(String),
    EndedFromOutside(Error),
}

impl RunHandle {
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

    pub(super) async fn wait_for_close(&self, execution: &str) -> Result<Closed, Error> {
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
