//! Sending requests to a run.

use std::time::Duration;

use pocketflow::__private::remote::Key;
use pocketflow::{Error, ErrorKind};
use temporalio_client::WorkflowExecuteUpdateOptions;
use temporalio_client::errors::{WorkflowInteractionError, WorkflowUpdateError};
use temporalio_client::tonic::{Code, Status};

use super::condition::Condition;
use super::handle::{RETRY_INTERVAL, RunHandle};
use crate::fault::{Fault, error, unavailable};
use crate::gate::Answer;
use crate::mailbox::{Mailbox, Signal};
use crate::message::{Id, MAX_BYTES, Message};
use crate::request::Request;
use crate::workflow::RunWorkflow;

/// What came of an update.
enum Reply {
    /// The execution with this id has accepted it.
    Accepted(String),
    Refused(Fault),
    /// The run's last execution has closed.
    Closed,
}

impl RunHandle {
    /// Sends an answer, and waits for a worker to check it. Gives the id of the execution that
    /// accepted it.
    pub(crate) async fn answer(&self, question: &str, answer: Answer) -> Result<String, Error> {
        let ticket = answer.ticket;
        let request = Request::Answer {
            question: question.to_owned(),
            answer,
        };
        let size = Message::of(&request).len();
        if size > MAX_BYTES {
            return Err(Fault::too_large("the answer cannot be saved: it", size).into());
        }
        match self.update(&request, ticket, "answered").await? {
            Reply::Accepted(execution) => Ok(execution),
            Reply::Refused(fault) if fault.kind() != ErrorKind::NotAsked => Err(fault.into()),
            Reply::Refused(_) | Reply::Closed => {
                let message =
                    format!("{self} is not waiting for an answer to the question {question:?}");
                Err(error(ErrorKind::NotAsked, message))
            }
        }
    }

    /// Sends a signal for a gate, and waits for a worker to check it.
    pub(crate) async fn send(&self, mut signal: Signal) -> Result<(), Error> {
        signal.check_size()?;
        let reply = loop {
            let request = Request::Send(signal.clone());
            match self
                .update(&request, signal.ticket, "sent the signal")
                .await?
            {
                Reply::Refused(fault)
                    if fault.kind() == ErrorKind::Incompatible && !signal.renews_waits =>
                {
                    signal.renews_waits = true;
                }
                reply => break reply,
            }
        };
        let has_had = |run, mailbox: &Mailbox| mailbox.has_had(run, &signal);
        self.delivered(reply, has_had, "takes no signal").await
    }

    pub(crate) async fn wake(&self) -> Result<(), Error> {
        let ticket = Id::random();
        let reply = self
            .update(&Request::Wake { ticket }, ticket, "woken")
            .await?;
        let has_had = |_, mailbox: &Mailbox| mailbox.has_ticket(ticket);
        self.delivered(reply, has_had, "cannot be woken").await
    }

    /// The result of a signal or a wake. One that the run has had before counts as delivered.
    /// `has_had` tells that from the key and the mailbox of a finished run.
    async fn delivered(
        &self,
        reply: Reply,
        has_had: impl FnOnce(Id, &Mailbox) -> bool,
        so: &str,
    ) -> Result<(), Error> {
        match reply {
            Reply::Accepted(_) => Ok(()),
            Reply::Refused(fault) if fault.kind() == ErrorKind::AlreadyExists => Ok(()),
            Reply::Refused(fault) => Err(fault.into()),
            Reply::Closed => match self.condition().await? {
                Condition::AtRest(record) if has_had(record.key, &record.mailbox) => Ok(()),
                closed => Err(self.is_over(&closed, so)),
            },
        }
    }

    /// Gives `NotAsked` if the run's last execution has closed.
    pub(crate) async fn refuse_if_over(&self, so: &str) -> Result<(), Error> {
        match self.latest_execution().await? {
            (_, true) => Ok(()),
            (_, false) => Err(self.is_over(&self.condition().await?, so)),
        }
    }

    fn is_over(&self, closed: &Condition, so: &str) -> Error {
        let ended = match closed {
            Condition::EndedFromOutside(..) => "was ended in Temporal",
            _ => "has finished",
        };
        error(ErrorKind::NotAsked, format!("{self} {ended}, and {so}"))
    }

    /// Sends a request as an update, until a worker has checked it. `done` ends the sentence "the
    /// run could not be …".
    async fn update(&self, request: &Request, ticket: Id, done: &str) -> Result<Reply, Error> {
        // With one id for all tries, an execution takes the request once however often it is sent.
        let options = WorkflowExecuteUpdateOptions::builder()
            .update_id(Key::from(ticket).to_string())
            .build();
        let (message, what) = (Message::of(request), format!("{self} could not be {done}"));
        loop {
            let (handle, message, options) = (self.handle(None), message.clone(), options.clone());
            let result = match request {
                Request::Answer { .. } => {
                    handle
                        .execute_update(RunWorkflow::answer, message, options)
                        .await
                }
                _ => {
                    handle
                        .execute_update(RunWorkflow::deliver, message, options)
                        .await
                }
            };
            let failure = match result {
                Ok(execution) => return Ok(Reply::Accepted(execution)),
                Err(WorkflowUpdateError::Failed(failure)) => failure,
                Err(WorkflowUpdateError::NotFound(_)) => match self.latest_execution().await? {
                    (_, true) => continue,
                    (_, false) => return Ok(Reply::Closed),
                },
                Err(WorkflowUpdateError::Rpc(status)) if is_refused_for_now(&status) => {
                    tokio::time::sleep(RETRY_INTERVAL).await;
                    continue;
                }
                Err(cause) => return Err(unavailable(what, &cause)),
            };
            match serde_json::from_str::<Fault>(&failure.message) {
                Ok(fault) if fault.kind() == ErrorKind::Busy => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                Ok(fault) => return Ok(Reply::Refused(fault)),
                Err(_) => {
                    return Err(error(
                        ErrorKind::Store,
                        format!("{what}: {}", failure.message),
                    ));
                }
            }
        }
    }

    /// Sends a request as one of Temporal's signals, and gives the id of the execution that
    /// received it. If the run is over, this sends nothing and gives the id of its last execution.
    pub(crate) async fn control(&self, request: &Request) -> Result<String, Error> {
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
