//! Plan, execute each step, and synthesise the results.

use pocketflow::{Tool, prelude::*};
use serde::Deserialize;
use serde_json::json;

use super::ask;
use super::tool_use::{self, Job, Limits, tool_use};
use crate::llm::{self, Llm, Reply, Request};
use crate::tools::{self, Folder, Lookup, clip};

/// Reaches a goal in at most `max_steps` steps, each done by the model alone.
pub fn plan_execute(llm: Llm, max_steps: u32) -> impl Node<Project, Outcome> {
    around(Execute(llm.clone()), &[], llm, max_steps)
}

/// The same, with each step going through [`tool_use`](tool_use()).
pub fn plan_execute_with_tools(
    llm: Llm,
    max_steps: u32,
    folder: Folder,
    limits: Limits,
) -> impl Node<Project, Outcome> {
    let execute = UseTool {
        llm: llm.clone(),
        folder,
        limits,
    };
    around(execute, &Lookup::tools(), llm, max_steps)
}

fn around<N: Node<Project>>(
    execute: N,
    tools: &[Tool],
    llm: Llm,
    max_steps: u32,
) -> impl Node<Project, Outcome> + use<N> {
    let plan = Plan {
        llm: llm.clone(),
        tools: tools::describe(tools),
        max_steps,
    };
    let synthesize = Synthesize(llm);
    // A loop, not a batch, because each step needs the results before it.
    flow! {
        plan >> next;
        next - "step" >> execute >> next;
        next - "done" >> synthesize;
    }
}

/// How the flow ended. Either way, [`Project::answer`] is set.
#[derive(Action, Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    /// Every step was done.
    Done,
    /// The tools failed in some step, so the answer rests on a guess.
    Unverified,
}

/// A goal, its plan, and the results so far.
#[derive(Debug, Default)]
pub struct Project {
    /// What is wanted.
    pub goal: String,
    /// The steps, in order.
    pub plan: Vec<String>,
    /// The results of the steps that are done.
    pub results: Vec<String>,
    /// The steps, from 1, in which the tools failed.
    pub unverified: Vec<usize>,
    /// The synthesis.
    pub answer: Option<String>,
}

/// The room in a prompt for all the results.
const RESULTS_BYTES: usize = 12_000;

impl Project {
    /// A project that has not begun.
    pub fn new(goal: impl Into<String>) -> Self {
        Self {
            goal: goal.into(),
            ..Self::default()
        }
    }

    /// The answer or, failing that, the plan with its results so far.
    pub fn result(&self) -> String {
        let so_far = || self.steps(self.plan.len(), usize::MAX);
        self.answer.clone().unwrap_or_else(so_far)
    }

    /// The first `count` steps, each with at most `room` bytes of its result.
    fn steps(&self, count: usize, room: usize) -> String {
        let mut text = String::new();
        for (number, step) in (1..=count).zip(&self.plan) {
            text += &format!("Step {number}: {step}\n");
            if let Some(result) = self.results.get(number - 1) {
                let label = if self.unverified.contains(&number) {
                    "Guess, as the tools failed"
                } else {
                    "Result"
                };
                text += &format!("{label}: {}\n", clip(result, room));
            }
        }
        text
    }

    fn history(&self) -> String {
        let done = self.results.len();
        let steps = self.steps(done, RESULTS_BYTES / done.max(1));
        format!("Goal: {}\n{steps}", self.goal)
    }

    fn next_task(&self) -> String {
        let step = &self.plan[self.results.len()];
        format!("{}\nNow do only this step: {step}", self.history())
    }

    fn record(&mut self, result: String, cx: &NodeContext) {
        cx.emit(format!("result: {}", clip(&result, 300)));
        self.results.push(result);
    }
}

struct Plan {
    llm: Llm,
    tools: String,
    max_steps: u32,
}

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Plan {
    fn prep(&self, project: &Project) -> Request {
        let mut prompt = format!(
            "Goal: {}\n\nPlan how to reach the goal, in at most {} steps of one short sentence each. Reply in JSON, with a list called \"steps\".",
            project.goal, self.max_steps
        );
        if !self.tools.is_empty() {
            prompt += &format!(
                " Each step can make one call to one of these tools:\n{}",
                self.tools
            );
        }
        let schema = json!({
            "type": "object",
            "properties": {
                "steps": { "type": "array", "items": { "type": "string" }, "minItems": 1, "maxItems": self.max_steps },
            },
            "required": ["steps"],
            "additionalProperties": false,
        });
        ask::for_json(&self.llm, prompt, schema)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Vec<String>, llm::Error> {
        #[derive(Deserialize)]
        struct Steps {
            steps: Vec<String>,
        }

        let max = self.max_steps as usize;
        let reply = ask::json(&self.llm, request, cx).await?;
        let mut steps = Steps::deserialize(&reply).map_or(vec![], |reply| reply.steps);
        steps.retain(|step| !step.trim().is_empty());
        if !(1..=max).contains(&steps.len()) {
            let reason = format!("it is not a plan of 1 to {max} steps");
            return Err(llm::Error::invalid(reply, reason));
        }
        Ok(steps)
    }

    fn post(project: &mut Project, steps: Vec<String>) {
        project.plan = steps;
    }
}

#[derive(Action)]
enum Next {
    Step,
    Done,
}

fn next(project: &mut Project, cx: &NodeContext) -> Next {
    let (done, all) = (project.results.len(), project.plan.len());
    let Some(step) = project.plan.get(done) else {
        return Next::Done;
    };
    cx.emit(format!("step {} of {all}: {step}", done + 1));
    Next::Step
}

struct Execute(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Execute {
    fn prep(&self, project: &Project) -> Request {
        ask::for_text(&self.0, project.next_task())
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(project: &mut Project, reply: Reply, cx: &NodeContext) {
        project.record(ask::read(reply, cx), cx);
    }
}

struct UseTool {
    llm: Llm,
    folder: Folder,
    limits: Limits,
}

#[node]
impl UseTool {
    fn prep(project: &Project) -> Job {
        Job::new(project.next_task())
    }

    fn flow(&self) -> impl Node<Job, tool_use::Outcome> {
        tool_use(self.llm.clone(), self.folder.clone(), self.limits)
    }

    fn post(project: &mut Project, job: Job, outcome: tool_use::Outcome, cx: &NodeContext) {
        project.record(job.result.unwrap_or_default(), cx);
        if outcome == tool_use::Outcome::FellBack {
            project.unverified.push(project.results.len());
        }
    }
}

struct Synthesize(Llm);

#[node(record, attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Synthesize {
    fn prep(&self, project: &Project) -> Request {
        let prompt = format!(
            "{}\nFrom these results, write the final answer to the goal.",
            project.history()
        );
        ask::for_text(&self.0, prompt)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(project: &mut Project, reply: Reply, cx: &NodeContext) -> Outcome {
        project.answer = Some(ask::read(reply, cx));
        if project.unverified.is_empty() {
            Outcome::Done
        } else {
            Outcome::Unverified
        }
    }
}
