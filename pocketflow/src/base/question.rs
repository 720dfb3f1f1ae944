//! What a gate asks.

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

impl Serialize for Question {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Question", 3)?;
        fields.serialize_field("id", &self.id)?;
        fields.serialize_field("path", &self.path)?;
        fields.serialize_field("value", &self.value)?;
        fields.end()
    }
}
