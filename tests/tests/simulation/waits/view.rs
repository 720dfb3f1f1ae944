//! All that can be seen of one run, for comparing the store with the model.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::SystemTime;

use pocketflow::{Durable, Error, Message, Status};
use serde::Deserialize;

use super::flows::Diary;
use super::world::World;
use crate::audit::{Breach, Rule};
use crate::store::{GateRow, Store};

/// A question: the name of its visit, and the edits that it shows.
pub type Asked = (String, u32);

/// Every list is sorted.
pub struct View {
    pub condition: Condition,
    pub questions: Vec<Asked>,
    /// The calls that wait for a reply. With two drivers, one would be there twice.
    pub calls: Vec<String>,
    pub edits: u32,
    pub entries: Vec<String>,
    pub gates: Vec<GateRow>,
    /// Each accepted value that no saved step has used, and whether it is set aside.
    pub inbox: Vec<(u32, bool)>,
}

#[derive(Debug, PartialEq)]
pub enum Condition {
    Ready,
    Running,
    Paused {
        wake_at: Option<u64>,
        signals: Vec<String>,
    },
    Cancelled,
    Finished,
    Other(Status),
}

impl Condition {
    fn of(status: Status) -> Self {
        let seconds = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap();
        match status {
            Status::Ready => Self::Ready,
            Status::Running => Self::Running,
            Status::Paused {
                wake_at, signals, ..
            } => Self::Paused {
                wake_at: wake_at.map(|time| seconds(time).as_secs()),
                signals,
            },
            Status::Cancelled => Self::Cancelled,
            Status::Finished => Self::Finished,
            status => Self::Other(status),
        }
    }
}

impl View {
    /// Checks that the run `id` looks like this, and gives the ids of its questions.
    pub async fn check(
        &self,
        id: &str,
        runs: &Durable<Diary>,
        store: &Store,
        world: &World,
    ) -> Result<BTreeMap<Asked, String>, Breach> {
        let unreadable = |error: Error| Rule::StoreStaysWhole.broken(format!("{error:?}"));
        let info = runs.info(id).await.map_err(unreadable)?;
        let condition = Condition::of(info.status);
        same(Rule::StatusIsTrue, id, &condition, &self.condition)?;
        let is_held = condition == Condition::Cancelled && store.is_claimed(id)?;
        Rule::RunMakesProgress
            .require(!is_held, || format!("cancelled run {id} keeps its driver"))?;

        let mut calls = Vec::from_iter(world.service().held().into_iter().map(|held| held.0));
        calls.retain(|name| is_of_run(name, id));
        same(Rule::OneDriverMakesEachCall, id, &calls, &self.calls)?;

        let questions: BTreeMap<_, _> = (info.questions.into_iter())
            .map(|question| (Asked::deserialize(question.value).unwrap(), question.id))
            .collect();
        let asked = Vec::from_iter(questions.keys().cloned());
        same(Rule::QuestionsAreAsUndisturbed, id, &asked, &self.questions)?;

        let mut diary = runs.state(id).await.map_err(unreadable)?;
        diary.entries.sort();
        same(
            Rule::StateIsAsUndisturbed,
            id,
            &diary.entries,
            &self.entries,
        )?;
        same(Rule::EditsAreKept, id, &diary.edits, &self.edits)?;

        same(
            Rule::GatesKeepTheirTimesAndValues,
            id,
            &store.gates(id)?,
            &self.gates,
        )?;

        let shown = |it: &Message| (u32::deserialize(&it.value).unwrap(), it.refusal.is_some());
        let mut inbox = Vec::from_iter(info.inbox.iter().map(shown));
        inbox.sort_unstable();
        same(
            Rule::MessagesAreUsedOnceOrInTheInbox,
            id,
            &inbox,
            &self.inbox,
        )?;
        Ok(questions)
    }
}

pub fn is_of_run(name: &str, id: &str) -> bool {
    name.starts_with(&format!("</{id}/"))
}

pub fn same<T: Debug + PartialEq>(
    rule: Rule,
    id: &str,
    found: &T,
    wanted: &T,
) -> Result<(), Breach> {
    rule.require(found == wanted, || {
        format!("run {id} has {found:?}, not {wanted:?}")
    })
}
