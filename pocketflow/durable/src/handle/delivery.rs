//! `Delivery`, the builder of one signal.

use std::future::IntoFuture;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use pocketflow_core::base::Error;

use crate::backend::Backend;
use crate::rules::{Command, RunName, Signal};

/// A signal that is about to be saved, from [`send`](crate::Durable::send). Await it.
#[must_use = "a signal is not sent until it is awaited"]
pub struct Delivery {
    pub(super) store: Arc<dyn Backend>,
    pub(super) run: RunName,
    /// Or why the flow cannot take it.
    pub(super) signal: Result<Signal, Error>,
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
}

impl IntoFuture for Delivery {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { store, run, signal } = self;
        Box::pin(async move { store.carry_out(run, Command::Send(signal?)).await })
    }
}
