//! The agent that answers, until it is told to stop.

use pocketflow::prelude::*;

use super::{Order, Task, Team};
use crate::llm::{self, Finish, Format, Llm, Message, Reply, Request};
use crate::patterns::ask;

type Desk = super::Desk<Order, Task>;

pub(super) struct Worker(pub(super) Llm);

#[node]
impl Worker {
    fn prep(team: &Team) -> Desk {
        Desk::new(team, &team.to_worker, &team.to_supervisor)
    }

    fn flow(&self) -> impl Node<Desk> {
        let answer = Answer(self.0.clone());
        flow! {
            take_order - "answer" >> answer >> hand_in >> take_order;
            take_order - "stop" >> return;
        }
    }
}

#[derive(Action)]
enum Told {
    Answer,
    Stop,
}

async fn take_order(desk: &mut Desk) -> Told {
    let Order::Answer(task) = desk.inbox.receive().await else {
        return Told::Stop;
    };
    desk.task = task;
    Told::Answer
}

struct Answer(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(&self, desk: &Desk) -> Request {
        let task = &desk.task;
        let mut messages = vec![
            Message::system("Answer in one or two sentences."),
            Message::user(&task.question),
        ];
        if let (Some(answer), Some(feedback)) = (&task.answer, task.feedback.last()) {
            messages.extend([
                Message::assistant(answer),
                Message::user(format!(
                    "Your supervisor says: {feedback}\n\nAnswer again: {}",
                    task.question
                )),
            ]);
        }
        self.0.request(messages, Format::Text)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(desk: &mut Desk, reply: Reply) {
        desk.task.answer = Some(reply.text.trim().to_owned());
        desk.task.cut_off = reply.finish == Finish::TokenLimit;
        desk.board.post(&desk.task);
    }
}

fn hand_in(desk: &mut Desk) {
    desk.outbox.send(desk.task.clone());
}
