//! What the tests of waits and workers share.

use std::fmt::Debug;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use pocketflow::prelude::*;
use pocketflow::{Durable, DurableWorker, Error, Event, EventKind, Outcome, Status, Store};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use crate::durable::fixtures::{Disk, Trail};

pub const HOUR: Duration = Duration::from_secs(3600);

/// A clock that moves only when the test says so.
#[derive(Clone)]
pub struct Clock(Arc<Mutex<SystemTime>>);

impl Clock {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(SystemTime::now())))
    }

    pub fn now(&self) -> SystemTime {
        *self.0.lock().unwrap()
    }

    pub fn advance(&self, by: Duration) {
        *self.0.lock().unwrap() += by;
    }

    pub fn set_back(&self, by: Duration) {
        *self.0.lock().unwrap() -= by;
    }

    pub fn open(&self, disk: &Disk) -> Store {
        let clock = self.clone();
        pocketflow_tests::open_store(disk.location(), Some(move || clock.now()))
    }
}

pub struct Nap;

#[node(sleep = "3h")]
impl Nap {
    fn post(trail: &mut Trail) {
        trail.push("woke".to_owned());
    }
}

/// Asks for a word within two hours. It refuses an empty one.
pub struct Hurry;

#[node(ask, deadline = "2h")]
impl Hurry {
    fn prep(trail: &Trail) -> String {
        trail.join(" ")
    }

    fn post(trail: &mut Trail, word: Option<String>) -> Result<(), &'static str> {
        add_word(trail, word)
    }
}

pub struct Parcel;

#[node(signal = "parcel")]
impl Parcel {
    fn post(trail: &mut Trail, word: String) -> Result<(), &'static str> {
        add_word(trail, Some(word))
    }
}

pub struct ParcelSoon;

#[node(signal = "parcel", deadline = "2h")]
impl ParcelSoon {
    fn post(trail: &mut Trail, word: Option<String>) -> Result<(), &'static str> {
        add_word(trail, word)
    }
}

fn add_word(trail: &mut Trail, word: Option<String>) -> Result<(), &'static str> {
    match word.as_deref().unwrap_or("missed") {
        "" => return Err("no word"),
        word => trail.push(word.to_owned()),
    }
    Ok(())
}

/// The wake time and the signals of a paused run.
#[track_caller]
pub fn waits<S: Debug>(result: Result<Outcome<S>, Error>) -> (Option<SystemTime>, Vec<String>) {
    match result {
        Ok(Outcome::Paused {
            wake_at, signals, ..
        }) => (wake_at, signals),
        other => panic!("the run did not pause: {other:?}"),
    }
}

/// Waits until `holds`. The limit only turns a hang into a failure.
pub async fn until(mut holds: impl AsyncFnMut() -> bool) {
    for _ in 0..6000 {
        if holds().await {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("it never came about");
}

pub async fn until_paused<S: Send + 'static>(runs: &Durable<S>, id: &str) {
    until(async || matches!(runs.status(id).await.unwrap(), Status::Paused { .. })).await;
}

/// A worker in a task of its own.
pub struct Working {
    stop: Option<oneshot::Sender<()>>,
    task: JoinHandle<Result<(), Error>>,
    events: Arc<Mutex<Vec<Event>>>,
}

impl Working {
    pub fn on<S: Send + 'static>(runs: &Durable<S>) -> Self {
        Self::start(runs.worker())
    }

    pub fn start<S: Send + 'static>(worker: DurableWorker<S>) -> Self {
        let (stop, stopped) = oneshot::channel();
        let events = Arc::<Mutex<Vec<_>>>::default();
        let heard = Arc::clone(&events);
        let worker = worker.observe(move |event| heard.lock().unwrap().push(event.clone()));
        Self {
            stop: Some(stop),
            task: tokio::spawn(worker.run_until(stopped)),
            events,
        }
    }

    pub fn events(&self, wanted: impl Fn(&EventKind) -> bool) -> Vec<Event> {
        let mut events = self.events.lock().unwrap().clone();
        events.retain(|event| wanted(event.kind()));
        events
    }

    pub fn failures(&self) -> Vec<Event> {
        self.events(|kind| matches!(kind, EventKind::Failed { .. }))
    }

    /// On a runtime with one thread, the worker has heard of it when this returns.
    pub async fn begin_shutdown(&mut self) {
        self.stop = None;
        for _ in 0..10 {
            tokio::task::yield_now().await;
        }
    }

    pub async fn shut_down(mut self) {
        self.stop = None;
        self.task.await.unwrap().unwrap();
    }

    pub async fn crash(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}
