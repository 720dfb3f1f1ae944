//! Signals and answers, which together are called messages.

use std::time::SystemTime;

use serde::ser::{Serialize, SerializeStruct, Serializer};
use serde_json::Value;

use super::seconds::unix_seconds;

/// How many messages a run's inbox shows, and how many it keeps of those that are set aside.
pub(crate) const INBOX_LENGTH: usize = 100;

/// A signal or an answer that a run has accepted, and that no saved step has used. Its `sent`
/// serialises as the seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Message {
    /// The name of the signal, or the path of the gate that was answered.
    pub name: String,
    /// What was sent.
    pub value: Value,
    /// When it was accepted.
    pub sent: SystemTime,
    /// Why it was set aside, and will never be used. It is `None` while the message is queued.
    pub refusal: Option<String>,
    /// Whether `name` is a path, which follows the renames of its node.
    pub(crate) is_answer: bool,
}

impl Message {
    /// `json` is shown as a string if it is nested too deeply to be a `Value`.
    #[doc(hidden)]
    pub fn new(name: String, json: &str, sent: SystemTime, refusal: Option<String>) -> Self {
        Self {
            name,
            value: serde_json::from_str(json).unwrap_or_else(|_| json.into()),
            sent,
            refusal,
            is_answer: false,
        }
    }
}

impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Message", 4)?;
        fields.serialize_field("name", &self.name)?;
        fields.serialize_field("value", &self.value)?;
        fields.serialize_field("sent", &unix_seconds(self.sent))?;
        fields.serialize_field("refusal", &self.refusal)?;
        fields.end()
    }
}

/// What a store notes as it accepts a message. It goes wherever the message goes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Receipt {
    /// A run's signals and answers are numbered together, in the order sent.
    pub(crate) number: i64,
    /// In nanoseconds since 1970.
    pub(crate) sent: i64,
    pub(crate) once: Option<String>,
    /// Whether the sender of this signal had no flow to check it against. If it cannot be read, that
    /// is then no sign that another build could.
    pub(crate) is_unchecked: bool,
}
