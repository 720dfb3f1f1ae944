//! Running from code that is not async.

use std::future::Future;

use crate::base::{Error, ErrorKind};

/// Waits for `run` on a runtime of its own.
#[track_caller]
pub(crate) fn block_on<T>(run: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build();
    let runtime = runtime.map_err(|error| {
        Error::of(ErrorKind::Failed, "could not start a runtime").because(error)
    })?;
    let result = runtime.block_on(run);
    // Dropping the runtime would wait for abandoned work on its blocking threads.
    runtime.shutdown_background();
    result
}
