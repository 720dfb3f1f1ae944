//! The names that a flow and its runs have on the server.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// The name of a flow's task queue. Slashes and quotes are escaped, so that it is safe inside a
/// workflow's id and inside a search for workflows.
pub(crate) fn task_queue(flow: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(flow, ESCAPED).to_string()
}

/// The id of a run's workflow. It includes the flow, so that two flows may use the same run id.
pub(crate) fn workflow_id(flow: &str, run_id: &str) -> String {
    format!("{}/{run_id}", task_queue(flow))
}

/// The run id inside a [`workflow_id`]. The server stores the run id nowhere else.
pub(crate) fn run_id_in(workflow_id: &str) -> Option<&str> {
    workflow_id.split_once('/').map(|(_, run_id)| run_id)
}
