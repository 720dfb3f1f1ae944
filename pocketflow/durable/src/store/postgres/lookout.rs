//! The workers that wait for a flow's queue to change. One look serves all whose queue is empty.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use pocketflow_core::base::lock;
use tokio::sync::watch;

/// How often to look for what other processes have made ready.
pub(super) const POLL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(super) struct Lookout {
    by_flow: Mutex<HashMap<Arc<str>, watch::Sender<()>>>,
    idle_workers: watch::Sender<usize>,
}

/// Counts a worker as relying on the shared look.
pub(super) struct Idle<'a>(&'a Lookout);

impl Lookout {
    /// It changes whenever the flow's queue may have gained a run.
    pub(super) fn changes(&self, flow: &Arc<str>) -> watch::Receiver<()> {
        (lock(&self.by_flow).entry(Arc::clone(flow)).or_default()).subscribe()
    }

    pub(super) fn wake(&self, flow: &str) {
        (lock(&self.by_flow).get(flow)).inspect(|changes| changes.send_replace(()));
    }

    pub(super) fn wake_all(&self) {
        (lock(&self.by_flow).values()).for_each(|changes| changes.send_replace(()));
    }

    pub(super) fn idle(&self) -> Idle<'_> {
        self.idle_workers.send_modify(|count| *count += 1);
        Idle(self)
    }

    pub(super) async fn until_next_look(&self) {
        let _ = (self.idle_workers.subscribe().wait_for(|count| *count > 0)).await;
        tokio::time::sleep(POLL).await;
    }
}

impl Drop for Idle<'_> {
    fn drop(&mut self) {
        self.0.idle_workers.send_modify(|count| *count -= 1);
    }
}
