//! A function that a model calls with JSON.

use std::fmt::{self, Display};
use std::sync::Arc;

use pocketflow::{ErrorKind, NodeContext};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Serialize, Serializer};
use serde_json::Value;

use super::clip;

/// A message may quote a bad argument, which can be of any length.
const MAX_MESSAGE_BYTES: usize = 600;

type Function = dyn Fn(Value, &NodeContext) -> Result<String, String> + Send + Sync;

/// A named function and the schema of its arguments. Its failures are text, for the model to read.
#[derive(Clone)]
pub struct Tool {
    /// What the model calls it.
    pub name: &'static str,
    /// What it does, in a line.
    pub purpose: &'static str,
    /// Tasks that it fits, each with the arguments to write. They teach a small model most.
    pub(crate) examples: Vec<(&'static str, &'static str)>,
    schema: Arc<Value>,
    function: Arc<Function>,
}

impl Tool {
    /// A tool whose arguments are an `A`. A slow `function` should watch `is_cancelled()`.
    pub fn new<A: DeserializeOwned + JsonSchema, E: Display>(
        name: &'static str,
        purpose: &'static str,
        function: impl Fn(A, &NodeContext) -> Result<String, E> + Send + Sync + 'static,
    ) -> Self {
        let mut schema = schemars::schema_for!(A);
        // These tell a model nothing.
        schema.remove("$schema");
        schema.remove("title");
        Self {
            name,
            purpose,
            examples: Vec::new(),
            schema: Arc::new(schema.to_value()),
            function: Arc::new(move |arguments, cx| {
                let arguments = A::deserialize(arguments).map_err(|error| error.to_string())?;
                function(arguments, cx).map_err(|error| error.to_string())
            }),
        }
    }

    /// Adds a task that it fits, and the arguments for that, to show a model.
    pub fn example(mut self, task: &'static str, arguments: &'static str) -> Self {
        self.examples.push((task, arguments));
        self
    }

    /// The JSON schema of its arguments.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Its purpose and its arguments, in words. Shown a schema, a small model copies the braces.
    pub fn manual(&self) -> String {
        let mut manual = format!("The tool {}: {}. Its arguments:\n", self.name, self.purpose);
        for (name, field) in self.schema["properties"].as_object().into_iter().flatten() {
            manual += &match field["description"].as_str() {
                Some(description) => format!("- {name}: {description}\n"),
                None => format!("- {name}: {field}\n"),
            };
        }
        manual
    }

    /// Parses `arguments`, or says all that is wrong with them.
    pub fn validate(&self, arguments: &str) -> Result<Value, String> {
        let value = serde_json::from_str(arguments)
            .map_err(|error| format!("the arguments are not JSON: {error}"))?;
        let validator = jsonschema::validator_for(&self.schema)
            .map_err(|error| format!("the tool's schema is not valid: {error}"))?;
        let problems: Vec<String> = validator
            .iter_errors(&value)
            .map(
                |error| match error.instance_path().as_str().strip_prefix('/') {
                    Some(field) => format!("{field}: {error}"),
                    None => error.to_string(),
                },
            )
            .collect();
        if problems.is_empty() {
            return Ok(value);
        }
        Err(clip(
            &format!("the arguments do not fit: {}", problems.join("; ")),
            MAX_MESSAGE_BYTES,
        ))
    }
}

/// A recording knows a tool by its name.
impl Serialize for Tool {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name)
    }
}

/// One line for each tool, for a prompt.
pub fn describe<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> String {
    tools
        .into_iter()
        .map(|tool| format!("- {}: {}\n", tool.name, tool.purpose))
        .collect()
}

/// A tool, with the arguments that a model wrote for it.
#[derive(Clone, Serialize)]
pub struct Call {
    /// The tool to run.
    pub tool: Tool,
    /// Meant to be JSON that fits the tool's schema.
    pub arguments: String,
}

impl Call {
    /// Runs the tool, if the arguments are valid. This blocks, so call it in a `blocking` node.
    pub fn run(&self, cx: &NodeContext) -> Result<String, String> {
        let arguments = self.tool.validate(&self.arguments)?;
        (self.tool.function)(arguments, cx).map_err(|message| clip(&message, MAX_MESSAGE_BYTES))
    }
}

impl Display for Call {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", self.tool.name, self.arguments)
    }
}

/// What to tell a model when the node that ran its [`Call`] has failed.
pub fn failure(error: &pocketflow::Error) -> String {
    if error.kind() == ErrorKind::TimedOut {
        return "the tool took too long".into();
    }
    // In a durable run the cause is only text, which follows the node's name and phase.
    let message = error.to_string();
    match (error.source(), message.split_once(": ")) {
        (Some(cause), _) => cause.to_string(),
        (None, Some((_, cause))) => cause.into(),
        (None, None) => message,
    }
}
