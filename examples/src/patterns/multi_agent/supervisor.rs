//! The agent that reviews answers, and stops the worker once no task is open.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Order, Status, Task, Team};
use crate::llm::{self, Llm, Request};
use crate::patterns::ask;

type Desk = super::Desk<Task, Order>;

pub(super) struct Supervisor {
    pub(super) llm: Llm,
    pub(super) max_revisions: usize,
}

#[node]
impl Supervisor {
    fn prep(team: &Team) -> Desk {
        Desk::new(team, &team.to_supervisor, &team.to_worker)
    }

    fn flow(&self) -> impl Node<Desk> {
        let review = Review {
            llm: self.llm.clone(),
            max_revisions: self.max_revisions,
        };
        let send_back = SendBack(self.llm.clone());
        flow! {
            collect - "answer" >> review;
            collect - "all_done" >> dismiss;
            review - "accept" | "give_up" >> collect;
            review - "revise" >> send_back >> collect;
        }
    }
}

#[derive(Action)]
enum Collected {
    Answer,
    AllDone,
}

async fn collect(desk: &mut Desk) -> Collected {
    if !desk.board.has(Status::Open) {
        return Collected::AllDone;
    }
    desk.task = desk.inbox.receive().await;
    Collected::Answer
}

fn dismiss(desk: &mut Desk) {
    desk.outbox.send(Order::Stop);
}

/// What the model may say. Giving up is not its choice.
#[derive(Action, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Correct {
    Yes,
    No,
}

#[derive(Action)]
enum Verdict {
    Accept,
    Revise,
    GiveUp,
}

struct Review {
    llm: Llm,
    max_revisions: usize,
}

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Review {
    fn prep(&self, desk: &Desk) -> Request {
        let request = "Is the answer correct and complete? Reply yes or no.";
        ask::for_action::<Correct>(&self.llm, about(&desk.task, request))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Correct, llm::Error> {
        ask::action(&self.llm, request, cx).await
    }

    fn post(&self, desk: &mut Desk, correct: Correct) -> Verdict {
        let (status, verdict) = match correct {
            Correct::Yes => (Status::Accepted, Verdict::Accept),
            Correct::No if desk.task.feedback.len() < self.max_revisions => {
                (Status::Open, Verdict::Revise)
            }
            Correct::No => (Status::Rejected, Verdict::GiveUp),
        };
        desk.task.status = status;
        desk.board.post(&desk.task);
        verdict
    }
}

struct SendBack(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl SendBack {
    fn prep(&self, desk: &Desk) -> Request {
        let request = "Say in one sentence what is wrong with the answer, or missing from it.";
        ask::for_text(&self.0, about(&desk.task, request))
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<String, llm::Error> {
        let request = request.on_try(cx.attempt());
        Ok(self.0.paid_by(cx).send(request).await?.text)
    }

    fn post(desk: &mut Desk, feedback: String) {
        desk.task.feedback.push(feedback.trim().to_owned());
        desk.board.post(&desk.task);
        desk.outbox.send(Order::Answer(desk.task.clone()));
    }
}

fn about(task: &Task, request: &str) -> String {
    let (question, answer) = (&task.question, task.answer.as_deref().unwrap_or_default());
    format!("Question: {question}\nAnswer: {answer}\n\n{request}")
}
