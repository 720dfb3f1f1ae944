//! What the step activity and its callers agree on.
//!
//! The workflow starts the activity, and the activity queries the workflow. With the definition
//! here, the workflow does not have to import the activity's code.

use std::time::Duration;

use temporalio_common::ActivityDefinition;

use crate::message::Message;

/// How often a step sends a heartbeat. A cancellation reaches the step in the reply to one.
pub(crate) const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(2);

/// How long a worker may be silent before its steps go to another.
pub(crate) const HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(10);

/// The type of the activity's failure when the run is not compatible with the worker's flow.
pub(crate) const INCOMPATIBLE: &str = "Incompatible";

/// The only activity type. Its input holds a `Task`, and its output holds a `Report`.
pub(crate) struct StepActivity;

impl ActivityDefinition for StepActivity {
    type Input = Message;
    type Output = Message;

    fn name(&self) -> &str {
        "step"
    }
}
