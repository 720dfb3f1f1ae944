//! Running the tool, and what follows from its output.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::job::{Job, Setback};
use crate::llm::{self, Format, Llm, Message, Reply, Request};
use crate::patterns::ask;
use crate::tools::{self, Call, Folder, clip};

#[derive(Action)]
pub enum Executed {
    Ran((Call, String)),
    Failed(Setback),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Returned {
    Output(String),
    Problem(String),
}

#[derive(Clone)]
pub struct Execute(pub Folder);

#[node(record, blocking, timeout = "30s")]
impl Execute {
    fn prep(_: &Job, call: Call, cx: &NodeContext) -> Call {
        cx.emit(format!("call: {call}"));
        call
    }

    fn exec(&self, call: &Call, cx: &NodeContext) -> Result<Returned, String> {
        self.0.run(call, cx).map(Returned::Output)
    }

    /// A failure becomes text here rather than in `post`, since a replayed error has no `source`.
    fn fallback(error: pocketflow::Error) -> Returned {
        Returned::Problem(tools::failure(&error))
    }

    fn post(job: &mut Job, call: Call, returned: Returned) -> Executed {
        match returned {
            Returned::Output(output) => {
                job.result = Some(output.clone());
                Executed::Ran((call, output))
            }
            Returned::Problem(problem) => Executed::Failed(Setback { call, problem }),
        }
    }
}

#[derive(Action, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Useful {
    Yes,
    No,
}

#[derive(Action)]
pub enum Verdict {
    Yes,
    No(Setback),
}

pub struct Verify(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Verify {
    /// The tool is trusted to be right: a model that checks a sum only adds its own mistakes.
    fn prep(&self, job: &Job, (call, output): (Call, String)) -> (Request, Call) {
        let messages = [
            Message::system(
                "A tool was called for a task. Its output is correct. Reply yes if the output is about the task, or else no.",
            ),
            Message::user(
                "Task: How warm is it in Oslo?\nCall: weather {\"city\":\"Oslo\"}\nOutput:\n12",
            ),
            Message::assistant("yes"),
            Message::user(
                "Task: Who wrote Emma?\nCall: books {\"title\":\"Ema\"}\nOutput:\n[nothing found]",
            ),
            Message::assistant("no"),
            Message::user(format!(
                "Task: {}\nCall: {call}\nOutput:\n{output}",
                job.task
            )),
        ];
        (
            self.0.request(messages, Format::Label(Useful::LABELS)),
            call,
        )
    }

    async fn exec(
        &self,
        (request, _): &(Request, Call),
        cx: &NodeContext,
    ) -> Result<Useful, llm::Error> {
        ask::action(&self.0, &ask::as_shown(&self.0, request, cx), cx).await
    }

    fn post(job: &mut Job, (_, call): (Request, Call), useful: Useful) -> Verdict {
        let Some(output) = job.result.take_if(|_| useful == Useful::No) else {
            return Verdict::Yes;
        };
        let problem = format!(
            "its output is not what the task needs: {}",
            clip(&output, 1000)
        );
        Verdict::No(Setback { call, problem })
    }
}

#[derive(Action)]
pub enum Recovery {
    Retry,
    FallBack,
}

pub struct Recover {
    pub max_retries: u32,
}

#[node]
impl Recover {
    fn prep(_: &Job, setback: Setback) -> Setback {
        setback
    }

    fn post(
        &self,
        job: &mut Job,
        Setback { call, problem }: Setback,
        cx: &NodeContext,
    ) -> Recovery {
        let failure = format!("{call}: {problem}");
        cx.emit(format!("failed: {failure}"));
        job.failures.push(failure);
        job.repeats.add(call.to_string());
        if job.failures.len() <= self.max_retries as usize && !job.repeats.is_stuck() {
            Recovery::Retry
        } else {
            Recovery::FallBack
        }
    }
}

pub struct Answer(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(&self, job: &Job) -> Request {
        let prompt = format!("{job}\n\nDo the task without tools. If you cannot, say so.");
        ask::for_text(&self.0, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(job: &mut Job, reply: Reply, cx: &NodeContext) {
        job.result = Some(ask::read(reply, cx));
    }
}
