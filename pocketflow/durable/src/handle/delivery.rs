//! `Delivery`, the builder of one signal.

use std::future::IntoFuture;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Error, ErrorKind};
use pocketflow_json::to_json;
use serde::Serialize;

use crate::backend::Backend;
use crate::rules::{Command, Marks, RunName, Signal};
use crate::runs::Starter;

/// A signal that is about to be saved, from [`send`](crate::Durable::send). Await it.
#[must_use = "a signal is not sent until it is awaited"]
pub struct Delivery {
    pub(super) store: Arc<dyn Backend>,
    pub(super) run: RunName,
    /// Or why the flow cannot take it.
    pub(super) signal: Result<Signal, Error>,
    pub(super) flow: Arc<dyn Starter>,
    /// The state from `or_start` as JSON text, or why it has none.
    pub(super) first_state: Option<Result<String, String>>,
    pub(super) group: Option<String>,
}

impl Delivery {
    /// Makes a repeat of this delivery do nothing, even after the run has ended. `key` is usually
    /// the id that the sender gave the event. It counts for this run and this signal's name.
    /// It is free again if the signal is set aside.
    pub fn once(mut self, key: impl AsRef<str>) -> Self {
        if let Ok(signal) = &mut self.signal {
            signal.once = Some(key.as_ref().to_owned());
        }
        self
    }

    /// Makes the run with this `state` if there is none, in the same write as the signal. The run is
    /// then `Ready`, for a [`worker`](crate::Durable::worker) or a `resume`. Of many first messages
    /// at once, one makes the run, and all are queued.
    ///
    /// A run that exists keeps its state, and one that has finished or was cancelled still gives
    /// `NotAsked`. A signal that is refused makes no run. Whether or not the run exists, a flow that
    /// [`start`](crate::Durable::start) would refuse is refused, and so is a `state` that does not
    /// read as the flow's, with `Incompatible`.
    pub fn or_start(mut self, state: impl Serialize) -> Self {
        self.first_state = Some(to_json(&state));
        self
    }

    /// The [`group`](crate::Drive::group) of the run that [`or_start`](Self::or_start) makes. A run
    /// that exists keeps its own. Without `or_start`, the delivery gives `Failed`.
    pub fn group(mut self, name: impl AsRef<str>) -> Self {
        self.group = Some(name.as_ref().to_owned());
        self
    }

    /// Checks the signal, and gives it as text for `SELECT pocketflow.submit($1)`, which queues it in
    /// a Postgres transaction of your own. Nothing is read or written here. SQLite gives `Store`.
    ///
    /// The function gives `sent`, `repeated` for a [`once`](Self::once) key that the run has had, or
    /// `started` if [`or_start`](Self::or_start) has made the run. Where the run would refuse the
    /// signal, it raises an error. It locks the run until the transaction ends, so commit soon.
    pub fn to_request(self) -> Result<String, Error> {
        self.check_group()?;
        let signal = self.signal?;
        let marks = Marks {
            group: self.group,
            ..Marks::default()
        };
        let state = (self.first_state).map(|state| self.flow.first_state(&self.run, state));
        let start = state.transpose()?.map(|state| (state, marks));
        self.flow.to_request(self.run, start, Some(signal))
    }

    fn check_group(&self) -> Result<(), Error> {
        match self.group.is_some() && self.first_state.is_none() {
            true => Err(Error::of(
                ErrorKind::Failed,
                "`group` on a signal needs `or_start`",
            )),
            false => Ok(()),
        }
    }
}

impl IntoFuture for Delivery {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            self.check_group()?;
            let (run, signal) = (self.run, self.signal?);
            let send = |signal| self.store.carry_out(run.clone(), Command::Send(signal));
            let Some(state) = self.first_state else {
                return send(signal).await;
            };
            let state = self.flow.first_state(&run, state)?;
            // Others may start or delete the run at any moment.
            loop {
                match send(signal.clone()).await {
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    sent => return sent,
                }
                let started =
                    self.flow
                        .start_with(&run, state.clone(), signal.clone(), self.group.clone());
                match started.await {
                    Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                    started => return started,
                }
            }
        })
    }
}
