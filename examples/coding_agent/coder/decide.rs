//! The model's part of a turn: which tool, with which arguments, or the final report.

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Llm, Message};
use pocketflow_examples::tools::{self, Folder, Tool, clip};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::coder::work::Work;
use crate::coder::{command, patch, prompt};

const REPEATED: &str =
    "you have already made this very call, and it would give the same; try something else";

pub fn tools(folder: &Folder) -> Vec<Tool> {
    vec![
        tools::list_files(folder),
        tools::grep_search(folder),
        tools::read_file(folder),
        gated::<command::Arguments>("run_command", "Runs a shell command in the folder"),
        gated::<patch::Arguments>("patch_file", "Replaces text in a file, or creates a file"),
    ]
}

/// A tool that is only described here. A flow with a gate does its work.
fn gated<A: DeserializeOwned + JsonSchema>(name: &'static str, purpose: &'static str) -> Tool {
    Tool::new(name, purpose, |_: A, _| Err("this tool needs approval"))
}

pub fn chosen<'a>(tools: &'a [Tool], work: &Work) -> Result<&'a Tool, String> {
    let tool = tools.iter().find(|tool| tool.name == work.tool);
    tool.ok_or_else(|| format!("there is no tool {:?}", work.tool))
}

/// A reply that is not blank.
pub async fn text(llm: &Llm, prompt: &[Message], cx: &NodeContext) -> Result<String, llm::Error> {
    let reply = llm.paid_by(cx).on_try(cx.attempt()).chat(prompt).await?;
    match reply.text.trim() {
        "" => Err(llm::Error::Invalid {
            reply: reply.text,
            reason: "it is blank".into(),
        }),
        text => Ok(text.to_owned()),
    }
}

/// Each but the last is the name of a tool.
#[derive(Action)]
pub enum Next {
    ListFiles,
    GrepSearch,
    ReadFile,
    RunCommand,
    PatchFile,
    Done,
}

pub struct Choose(pub Llm, pub Vec<Tool>);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Choose {
    fn prep(&self, work: &Work) -> (Vec<Message>, u32) {
        (prompt::for_action(work, &self.1), work.repeats.attempt())
    }

    async fn exec(
        &self,
        (prompt, attempt): &(Vec<Message>, u32),
        cx: &NodeContext,
    ) -> Result<Next, llm::Error> {
        self.0
            .paid_by(cx)
            .on_try(*attempt)
            .on_try(cx.attempt())
            .choose(prompt)
            .await
    }

    fn post(work: &mut Work, next: Next) -> Next {
        work.turns += 1;
        work.tool = next.label().into();
        next
    }
}

#[derive(Action)]
pub enum Kind {
    Look,
    Command,
    Patch,
    Invalid,
}

pub struct WriteCall(pub Llm, pub Vec<Tool>);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl WriteCall {
    fn prep(&self, work: &Work) -> Result<(Tool, Vec<Message>, u32), String> {
        let tool = chosen(&self.1, work)?;
        let prompt = prompt::for_arguments(work, &self.1, tool);
        Ok((tool.clone(), prompt, work.repeats.attempt()))
    }

    /// The inner error is the model's mistake, which it is shown.
    async fn exec(
        &self,
        (tool, prompt, attempt): &(Tool, Vec<Message>, u32),
        cx: &NodeContext,
    ) -> Result<Result<Value, String>, llm::Error> {
        let llm = self.0.paid_by(cx).on_try(*attempt).on_try(cx.attempt());
        match llm.json_value(prompt, tool.schema().clone()).await {
            Ok(arguments) => Ok(tool.validate(&arguments.to_string())),
            Err(llm::Error::Invalid { reply, .. }) => Ok(tool.validate(&reply)),
            Err(llm::Error::CutOff { max_tokens }) => Ok(Err(format!(
                "the arguments were cut off at {max_tokens} tokens; take a smaller step"
            ))),
            Err(error) => Err(error),
        }
    }

    fn post(work: &mut Work, mut arguments: Result<Value, String>, cx: &NodeContext) -> Kind {
        // A patch of unseen text is a guess, so the turn reads the file in its place.
        if let Some(path) = arguments
            .as_ref()
            .ok()
            .and_then(|it| work.unread_target(it))
        {
            arguments = Ok(json!({ "path": path }));
            work.tool = Next::ReadFile.label().into();
        }
        let turn = format!("[{}] {}", work.turns, work.tool);
        match arguments {
            Ok(arguments) => {
                cx.emit(format!("{turn} {}", clip(&arguments.to_string(), 200)));
                work.arguments = arguments;
                if work.repeats.catches(&work.call()) {
                    work.record(Err(REPEATED.into()), cx);
                    return Kind::Invalid;
                }
                match Next::from_label(&work.tool) {
                    Some(Next::RunCommand) => Kind::Command,
                    Some(Next::PatchFile) => Kind::Patch,
                    _ => Kind::Look,
                }
            }
            Err(problem) => {
                cx.emit(turn);
                work.record(Err(problem), cx);
                Kind::Invalid
            }
        }
    }
}

pub struct Report(pub Llm, pub Vec<Tool>);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Report {
    fn prep(&self, work: &Work) -> Vec<Message> {
        prompt::for_report(work, &self.1)
    }

    async fn exec(&self, prompt: &[Message], cx: &NodeContext) -> Result<String, llm::Error> {
        text(&self.0, prompt, cx).await
    }

    fn post(work: &mut Work, report: String) {
        work.report = report;
    }
}
