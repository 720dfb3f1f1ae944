//! What a node can wait for: an answer, a signal or a time.

use std::time::{Duration, SystemTime};

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::Value;

/// What a gate, a node with `#[node(ask)]`, wants a person to answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Question {
    /// New each time that the gate asks, so that an answer cannot reach a later question.
    pub id: String,
    /// The gate, such as `Review[2]/Approve`.
    pub path: String,
    /// What the gate's `prep` returned.
    pub value: Value,
}

impl Question {
    #[doc(hidden)]
    pub fn new(id: String, path: String, value: Value) -> Self {
        Self { id, path, value }
    }
}

impl Serialize for Question {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Question", 3)?;
        fields.serialize_field("id", &self.id)?;
        fields.serialize_field("path", &self.path)?;
        fields.serialize_field("value", &self.value)?;
        fields.end()
    }
}

/// What a gate waits for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Awaits {
    Answer,
    /// The signal with this name.
    Signal(String),
    /// Nothing but its due time.
    Time,
}

/// When a sleep ends, or a deadline passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due {
    /// The store turns this into a time by its own clock, when it first saves the gate.
    After(Duration),
    At(SystemTime),
}

/// All that one visit of a gate waits for.
pub struct Wanted {
    pub awaits: Awaits,
    /// What the `prep` of a question returned, or the name of a signal.
    pub asked: Value,
    pub due: Option<Due>,
    /// Whether the gate's node can read this JSON.
    pub can_read: fn(&str) -> bool,
}
