//! When a driver lets go of its run before that has come to rest.

use std::future::ready;
use std::sync::Mutex;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use pocketflow_core::base::{Halt, Suspension, lock};
use tokio::runtime::Handle;
use tokio::sync::watch;

use crate::quarantine::Quarantine;

/// The default never lets go.
#[derive(Default)]
pub(crate) struct Release {
    /// Turns true when the worker shuts down.
    shutdown: Option<watch::Receiver<bool>>,
    quarantine: Mutex<Option<Quarantine>>,
}

impl Release {
    pub(crate) fn new(shutdown: watch::Receiver<bool>, quarantine: Option<Quarantine>) -> Self {
        Self {
            shutdown: Some(shutdown),
            quarantine: Mutex::new(quarantine),
        }
    }

    /// Fails if the work must stop at this saved point.
    pub(super) fn check_not_due(&self) -> Result<(), Halt> {
        match (self.shutdown.as_ref()).is_some_and(|shutdown| *shutdown.borrow()) {
            true => Err(Suspension::Released.into()),
            false => Ok(()),
        }
    }

    /// Finishes when work that is idle, perhaps for a known `pause`, must stop.
    pub(super) fn signal(&self, pause: Option<Duration>) -> Option<BoxFuture<'static, ()>> {
        if let (Some(quarantine), Some(pause)) = (&*lock(&self.quarantine), pause)
            && quarantine.postpones_for(pause)
        {
            return Some(Box::pin(ready(())));
        }
        let mut shutdown = self.shutdown.clone()?;
        Some(Box::pin(async move {
            drop(shutdown.wait_for(|&stops| stops).await);
        }))
    }

    /// A run that saves some work does not kill its drivers.
    pub(super) fn end_quarantine(&self) {
        lock(&self.quarantine).take();
    }
}

/// Whether `runtime` is being dropped. Timers, files and tasks then fail, which is no fault of a
/// node's. Tokio shows this only by cancelling whatever is spawned, and it closes to async and to
/// blocking tasks at different moments.
pub fn is_shutting_down(runtime: &Handle) -> bool {
    let probes = [runtime.spawn(async {}), runtime.spawn_blocking(|| {})];
    let mut probes = probes.into_iter().map(tokio::task::unconstrained);
    probes.any(|probe| matches!(probe.now_or_never(), Some(Err(_))))
}

/// The same for the runtime that this thread is in, if there is one.
pub(super) fn is_runtime_shutting_down() -> bool {
    Handle::try_current().is_ok_and(|runtime| is_shutting_down(&runtime))
}
