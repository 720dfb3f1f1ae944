//! A conversation: what is saved of it, and what its pages are told.

use pocketflow_examples::llm::{Message, ToolCall};
use serde::{Deserialize, Serialize};

/// The state of a run. The whole conversation is in the run's events, which the page follows.
#[derive(Default, Serialize, Deserialize)]
pub struct Chat {
    pub title: String,
    /// The model's memory. Every call in it has its result, as servers require.
    pub messages: Vec<Message>,
    /// The model's last message, if its calls have no results yet.
    pub turn: Option<Message>,
    /// How often the model has called tools since the user last wrote.
    pub rounds: u32,
}

/// What the nodes emit.
#[derive(Serialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub enum Told<'a> {
    User(&'a str),
    Thinking,
    Token(&'a str),
    Calls(&'a [ToolCall]),
    /// How the call stands that the event's path names, while others are still open.
    Progress(&'a str),
    /// One for each of the last calls.
    Results(&'a [String]),
    Replied {
        is_cut_short: bool,
    },
    Stopped,
    Failed(&'a str),
}
