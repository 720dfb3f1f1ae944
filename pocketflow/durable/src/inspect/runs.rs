//! Reading how one run stands.

use std::collections::BTreeMap;

use pocketflow_core::base::{Error, ErrorKind};

use super::handle::{Inspector, name};
use crate::backend::viewer;
use crate::saved::RunInfo;

/// What `RunInfo` leaves out.
#[derive(Default)]
pub struct Details {
    pub flow: String,
    pub trouble: Option<Trouble>,
    /// For a run that is not running, this means that its driver has died.
    pub names_driver: bool,
    pub budget: BTreeMap<String, u64>,
    /// The steps before this one have been trimmed.
    pub first_step: u64,
    pub forked_from: Option<String>,
}

/// A run's failure, the refusal of its last answer, or the reason why it does not fit a worker.
pub struct Trouble {
    pub path: String,
    pub message: String,
    pub is_misfit: bool,
}

impl Details {
    pub(super) fn of(details: viewer::Details) -> Self {
        Self {
            flow: details.flow,
            trouble: details.trouble.map(|error| Trouble {
                is_misfit: error.kind == ErrorKind::Incompatible,
                path: error.path,
                message: error.message,
            }),
            names_driver: details.lease.is_some(),
            budget: details.budget,
            first_step: details.first_step,
            forked_from: details.forked_from,
        }
    }
}

impl Inspector {
    pub fn info(&self, flow: &str, id: &str) -> Result<RunInfo, Error> {
        self.wait(self.viewer.info(name(flow, id)))
    }

    pub fn details(&self, flow: &str, id: &str) -> Result<Details, Error> {
        self.wait(self.viewer.details(name(flow, id)))
            .map(Details::of)
    }

    /// It grows whenever the run records something, and is 0 if the run has no recording.
    pub fn recorded(&self, flow: &str, id: &str) -> Result<i64, Error> {
        self.wait(self.viewer.recording_end(name(flow, id)))
    }
}
