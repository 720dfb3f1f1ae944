//! A stored run at a glance, and an entry of its history.

use std::collections::BTreeMap;
use std::time::SystemTime;

use pocketflow_core::base::Question;
use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::message::Message;
use super::outcome::Status;
use super::seconds::unix_seconds;

/// A stored run without its state, from [`info`](crate::Durable::info) or
/// [`find`](crate::Durable::find). Its times serialise as the seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RunInfo {
    /// The id that it was started with.
    pub id: String,
    /// Its condition.
    pub status: Status,
    /// The path of the step that it takes next, or is taking. It is empty once the flow has ended.
    pub node: String,
    /// The questions that can be answered, also while other branches work.
    pub questions: Vec<Question>,
    /// The newest hundred of its signals and answers that are queued or set aside, oldest first.
    /// They stay after the run has ended.
    pub inbox: Vec<Message>,
    /// The number of its last saved step.
    pub steps: u64,
    /// When it was started or forked.
    pub created: SystemTime,
    /// When it last saved a step or changed its status.
    pub updated: SystemTime,
    /// What [`group`](crate::Drive::group) has given it.
    pub group: Option<String>,
    /// What [`tag`](crate::Drive::tag) has given it.
    pub tags: BTreeMap<String, String>,
    /// The totals of what its nodes have given to [`spend`](crate::NodeContext::spend).
    pub spent: BTreeMap<String, u64>,
    /// For [`after`](crate::Find::after). It stays valid when the run is deleted.
    pub cursor: String,
    pub(crate) stamp: Stamp,
}

/// It differs once a run has been claimed, has saved a step, has had a message or has a new status.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stamp {
    pub(crate) lease: i64,
    pub(crate) last_step: i64,
    pub(crate) last_message: i64,
    pub(crate) status: &'static str,
}

impl Serialize for RunInfo {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("RunInfo", 12)?;
        fields.serialize_field("id", &self.id)?;
        fields.serialize_field("status", &self.status)?;
        fields.serialize_field("node", &self.node)?;
        fields.serialize_field("questions", &self.questions)?;
        fields.serialize_field("inbox", &self.inbox)?;
        fields.serialize_field("steps", &self.steps)?;
        fields.serialize_field("created", &unix_seconds(self.created))?;
        fields.serialize_field("updated", &unix_seconds(self.updated))?;
        fields.serialize_field("group", &self.group)?;
        fields.serialize_field("tags", &self.tags)?;
        fields.serialize_field("spent", &self.spent)?;
        fields.serialize_field("cursor", &self.cursor)?;
        fields.end()
    }
}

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
