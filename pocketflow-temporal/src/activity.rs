//! The one activity type, which takes a step.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use pocketflow::__private::remote::{Observer, Remote};
use pocketflow::{Error, ErrorKind};
use temporalio_client::WorkflowQueryOptions;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::activity_definition::{HEARTBEAT_INTERVAL, INCOMPATIBLE, StepActivity};
use crate::fault::{Fault, error, unavailable};
use crate::message::{Id, MAX_BYTES, Message};
use crate::names::run_id_in;
use crate::record::{Snapshot, read_versioned, unreadable};
use crate::task::{Report, Task};
use crate::workflow::Flow;

const KEPT_SNAPSHOTS: usize = 32;

/// An execution's id, and the number of one of its snapshots.
type SnapshotName = (String, u64);

type SnapshotCell = Arc<OnceCell<Arc<Snapshot>>>;

pub(crate) struct Steps {
    flow: Arc<dyn Remote>,
    observer: Option<Observer>,
    /// The user's. Heartbeats go on even while a node blocks it.
    runtime: Handle,
    /// The one that was used last is at the back.
    snapshots: Mutex<VecDeque<(SnapshotName, SnapshotCell)>>,
}

#[activities]
impl Steps {
    /// A node's failure is a report like any other, so Temporal's retries never repeat it.
    #[activity(definition = StepActivity)]
    #[allow(
        dead_code,
        reason = "the macro adds a constant for callers, and they use `StepActivity`"
    )]
    pub(crate) async fn step(
        self: Arc<Self>,
        ctx: ActivityContext,
        task: Message,
    ) -> Result<Message, ActivityError> {
        let heartbeats = async {
            loop {
                tokio::time::sleep(HEARTBEAT_INTERVAL).await;
                let _ = ctx.record_heartbeat(()).await;
            }
        };
        tokio::select! {
            biased;
            report = self.take(&ctx, &task) => report.map_err(failure),
            () = ctx.cancelled() => Err(ActivityError::cancelled()),
            never = heartbeats => never,
        }
    }
}

impl Steps {
    pub(crate) fn new(flow: Arc<dyn Remote>, observer: Option<Observer>, runtime: Handle) -> Self {
        Self {
            flow,
            observer,
            runtime,
            snapshots: Mutex::default(),
        }
    }

    async fn take(&self, ctx: &ActivityContext, task: &Message) -> Result<Message, Error> {
        let task: Task = read_versioned(task)?;
        let mut owners = Vec::new();
        for (seat, number) in &task.route {
            owners.push(self.snapshot(ctx, seat.owner, *number).await?);
        }
        let workflow_id = ctx.info().workflow_id.as_deref().unwrap_or_default();
        let run_id = run_id_in(workflow_id).unwrap_or(workflow_id);
        let assignment = task.assignment(&owners, run_id, self.observer.clone())?;

        // A set, because it aborts the step if this future is dropped.
        let mut running = JoinSet::new();
        let flow = Arc::clone(&self.flow);
        running.spawn_on(
            async move { flow.advance(&assignment).await },
            &self.runtime,
        );
        let label = &task.label;
        let report = match running.join_next().await.expect("one task was spawned") {
            Ok(report) => report?.into(),
            Err(stopped) => match stopped.try_into_panic() {
                Ok(panic) => Report::Failed(panicked(label, &*panic)),
                Err(stopped) => return Err(unavailable("the worker is stopping", &stopped)),
            },
        };
        let report = Message::of(&report);
        if report.len() <= MAX_BYTES {
            return Ok(report);
        }
        // The server would refuse it, and have the step run again.
        let what = format!("the result of `{label}` cannot be saved: it");
        Ok(Message::of(&Report::Failed(
            Fault::too_large(what, report.len()).at(label),
        )))
    }

    /// Asks the workflow once, however many items of a batch need it.
    async fn snapshot(
        &self,
        ctx: &ActivityContext,
        key: Id,
        number: u64,
    ) -> Result<Arc<Snapshot>, Error> {
        let cell = self.cell((
            ctx.info().workflow_run_id.clone().unwrap_or_default(),
            number,
        ));
        let fetch = async || {
            let gone = || error(ErrorKind::NotFound, "the run no longer needs this step");
            let workflow = ctx.workflow_handle::<Flow>().ok_or_else(gone)?;
            let reply = workflow
                .query(Flow::snapshot, Some(key), WorkflowQueryOptions::default())
                .await;
            let reply = reply
                .map_err(|cause| unavailable("the run's state could not be fetched", &cause))?;
            let snapshot: Option<Snapshot> = reply.read().map_err(unreadable)?;
            snapshot
                .filter(|snapshot| snapshot.number == number)
                .map(Arc::new)
                .ok_or_else(gone)
        };
        cell.get_or_try_init(fetch).await.cloned()
    }

    fn cell(&self, name: SnapshotName) -> SnapshotCell {
        let mut kept = self
            .snapshots
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let place = kept.iter().position(|entry| entry.0 == name);
        let cell = place
            .and_then(|place| kept.remove(place))
            .unwrap_or_default()
            .1;
        if kept.len() == KEPT_SNAPSHOTS {
            kept.pop_front();
        }
        kept.push_back((name, Arc::clone(&cell)));
        cell
    }
}

fn panicked(label: &str, panic: &(dyn Any + Send)) -> Fault {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text
        .or(panic.downcast_ref::<&str>().copied())
        .unwrap_or("with no message");
    Fault::new(ErrorKind::Failed, format!("`{label}` panicked: {text}"))
        .at(label)
        .after(1)
        .shortened()
}

fn failure(error: Error) -> ActivityError {
    let kind = if error.kind() == ErrorKind::Incompatible {
        INCOMPATIBLE
    } else {
        "Unavailable"
    };
    let message = Fault::from(error).message;
    ApplicationFailure::builder(std::io::Error::other(message))
        .type_name(kind.to_owned())
        .build()
        .into()
}
