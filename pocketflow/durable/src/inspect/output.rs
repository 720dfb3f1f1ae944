//! What one step has emitted, as a follower would hear it.

use std::collections::VecDeque;
use std::time::SystemTime;

use pocketflow_core::base::{Error, Event};

use super::handle::{Inspector, name};
use crate::backend::StoryPage;
use crate::rules::Standing;
use crate::runs::{Next, StoryReader};
use crate::saved::EventRow;

pub struct Output {
    pub events: VecDeque<Event>,
    /// Whether more can be read at once.
    pub has_more: bool,
}

impl Inspector {
    /// The next events of a `step`, after the one with this `cursor`, which is empty at first.
    pub fn output(&self, flow: &str, id: &str, step: u64, cursor: &str) -> Result<Output, Error> {
        let (run, step) = (name(flow, id), step.min(i64::MAX as u64 - 1).cast_signed());
        let mut reader = StoryReader::new(run.clone());
        reader.go_to(cursor)?;
        let from = reader.wants().1.max(EventRow::first_number(step));
        let read_details = || self.wait(self.viewer.details(run.clone()));
        let details = read_details()?;
        let rows = self.wait(
            self.viewer
                .event_rows(run.clone(), from..EventRow::first_number(step + 1)),
        )?;
        // These are not one snapshot. If the driver has changed, it is not known whose output is dead.
        if read_details()?.lease != details.lease {
            return Ok(Output {
                events: VecDeque::new(),
                has_more: true,
            });
        }
        // It is the story of a run that stands at this step.
        let page = StoryPage {
            key: details.key.expect("only a list lacks it"),
            standing: Standing::Ready,
            updated: SystemTime::UNIX_EPOCH,
            lease: details.lease,
            is_driven: false,
            last_step: step - 1,
            steps: Vec::new(),
            rows,
            revision: 0,
        };
        let mut events = VecDeque::new();
        let has_more = matches!(reader.read(&page, &mut events)?, Next::Read);
        Ok(Output { events, has_more })
    }
}
