//! Starting, answering, signalling, inspecting and cancelling the runs of one flow.

use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use pocketflow::__private::remote::{self, Saved};
use pocketflow::{Action, Error, ErrorKind, Message, Status};
use serde::Serialize;

use crate::delivery::SignalDelivery;
use crate::drive::{Drive, Intent, stop};
use crate::execution::{Condition, RunHandle};
use crate::fault::{Fault, unavailable};
use crate::mailbox::Entry;
use crate::names::{run_id_in, task_queue};
use crate::record::End;

/// How many statuses `list` asks the server for at a time.
const STATUSES_AT_ONCE: usize = 16;

/// The runs of one flow, from [`Temporal::client`](crate::Temporal::client). Workers take the
/// steps, so a client needs the flow's state and action but not its nodes.
///
/// A recorded step never runs again. The step of a worker that is lost does run again, with the
/// same [`key`](pocketflow::NodeContext::key).
pub struct Client<S, A = ()> {
    client: temporalio_client::Client,
    flow: Arc<str>,
    types: PhantomData<fn() -> (S, A)>,
}

impl<S: Saved + Send + 'static, A: Action> Client<S, A> {
    pub(crate) fn new(client: temporalio_client::Client, flow: &str) -> Self {
        Self {
            client,
            flow: flow.into(),
            types: PhantomData,
        }
    }

    /// Stores a new run and waits for it. An id that is taken gives `AlreadyExists`.
    pub fn start<'a>(&self, id: impl AsRef<str>, state: S) -> Drive<'a, S, A> {
        let run = self.run(id);
        let state = remote::encode_state(&S::CODEC, &state, &run);
        Drive::new(run, state.map(Intent::Start))
    }

    /// Sets a failed or cancelled run going again from its last recorded step, and waits for it.
    /// A run that is under way is only waited for, and a finished or paused one only reported.
    pub fn resume<'a>(&self, id: impl AsRef<str>) -> Drive<'a, S, A> {
        Drive::new(self.run(id), Ok(Intent::Resume))
    }

    /// Gives the answer to one of a run's open questions, and waits for the run.
    ///
    /// A second or stale answer gives `NotAsked`, as does one to a failed or cancelled run. One that
    /// does not decode, or that the gate's `post` refuses, gives `BadAnswer` and leaves the question
    /// open. A worker checks the answer, so this waits until there is one.
    pub fn answer<'a>(
        &self,
        id: impl AsRef<str>,
        question_id: impl AsRef<str>,
        value: impl Serialize,
    ) -> Drive<'a, S, A> {
        let question = question_id.as_ref().to_owned();
        let intent = remote::answer(&value).map(|value| Intent::Answer { question, value });
        Drive::new(self.run(id), intent)
    }

    /// Saves a signal for a run, whether or not the run has come to the node that waits for it.
    /// Each is taken once, in the order sent. A failed run keeps it for a resume.
    ///
    /// A name that the flow lacks, or a finished or cancelled run, gives `NotAsked`. A value that
    /// does not decode gives `BadAnswer`. A worker checks the signal, so this waits until there is
    /// one. It does not wait for the run.
    pub fn send(
        &self,
        id: impl AsRef<str>,
        name: impl AsRef<str>,
        value: impl Serialize,
    ) -> SignalDelivery {
        let name = name.as_ref();
        SignalDelivery::new(self.run(id), name, remote::signal(name, &value))
    }

    /// Makes a run's earliest sleep or deadline due now. A run with neither, or a cancelled one,
    /// gives `NotAsked`. This waits for a worker, but not for the run.
    pub async fn wake(&self, id: impl AsRef<str>) -> Result<(), Error> {
        self.run(id).wake().await
    }

    /// Stops a run and the steps that it has in flight. It can be resumed. A failed run becomes
    /// `Cancelled`. One that has finished, or was terminated in Temporal, gives `NotAsked`.
    ///
    /// This waits up to ten seconds for the workers. The request holds however long they take.
    pub async fn cancel(&self, id: impl AsRef<str>) -> Result<(), Error> {
        let run = self.run(id);
        match stop(&run, Fault::cancelled()).await? {
            Some(Ok(record)) if !matches!(record.end, Some(End::Done(_))) => Ok(()),
            _ => run.refuse_if_over("cannot be cancelled").await,
        }
    }

    /// The condition of a run. `Ready` means that it waits for a worker.
    pub async fn status(&self, id: impl AsRef<str>) -> Result<Status, Error> {
        Ok(match self.run(id).condition().await? {
            Condition::Running(_) => Status::Running,
            Condition::Ready(..) | Condition::Requested(_) => Status::Ready,
            Condition::EndedFromOutside(_, error) => remote::failed_status(error.to_string()),
            Condition::AtRest(record) => match record.end {
                None => remote::paused_status(record.waits()?),
                Some(End::Done(_)) => Status::Finished,
                Some(end) if end.is_cancelled() => Status::Cancelled,
                Some(End::Failed(fault)) => remote::failed_status(fault.message),
            },
        })
    }

    /// The state after a run's last recorded step. While the run is `Running`, this needs a worker.
    pub async fn state(&self, id: impl AsRef<str>) -> Result<S, Error> {
        let run = self.run(id);
        let state = run.snapshot().await?.state;
        remote::decode_state(&S::CODEC, state.bytes(), &run)
    }

    /// The signals and answers that no step has used, in the order sent: those that are queued, and
    /// the newest hundred that were set aside. While the run is `Running`, this needs a worker.
    pub async fn inbox(&self, id: impl AsRef<str>) -> Result<Vec<Message>, Error> {
        let entries = self.run(id).inbox().await?.into_iter();
        let message = |entry: Entry| {
            Message::new(
                entry.name,
                entry.value.text(),
                entry.sent.into(),
                entry.refusal,
            )
        };
        Ok(entries.map(message).collect())
    }

    /// Every run of this flow that the server still keeps, with its status, oldest first. A run may
    /// take a moment to appear.
    pub async fn list(&self) -> Result<Vec<(String, Status)>, Error> {
        let queue = task_queue(&self.flow);
        let query = format!("WorkflowType = 'pocketflow' AND TaskQueue = '{queue}'");
        let mut executions = self.client.list_workflows(query, Default::default());
        let mut starts = BTreeMap::new();
        while let Some(execution) = executions.next().await {
            let execution = execution.map_err(|cause| {
                unavailable(
                    format_args!("the runs of {:?} could not be listed", self.flow),
                    &cause,
                )
            })?;
            if let Some(id) = run_id_in(execution.id()) {
                let start = starts
                    .entry(id.to_owned())
                    .or_insert(execution.start_time());
                *start = execution.start_time().min(*start);
            }
        }
        let mut runs = Vec::from_iter(starts);
        runs.sort_by_key(|run| run.1);
        let statuses = stream::iter(runs).map(|(id, _)| async move {
            match self.status(&id).await {
                // The server may still list a run that it has just deleted.
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
                status => Ok(Some((id, status?))),
            }
        });
        let runs: Result<Vec<_>, Error> = statuses.buffered(STATUSES_AT_ONCE).try_collect().await;
        Ok(runs?.into_iter().flatten().collect())
    }

    fn run(&self, id: impl AsRef<str>) -> RunHandle {
        RunHandle {
            client: self.client.clone(),
            flow: Arc::clone(&self.flow),
            id: id.as_ref().to_owned(),
        }
    }
}

impl<S, A> Clone for Client<S, A> {
    fn clone(&self) -> Self {
        Self {
            client: self.client.clone(),
            flow: Arc::clone(&self.flow),
            types: PhantomData,
        }
    }
}

impl<S, A> fmt::Debug for Client<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("name", &self.flow)
            .finish_non_exhaustive()
    }
}
