//! Keeps a run within its turns, and its history within the model's context.

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Format, Llm, Reply, Request};
use pocketflow_examples::patterns::ask;
use pocketflow_examples::tools::{Repeats, clip};

use crate::coder::prompt;
use crate::coder::work::{Setup, Work};

#[derive(Action)]
pub enum Standing {
    GoOn,
    NearlyFull,
    OutOfTurns,
    Stuck,
}

pub struct Budget(pub Setup);

#[node]
impl Budget {
    fn post(&self, work: &mut Work) -> Standing {
        if work.repeats.is_stuck() {
            Standing::Stuck
        } else if work.turns >= self.0.max_turns {
            Standing::OutOfTurns
        } else if work.recent.len() > 1 && work.context().len() > self.0.room / 10 * 9 {
            Standing::NearlyFull
        } else {
            Standing::GoOn
        }
    }
}

/// Replaces every turn but the latest with the model's notes on them.
pub struct Compact(pub Llm, pub usize);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Compact {
    fn prep(&self, work: &Work) -> Request {
        // These turns fitted in the last prompt, unless the run was resumed with less room.
        let earlier = work.context_with(&work.recent[..work.recent.len() - 1]);
        let messages = prompt::for_text(
            &clip(&earlier, self.1),
            "Write short notes to replace your earlier notes and these turns: what you found, \
             what you changed, what the user refused, and what is left to do.",
        );
        self.0.request(messages, Format::Text)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(&self, work: &mut Work, notes: Reply, cx: &NodeContext) {
        let compacted = work.recent.drain(..work.recent.len() - 1).count();
        // The model may need to look again at what it no longer sees.
        work.repeats = Repeats::default();
        work.summary = clip(notes.text.trim(), self.1 / 8);
        cx.emit(format!(
            "note: compacted {compacted} of the turns into notes"
        ));
    }
}
