//! The state of the flow, and its settings.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use pocketflow::prelude::*;
use pocketflow_examples::tools::{Folder, Repeats, clip};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How much of a call the history keeps, and how much of a result the user sees.
const EXCERPT_BYTES: usize = 600;

/// What holds for one process. None of it is saved.
#[derive(Clone)]
pub struct Setup {
    pub folder: Folder,
    /// The most bytes of [`Work::context`] that fit in a prompt.
    pub room: usize,
    pub max_turns: u32,
    pub command_timeout: Duration,
}

#[derive(Action, Debug, PartialEq)]
pub enum Ending {
    Done,
    OutOfTurns,
    Stuck,
}

/// What is known of the model's own tool calling.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Calling {
    #[default]
    Untried,
    Works,
    /// The model is asked in turn for a tool and for its arguments.
    Absent,
}

/// A task, and the work on it so far.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Work {
    pub task: String,
    /// The folder's `AGENTS.md`.
    pub rules: String,
    /// The start of the folder's listing, as it was at first.
    #[serde(default)]
    pub files: String,
    /// What is left of the turns that were compacted.
    pub summary: String,
    /// The turns since then, each a call and its result.
    pub recent: Vec<String>,
    pub turns: u32,
    #[serde(default)]
    pub repeats: Repeats,
    #[serde(default)]
    pub calling: Calling,
    /// The tool of the turn in progress, and its arguments. Stored runs have them here, not on an edge.
    pub tool: String,
    pub arguments: Value,
    /// Shown beside the report, since a model may claim work that it never did.
    pub patched: BTreeSet<PathBuf>,
    pub report: String,
}

impl Work {
    /// Ends a turn. A failure is a result like any other, for the model to read.
    pub fn record(&mut self, result: Result<String, String>, cx: &NodeContext) {
        if result.is_err() {
            self.repeats.add(self.call());
        }
        let result = result.unwrap_or_else(|problem| format!("error: {problem}"));
        let call = clip(&self.call(), EXCERPT_BYTES);
        self.arguments = Value::Null;
        // Indented, a result cannot pass for a question.
        cx.emit(format!(
            "    {}",
            clip(&result, EXCERPT_BYTES).replace('\n', "\n    ")
        ));
        self.recent
            .push(format!("Call: {call}\nResult:\n{result}\n"));
    }

    /// The same for a turn that may have changed the folder, so that what failed before may now work.
    pub fn record_change(&mut self, result: Result<String, String>, cx: &NodeContext) {
        self.record(result, cx);
        self.repeats = Repeats::default();
    }

    pub fn call(&self) -> String {
        format!("{} {}", self.tool, self.arguments)
    }

    /// The file that the turn's patch would change, unless the latest turns show its text.
    pub fn unread_target(&self) -> Option<String> {
        let path = self.arguments["path"].as_str()?;
        let shows_it = |turn: &String| {
            let (tool, arguments, result) = Self::parts(turn);
            let is_read = tool == "read_file" || result.starts_with("Result:\npatched");
            is_read && arguments.contains(&format!("\"path\":{}", Value::from(path)))
        };
        let is_edit = self.arguments["old_text"]
            .as_str()
            .is_some_and(|old| !old.is_empty());
        (is_edit && !self.recent.iter().any(shows_it)).then(|| path.to_owned())
    }

    /// The tool, the arguments and the result of one of [`Self::recent`].
    pub fn parts(turn: &str) -> (&str, &str, &str) {
        let (call, result) = turn.split_once('\n').unwrap_or_default();
        let (tool, arguments) = call
            .trim_start_matches("Call: ")
            .split_once(' ')
            .unwrap_or_default();
        (tool, arguments, result)
    }

    /// All that the model knows.
    pub fn context(&self) -> String {
        self.context_with(&self.recent)
    }

    pub fn context_with(&self, turns: &[String]) -> String {
        let sections = [
            ("The project's rules, from AGENTS.md", &self.rules),
            ("The files", &self.files),
            ("The task", &self.task),
            ("Notes on your earlier turns", &self.summary),
            ("Your latest turns", &turns.join("\n")),
        ];
        sections
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(title, text)| format!("# {title}\n{text}\n\n"))
            .collect()
    }
}
