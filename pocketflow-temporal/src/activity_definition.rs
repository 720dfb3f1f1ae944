//! What the step activity and its callers agree on.
//!
//! The workflow starts the activity, and the activity queries the workflow. With the definition
//! here, the workflow does not have to import the activity's code.

use temporalio_common::ActivityDefinition;

use crate::message::Message;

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
