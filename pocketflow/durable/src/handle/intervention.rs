//! `Intervention`, the builder and the future of a `cancel` or a `wake`.

use std::future::{Future, ready};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Error, ErrorKind};

use crate::backend::Backend;
use crate::rules::{Command, RunName};
use crate::saved::{RunInfo, Stamp};

/// A [`cancel`](crate::Durable::cancel) or a [`wake`](crate::Durable::wake) that is about to be
/// made. It is a future: await it or spawn it.
#[must_use = "nothing is done to the run until this is awaited"]
pub struct Intervention {
    store: Arc<dyn Backend>,
    run: RunName,
    command: fn(Option<Stamp>) -> Command,
    stamp: Option<Stamp>,
    sent: Option<BoxFuture<'static, Result<(), Error>>>,
}

impl Intervention {
    pub(super) fn new(
        store: &Arc<dyn Backend>,
        run: RunName,
        command: fn(Option<Stamp>) -> Command,
    ) -> Self {
        Self {
            store: Arc::clone(store),
            run,
            command,
            stamp: None,
            sent: None,
        }
    }

    /// Does nothing, and gives `NotAsked`, if the run has changed since `info` was read: it has a
    /// new driver, step or status, or has been answered or sent a signal.
    pub fn if_unchanged(mut self, info: &RunInfo) -> Self {
        self.stamp = Some(info.stamp);
        if self.sent.is_some() {
            let what =
                "got `if_unchanged` after the request was first polled, and so sent without it";
            let error = self.run.error(ErrorKind::Failed, what);
            self.sent = Some(Box::pin(ready(Err(error))));
        }
        self
    }
}

impl Future for Intervention {
    type Output = Result<(), Error>;

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let sent = this.sent.get_or_insert_with(|| {
            let (store, run) = (Arc::clone(&this.store), this.run.clone());
            let command = (this.command)(this.stamp);
            Box::pin(async move { store.carry_out(run, command).await })
        });
        sent.as_mut().poll(task)
    }
}
