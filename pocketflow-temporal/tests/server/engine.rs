//! SQLite and Temporal behind one set of methods, and helpers that all tests share.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use pocketflow::{
    Action, Durable, Error, IntoDurable, Message, Node, Outcome, Question, Status, Store,
};
use pocketflow_temporal::{Client, Temporal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::dev_server::{DevServer, eventually};

pub enum Engine {
    Sqlite(Store),
    Temporal(Box<Temporal>),
}

pub enum Runs<S, A = ()> {
    Sqlite(Durable<S, A>),
    Temporal(Client<S, A>),
}

pub trait State: Serialize + DeserializeOwned + Send + 'static {}

impl<S: Serialize + DeserializeOwned + Send + 'static> State for S {}

/// The same source for both, which also shows that the methods have the same names and types.
macro_rules! on_either {
    ($self:ident, $runs:ident => $call:expr) => {
        match $self {
            Self::Sqlite($runs) => $call.await,
            Self::Temporal($runs) => $call.await,
        }
    };
}

impl Engine {
    pub fn runs<S: State, A: Action>(&self, flow: impl Node<S, A> + 'static) -> Runs<S, A> {
        match self {
            Self::Sqlite(store) => Runs::Sqlite(flow.durable(store.clone(), "flow")),
            Self::Temporal(temporal) => Runs::Temporal(serve(temporal, flow)),
        }
    }
}

impl<S: State, A: Action> Runs<S, A> {
    pub async fn start(&self, id: &str, state: S) -> Result<Outcome<S, A>, Error> {
        on_either!(self, runs => runs.start(id, state))
    }

    pub async fn start_until(
        &self,
        id: &str,
        state: S,
        signal: impl Future + Send,
    ) -> Result<Outcome<S, A>, Error> {
        on_either!(self, runs => runs.start(id, state).cancel_on(signal))
    }

    pub async fn start_within(
        &self,
        id: &str,
        state: S,
        limit: std::time::Duration,
    ) -> Result<Outcome<S, A>, Error> {
        on_either!(self, runs => runs.start(id, state).timeout(limit))
    }

    pub async fn start_or_resume(&self, id: &str, state: S) -> Result<Outcome<S, A>, Error> {
        on_either!(self, runs => runs.start(id, state).or_resume())
    }

    pub async fn enqueue(&self, id: &str, state: S) -> Result<(), Error> {
        on_either!(self, runs => runs.start(id, state).enqueue())
    }

    pub async fn resume(&self, id: &str) -> Result<Outcome<S, A>, Error> {
        on_either!(self, runs => runs.resume(id))
    }

    pub async fn answer(
        &self,
        id: &str,
        question: &Question,
        value: impl Serialize,
    ) -> Result<Outcome<S, A>, Error> {
        on_either!(self, runs => runs.answer(id, &question.id, value))
    }

    pub async fn send(&self, id: &str, name: &str, value: impl Serialize) -> Result<(), Error> {
        on_either!(self, runs => runs.send(id, name, value))
    }

    pub async fn send_once(
        &self,
        id: &str,
        name: &str,
        value: impl Serialize,
        key: &str,
    ) -> Result<(), Error> {
        on_either!(self, runs => runs.send(id, name, value).once(key))
    }

    pub async fn wake(&self, id: &str) -> Result<(), Error> {
        on_either!(self, runs => runs.wake(id))
    }

    pub async fn cancel(&self, id: &str) -> Result<(), Error> {
        on_either!(self, runs => runs.cancel(id))
    }

    /// Lets a run go on as a worker would. Unlike `resume`, this leaves a failed one as it is.
    pub async fn rested(&self, id: &str) -> Status {
        match self {
            Self::Temporal(runs) => rested(runs, id).await,
            Self::Sqlite(runs) => {
                if runs.status(id).await.unwrap() == Status::Ready {
                    // A failure shows in the status.
                    let _ = runs.resume(id).await;
                }
                runs.status(id).await.unwrap()
            }
        }
    }

    pub async fn status(&self, id: &str) -> Result<Status, Error> {
        on_either!(self, runs => runs.status(id))
    }

    pub async fn state(&self, id: &str) -> Result<S, Error> {
        on_either!(self, runs => runs.state(id))
    }

    /// The name, the value and the refusal of each message.
    pub async fn inbox(&self, id: &str) -> Vec<(String, serde_json::Value, Option<String>)> {
        let messages = match self {
            Self::Sqlite(runs) => runs.info(id).await.unwrap().inbox,
            Self::Temporal(runs) => runs.inbox(id).await.unwrap(),
        };
        let parts = |message: Message| (message.name, message.value, message.refusal);
        messages.into_iter().map(parts).collect()
    }

    pub async fn list(&self) -> Result<Vec<(String, Status)>, Error> {
        on_either!(self, runs => runs.list())
    }
}

/// Starts a worker for `flow`, under the name "flow", that lasts as long as the test.
pub fn serve<S: State, A: Action>(
    temporal: &Temporal,
    flow: impl Node<S, A> + 'static,
) -> Client<S, A> {
    let worker = temporal.worker().register("flow", flow);
    tokio::spawn(async { worker.run().await.unwrap() });
    temporal.client("flow")
}

/// A worker that a test stops, as a deploy does.
pub struct Deployed(
    tokio::sync::oneshot::Sender<()>,
    tokio::task::JoinHandle<Result<(), Error>>,
);

impl Deployed {
    pub fn new<S: State, A: Action>(temporal: &Temporal, flow: impl Node<S, A> + 'static) -> Self {
        let (stop, stopped) = tokio::sync::oneshot::channel();
        Self(
            stop,
            tokio::spawn(temporal.worker().register("flow", flow).run_until(stopped)),
        )
    }

    pub async fn stop(self) {
        self.0.send(()).unwrap();
        self.1.await.unwrap().unwrap();
    }
}

pub async fn server() -> (DevServer, Temporal) {
    let server = DevServer::start().await;
    let temporal = server.connect().await;
    (server, temporal)
}

#[track_caller]
pub fn finished<S: Debug, A: Debug>(result: Result<Outcome<S, A>, Error>) -> S {
    match result.unwrap() {
        Outcome::Finished { state, .. } => state,
        paused => panic!("{paused:?}"),
    }
}

#[track_caller]
pub fn paused<S: Debug, A: Debug>(result: Result<Outcome<S, A>, Error>) -> Vec<Question> {
    match result.unwrap() {
        Outcome::Paused { questions, .. } => questions,
        finished => panic!("{finished:?}"),
    }
}

/// The time and the signals that a paused run waits for.
#[track_caller]
pub fn awaited<S: Debug, A: Debug>(
    result: Result<Outcome<S, A>, Error>,
) -> (Option<SystemTime>, Vec<String>) {
    match result.unwrap() {
        Outcome::Paused {
            wake_at, signals, ..
        } => (wake_at, signals),
        finished => panic!("{finished:?}"),
    }
}

/// Waits until the workers have done all that they can with a run, and sends it nothing.
pub async fn rested<S: State, A: Action>(runs: &Client<S, A>, id: &str) -> Status {
    eventually(async || {
        let status = runs.status(id).await.unwrap();
        (!matches!(status, Status::Ready | Status::Running)).then_some(status)
    })
    .await
}

/// What nodes did, in order.
#[derive(Clone, Default)]
pub struct Calls(Arc<Mutex<Vec<String>>>);

impl Calls {
    /// Gives how often `call` has now been noted.
    pub fn note(&self, call: impl ToString) -> usize {
        self.0.lock().unwrap().push(call.to_string());
        self.count(&call.to_string())
    }

    pub fn count(&self, call: &str) -> usize {
        self.all().iter().filter(|noted| *noted == call).count()
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }

    pub fn sorted(&self) -> Vec<String> {
        let mut all = self.all();
        all.sort();
        all
    }
}
