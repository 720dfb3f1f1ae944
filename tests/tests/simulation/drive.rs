//! One drive, polled by hand so that something can happen between any two polls.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use pocketflow::{Drive, Durable, Error, Event, EventKind, Outcome};
use serde::Deserialize;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;

use crate::audit::{Breach, Rule, name_of};
use crate::plan::{Disturbance, Incident};
use crate::service::World;
use crate::state::State;
use crate::store::Store;

/// How long nothing may happen before the run counts as stuck.
pub const PATIENCE: Duration = Duration::from_secs(20);

pub enum Ending {
    Returned(Box<Result<Outcome<State>, Error>>),
    Enqueued(Result<(), Error>),
    Dropped,
}

/// It has few threads, so that some `blocking` tries are still queued when a drive stops.
pub fn new_runtime() -> Runtime {
    let mut builder = Builder::new_current_thread();
    builder
        .max_blocking_threads(2)
        .enable_time()
        .build()
        .unwrap()
}

pub struct Driver<'a> {
    pub runtime: &'a mut Runtime,
    pub runs: &'a Durable<State>,
    pub store: &'a mut Store,
    pub world: &'a World,
}

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

impl Driver<'_> {
    pub fn run(
        &mut self,
        drive: Drive<'static, State>,
        disturbance: Option<Disturbance>,
    ) -> Result<Ending, Breach> {
        let drive = match disturbance {
            Some(Disturbance::Enqueue) => drive,
            _ => drive.observe(note_saved_steps(self.world.clone())),
        };
        match disturbance {
            None | Some(Disturbance::Reopen | Disturbance::BadAnswer) => self.poll(drive, None),
            Some(Disturbance::Enqueue) => {
                Ok(Ending::Enqueued(self.runtime.block_on(drive.enqueue())))
            }
            Some(Disturbance::StepLimit(steps)) => self.poll(drive.max_steps(steps), None),
            Some(Disturbance::Outage(calls)) => {
                self.world.service().fail_after(calls);
                self.poll(drive, None)
            }
            Some(Disturbance::FullDisk { rows, rolls_back }) => {
                self.store.fill_disk(rows, rolls_back)?;
                let ending = self.poll(drive, None)?;
                self.runtime.block_on(self.store.catch_up(self.runs));
                self.store.make_room()?;
                Ok(ending)
            }
            Some(Disturbance::AnsweringInPlace(polls, incident)) => {
                let world = self.world.clone();
                let drive = drive.answer_with(move |question| {
                    std::future::ready(world.service().answer_in_place(name_of(&question)))
                });
                self.poll(drive, Some((polls, incident)))
            }
            Some(Disturbance::AfterPolls(polls, incident)) => {
                self.poll(drive, Some((polls, incident)))
            }
        }
    }

    fn poll(
        &mut self,
        mut drive: Drive<'static, State>,
        incident: Option<(usize, Incident)>,
    ) -> Result<Ending, Breach> {
        let (cancel, cancelled) = oneshot::channel::<()>();
        let mut cancel = Some(cancel);
        if let Some((_, Incident::Cancel)) = incident {
            drive = drive.cancel_on(cancelled);
        }
        let woken = Arc::new(Woken::default());
        let waker = Waker::from(Arc::clone(&woken));
        let mut poll = || Pin::new(&mut drive).poll(&mut Context::from_waker(&waker));
        for polls in 0..100_000 {
            let due = incident.filter(|(after, _)| *after == polls);
            // Without the wait, the drive is dropped while its writes are still queued.
            if due == Some((polls, Incident::DropDrive)) && self.world.service().random.one_in(2) {
                return Ok(Ending::Dropped);
            }
            if polls > 0 {
                self.wait_until(&woken)?;
            }
            if self.store.tick()? {
                self.world.service().audit.forget_saved();
            }
            match due.map(|(_, incident)| incident) {
                None => {}
                Some(Incident::DropDrive) => return Ok(Ending::Dropped),
                Some(Incident::Cancel) => drop(cancel.take()),
                Some(Incident::DropRuntime) => {
                    let old = std::mem::replace(self.runtime, new_runtime());
                    let handle = old.handle().clone();
                    old.shutdown_background();
                    // A worker thread finishes the poll that it had begun, and nobody hears of it.
                    let _entered = handle.enter();
                    let _ = poll();
                    return Ok(Ending::Dropped);
                }
                Some(Incident::OtherProcessReads) => self.visit(false)?,
                Some(Incident::OtherProcessWrites) => self.visit(true)?,
                Some(Incident::ReadFolder) => {
                    self.store.read_files();
                    self.visit(polls % 2 == 0)?;
                }
            }
            if let Poll::Ready(result) = self.runtime.block_on(async { poll() }) {
                return Ok(Ending::Returned(Box::new(result)));
            }
        }
        Err(Rule::RunMakesProgress.broken("the drive never ends"))
    }

    /// Lets the store catch up before the service replies, so that the seed decides the order.
    fn wait_until(&self, woken: &Woken) -> Result<(), Breach> {
        let start = Instant::now();
        self.runtime.block_on(async {
            self.store.catch_up(self.runs).await;
            // This wakes the tasks that have yielded.
            tokio::task::yield_now().await;
            if self.world.service().random.one_in(4) {
                self.world.service().send_some_replies();
            }
            while !woken.0.swap(false, Ordering::SeqCst) {
                if !self.world.service().send_some_replies() {
                    let is_patient = start.elapsed() < PATIENCE;
                    Rule::RunMakesProgress.require(is_patient, || "nothing wakes it".into())?;
                    std::thread::sleep(Duration::from_micros(50));
                    tokio::task::yield_now().await;
                }
            }
            Ok(())
        })
    }

    fn visit(&mut self, writes: bool) -> Result<(), Breach> {
        let is_working = self.world.service().has_waiting_caller();
        let status = self.store.visit(writes)?;
        Rule::StatusIsTrue.require(!is_working || status == "Running", || {
            format!("another process sees a working run as {status:?}")
        })
    }
}

/// An observer that takes `Finished` as the promise that what the step's `post` emitted is saved.
fn note_saved_steps(world: World) -> impl FnMut(&Event) + Send + 'static {
    let mut emitted = HashMap::new();
    move |event| match event.kind() {
        EventKind::Output { value, .. } => {
            let names = Vec::<String>::deserialize(value).unwrap();
            emitted.insert(event.path().to_owned(), names);
        }
        EventKind::Finished { .. } => {
            let names = emitted.remove(event.path()).unwrap_or_default();
            world.service().audit.note_saved(names);
        }
        _ => {}
    }
}
