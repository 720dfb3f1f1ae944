//! Running a sync `exec` on tokio's blocking threads.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::AbortHandle;

use super::retry::{Failure, limit};
use crate::runtime::trace;

/// Keeps a try that is still queued from ever starting. One that has started runs on.
struct Abandon(AbortHandle);

impl Drop for Abandon {
    fn drop(&mut self) {
        self.0.abort();
    }
}

pub fn blocking<T: Send + 'static>(
    timeout: Option<Duration>,
    attempt: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = Result<T, Failure>> + Send {
    let thread = tokio::task::spawn_blocking(trace::in_current_span(attempt));
    let abandon = Abandon(thread.abort_handle());
    async move {
        let _abandon = abandon;
        let joined = match timeout {
            Some(timeout) => limit(timeout, thread).await?,
            None => thread.await,
        };
        joined.map_err(|error| match error.try_into_panic() {
            Ok(panic) => std::panic::resume_unwind(panic),
            Err(_) => Failure::RuntimeGone,
        })
    }
}

/// Takes an input back from the threads. Without a timeout, every try has let go of it by now.
pub fn unshare<In>(input: Arc<In>) -> In {
    Arc::into_inner(input).expect("no try outlives its wait unless it has a timeout")
}
