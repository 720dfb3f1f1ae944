//! A model's call of a tool, and the tools as a model with no tool calling is told of them.

use std::fmt::{self, Display};

use pocketflow::{ErrorKind, Tool, Tools};
use serde::Serialize;

use super::clip;
use crate::llm::{Format, ToolCall};

/// A tool's name, with the arguments that a model wrote for it.
#[derive(Clone, Serialize)]
pub struct Call {
    /// The tool to run.
    pub tool: String,
    /// Meant to be JSON that fits the tool's schema.
    pub arguments: String,
}

impl Call {
    /// The call as one of the tools `T`, or what the model is to be told is wrong with it.
    pub fn read<T: Tools>(&self) -> Result<T, String> {
        T::from_call(&self.tool, &self.arguments).map_err(brief)
    }
}

impl From<ToolCall> for Call {
    /// It drops the spaces between the arguments, so that a repeat is spelled as it was before.
    fn from(call: ToolCall) -> Self {
        let parsed = serde_json::from_str::<serde_json::Value>(&call.arguments);
        Self {
            tool: call.name,
            arguments: parsed.map_or(call.arguments, |value| value.to_string()),
        }
    }
}

impl Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.tool, self.arguments)
    }
}

/// A message may quote a bad argument, which can be of any length.
pub(super) fn brief(problem: impl Display) -> String {
    clip(&problem.to_string(), 600)
}

/// One line for each tool, for a prompt.
pub fn describe(tools: &[Tool]) -> String {
    let line = |tool: &Tool| {
        format!(
            "- {}: {}\n",
            tool.name,
            tool.description.trim_end_matches('.')
        )
    };
    tools.iter().map(line).collect()
}

/// A tool's purpose and its arguments, in words. Shown a schema, a small model copies the braces.
pub fn manual(tool: &Tool) -> String {
    let mut manual = format!(
        "The tool {}: {} Its arguments:\n",
        tool.name, tool.description
    );
    for (name, field) in tool.parameters["properties"]
        .as_object()
        .into_iter()
        .flatten()
    {
        manual += &format!(
            "- {name}: {}\n",
            field["description"].as_str().unwrap_or_default()
        );
    }
    manual
}

/// The format of a reply that is the arguments of `tool`, with no field of the model's own.
pub fn arguments_of(tool: &Tool) -> Format {
    let mut schema = tool.parameters.clone();
    schema["additionalProperties"] = false.into();
    Format::Json(schema)
}

/// What to tell a model when the node that ran its [`Call`] has failed.
pub fn failure(error: &pocketflow::Error) -> String {
    if error.kind() == ErrorKind::TimedOut {
        return "the tool took too long".into();
    }
    error.source().unwrap_or(error).to_string()
}
