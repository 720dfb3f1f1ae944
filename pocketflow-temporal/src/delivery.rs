//! `SignalDelivery`, the builder of one signal.

use std::future::IntoFuture;

use futures::future::BoxFuture;
use pocketflow::Error;

use crate::execution::RunHandle;
use crate::mailbox::Signal;
use crate::message::{Id, Json};

/// A signal that is about to be sent, from [`send`](crate::Client::send). Await it.
///
/// If you stop waiting before a worker has checked it, it may or may not count. With
/// [`once`](Self::once), it is safe to send again.
#[must_use = "a signal is not sent until it is awaited"]
pub struct SignalDelivery {
    run: RunHandle,
    /// Or why its value cannot be saved.
    signal: Result<Signal, Error>,
}

impl SignalDelivery {
    pub(crate) fn new(run: RunHandle, name: &str, value: Result<String, Error>) -> Self {
        let signal = value.map(|value| Signal {
            ticket: Id::random(),
            name: name.to_owned(),
            value: Json::from_encoded(value.as_bytes()),
            once: None,
            renews_waits: false,
        });
        Self { run, signal }
    }

    /// Makes a repeat of this delivery do nothing, even after the run has ended. `key` is usually
    /// the id that the sender gave the event. It counts for this run and this signal's name.
    pub fn once(mut self, key: impl AsRef<str>) -> Self {
        if let Ok(signal) = &mut self.signal {
            signal.once = Some(key.as_ref().to_owned());
        }
        self
    }
}

impl IntoFuture for SignalDelivery {
    type Output = Result<(), Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.run.send(self.signal?).await })
    }
}
