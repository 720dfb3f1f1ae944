//! Finding the run that kills its process.
//!
//! When a process dies, each run that it drove has a death counted, though one alone may be to
//! blame. So runs with several deaths are tried one at a time, until they save some work. That is
//! one for the whole process, whatever the flow or the store.
//!
//! A suspect that comes to a long pause between tries is let go until that is over. It would hold
//! up the other suspects, and beside them it would share their deaths.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use tokio::sync::watch;

use crate::base::lock;
use crate::runtime::OnTrial;

/// From this many deaths on, a run is driven only on trial.
const SUSPECT: u32 = 2;
/// From this many on, no other run starts during its trial, so that none of them can be its end.
const PRIME_SUSPECT: u32 = 3;
/// With this many, a run is set aside.
pub(super) const GUILTY: u32 = 5;

/// A shorter pause is sat out, since letting go costs the work of the step that is not yet saved.
const LONG_PAUSE: Duration = Duration::from_secs(1);

/// The deaths of the run that is on trial, or 0.
static ON_TRIAL: LazyLock<watch::Sender<u32>> = LazyLock::new(|| watch::Sender::new(0));

/// The trial lasts until this is dropped.
pub(super) struct Trial(Adjournment);

/// The shortest pause for which a trial has let its run go.
#[derive(Clone, Default)]
pub(super) struct Adjournment(Arc<Mutex<Option<Duration>>>);

impl Adjournment {
    pub(super) fn length(&self) -> Option<Duration> {
        *lock(&self.0)
    }
}

pub(super) fn is_suspect(deaths: u32) -> bool {
    (SUSPECT..GUILTY).contains(&deaths)
}

impl Trial {
    /// Gives `None` if another run is on trial.
    pub(super) fn begin(deaths: u32) -> Option<Self> {
        // Workers need to hear only of a trial's end.
        let mut has_begun = false;
        ON_TRIAL.send_if_modified(|on_trial| {
            if *on_trial == 0 {
                (*on_trial, has_begun) = (deaths, true);
            }
            false
        });
        has_begun.then(|| Self(Adjournment::default()))
    }

    pub(super) fn adjournment(&self) -> Adjournment {
        self.0.clone()
    }
}

impl OnTrial for Trial {
    fn adjourns_for(&self, pause: Duration) -> bool {
        let is_long = pause > LONG_PAUSE;
        if is_long {
            let Self(Adjournment(shortest)) = self;
            let mut shortest = lock(shortest);
            *shortest = Some(shortest.map_or(pause, |shortest| shortest.min(pause)));
        }
        is_long
    }
}

impl Drop for Trial {
    fn drop(&mut self) {
        ON_TRIAL.send_replace(0);
    }
}

pub(super) fn holds_others_back() -> bool {
    *ON_TRIAL.borrow() >= PRIME_SUSPECT
}

/// Finishes when the next trial ends, counted from this call.
pub(super) fn next_end() -> impl Future<Output = ()> + Send {
    let mut trials = ON_TRIAL.subscribe();
    async move { drop(trials.changed().await) }
}
