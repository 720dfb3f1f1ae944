//! The store's thread. It has a runtime of its own, so that leases are renewed whatever users' tasks
//! do, and the store outlives the runtime that connected it.

use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use super::address::Address;
use super::client::{Client, Settings};
use super::connection::{PATIENCE, stretched};
use super::schema;
use super::trouble::{Failed, Trouble};
use crate::store::fault::Fault;

/// How long a store that is dropped waits for its last writes.
const CLOSING_TIMEOUT: Duration = Duration::from_secs(2);

const PAUSE_BETWEEN_TRIES: Duration = Duration::from_millis(250);

/// Closes the store when it is dropped.
pub(super) struct StoreThread {
    close: Option<oneshot::Sender<()>>,
    thread: Option<JoinHandle<()>>,
}

pub(super) async fn start(
    address: Arc<Address>,
    settings: Settings,
) -> Result<(Arc<Client>, StoreThread), Fault> {
    let ((opened, client), (close, closed)) = (oneshot::channel(), oneshot::channel());
    let serve = async move {
        if let Err(fault) = open(&address, settings.creates).await {
            return drop(opened.send(Err(fault)));
        }
        let client = Client::start(address, settings);
        let _ = opened.send(Ok(Arc::clone(&client)));
        let _ = closed.await;
        let _ = timeout(CLOSING_TIMEOUT, Arc::clone(&client).close()).await;
        client.writes.close();
    };
    let thread = thread::Builder::new().name("pocketflow-postgres".into());
    let thread = thread.spawn(move || {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
        {
            runtime.block_on(serve);
            // A lookup of the host's name may be stuck, and must not hold up the drop.
            runtime.shutdown_background();
        }
    })?;
    let client = client
        .await
        .map_err(|_| Fault::broken("its thread cannot start"))??;
    let (close, thread) = (Some(close), Some(thread));
    Ok((client, StoreThread { close, thread }))
}

/// Waits for a server that is waking. An address where nothing listens is more likely a mistake,
/// and fails at once.
async fn open(address: &Address, creates: bool) -> Result<(), Fault> {
    let (give_up_at, mut stretch) = (Instant::now() + PATIENCE, 1);
    loop {
        let (failed, may_pass): (Failed, _) = match address.connect(stretch).await {
            Ok(session) => match schema::prepare(&session, creates).await {
                Ok(()) => return Ok(()),
                Err(failed) => {
                    let is_outage = failed.trouble == Trouble::Outage;
                    (failed, is_outage)
                }
            },
            Err(unreached) => {
                stretch = stretched(stretch, &unreached);
                (unreached.failed, unreached.may_wake)
            }
        };
        if !may_pass || Instant::now() >= give_up_at {
            return Err(failed.into());
        }
        sleep(PAUSE_BETWEEN_TRIES).await;
    }
}

impl Drop for StoreThread {
    fn drop(&mut self) {
        self.close = None;
        // A reply wakes a task from the store's own thread, which may then drop that task.
        let other = self
            .thread
            .take_if(|thread| thread.thread().id() != thread::current().id());
        let _ = other.map(JoinHandle::join);
    }
}
