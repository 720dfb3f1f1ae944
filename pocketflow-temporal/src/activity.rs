//! The activity, which takes one step of a run on a worker.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use pocketflow::__private::remote::{Observer, Remote, is_shutting_down};
use pocketflow::{Error, ErrorKind};
use temporalio_client::WorkflowQueryOptions;
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use tokio::runtime::Handle;
use tokio::sync::OnceCell;
use tokio::task::JoinSet;

use crate::activity_definition::{INCOMPATIBLE, StepActivity};
use crate::fault::{Fault, error, unavailable};
use crate::heartbeat::Heartbeat;
use crate::message::{Id, MAX_BYTES, Message};
use crate::names::run_id_in;
use crate::record::{Snapshot, read_versioned, unreadable};
use crate::task::{Report, Task};
use crate::workflow::RunWorkflow;

/// How many snapshots a worker caches for each flow.
const CACHED_SNAPSHOTS: usize = 32;

/// The longest message in an activity's failure. The server cuts the end off a failure over 4 KB.
const MAX_FAILURE_BYTES: usize = 1_000;

/// The id of a workflow execution, and the number and the revision of one of its snapshots.
type SnapshotName = (String, u64, u32);

/// Steps that need the same snapshot share a cell, so only one of them fetches it.
type SnapshotCell = Arc<OnceCell<Arc<Snapshot>>>;

pub(crate) struct StepRunner {
    flow: Arc<dyn Remote>,
    observer: Option<Observer>,
    /// The user's runtime, where nodes run. Heartbeats are sent from the worker's own thread, so
    /// they go on even while a node blocks this runtime.
    runtime: Handle,
    /// The cached snapshots. The most recently used one is at the back.
    snapshots: Mutex<VecDeque<(SnapshotName, SnapshotCell)>>,
}

#[activities]
impl StepRunner {
    /// A node's failure is returned as an ordinary report. The activity itself succeeds, so
    /// Temporal does not run the node again.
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
        let Heartbeat(interval) = Heartbeat::within(ctx.info().heartbeat_timeout);
        let heartbeats = async {
            loop {
                tokio::time::sleep(interval).await;
                let _ = ctx.record_heartbeat(()).await;
            }
        };
        tokio::select! {
            biased;
            report = self.run_task(&ctx, &task) => report.map_err(activity_failure),
            () = ctx.cancelled() => Err(ActivityError::cancelled()),
            never = heartbeats => never,
        }
    }
}

impl StepRunner {
    pub(crate) fn new(flow: Arc<dyn Remote>, observer: Option<Observer>, runtime: Handle) -> Self {
        Self {
            flow,
            observer,
            runtime,
            snapshots: Mutex::default(),
        }
    }

    /// Takes the step that `task` describes, and gives its encoded [`Report`].
    async fn run_task(&self, ctx: &ActivityContext, task: &Message) -> Result<Message, Error> {
        let task: Task = read_versioned(task)?;
        let mut owners = Vec::new();
        for (depth, (address, number)) in task.route.iter().enumerate() {
            let revision = task.revisions.get(depth).copied().unwrap_or_default();
            owners.push(self.snapshot(ctx, address.owner, *number, revision).await?);
        }
        let workflow_id = ctx.info().workflow_id.as_deref().unwrap_or_default();
        let run_id = run_id_in(workflow_id).unwrap_or(workflow_id);
        let assignment = task.assignment(&owners, run_id, self.observer.clone())?;

        // Unlike a bare `JoinHandle`, a `JoinSet` aborts the step if this future is dropped.
        let mut running = JoinSet::new();
        let flow = Arc::clone(&self.flow);
        running.spawn_on(
            async move { flow.advance(&assignment).await },
            &self.runtime,
        );
        let label = &task.label;
        let joined = running.join_next().await.expect("one task was spawned");
        // A shutdown cancels what a node has spawned. The failure that follows is not the node's
        // own, and `fallback` or `keep_going` may have turned it into a result, so nothing counts.
        if is_shutting_down(&self.runtime) {
            return Err(error(ErrorKind::Store, "the worker is stopping"));
        }
        let mut report = match joined {
            Ok(report) => task.report(report?)?,
            Err(stopped) => match stopped.try_into_panic() {
                Ok(panic) => Report::Failed(panicked(label, &*panic)),
                Err(stopped) => return Err(unavailable("the worker is stopping", &stopped)),
            },
        };
        let report = report.encode();
        if report.len() <= MAX_BYTES {
            return Ok(report);
        }
        // The server would refuse a report this large, and the step would then run again.
        let what = format!("the result of `{label}` cannot be saved: it");
        Ok(Message::of(&Report::Failed(
            Fault::too_large(what, report.len()).at(label),
        )))
    }

    /// Gets snapshot `number` of the frame `key` from the workflow. It is cached, because all the
    /// items of a batch need the same one.
    async fn snapshot(
        &self,
        ctx: &ActivityContext,
        key: Id,
        number: u64,
        revision: u32,
    ) -> Result<Arc<Snapshot>, Error> {
        let cell = self.cache_cell((
            ctx.info().workflow_run_id.clone().unwrap_or_default(),
            number,
            revision,
        ));
        let fetch = async || {
            let gone = || error(ErrorKind::NotFound, "the run no longer needs this step");
            let workflow = ctx.workflow_handle::<RunWorkflow>().ok_or_else(gone)?;
            let reply = workflow
                .query(
                    RunWorkflow::snapshot,
                    Some(key),
                    WorkflowQueryOptions::default(),
                )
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

    /// Finds or adds the cache's cell for a snapshot. A full cache drops the least recently used.
    fn cache_cell(&self, name: SnapshotName) -> SnapshotCell {
        let mut cache = self
            .snapshots
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let place = cache.iter().position(|entry| entry.0 == name);
        let cell = place
            .and_then(|place| cache.remove(place))
            .unwrap_or_default()
            .1;
        if cache.len() == CACHED_SNAPSHOTS {
            cache.pop_front();
        }
        cache.push_back((name, Arc::clone(&cell)));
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

/// Fails the activity, so that Temporal offers the step to a worker again.
fn activity_failure(error: Error) -> ActivityError {
    let kind = if error.kind() == ErrorKind::Incompatible {
        INCOMPATIBLE
    } else {
        "Unavailable"
    };
    let message = without_middle(error.to_string());
    ApplicationFailure::builder(std::io::Error::other(message))
        .type_name(kind.to_owned())
        .build()
        .into()
}

/// Makes a long message fit in an activity's failure. It keeps both ends, because serde quotes the
/// value that it found before it names the type that it expected.
fn without_middle(mut message: String) -> String {
    if message.len() > MAX_FAILURE_BYTES {
        let start = message.floor_char_boundary(MAX_FAILURE_BYTES / 2);
        let end = message.ceil_char_boundary(message.len() - MAX_FAILURE_BYTES / 2);
        message.replace_range(start..end, "…");
    }
    message
}
