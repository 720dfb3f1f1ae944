//! Setting a run going, and waiting until it finishes, pauses or fails.

use std::future::{Future, pending, ready};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use pocketflow::__private::remote::{self, Saved};
use pocketflow::{Action, Error, ErrorKind, Outcome};

use crate::execution::{Condition, RunHandle};
use crate::fault::{Fault, error};
use crate::gate::Answer;
use crate::message::{Id, Json};
use crate::record::{End, Record};
use crate::request::Request;

/// How long a client that stops a run waits for the steps in flight to end.
const STOP_WAIT: Duration = Duration::from_secs(10);

/// A request to a run, from [`start`](crate::Client::start), [`resume`](crate::Client::resume) or
/// [`answer`](crate::Client::answer). It is a future: await it or spawn it.
///
/// Dropping it stops the waiting, and the workers go on with the run. An answer that no worker has
/// checked by then may or may not count.
#[must_use = "a request does nothing until it is awaited, spawned or enqueued"]
pub struct Drive<'a, S, A = ()> {
    unsent: Option<Box<Unsent<'a>>>,
    waiting: Option<BoxFuture<'a, Result<Outcome<S, A>, Error>>>,
}

/// What the caller wants done with the run.
pub(crate) enum Intent {
    Start(Vec<u8>),
    StartOrResume(Vec<u8>),
    Resume,
    Answer { question: String, value: String },
}

/// A [`Drive`] that has not been polled yet, so its options can still change.
struct Unsent<'a> {
    run: RunHandle,
    intent: Result<Intent, Error>,
    /// When one of these futures finishes, the run is stopped with the reason that it gives.
    stops: Vec<BoxFuture<'a, Fault>>,
    timeout: Option<Duration>,
}

#[expect(clippy::large_enum_variant, reason = "it is matched at once")]
enum Submitted {
    /// There was nothing to send, because the run has finished, is paused or is to stay cancelled.
    AtRest(Record),
    /// The id of the workflow execution to wait for.
    Execution(String),
}

impl<'a, S: Saved + Send + 'static, A: Action> Drive<'a, S, A> {
    pub(crate) fn new(run: RunHandle, intent: Result<Intent, Error>) -> Self {
        let unsent = Unsent {
            run,
            intent,
            stops: Vec::new(),
            timeout: None,
        };
        Self {
            unsent: Some(Box::new(unsent)),
            waiting: None,
        }
    }

    /// After `start`, goes on with the run if it exists, as `resume` does. But a cancelled run stays
    /// so, and gives `Cancelled`.
    pub fn or_resume(self) -> Self {
        self.with("or_resume", |unsent| {
            if let Ok(intent) = &mut unsent.intent {
                unsent.intent = match intent {
                    Intent::Start(state) | Intent::StartOrResume(state) => {
                        Ok(Intent::StartOrResume(std::mem::take(state)))
                    }
                    _ => Err(error(
                        ErrorKind::Failed,
                        "`or_resume` goes only with `start`",
                    )),
                };
            }
        })
    }

    /// Stops the run with `OutOfTime` once this has waited for `limit`. The clock is this
    /// client's, and stops if the future is dropped.
    pub fn timeout(self, limit: Duration) -> Self {
        self.with("timeout", |unsent| unsent.timeout = Some(limit))
    }

    /// Cancels the run, as [`cancel`](crate::Client::cancel) does, if `signal` finishes while this waits.
    pub fn cancel_on(self, signal: impl Future + Send + 'a) -> Self {
        let stop = Box::pin(signal.map(|_| Fault::cancelled()));
        self.with("cancel_on", |unsent| unsent.stops.push(stop))
    }

    /// Hands the request to Temporal, and does not wait for the run. Workers take it from there.
    /// If a gate's `post` then refuses an answer, [`inbox`](crate::Client::inbox) says why.
    ///
    /// It refuses `timeout` and `cancel_on`, which hold only while a client waits.
    pub async fn enqueue(self) -> Result<(), Error> {
        let unsent = self.unsent.ok_or_else(|| too_late("enqueue"))?;
        let option =
            (unsent.timeout.map(|_| "timeout")).or(unsent.stops.first().map(|_| "cancel_on"));
        if let Some(option) = option {
            let message = format!(
                "on Temporal, `{option}` holds only while a client waits, so it cannot go with `enqueue`"
            );
            return Err(error(ErrorKind::Failed, message));
        }
        submit(&unsent.run, unsent.intent?, Id::random())
            .await
            .map(drop)
    }

    /// Sets an `option`. After the first poll, the future gives an error instead.
    fn with(mut self, option: &str, set: impl FnOnce(&mut Unsent<'a>)) -> Self {
        match &mut self.unsent {
            Some(unsent) => set(unsent),
            None => self.waiting = Some(Box::pin(ready(Err(too_late(option))))),
        }
        self
    }
}

fn too_late(method: &str) -> Error {
    let message = format!("`{method}` was called after the request had been polled");
    error(ErrorKind::Failed, message)
}

