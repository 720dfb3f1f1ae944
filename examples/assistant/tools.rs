//! The tools, and the node that runs all the calls of one turn.

use std::io;
use std::path::PathBuf;

use pocketflow::prelude::*;
use pocketflow::{Error, ErrorKind, ToolError};
use pocketflow_examples::llm::{Message, ToolCall};
use pocketflow_examples::tools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::state::{Chat, Told};

#[derive(Action, Tools)]
pub enum Call {
    /// Works out an arithmetic expression.
    Calculate(Sum),
    /// Gives the current date and time.
    Now,
    /// Saves a note for the user.
    SaveNote(Note),
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sum {
    /// Such as (2 + 3) * 4
    expression: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Note {
    text: String,
}

/// The state of one call's sub-flow.
#[derive(Serialize, Deserialize)]
pub struct ToolUse {
    call: ToolCall,
    result: String,
}

impl ToolUse {
    fn finish(&mut self, result: impl Into<String>, cx: &NodeContext) {
        self.result = result.into();
        cx.emit(Told::Progress(&self.result));
    }
}

pub struct Act {
    pub notes: PathBuf,
}

#[node(batch, concurrency = 8, keep_going)]
impl Act {
    fn prep(chat: &Chat) -> Vec<ToolUse> {
        let calls = chat.turn.iter().flat_map(|turn| turn.calls.clone());
        calls
            .map(|call| ToolUse {
                call,
                result: String::new(),
            })
            .collect()
    }

    fn flow(&self) -> impl Node<ToolUse> + use<> {
        let save = Save(self.notes.clone());
        flow! {
            read - "calculate" >> calculate;
            read - "now" >> now;
            read - "save_note" >> Approve - "approved" >> save;
            Approve - "declined" >> return;
        }
    }

    /// It also runs if a signal interrupts the calls, so that none which has finished is forgotten.
    fn post(
        chat: &mut Chat,
        uses: Vec<ToolUse>,
        endings: Vec<Result<(), Error>>,
        cx: &NodeContext,
    ) {
        chat.messages.extend(chat.turn.take());
        let mut results = Vec::new();
        for (ToolUse { call, result }, ending) in uses.into_iter().zip(endings) {
            let result = match ending {
                Ok(()) => result,
                Err(error) if error.kind() == ErrorKind::Interrupted => {
                    "The user interrupted this call.".into()
                }
                Err(error) => format!("Error: {}", tools::failure(&error)),
            };
            chat.messages
                .push(Message::tool_result(&call, result.as_str()));
            results.push(result);
        }
        cx.emit(Told::Results(&results));
    }
}

fn read(tool: &mut ToolUse) -> Result<Call, ToolError> {
    Call::from_call(&tool.call.name, &tool.call.arguments)
}

fn calculate(tool: &mut ToolUse, sum: Sum, cx: &NodeContext) -> Result<(), String> {
    tool.finish(tools::calculate(&sum.expression)?, cx);
    Ok(())
}

fn now(tool: &mut ToolUse, cx: &NodeContext) {
    let now = jiff::ZonedDateTime::now();
    tool.finish(now.strftime("%A, %F %T %Z").to_string(), cx);
}

#[derive(Action)]
enum Verdict {
    Approved(Note),
    Declined,
}

struct Approve;

#[node(ask)]
impl Approve {
    fn prep(_: &ToolUse, note: Note) -> Note {
        note
    }

    fn post(tool: &mut ToolUse, note: Note, is_approved: bool, cx: &NodeContext) -> Verdict {
        if is_approved {
            cx.emit(Told::Progress("Approved."));
            return Verdict::Approved(note);
        }
        tool.finish("The user declined this call.", cx);
        Verdict::Declined
    }
}

/// Writes into this folder.
struct Save(PathBuf);

#[node]
impl Save {
    fn prep(_: &ToolUse, note: Note) -> String {
        note.text
    }

    /// The key names the file, so that a try which is repeated after a crash makes no second note.
    /// It is sync, so that no signal can come between the write and its result.
    fn exec(&self, text: &str, cx: &NodeContext) -> io::Result<()> {
        std::fs::create_dir_all(&self.0)?;
        std::fs::write(self.0.join(cx.key() + ".txt"), text)
    }

    fn post(tool: &mut ToolUse, cx: &NodeContext) {
        tool.finish("The note is saved.", cx);
    }
}
