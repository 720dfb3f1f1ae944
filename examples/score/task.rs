//! The tasks, and how an output is judged.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

use clap::ValueEnum;
use pocketflow_examples::tools::clip;
use regex::RegexBuilder;
use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Example {
    ToolUse,
    React,
    Extract,
    Rag,
    CodingAgent,
}

impl Display for Example {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(
            self.to_possible_value()
                .expect("none is skipped")
                .get_name(),
        )
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Task {
    pub example: Example,
    pub input: String,
    /// The project of a coding task. The others have `examples/data`.
    #[serde(default)]
    pub files: BTreeMap<String, String>,
    /// A regular expression that the output must match, in either case.
    pub right: String,
}

/// The tasks that the prompts were improved on.
pub const TUNED: &str = include_str!("tasks.jsonl");
/// These show how the agents do on new work, so no prompt may be changed to pass them.
pub const UNTUNED: &str = include_str!("untuned.jsonl");

pub fn read(lines: &str) -> serde_json::Result<Vec<Task>> {
    lines.lines().map(serde_json::from_str).collect()
}

impl Task {
    pub fn check(&self, output: &str) -> Result<(), String> {
        let right = RegexBuilder::new(&self.right)
            .case_insensitive(true)
            .build();
        match right.map_err(|error| error.to_string())?.is_match(output) {
            true => Ok(()),
            false => Err(format!("it gave {:?}", clip(output, 300))),
        }
    }
}
