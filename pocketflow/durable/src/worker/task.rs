//! A worker's task for one run: claiming it, and driving it until it rests.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use pocketflow_core::base::{Action, Amounts, Error, ErrorKind, Event, SavedError, lock};
use pocketflow_core::run::Options;
use pocketflow_core::runtime::trace;
use tokio::sync::watch;

use super::slots::Slot;
use crate::journal::{Driver, Release};
use crate::quarantine::{DEATHS_TO_SET_ASIDE, Quarantine};
use crate::rules::{Command, GateChanges, Marks, RunName, SavedOptions, Standing};
use crate::runs::{Admitted, Claimed, DriverSettings, Intent, Request, StoredFlow, catch_panic};

type Observer = Box<dyn FnMut(&Event) + Send>;

/// What a worker gives to each run.
#[derive(Default)]
pub(super) struct Settings {
    pub(super) max_steps: Option<u64>,
    pub(super) budget: Amounts,
    observers: Vec<Arc<Mutex<Observer>>>,
}

impl Settings {
    pub(super) fn add_observer(&mut self, observer: Observer) {
        self.observers.push(Arc::new(Mutex::new(observer)));
    }

    /// Tells of an error that no driver has reported.
    pub(super) fn tell(&self, flow: &Arc<str>, run_id: Option<Arc<str>>, error: &Error) {
        let event = Event::of_failure(Some(Arc::clone(flow)), run_id, error);
        for observer in &self.observers {
            notify(observer, &event);
        }
    }

    fn options(&self, saved: SavedOptions) -> Box<Options<'static>> {
        let mut options = Box::<Options<'_>>::default();
        options.monitor.max_steps = saved.max_steps.or(self.max_steps);
        options.monitor.budget.clone_from(&self.budget);
        for observer in self.observers.iter().map(Arc::clone) {
            let observer = move |event: &Event| notify(&observer, event);
            options.monitor.observers.push(Box::new(observer));
        }
        options
    }
}

/// An observer serves every run, so its panic must fail none of them, nor the worker.
fn notify(observer: &Mutex<Observer>, event: &Event) {
    let _ = catch_unwind(AssertUnwindSafe(|| lock(observer)(event)));
}

pub(super) struct Task<S, A> {
    pub(super) flow: Arc<StoredFlow<S, A>>,
    pub(super) settings: Arc<Settings>,
    pub(super) run: RunName,
    pub(super) shutdown: watch::Receiver<bool>,
    /// It is set once the run is claimed.
    pub(super) lease_id: Arc<OnceLock<i64>>,
    pub(super) quarantine: Option<Quarantine>,
    pub(super) forgives_outage: bool,
    pub(super) slot: Arc<Slot>,
    /// Since when the run has been ready, unless its driver has died.
    #[cfg(feature = "metrics")]
    pub(super) ready_at: Option<i64>,
}

/// What a worker must know of a task.
pub(super) enum TaskEnd {
    /// The run has come to rest, or was not there to be driven.
    Done,
    /// This build cannot go on with the run, and observers have heard so.
    Misfit,
    /// The run is a suspect, and has been let go for this pause between tries.
    Postponed(Duration),
    /// The store failed before the run was claimed.
    StoreAway(Error),
    /// The store failed while the run was driven, and observers have heard so.
    NotSaved,
}

impl<S: Send + 'static, A: Action> Task<S, A> {
    pub(super) async fn run(self) -> TaskEnd {
        let intent = Intent {
            drives: true,
            has_answerer: false,
            marks: Marks::default(),
        };
        // Reading a state runs users' code too: its `Deserialize`, and any migration.
        let admitted = catch_panic(self.flow.admit(&self.run, Request::GoOn, &intent)).await;
        let admitted = admitted.unwrap_or_else(|panic| {
            let what = "has a state whose reading panicked";
            Err(self.run.error(ErrorKind::Incompatible, what).because(panic))
        });
        let claimed = match admitted {
            Ok(Admitted::Claimed(claimed)) => claimed,
            Ok(_) => return TaskEnd::Done,
            Err(error) if error.is_outage() => return TaskEnd::StoreAway(error),
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotFound) => {
                return TaskEnd::Done;
            }
            Err(error) => {
                if error.kind() == ErrorKind::Incompatible {
                    // It is only a note, so the task neither waits for it nor fails with it.
                    let refusal = SavedError::of(&error);
                    drop(
                        self.flow
                            .store
                            .command(self.run.clone(), Command::NoteMisfit(refusal)),
                    );
                }
                self.settings
                    .tell(&self.run.flow, Some(self.run.id), &error);
                return TaskEnd::Misfit;
            }
        };
        self.lease_id.get_or_init(|| claimed.lease.id());
        #[cfg(feature = "metrics")]
        if let Some((since, now)) = self.ready_at.zip(claimed.saved.arrivals.now) {
            let waited = now.duration_since(crate::rules::time::to_time(since));
            crate::meter::note_time_in_queue(&self.run.flow, waited.unwrap_or_default());
        }
        let mut options = self.settings.options(claimed.saved.options);
        options.monitor.hooks.push(Arc::clone(&self.slot) as _);
        let mut driver = self.flow.driver(&self.run, options);
        let postponement = self.quarantine.as_ref().map(Quarantine::postponement);
        let result = trace::run(self.drive(*claimed, &mut driver)).await;
        match driver.end(result) {
            Err(error) if error.is_outage() => TaskEnd::NotSaved,
            Err(error) if error.kind() == ErrorKind::Incompatible => TaskEnd::Misfit,
            _ => (postponement.and_then(|postponement| postponement.length()))
                .map_or(TaskEnd::Done, TaskEnd::Postponed),
        }
    }

    async fn drive(self, claimed: Claimed<S>, driver: &mut Driver<'_>) -> Result<(), Error> {
        let deaths = claimed.saved.deaths;
        if deaths >= DEATHS_TO_SET_ASIDE {
            let what = format!(
                "is set aside, since its driver has died {deaths} times with nothing saved between"
            );
            let error = self.run.error(ErrorKind::Failed, what);
            let standing = Standing::Failed(SavedError::of(&error));
            claimed
                .lease
                .release(standing, GateChanges::default())
                .await?;
            return Err(error);
        }
        let settings = DriverSettings {
            release: Release::new(self.shutdown, self.quarantine),
            is_unattended: true,
            forgives_outage: self.forgives_outage,
        };
        self.flow.drive(claimed, driver, settings).await.map(drop)
    }
}
