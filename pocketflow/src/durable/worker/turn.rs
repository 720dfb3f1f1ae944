//! One turn of a run under a worker: claiming it, and driving it until it rests.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use super::trial::{GUILTY, Trial};
use crate::base::{Action, Error, ErrorKind, Event, EventKind, PathText, catch_panic, lock};
use crate::durable::admit::{Admitted, Claimed, Intent, Request};
use crate::durable::backend::{Claimant, GateChanges, Marks, RunName, Standing};
use crate::durable::settle::UnderWorker;
use crate::durable::stored_flow::StoredFlow;
use crate::record::{Amounts, Failure};
use crate::run::{Driver, Options};
use crate::runtime::{Supervision, trace};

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
    pub(super) fn tell(&self, run_id: Option<Arc<str>>, error: &Error) {
        let message = error.to_string();
        let event = Event {
            run_id,
            path: PathText::of(error.path()),
            kind: EventKind::Failed { message },
        };
        for observer in &self.observers {
            notify(observer, &event);
        }
    }

    fn driver(&self, mut options: Box<Options<'static>>) -> Driver<'static> {
        options.monitor.max_steps = self.max_steps;
        options.monitor.budget.clone_from(&self.budget);
        for observer in self.observers.iter().map(Arc::clone) {
            let observer = move |event: &Event| notify(&observer, event);
            options.monitor.observers.push(Box::new(observer));
        }
        Driver::new(Some(options))
    }
}

/// An observer serves every run, so its panic must fail none of them, nor the worker.
fn notify(observer: &Mutex<Observer>, event: &Event) {
    let _ = catch_unwind(AssertUnwindSafe(|| lock(observer)(event)));
}

pub(super) struct Turn<S, A> {
    pub(super) flow: Arc<StoredFlow<S, A>>,
    pub(super) settings: Arc<Settings>,
    pub(super) run: RunName,
    pub(super) shutdown: watch::Receiver<bool>,
    pub(super) trial: Option<Trial>,
    pub(super) forgives_outage: bool,
}

/// What a worker must know of a turn.
pub(super) enum TurnEnd {
    /// The run has come to rest, or was not there to be driven.
    Done,
    /// This build cannot go on with the run, and observers have heard so.
    Misfit,
    /// The run is a suspect, and has been let go for this pause between tries.
    Adjourned(Duration),
    /// The store failed before the run was claimed.
    StoreAway(Error),
    /// The store failed while the run was driven, and observers have heard so.
    NotSaved,
}

impl<S: Send + 'static, A: Action> Turn<S, A> {
    pub(super) async fn take(self) -> TurnEnd {
        let intent = Intent {
            claimant: Claimant::Worker,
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
            Ok(_) => return TurnEnd::Done,
            Err(error) if error.is_outage() => return TurnEnd::StoreAway(error),
            Err(error) if matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotFound) => {
                return TurnEnd::Done;
            }
            Err(error) => {
                if error.kind() == ErrorKind::Incompatible {
                    // It is only a note, so the turn neither waits for it nor fails with it.
                    let refusal = Failure::of(&error);
                    drop(self.flow.store.refuse_edit(self.run.clone(), refusal));
                }
                self.settings.tell(Some(self.run.id), &error);
                return TurnEnd::Misfit;
            }
        };
        let mut driver = self.settings.driver(self.flow.options(&self.run));
        let adjournment = self.trial.as_ref().map(Trial::adjournment);
        let result = trace::run(self.drive(*claimed, &mut driver)).await;
        match driver.end(result) {
            Err(error) if error.is_outage() => TurnEnd::NotSaved,
            Err(error) if error.kind() == ErrorKind::Incompatible => TurnEnd::Misfit,
            _ => (adjournment.and_then(|adjournment| adjournment.length()))
                .map_or(TurnEnd::Done, TurnEnd::Adjourned),
        }
    }

    async fn drive(self, mut claimed: Claimed<S>, driver: &mut Driver<'_>) -> Result<(), Error> {
        let deaths = claimed.saved.deaths;
        if deaths >= GUILTY {
            let what = format!(
                "is set aside, since its driver has died {deaths} times with nothing saved between"
            );
            let error = self.run.error(ErrorKind::Failed, what);
            let standing = Standing::Failed(Failure::of(&error));
            claimed
                .lease
                .release(standing, GateChanges::default())
                .await?;
            return Err(error);
        }
        let tries = std::mem::take(&mut claimed.saved.tries);
        let trial = self.trial.map(|trial| Box::new(trial) as _);
        let worker = UnderWorker {
            supervision: Supervision::new(self.shutdown, tries, trial),
            forgives_outage: self.forgives_outage,
        };
        self.flow
            .drive(claimed, driver, Some(worker))
            .await
            .map(drop)
    }
}
