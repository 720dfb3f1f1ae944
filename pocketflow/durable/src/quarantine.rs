//! Finding the run that kills its process.
//!
//! When a process dies, each run that it drove has a death counted, though one alone may be to
//! blame. So runs with several deaths are driven in quarantine, one at a time, until they save some
//! work. There is one quarantine for the whole process, whatever the flow or the store.
//!
//! A suspect that comes to a long pause between tries is let go until that is over. It would hold
//! up the other suspects, and beside them it would share their deaths.

use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use pocketflow_core::base::lock;
use pocketflow_core::runtime::LONG_PAUSE;
use tokio::sync::watch;

const DEATHS_TO_QUARANTINE: u32 = 2;
/// From this many on, no other run starts beside it, so that none of them can be its end.
const DEATHS_TO_RUN_ALONE: u32 = 3;
pub(crate) const DEATHS_TO_SET_ASIDE: u32 = 5;

/// The deaths of the run that is in quarantine, or 0.
static OCCUPANT: LazyLock<watch::Sender<u32>> = LazyLock::new(|| watch::Sender::new(0));

/// The quarantine lasts until this is dropped.
pub(crate) struct Quarantine(Postponement);

/// The shortest pause for which a run in quarantine has been let go.
#[derive(Clone, Default)]
pub(crate) struct Postponement(Arc<Mutex<Option<Duration>>>);

impl Postponement {
    pub(crate) fn length(&self) -> Option<Duration> {
        *lock(&self.0)
    }
}

pub(crate) fn is_suspect(deaths: u32) -> bool {
    (DEATHS_TO_QUARANTINE..DEATHS_TO_SET_ASIDE).contains(&deaths)
}

impl Quarantine {
    /// Gives `None` if another run is in it.
    pub(crate) fn begin(deaths: u32) -> Option<Self> {
        // Workers need to hear only of its end.
        let mut has_begun = false;
        OCCUPANT.send_if_modified(|occupant| {
            if *occupant == 0 {
                (*occupant, has_begun) = (deaths, true);
            }
            false
        });
        has_begun.then(|| Self(Postponement::default()))
    }

    pub(crate) fn postponement(&self) -> Postponement {
        self.0.clone()
    }

    /// Gives true if the run is to be let go for this pause between tries, and taken up after it.
    pub(crate) fn postpones_for(&self, pause: Duration) -> bool {
        // A shorter one is sat out, since letting go costs the work of the step that is not yet saved.
        let is_long = pause > LONG_PAUSE;
        if is_long {
            let Self(Postponement(shortest)) = self;
            let mut shortest = lock(shortest);
            *shortest = Some(shortest.map_or(pause, |shortest| shortest.min(pause)));
        }
        is_long
    }
}

impl Drop for Quarantine {
    fn drop(&mut self) {
        OCCUPANT.send_replace(0);
    }
}

pub(crate) fn holds_others_back() -> bool {
    *OCCUPANT.borrow() >= DEATHS_TO_RUN_ALONE
}

/// Finishes when the next quarantine ends, counted from this call.
pub(crate) fn next_end() -> impl Future<Output = ()> + Send {
    let mut occupants = OCCUPANT.subscribe();
    async move { drop(occupants.changed().await) }
}
