//! Runs long computations off the runtime's threads, for as long as someone waits for them.

use std::panic;
use std::sync::{Arc, Weak};

use super::Error;

/// The future that waits for a computation.
pub(crate) struct Caller(Weak<()>);

impl Caller {
    /// Fails once the future has been dropped, so that `?` ends the computation.
    pub(crate) fn still_waiting(&self) -> Result<(), Error> {
        match self.0.strong_count() {
            0 => Err(Error::compute("its caller stopped waiting")),
            _ => Ok(()),
        }
    }
}

pub(crate) async fn run<T: Send + 'static>(
    work: impl FnOnce(&Caller) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let waiting = Arc::new(());
    let caller = Caller(Arc::downgrade(&waiting));
    match tokio::task::spawn_blocking(move || work(&caller)).await {
        Ok(result) => result,
        Err(error) if error.is_panic() => panic::resume_unwind(error.into_panic()),
        Err(error) => Err(Error::compute(error)),
    }
}
