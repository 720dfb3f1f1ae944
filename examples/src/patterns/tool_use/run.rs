//! Running the tool, and what follows from its output.

use pocketflow::prelude::*;
use serde::{Deserialize, Serialize};

use super::Job;
use crate::llm::{self, Llm, Reply, Request};
use crate::patterns::ask;
use crate::tools::{self, Call, clip};

#[derive(Action)]
pub enum Executed {
    Ran,
    Failed,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Returned {
    Output(String),
    Problem(String),
}

pub struct Execute;

#[node(record, blocking, timeout = "30s")]
impl Execute {
    fn prep(job: &Job, cx: &NodeContext) -> Call {
        cx.emit(format!("call: {}", job.call()));
        job.call().clone()
    }

    fn exec(call: &Call, cx: &NodeContext) -> Result<Returned, String> {
        call.run(cx).map(Returned::Output)
    }

    /// A failure becomes text here rather than in `post`, since a replayed error has no `source`.
    fn fallback(error: pocketflow::Error) -> Returned {
        Returned::Problem(tools::failure(&error))
    }

    fn post(job: &mut Job, returned: Returned) -> Executed {
        match returned {
            Returned::Output(output) => {
                job.result = Some(output);
                Executed::Ran
            }
            Returned::Problem(problem) => {
                job.problem = problem;
                Executed::Failed
            }
        }
    }
}

#[derive(Action, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Useful {
    Yes,
    No,
}

pub struct Verify(pub Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Verify {
    fn prep(&self, job: &Job) -> Request {
        let output = job.result.as_deref().unwrap_or_default();
        let prompt = format!(
            "Task: {}\nCall: {}\nOutput:\n{output}\n\nDoes the output give what the task needs? Reply yes or no.",
            job.task,
            job.call()
        );
        ask::for_action::<Useful>(&self.0, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Useful, llm::Error> {
        self.0.send_for_action(request.on_try(cx.attempt())).await
    }

    fn post(job: &mut Job, useful: Useful) -> Useful {
        if let Some(output) = job.result.take_if(|_| useful == Useful::No) {
            job.problem = format!(
                "its output is not what the task needs: {}",
                clip(&output, 1000)
            );
        }
        useful
    }
}

#[derive(Action)]
pub enum Recovery {
    Retry,
    FallBack,
}

pub fn recover(job: &mut Job, max_retries: u32, cx: &NodeContext) -> Recovery {
    let failure = format!("{}: {}", job.call(), job.problem);
    cx.emit(format!("failed: {failure}"));
    job.failures.push(failure);
    if job.failures.len() <= max_retries as usize {
        Recovery::Retry
    } else {
        Recovery::FallBack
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
