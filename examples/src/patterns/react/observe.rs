//! The steps that call no model.

use pocketflow::prelude::*;

use super::{Inquiry, Step};
use crate::tools::{self, Call, Folder, NO_MATCHES, Repeats, clip};

const LISTING_BYTES: usize = 1000;

#[derive(Action)]
pub enum Way {
    Native,
    InWords,
}

/// Lists the folder, since a model that sees no file makes up its names or its facts. The flag
/// says whether the model may have tool calling.
pub struct Survey(pub Folder, pub bool);

#[node(record)]
impl Survey {
    fn exec(&self) -> Result<String, tools::Error> {
        let mut folder = self.0.clone();
        folder.max_output = folder.max_output.min(LISTING_BYTES);
        folder.list("")
    }

    fn post(&self, inquiry: &mut Inquiry, files: String) -> Way {
        (inquiry.files, inquiry.is_native) = (files, self.1);
        if self.1 { Way::Native } else { Way::InWords }
    }
}

#[derive(Action)]
pub enum Vetted {
    New(Call),
    /// The call has failed before, and this step says so.
    Repeat(Step),
    /// The call has been made before, and no tool would give anything new.
    Known,
}

pub fn vet(inquiry: &mut Inquiry, call: Call, cx: &NodeContext) -> Result<Vetted, String> {
    let action = call.to_string();
    cx.emit(format!("action: {action}"));
    if !inquiry.repeats.catches(&action) {
        let is_known = inquiry.steps.iter().any(|step| step.action == action);
        return Ok(if is_known {
            Vetted::Known
        } else {
            Vetted::New(call)
        });
    }
    if inquiry.repeats.is_stuck() {
        return Err(format!(
            "the model keeps repeating a call that failed: {action}"
        ));
    }
    Ok(Vetted::Repeat(Step {
        thought: inquiry.thought.clone(),
        action,
        observation: format!("error: {}", Repeats::WARNING),
    }))
}

#[derive(Action)]
pub enum Observed {
    Step(Step),
}

#[derive(Clone)]
pub struct Observe(pub Folder);

#[node(record, blocking, timeout = "30s")]
impl Observe {
    fn prep(_: &Inquiry, call: Call) -> Call {
        call
    }

    fn exec(&self, call: &Call, cx: &NodeContext) -> Result<(String, bool), String> {
        let output = self.0.run(call, cx)?;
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
    Native,
    InWords,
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
        match inquiry.is_native {
            _ if inquiry.steps.len() >= self.max_iterations as usize => Budget::Limit,
            true => Budget::Native,
            false => Budget::InWords,
        }
    }
}
