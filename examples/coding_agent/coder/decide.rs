//! The model's part of a turn: which tool, with which arguments, or the final report.

use pocketflow::prelude::*;
use pocketflow_examples::llm::{self, Format, Llm, Offer, Reply, Request};
use pocketflow_examples::patterns::ask;
use pocketflow_examples::tools::{self, Call, Lines, Listing, Search, clip};
use serde_json::json;

use crate::coder::work::{Calling, Work};
use crate::coder::{command, patch, prompt};

const REPEATED: &str =
    "you have already made this very call, and it would give the same; try something else";

#[derive(Action, Tools)]
enum Use {
    /// Lists the files in the user's folder.
    ListFiles(Listing),
    /// Finds the lines in the user's files that match a pattern.
    GrepSearch(Search),
    /// Shows one of the user's files, with numbered lines.
    ReadFile(Lines),
    /// Runs a shell command in the folder.
    RunCommand(command::Arguments),
    /// Replaces text in a file, or creates a file.
    PatchFile(patch::Arguments),
    #[tool(skip)]
    Done,
}

#[derive(Action)]
pub enum Kind {
    Look,
    Command,
    Patch,
    Invalid,
}

/// Checks the turn's call, and says which kind it is.
fn take(work: &mut Work, mut call: Call, cx: &NodeContext) -> Kind {
    work.arguments = serde_json::from_str(&call.arguments).unwrap_or_default();
    // A patch of unseen text is a guess, so the turn reads the file in its place.
    if let Some(path) = work.unread_target() {
        work.arguments = json!({ "path": path });
        (call.tool, call.arguments) = ("read_file".into(), work.arguments.to_string());
    }
    cx.emit(format!("[{}] {}", work.turns, clip(&call.to_string(), 200)));
    let checked = call.read();
    work.tool = call.tool;
    let is_repeat = work.repeats.catches(&work.call());
    let problem = match checked {
        Err(problem) => problem,
        Ok(_) if is_repeat => REPEATED.into(),
        Ok(Use::RunCommand(_)) => return Kind::Command,
        Ok(Use::PatchFile(_)) => return Kind::Patch,
        Ok(_) => return Kind::Look,
    };
    work.record(Err(problem), cx);
    Kind::Invalid
}

#[derive(Action)]
pub enum Proposed {
    Look,
    Command,
    Patch,
    Invalid,
    Done,
    InWords,
}

/// A whole turn in one reply, by a server's own tool calling.
pub struct Propose(pub Llm);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Propose {
    fn prep(&self, work: &Work) -> Option<Request> {
        let is_native = self.0.is_on_server() && work.calling != Calling::Absent;
        is_native.then(|| {
            self.0
                .request(prompt::for_call(work), Format::Tools(Use::tools()))
                .on_try(work.repeats.attempt())
        })
    }

    async fn exec(&self, request: &Option<Request>, cx: &NodeContext) -> Result<Offer, llm::Error> {
        match request {
            Some(request) => {
                self.0
                    .paid_by(cx)
                    .offer_tools(request.on_try(cx.attempt()))
                    .await
            }
            None => Ok(Offer::Failed),
        }
    }

    fn post(work: &mut Work, offer: Offer, cx: &NodeContext) -> Proposed {
        match offer {
            Offer::Call { call, .. } => {
                work.turns += 1;
                work.calling = Calling::Works;
                match take(work, call.into(), cx) {
                    Kind::Look => Proposed::Look,
                    Kind::Command => Proposed::Command,
                    Kind::Patch => Proposed::Patch,
                    Kind::Invalid => Proposed::Invalid,
                }
            }
            Offer::Words(report) if work.calling == Calling::Works => {
                work.report = report;
                Proposed::Done
            }
            Offer::Words(_) | Offer::Failed => {
                work.calling = Calling::Absent;
                Proposed::InWords
            }
        }
    }
}

#[derive(Action)]
pub enum Next {
    Tool,
    Done,
}

pub struct Choose(pub Llm);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Choose {
    fn prep(&self, work: &Work) -> Request {
        let messages = prompt::for_action(work, &Use::tools());
        self.0
            .request(messages, Format::Label(Use::LABELS))
            .on_try(work.repeats.attempt())
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<&'static str, llm::Error> {
        ask::label(&self.0, request, Use::LABELS, cx).await
    }

    fn post(work: &mut Work, choice: &'static str) -> Next {
        work.turns += 1;
        work.tool = choice.into();
        if choice == Use::Done.label() {
            Next::Done
        } else {
            Next::Tool
        }
    }
}

pub struct WriteCall(pub Llm);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl WriteCall {
    fn prep(&self, work: &Work) -> Result<Request, String> {
        let all = Use::tools();
        let tool = all.iter().find(|tool| tool.name == work.tool);
        let tool = tool.ok_or_else(|| format!("there is no tool {:?}", work.tool))?;
        let request = self
            .0
            .request(prompt::for_arguments(work, &all), tools::arguments_of(tool));
        Ok(request.on_try(work.repeats.attempt()))
    }

    /// The inner error is the model's mistake, which it is shown.
    async fn exec(
        &self,
        request: &Request,
        cx: &NodeContext,
    ) -> Result<Result<String, String>, llm::Error> {
        match ask::arguments(&self.0, request, cx).await {
            Err(llm::Error::CutOff { max_tokens }) => Ok(Err(format!(
                "the arguments were cut off at {max_tokens} tokens; take a smaller step"
            ))),
            arguments => arguments.map(Ok),
        }
    }

    fn post(work: &mut Work, arguments: Result<String, String>, cx: &NodeContext) -> Kind {
        let tool = work.tool.clone();
        match arguments {
            Ok(arguments) => take(work, Call { tool, arguments }, cx),
            Err(problem) => {
                cx.emit(format!("[{}] {tool}", work.turns));
                work.record(Err(problem), cx);
                Kind::Invalid
            }
        }
    }
}

pub struct Report(pub Llm);

#[node(attempts = 3, wait = "1s", backoff = 2.0, retry = llm::retry)]
impl Report {
    fn prep(&self, work: &Work) -> Request {
        self.0
            .request(prompt::for_report(work, &Use::tools()), Format::Text)
    }

    async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Reply, llm::Error> {
        ask::text(&self.0, request, cx).await
    }

    fn post(work: &mut Work, report: Reply, cx: &NodeContext) {
        work.report = ask::read(report, cx);
    }
}
