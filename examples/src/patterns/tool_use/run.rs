//! Running the tool, and what follows from its output.

use pocketflow::prelude::*;

use super::Job;
use crate::llm::{self, Llm, Message};
use crate::patterns::ask;
use crate::tools::{self, Call, clip};

#[derive(Action)]
pub enum Executed {
    Ran,
    Failed,
}

pub struct Execute;

#[node(blocking, timeout = "30s", keep_going)]
impl Execute {
    fn prep(job: &Job) -> Call {
        job.call().clone()
    }

    fn exec(call: &Call, cx: &NodeContext) -> Result<String, String> {
        cx.emit(format!("call: {call}"));
        call.run(cx)
    }

    fn post(job: &mut Job, output: Result<String, pocketflow::Error>) -> Executed {
        match output {
            Ok(output) => {
                job.result = Some(output);
                Executed::Ran
            }
            Err(error) => {
                job.problem = tools::failure(&error);
                Executed::Failed
            }
        }
    }
}

#[derive(Action, PartialEq)]
pub enum Useful {
    Yes,
    No,
}

pub struct Verify(pub Llm);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Verify {
    fn prep(job: &Job) -> String {
        let output = job.result.as_deref().unwrap_or_default();
        format!(
            "Task: {}\nCall: {}\nOutput:\n{output}\n\nDoes the output give what the task needs? Reply yes or no.",
            job.task,
            job.call()
        )
    }

    async fn exec(&self, prompt: &str, cx: &NodeContext) -> Result<Useful, llm::Error> {
        self.0
            .on_try(cx.attempt())
            .choose(&[Message::user(prompt)])
            .await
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

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Answer {
    fn prep(job: &Job) -> String {
        format!("{job}\n\nDo the task without tools. If you cannot, say so.")
    }

    async fn exec(&self, prompt: &str, cx: &NodeContext) -> Result<String, llm::Error> {
        ask::text(&self.0, prompt, cx).await
    }

    fn post(job: &mut Job, answer: String) {
        job.result = Some(answer);
    }
}
