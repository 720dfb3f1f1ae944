//! Running a sync `exec` on tokio's blocking threads.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::{AbortHandle, JoinError};

use super::tries::limit;
use super::try_error::TryError;
use crate::base::{Error, ErrorKind};
use crate::runtime::{NodeContext, trace};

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
) -> impl Future<Output = Result<T, TryError>> + Send {
    let thread = tokio::task::spawn_blocking(trace::in_current_span(attempt));
    let abandon = Abandon(thread.abort_handle());
    async move {
        let _abandon = abandon;
        let joined = match timeout {
            Some(timeout) => limit(timeout, thread).await?,
            None => thread.await,
        };
        joined.map_err(thread_failure)
    }
}

/// A try with a permit, which must be held for as long as the thread works. The permit may borrow
/// from the node, so the thread cannot take it along, and a try that times out waits for its thread.
pub fn blocking_with_permit<T: Send + 'static>(
    timeout: Duration,
    context: Option<&NodeContext>,
    attempt: impl FnOnce() -> T + Send + 'static,
) -> impl Future<Output = Result<T, TryError>> + Send {
    let mut thread = tokio::task::spawn_blocking(trace::in_current_span(attempt));
    let abandon = Abandon(thread.abort_handle());
    async move {
        let timed_out = match limit(timeout, &mut thread).await {
            Ok(joined) => return joined.map_err(thread_failure),
            Err(timed_out) => timed_out,
        };
        context.inspect(|context| context.discard_try());
        drop(abandon);
        let _ = thread.await;
        Err(timed_out)
    }
}

fn thread_failure(error: JoinError) -> TryError {
    match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => shutdown_error().into(),
    }
}

/// The error for work that has failed because its runtime is being dropped.
pub fn shutdown_error() -> Error {
    Error::of(ErrorKind::Cancelled, "the runtime is shutting down")
}

/// Takes an input back from the threads. Without a timeout, every try has let go of it by now.
pub fn unshare<In>(input: Arc<In>) -> In {
    Arc::into_inner(input).expect("no try outlives its wait unless it has a timeout")
}
