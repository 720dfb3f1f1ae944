//! What a worker adds to a run that it drives: saved tries, and a clean stop at shutdown.

use std::collections::HashMap;
use std::future::Future;
use std::pin::pin;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::sync::watch;

use crate::base::{Key, PathText, lock};
use crate::record::Tries;

/// Held while a run is suspected of killing its drivers, which is until it saves some work.
pub(crate) trait OnTrial: Send {
    /// Gives true if the run is to be let go for this pause between tries, and taken up after it.
    fn adjourns_for(&self, pause: Duration) -> bool;
}

pub(crate) struct Supervision {
    /// Turns true when the worker shuts down.
    shutdown: watch::Receiver<bool>,
    has_stopped_early: AtomicBool,
    tries: Mutex<HashMap<Key, Tries>>,
    /// The saved step that began last, at any depth, which a panic is put down to.
    last_started: Mutex<PathText>,
    trial: Mutex<Option<Box<dyn OnTrial>>>,
}

impl Supervision {
    pub(crate) fn new(
        shutdown: watch::Receiver<bool>,
        tries: Vec<Tries>,
        trial: Option<Box<dyn OnTrial>>,
    ) -> Self {
        Self {
            shutdown,
            has_stopped_early: AtomicBool::new(false),
            tries: Mutex::new(tries.into_iter().map(|tries| (tries.key, tries)).collect()),
            last_started: Mutex::default(),
            trial: Mutex::new(trial),
        }
    }

    /// Whether the worker is shutting down. If so, the caller must stop its work.
    pub(crate) fn stops_here(&self) -> bool {
        let stops = *self.shutdown.borrow();
        self.has_stopped_early.fetch_or(stops, Relaxed);
        stops
    }

    pub(super) fn has_stopped_early(&self) -> bool {
        self.has_stopped_early.load(Relaxed)
    }

    /// Waits for `pause` to pass. Gives false if the caller must stop its work instead.
    pub(crate) async fn pause(&self, pause: Duration) -> bool {
        if (lock(&self.trial).as_ref()).is_some_and(|trial| trial.adjourns_for(pause)) {
            self.has_stopped_early.store(true, Relaxed);
            return false;
        }
        if pause.is_zero() {
            tokio::task::yield_now().await;
        } else {
            let mut shutdown = self.shutdown.clone();
            let _ = tokio::time::timeout(pause, shutdown.wait_for(|&stops| stops)).await;
        }
        !self.stops_here()
    }

    /// Gives `None` if the worker shuts down while this has to `wait`. The caller must then stop.
    pub(crate) async fn unless_shut_down<T>(&self, wait: impl Future<Output = T>) -> Option<T> {
        let mut shutdown = self.shutdown.clone();
        let stops = async move { drop(shutdown.wait_for(|&stops| stops).await) };
        match select(pin!(wait), pin!(stops)).await {
            Either::Left((waited, _)) => Some(waited),
            Either::Right(_) => {
                self.has_stopped_early.store(true, Relaxed);
                None
            }
        }
    }

    /// Hands out what an earlier driver saved of the tries of the work with this key.
    pub(crate) fn take_tries(&self, key: impl FnOnce() -> Key) -> Option<Tries> {
        let mut tries = lock(&self.tries);
        match tries.is_empty() {
            true => None,
            false => tries.remove(&key()),
        }
    }

    pub(super) fn note_started(&self, path: &PathText) {
        lock(&self.last_started).clone_from(path);
    }

    pub(crate) fn last_started(&self) -> PathText {
        lock(&self.last_started).clone()
    }

    pub(super) fn end_trial(&self) {
        lock(&self.trial).take();
    }
}
