//! Workers, which take the steps of registered flows.

use std::fmt;
use std::future::{Future, pending};
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use pocketflow::__private::remote::{Observer, Remote, Saved, remote};
use pocketflow::{Action, Error, ErrorKind, Event, Node};
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::activity::StepRunner;
use crate::fault::{error, unavailable};
use crate::heartbeat::Heartbeat;
use crate::names::task_queue;
use crate::settings::Settings;
use crate::workflow::RunWorkflow;

const DEFAULT_SLOTS: usize = 100;

/// How long the server waits for the worker that has a run in memory. After that, another worker
/// replays the run's history and takes over.
const STICKY_TIMEOUT: Duration = Duration::from_secs(3);

/// Takes steps of the flows that it registers, from [`Temporal::worker`](crate::Temporal::worker).
/// Any number of workers, on any machines, may register the same name.
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    settings: Settings,
    flows: Vec<(String, Arc<dyn Remote>)>,
    slots: usize,
    heartbeat: Heartbeat,
    observers: Vec<Observer>,
}

impl Worker {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            flows: Vec::new(),
            slots: DEFAULT_SLOTS,
            heartbeat: Heartbeat::DEFAULT,
            observers: Vec::new(),
        }
    }

    /// Takes the runs that clients start under `name`. The state must be `Serialize` and
    /// `DeserializeOwned`.
    pub fn register<S, A>(mut self, name: impl AsRef<str>, flow: impl Node<S, A> + 'static) -> Self
    where
        S: Saved + Send + 'static,
        A: Action,
    {
        self.flows.push((name.as_ref().to_owned(), remote(flow)));
        self
    }

    /// How many steps or items of each flow this worker takes at once. The default is 100.
    pub fn slots(mut self, slots: usize) -> Self {
        self.slots = slots;
        self
    }

    /// How often a step tells the server that it is alive, from a second to an hour. The default is
    /// two seconds.
    ///
    /// Temporal Cloud bills heartbeats, so a longer interval costs less. But a cancellation reaches a
    /// step only with its next heartbeat, and a lost worker's steps start again only after five.
    /// A step follows the worker that scheduled it, so give all of a flow's workers the same value.
    pub fn heartbeat(mut self, interval: Duration) -> Self {
        self.heartbeat = Heartbeat(interval);
        self
    }

    /// Adds an observer of the `Output` and `Retrying` events of the steps that this worker takes.
    /// It is called in the middle of a step, so it should return quickly.
    pub fn observe(mut self, observer: impl Fn(&Event) + Send + Sync + 'static) -> Self {
        self.observers.push(Arc::new(observer));
        self
    }

    /// Works until the future is dropped, which is like a crash: other workers repeat the steps
    /// that were in flight. Nodes run on the runtime that polls it.
    pub async fn run(self) -> Result<(), Error> {
        self.run_until(pending::<()>()).await
    }

    /// Works until `signal` finishes. It then takes no more steps, and sees out those in flight.
    pub async fn run_until(self, signal: impl Future) -> Result<(), Error> {
        self.check()?;
        let node_runtime = Handle::current();
        let (stop, stopped) = oneshot::channel();
        let (finish, mut finished) = oneshot::channel();
        // The SDK's worker gets a thread of its own, because it is not `Send`, and because a node
        // that blocks must not hold it up.
        std::thread::Builder::new()
            .name("pocketflow-temporal".to_owned())
            .spawn(move || self.serve_on_this_thread(node_runtime, stopped, finish))
            .map_err(|cause| unavailable("the worker could not start", &cause))?;
        let result = tokio::select! {
            result = &mut finished => result,
            () = async { drop(signal.await) } => {
                let _ = stop.send(());
                finished.await
            }
        };
        result.map_err(|_| error(ErrorKind::Store, "the worker's thread panicked"))?
    }

    fn check(&self) -> Result<(), Error> {
        if self.flows.is_empty() {
            return Err(error(
                ErrorKind::Failed,
                "the worker has no flows; call `register`",
            ));
        }
        if self.slots == 0 {
            return Err(error(
                ErrorKind::Failed,
                "the worker needs `slots` to be at least 1",
            ));
        }
        if !Heartbeat::ALLOWED.contains(&self.heartbeat.0) {
            return Err(error(
                ErrorKind::Failed,
                "the worker needs `heartbeat` to be from a second to an hour",
            ));
        }
        for (place, (name, flow)) in self.flows.iter().enumerate() {
            if name.is_empty() {
                return Err(error(
                    ErrorKind::Failed,
                    "a flow cannot be registered under an empty name",
                ));
            }
            if self.flows[..place].iter().any(|earlier| earlier.0 == *name) {
                return Err(error(
                    ErrorKind::AlreadyExists,
                    format!("two flows are registered as {name:?}"),
                ));
            }
            flow.check_storable()?;
        }
        Ok(())
    }

    fn serve_on_this_thread(
        self,
        node_runtime: Handle,
        stopped: oneshot::Receiver<()>,
        mut finish: oneshot::Sender<Result<(), Error>>,
    ) {
        let result = match tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
        {
            Err(cause) => Err(unavailable("the worker could not start", &cause)),
            Ok(runtime) => runtime.block_on(async {
                tokio::select! {
                    biased;
                    () = finish.closed() => Ok(()),
                    result = self.serve(node_runtime, stopped) => result,
                }
            }),
        };
        let _ = finish.send(result);
    }

    async fn serve(
        self,
        node_runtime: Handle,
        stopped: oneshot::Receiver<()>,
    ) -> Result<(), Error> {
        let runtime = Runtime::from_current_tokio(Default::default())
            .map_err(|cause| unavailable("the worker could not start", &cause))?;
        // A connection is driven by the runtime that made it. This thread makes its own, so that it
        // does not depend on the runtime that nodes may block.
        let client = self.settings.connect_worker().await?;
        let mut workers = Vec::new();
        for (name, flow) in &self.flows {
            let what = format!("the worker could not take on {name:?}");
            let options = self
                .options(name, flow, &node_runtime)
                .map_err(|cause| unavailable(&what, &cause))?;
            let worker = temporalio_sdk::Worker::new(&runtime, client.clone(), options);
            workers.push(worker.map_err(|cause| unavailable(&what, &cause))?);
        }
        let shutdowns: Vec<_> = workers
            .iter()
            .map(temporalio_sdk::Worker::shutdown_handle)
            .collect();
        let shut_down = async {
            let _ = stopped.await;
            shutdowns.iter().for_each(|shutdown| shutdown());
            pending().await
        };
        tokio::select! {
            result = try_join_all(workers.iter_mut().map(temporalio_sdk::Worker::run)) => {
                result.map(drop).map_err(|cause| unavailable("the worker stopped", &cause))
            }
            never = shut_down => never,
        }
    }

    fn options(
        &self,
        name: &str,
        flow: &Arc<dyn Remote>,
        node_runtime: &Handle,
    ) -> Result<WorkerOptions, temporalio_sdk::WorkflowRegistrationError> {
        let observers = self.observers.clone();
        let observer = (!observers.is_empty()).then(|| -> Observer {
            Arc::new(move |event| observers.iter().for_each(|observer| observer(event)))
        });
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(self.slots))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(DEFAULT_SLOTS))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        let (steps, flow) = (
            StepRunner::new(Arc::clone(flow), observer, node_runtime.clone()),
            Arc::clone(flow),
        );
        let heartbeat = self.heartbeat;
        Ok(WorkerOptions::new(task_queue(name))
            .tuner(tuner.build())
            // Steps space their own heartbeats, so the SDK must hold none back.
            .max_heartbeat_throttle_interval(*Heartbeat::ALLOWED.start() / 2)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            .register_activities(steps)
            .register_workflow_with_factory(move || {
                RunWorkflow::new(Arc::clone(&flow)).with_heartbeat(heartbeat)
            })?
            .build())
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flows: Vec<&String> = self.flows.iter().map(|flow| &flow.0).collect();
        f.debug_struct("Worker")
            .field("flows", &flows)
            .field("slots", &self.slots)
            .field("heartbeat", &self.heartbeat.0)
            .finish_non_exhaustive()
    }
}
