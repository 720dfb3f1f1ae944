//! An entry of a run's history.

use std::time::SystemTime;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::outcome::unix_seconds;

/// One finished step in a run's history. Its `time` serialises as the seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SavedStep {
    /// Counts from 1. [`fork`](crate::Durable::fork) takes it.
    pub number: u64,
    /// The node that ran, such as `research/Fetch`, or a fan-out, such as `[b, c]`. An edit of
    /// the state is `(update)`.
    pub path: String,
    /// The label of the action that it picked.
    pub action: String,
    /// When it was saved.
    pub time: SystemTime,
}

impl Serialize for SavedStep {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("SavedStep", 4)?;
        fields.serialize_field("number", &self.number)?;
        fields.serialize_field("path", &self.path)?;
        fields.serialize_field("action", &self.action)?;
        fields.serialize_field("time", &unix_seconds(self.time))?;
        fields.end()
    }
}
