//! Thought, action, observation, until the model can answer.

mod inquiry;
mod native;
mod observe;
mod prompt;
mod reason;

use pocketflow::prelude::*;

pub use self::inquiry::{Inquiry, Step};
use self::native::Propose;
use self::observe::{Observe, Survey, Tally, vet};
use self::reason::{Act, Answer, Decide, Think};
use crate::llm::Llm;
use crate::tools::Folder;

/// Answers a question with a calculator and the files in `folder`.
///
/// An iteration is one thought and its action, and the answer is an action too. There is at least
/// one, and at most `max_iterations`. A model that asks again for what it has is made to answer.
/// One that repeats a failed call is told so, and fails the run if it then does it again.
///
/// A server's own tool calling gives the thought and the action in one reply. Without it, the model
/// is asked in turn for a thought, a tool and its arguments.
pub fn react(llm: Llm, folder: Folder, max_iterations: u32) -> impl Node<Inquiry, Outcome> {
    let survey = Survey(folder.clone(), llm.is_on_server());
    let propose = Propose(llm.clone());
    let (think, decide, act) = (Think(llm.clone()), Decide(llm.clone()), Act(llm.clone()));
    let observe = Observe(folder);
    let tally = Tally { max_iterations };
    let answer = Answer(llm);
    flow! {
        survey - "native" >> propose;
        survey - "in_words" >> think >> decide;
        propose - "call" >> vet;
        propose - "answer" >> return Outcome::Answered;
        propose - "in_words" >> think;
        decide - "tool" >> act - "call" >> vet;
        decide - "answer" >> answer >> return Outcome::Answered;
        vet - "new" >> observe - "step" >> tally;
        vet - "repeat" >> tally;
        vet - "known" >> answer;
        tally - "native" >> propose;
        tally - "in_words" >> think;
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
