//! [`react`](react()) nested in [`reflection`](super::reflection): each draft is researched with tools.

use anyhow::bail;
use pocketflow::prelude::*;

use super::react::{self, Inquiry, react};
use super::reflection::{Outcome, Work, reflect_on};
use crate::llm::Llm;
use crate::tools::{Folder, clip};

/// Answers a question with tools, and again after each critique that finds fault.
///
/// Each draft has `max_iterations` of its own. One that runs out of them fails the run.
pub fn react_reflection(
    llm: Llm,
    folder: Folder,
    max_iterations: u32,
    max_revisions: u32,
) -> impl Node<Work, Outcome> {
    let research = Research {
        llm: llm.clone(),
        folder,
        max_iterations,
    };
    reflect_on(research, llm, max_revisions)
}

/// The room in the critic's prompt for the tools' output.
const EVIDENCE_BYTES: usize = 8000;

struct Research {
    llm: Llm,
    folder: Folder,
    max_iterations: u32,
}

// With `keep_going`, `post` gets the steps of a sub-flow that failed.
#[node(keep_going)]
impl Research {
    fn prep(work: &Work) -> Inquiry {
        Inquiry::new(work.brief())
    }

    fn flow(&self) -> impl Node<Inquiry, react::Outcome> {
        react(self.llm.clone(), self.folder.clone(), self.max_iterations)
    }

    fn post(
        &self,
        work: &mut Work,
        inquiry: Inquiry,
        outcome: Result<react::Outcome, pocketflow::Error>,
    ) -> anyhow::Result<()> {
        // As a partial result, an earlier answer is worth more than unfinished steps.
        if inquiry.answer.is_some() || work.draft.is_empty() {
            work.draft = inquiry.result();
            work.evidence = evidence(&inquiry);
        }
        match outcome? {
            react::Outcome::Answered => Ok(()),
            react::Outcome::OutOfIterations => {
                bail!("no answer within --max-iterations {}", self.max_iterations)
            }
        }
    }
}

fn evidence(inquiry: &Inquiry) -> String {
    let room = EVIDENCE_BYTES / inquiry.steps.len().max(1);
    let findings = inquiry
        .steps
        .iter()
        .map(|step| clip(&format!("{} gave: {}", step.action, step.observation), room));
    findings.collect::<Vec<_>>().join("\n")
}