impl<S: Saved + Send + 'static, A: Action> Future for Drive<'_, S, A> {
    type Output = Result<Outcome<S, A>, Error>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(unsent) = self.unsent.take() {
            self.waiting = Some(Box::pin(submit_and_wait(*unsent)));
        }
        self.waiting
            .as_mut()
            .expect("a drive is either unsent or waiting")
            .poll_unpin(task)
    }
}

async fn submit_and_wait<S: Saved, A: Action>(unsent: Unsent<'_>) -> Result<Outcome<S, A>, Error> {
    let Unsent {
        run,
        intent,
        mut stops,
        timeout,
    } = unsent;
    let (intent, ticket) = (intent?, Id::random());
    stops.push(match timeout {
        None => Box::pin(pending()),
        Some(limit) => Box::pin(tokio::time::sleep(limit).map(move |()| {
            Fault::new(
                ErrorKind::OutOfTime,
                format!("the run passed its time limit of {limit:?}"),
            )
        })),
    });

    // An answer may wait long for a worker, so a timeout or a cancellation can interrupt it. Other
    // requests are sent in full first, because until then there may be no run to stop.
    let submitted = match intent {
        Intent::Answer { .. } => submit(&run, intent, ticket).left_future(),
        _ => ready(Ok(submit(&run, intent, ticket).await?)).right_future(),
    };
    let at_rest = async {
        match submitted.await? {
            Submitted::AtRest(mut record) => {
                // These came before this call.
                record.refusals.clear();
                Ok(record)
            }
            Submitted::Execution(execution) => run.wait_until_at_rest(execution).await,
        }
    };
    let record = tokio::select! {
        biased;
        record = at_rest => record?,
        (fault, ..) = select_all(stops) => stop(&run, fault.clone()).await?.ok_or(fault)??,
    };
    outcome(&run, record, ticket)
}

async fn submit(run: &RunHandle, intent: Intent, ticket: Id) -> Result<Submitted, Error> {
    Ok(Submitted::Execution(match intent {
        Intent::Start(state) => start(run, &state).await?,
        Intent::StartOrResume(state) => match start(run, &state).await {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                return go_on(run, Request::Retry).await;
            }
            started => started?,
        },
        Intent::Answer { question, value } => {
            run.answer(
                &question,
                Answer {
                    ticket,
                    value: Json::from_encoded(value.as_bytes()),
                },
            )
            .await?
        }
        Intent::Resume => return go_on(run, Request::Resume).await,
    }))
}

async fn start(run: &RunHandle, state: &[u8]) -> Result<String, Error> {
    run.start(&Record::new(Id::random(), Json::from_encoded(state)))
        .await
}

/// Sends `request`, which is `Resume` or `Retry`, if the run may have stopped.
async fn go_on(run: &RunHandle, request: Request) -> Result<Submitted, Error> {
    let stays = |record: &Record| match &record.end {
        None | Some(End::Done(_)) => true,
        Some(end) => end.is_cancelled() && matches!(request, Request::Retry),
    };
    Ok(Submitted::Execution(match run.condition().await? {
        Condition::AtRest(record) if stays(&record) => return Ok(Submitted::AtRest(record)),
        Condition::EndedFromOutside(_, error) => return Err(error),
        // The run is under way, so nothing is sent. A `Resume` would undo a stop that is still
        // waiting for the steps in flight.
        Condition::Running(execution) | Condition::Ready(execution, _) => execution,
        Condition::AtRest(_) | Condition::Requested(_) => run.control(&request).await?,
    }))
}

/// Asks a run to stop, and waits up to [`STOP_WAIT`] for it to come to rest.
///
/// The outer error means that the request was not delivered. `None` means that the time ran out.
pub(crate) async fn stop(
    run: &RunHandle,
    reason: Fault,
) -> Result<Option<Result<Record, Error>>, Error> {
    let execution = run.control(&Request::Stop(reason)).await?;
    Ok(
        tokio::time::timeout(STOP_WAIT, run.wait_until_at_rest(execution))
            .await
            .ok(),
    )
}

/// Turns the record of a run at rest into the caller's result. If a gate refused the answer that
/// was sent with `ticket`, that refusal is the result. So is that of a signal, if the run still waits.
fn outcome<S: Saved, A: Action>(
    run: &RunHandle,
    record: Record,
    ticket: Id,
) -> Result<Outcome<S, A>, Error> {
    let state = || remote::decode_state(&S::CODEC, record.own_frame().snapshot.state.bytes(), run);
    let own = record.refusals.iter().find(|refusal| refusal.0 == ticket);
    let of_signal =
        || (record.refusals.iter()).rfind(|refusal| record.mailbox.has_ticket(refusal.0));
    let refusal = own.or_else(|| of_signal().filter(|_| record.end.is_none()));
    match (&record.end, refusal) {
        (_, Some((_, fault))) | (Some(End::Failed(fault)), _) => Err(fault.clone().into()),
        (Some(End::Done(label)), _) => {
            let action = remote::action(label, record.own_frame().snapshot.carried.as_deref());
            Ok(remote::finished(state()?, action?))
        }
        (None, _) => Ok(remote::paused(state()?, record.waits()?)),
    }
}
