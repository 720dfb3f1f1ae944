//! Thought, action, observation, until the model can answer.

mod inquiry;
mod observe;
mod prompt;
mod reason;

use pocketflow::prelude::*;

pub use self::inquiry::{Inquiry, Step};
use self::observe::{Observe, Survey, Tally};
use self::prompt::Prompts;
use self::reason::{Act, Answer, Decide, Think};
use crate::llm::Llm;
use crate::tools::{self, Folder};

/// Answers a question with a calculator and the files in `folder`.
///
/// An iteration is one thought and its action, and the answer is an action too. There is at least
/// one, and at most `max_iterations`. A model that asks again for what it has is made to answer.
/// One that repeats a failed call is told so, and fails the run if it then does it again.
pub fn react(llm: Llm, folder: Folder, max_iterations: u32) -> impl Node<Inquiry, Outcome> {
    let tools = tools::all(&folder);
    let prompts = Prompts::new(&tools);
    let survey = Survey(folder);
    let think = Think(llm.clone(), prompts.clone());
    let decide = Decide(llm.clone(), prompts.clone(), tools);
    let act = Act(llm.clone(), prompts.clone());
    let observe = Observe;
    let tally = Tally { max_iterations };
    let answer = Answer(llm, prompts);
    flow! {
        survey >> think >> decide;
        decide - "tool" >> act;
        decide - "answer" >> answer >> return Outcome::Answered;
        act - "call" >> observe - "step" >> tally;
        act - "repeat" >> tally;
        act - "known" >> answer;
        tally - "go_on" >> think;
        tally - "limit" >> return Outcome::OutOfIterations;
    }
}

/// How the flow ended.
#[derive(Action, Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// [`Inquiry::answer`] is set.
    Answered,
    /// The model still wanted a tool in its last iteration.
    OutOfIterations,
}
