//! When to ask the model again.

use std::time::Duration;

use pocketflow::Retry;
use pocketflow_examples::model::Error;

const PAUSE: Duration = Duration::from_secs(2);

/// Only a server's failure may pass by itself.
pub fn policy(error: &Error) -> Retry {
    match error {
        Error::Server {
            retry: Retry::Backoff,
            ..
        } => Retry::After(PAUSE),
        Error::Server { retry, .. } => *retry,
        _ => Retry::Never,
    }
}
