//! Setting a run going, and waiting until it finishes, pauses or fails.

use std::future::{Future, pending, ready};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use pocketflow::__private::remote::{self, Saved};
use pocketflow::{Action, Error, ErrorKind, Outcome};
use serde_json::Value;

use crate::execution::{Run, Standing};
use crate::fault::Fault;
use crate::message::{Id, Json};
use crate::record::{Answer, End, Record};
use crate::request::Request;

/// How long a client that stops a run waits for the workers to let go of it.
const STOP_WAIT: Duration = Duration::from_secs(10);

/// A request to a run, from [`start`](crate::Client::start), [`resume`](crate::Client::resume) or
/// [`answer`](crate::Client::answer). It is a future: await it or spawn it.
///
/// Dropping it stops the waiting, and the workers go on with the run. An answer that no worker has
/// checked by then may or may not count.
#[must_use = "a request does nothing until it is awaited, spawned or enqueued"]
pub struct Drive<'a, S, A = ()> {
    plan: Option<Box<Plan<'a>>>,
    waiting: Option<BoxFuture<'a, Result<Outcome<S, A>, Error>>>,
}

pub(crate) enum Intent {
    Start(Vec<u8>),
    Resume,
    Answer { question: String, value: Value },
}

struct Plan<'a> {
    run: Run,
    intent: Result<Intent, Error>,
    /// Each gives its reason for stopping the run.
    stops: Vec<BoxFuture<'a, Fault>>,
    timeout: Option<Duration>,
}

enum Submitted {
    AtRest(Record),
    Execution(String),
}

impl<'a, S: Saved + Send + 'static, A: Action> Drive<'a, S, A> {
    pub(crate) fn new(run: Run, intent: Result<Intent, Error>) -> Self {
        let plan = Plan {
            run,
            intent,
            stops: Vec::new(),
            timeout: None,
        };
        Self {
            plan: Some(Box::new(plan)),
            waiting: None,
        }
    }

    /// Stops the run with `OutOfTime` once this has waited for `limit`. The clock is this
    /// client's, and stops if the future is dropped.
    pub fn timeout(mut self, limit: Duration) -> Self {
        if let Some(plan) = &mut self.plan {
            plan.timeout = Some(limit);
        }
        self
    }

    /// Cancels the run, as [`cancel`](crate::Client::cancel) does, if `signal` finishes while this waits.
    pub fn cancel_on(mut self, signal: impl Future + Send + 'a) -> Self {
        if let Some(plan) = &mut self.plan {
            plan.stops
                .push(Box::pin(signal.map(|_| Fault::cancelled())));
        }
        self
    }

    /// Hands the request to Temporal, and does not wait for the run. Workers take it from there.
    /// If a gate's `post` then refuses an answer, its question is simply open again.
    ///
    /// # Panics
    ///
    /// If this future has already been polled.
    pub async fn enqueue(self) -> Result<(), Error> {
        let plan = self
            .plan
            .expect("a request is enqueued instead of being awaited");
        submit(&plan.run, plan.intent?, Id::random())
            .await
            .map(drop)
    }
}

impl<S: Saved + Send + 'static, A: Action> Future for Drive<'_, S, A> {
    type Output = Result<Outcome<S, A>, Error>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(plan) = self.plan.take() {
            self.waiting = Some(Box::pin(carry_out(*plan)));
        }
        self.waiting
            .as_mut()
            .expect("a drive has its plan or its future")
            .poll_unpin(task)
    }
}

async fn carry_out<S: Saved, A: Action>(plan: Plan<'_>) -> Result<Outcome<S, A>, Error> {
    let Plan {
        run,
        intent,
        mut stops,
        timeout,
    } = plan;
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

    // Only an answer can wait long to be taken. Otherwise there may be no run to stop until then.
    let submitted = match intent {
        Intent::Answer { .. } => submit(&run, intent, ticket).left_future(),
        _ => ready(Ok(submit(&run, intent, ticket).await?)).right_future(),
    };
    let at_rest = async {
        match submitted.await? {
            Submitted::AtRest(record) => Ok(record),
            Submitted::Execution(execution) => run.rest(execution).await,
        }
    };
    let record = tokio::select! {
        biased;
        record = at_rest => record?,
        (fault, ..) = select_all(stops) => stop(&run, fault.clone()).await?.ok_or(fault)??,
    };
    outcome(&run, record, ticket)
}

async fn submit(run: &Run, intent: Intent, ticket: Id) -> Result<Submitted, Error> {
    Ok(Submitted::Execution(match intent {
        Intent::Start(state) => {
            run.start(&Record::new(Id::random(), Json::encoded(&state)))
                .await?
        }
        Intent::Answer { question, value } => {
            run.answer(
                &question,
                Answer {
                    ticket,
                    value: (&value).into(),
                },
            )
            .await?
        }
        Intent::Resume => match run.standing().await? {
            Standing::AtRest(record) if !matches!(record.end, Some(End::Failed(_))) => {
                return Ok(Submitted::AtRest(record));
            }
            Standing::Lost(_, error) => return Err(error),
            // A signal would undo a stop that is still waiting for the steps in flight.
            Standing::Running(execution) | Standing::Ready(execution, _) => execution,
            Standing::AtRest(_) | Standing::Requested(_) => run.control(&Request::Resume).await?,
        },
    }))
}

/// Fails if the request is not delivered. Gives how the run came to rest, unless that takes too long.
pub(crate) async fn stop(run: &Run, reason: Fault) -> Result<Option<Result<Record, Error>>, Error> {
    let execution = run.control(&Request::Stop(reason)).await?;
    Ok(tokio::time::timeout(STOP_WAIT, run.rest(execution))
        .await
        .ok())
}

fn outcome<S: Saved, A: Action>(
    run: &Run,
    record: Record,
    ticket: Id,
) -> Result<Outcome<S, A>, Error> {
    let state = || remote::decode_state(&S::CODEC, record.top().snapshot.state.bytes(), run);
    let refusal = record.refusals.iter().find(|refusal| refusal.0 == ticket);
    match (&record.end, refusal) {
        (_, Some((_, fault))) | (Some(End::Failed(fault)), _) => Err(fault.clone().into()),
        (Some(End::Done(label)), _) => Ok(remote::finished(state()?, remote::action(label)?)),
        (None, _) => Ok(remote::paused(state()?, record.questions()?)),
    }
}
