//! Draft, critique, revise, until the critic approves.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::ask;
use crate::llm::{self, Llm, Reply, Request};

/// Has the model write a draft, and revise it at most `max_revisions` times.
pub fn reflection(llm: Llm, max_revisions: u32) -> impl Node<Work, Outcome> {
    reflect_on(Write(llm.clone()), llm, max_revisions)
}

/// The same around any `draft` node, which follows [`Work::brief`] and sets [`Work::draft`].
pub fn reflect_on(
    draft: impl Node<Work>,
    llm: Llm,
    max_revisions: u32,
) -> impl Node<Work, Outcome> {
    let critique = Critique(llm.clone());
    let judge = Judge(llm);
    let revise = move |work: &mut Work| revise(work, max_revisions);
    flow! {
        draft >> critique >> judge;
        judge - "approve" >> return Outcome::Approved;
        judge - "revise" >> revise;
        revise - "again" >> draft;
        revise - "limit" >> return Outcome::OutOfRevisions;
    }
}

/// How the flow ended.
#[derive(Action, Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// The critic approved the draft.
    Approved,
    /// The critic still wanted changes after the last revision.
    OutOfRevisions,
}

/// A task, and the latest draft for it.
#[derive(Debug, Default)]
pub struct Work {
    /// What is to be written.
    pub task: String,
    /// The latest draft, which is empty before the first.
    pub draft: String,
    /// What the draft rests on, if anything, for the critic to check it against.
    pub evidence: String,
    /// The latest critique.
    pub critique: String,
    /// How many revisions have begun.
    pub revisions: u32,
}

impl Work {
    /// Work that has not begun.
    pub fn new(task: impl Into<String>) -> Self {
        Self {
            task: task.into(),
            ..Self::default()
        }
    }

    /// What the next draft should do: the task at first, and later also meet the critique.
    pub fn brief(&self) -> String {
        if self.revisions == 0 {
            return self.task.clone();
        }
        format!(
            "{}\n\nYour earlier draft:\n{}\n\nA critique of it:\n{}\n\nWrite a better version, and nothing else.",
            self.task, self.draft, self.critique
        )
    }

    fn for_review(&self) -> String {
        let mut text = format!("Task: {}\n\n", self.task);
        if !self.evidence.is_empty() {
            text += &format!("Evidence:\n{}\n\n", self.evidence);
        }
        text + "Draft:\n" + &self.draft
    }
}

struct Write(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Write {
    fn prep(&self, work: &Work) -> Request {
        ask::for_text(&self.0, work.brief())
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(work: &mut Work, reply: Reply, cx: &NodeContext) {
        work.draft = ask::read(reply, cx);
    }
}

struct Critique(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Critique {
    fn prep(&self, work: &Work, cx: &NodeContext) -> Request {
        cx.emit(format!("draft {}: {}", work.revisions + 1, work.draft));
        let prompt = format!(
            "{}\n\nCritique the draft briefly. Say what is wrong or missing, if anything.",
            work.for_review()
        );
        ask::for_text(&self.0, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(work: &mut Work, reply: Reply, cx: &NodeContext) {
        work.critique = ask::read(reply, cx);
        cx.emit(format!("critique: {}", work.critique));
    }
}

#[derive(Action, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Approve,
    Revise,
}

struct Judge(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Judge {
    fn prep(&self, work: &Work) -> Request {
        let prompt = format!(
            "{}\n\nCritique:\n{}\n\nDoes the draft do the task well enough? If so, reply \"approve\". If not, reply \"revise\".",
            work.for_review(),
            work.critique
        );
        ask::for_action::<Verdict>(&self.0, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Verdict, llm::Error> {
        ask::action(&self.0, request, cx).await
    }

    fn post(_: &mut Work, verdict: Verdict) -> Verdict {
        verdict
    }
}

#[derive(Action)]
enum Budget {
    Again,
    Limit,
}

fn revise(work: &mut Work, max_revisions: u32) -> Budget {
    if work.revisions >= max_revisions {
        return Budget::Limit;
    }
    work.revisions += 1;
    Budget::Again
}
