//! The steps that call no model.

use pocketflow::prelude::*;

use super::{Inquiry, Step};
use crate::tools::{self, Call, Folder, NO_MATCHES, clip};

const LISTING_BYTES: usize = 1000;

/// Lists the folder, since a model that sees no file makes up its names or its facts.
pub struct Survey(pub Folder);

#[node(record)]
impl Survey {
    fn exec(&self) -> Result<String, tools::Error> {
        let mut folder = self.0.clone();
        folder.max_output = folder.max_output.min(LISTING_BYTES);
        folder.list("")
    }

    fn post(inquiry: &mut Inquiry, files: String) {
        inquiry.files = files;
    }
}

#[derive(Action)]
pub enum Observed {
    Step(Step),
}

pub struct Observe;

#[node(record, blocking, timeout = "30s")]
impl Observe {
    fn prep(_: &Inquiry, call: Call) -> Call {
        call
    }

    fn exec(call: &Call, cx: &NodeContext) -> Result<(String, bool), String> {
        let output = call.run(cx)?;
        let is_miss = output.starts_with(NO_MATCHES);
        Ok((output, is_miss))
    }

    /// A failure becomes text here rather than in `post`, since a replayed error has no `source`.
    fn fallback(error: pocketflow::Error) -> (String, bool) {
        (format!("error: {}", tools::failure(&error)), true)
    }

    fn post(
        inquiry: &mut Inquiry,
        call: Call,
        (observation, has_failed): (String, bool),
    ) -> Observed {
        if has_failed {
            inquiry.repeats.add(call.to_string());
        }
        Observed::Step(Step {
            thought: inquiry.thought.clone(),
            action: call.to_string(),
            observation,
        })
    }
}

#[derive(Action)]
pub enum Budget {
    GoOn,
    Limit,
}

pub struct Tally {
    pub max_iterations: u32,
}

#[node]
impl Tally {
    fn prep(_: &Inquiry, step: Step) -> Step {
        step
    }

    fn post(&self, inquiry: &mut Inquiry, step: Step, cx: &NodeContext) -> Budget {
        cx.emit(format!("observation: {}", clip(&step.observation, 300)));
        inquiry.steps.push(step);
        if inquiry.steps.len() < self.max_iterations as usize {
            Budget::GoOn
        } else {
            Budget::Limit
        }
    }
}
