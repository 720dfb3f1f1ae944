//! The rules that a run must keep, however it is disturbed.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use pocketflow::Question;

use crate::model::{Expected, Halt};
use crate::state::{State, copies};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    OneInputPerKey,
    OneKeyPerWork,
    EveryEffectHappens,
    NoOtherEffectHappens,
    SavedWorkNeverRunsAgain,
    ArrivedRepliesAreSaved,
    StateIsAsUndisturbed,
    QuestionsAreAsUndisturbed,
    OpenQuestionsKeepTheirIds,
    OneDriverMakesEachCall,
    GatesKeepTheirTimesAndValues,
    MessagesAreUsedOnceOrInTheInbox,
    EditsAreKept,
    NoFieldIsDropped,
    MisfitsAreLeftAlone,
    RequestsGetTheRightReply,
    FollowersHearWhatIsSaved,
    ErrorsHaveACause,
    StatusIsTrue,
    StoreStaysWhole,
    RunMakesProgress,
    NothingPanics,
}

#[derive(Clone, Debug)]
pub struct Breach {
    pub rule: Rule,
    pub detail: String,
}

impl Rule {
    pub fn broken(self, detail: impl ToString) -> Breach {
        let detail = detail.to_string();
        Breach { rule: self, detail }
    }

    pub fn require(self, holds: bool, detail: impl FnOnce() -> String) -> Result<(), Breach> {
        if holds {
            Ok(())
        } else {
            Err(self.broken(detail()))
        }
    }
}

/// What has happened in one run.
#[derive(Default)]
pub struct Audit {
    work_by_key: HashMap<String, String>,
    keys_by_work: HashMap<String, HashSet<String>>,
    stamps_by_key: HashMap<String, u64>,
    /// The work that must not run again, with the rule that says so.
    settled: HashMap<String, Rule>,
    question_ids: HashMap<String, String>,
    first_breach: Option<Breach>,
}

pub fn name_of(question: &Question) -> &str {
    question.value["name"].as_str().unwrap()
}

impl Audit {
    pub fn note_call(&mut self, name: &str, key: &str) {
        let breach = self.check_call(name, key).err();
        self.first_breach = self.first_breach.take().or(breach);
    }

    pub fn note_stamp(&mut self, name: &str, key: &str, stamp: u64) {
        let first = *self.stamps_by_key.entry(key.into()).or_insert(stamp);
        let kept = Rule::OneInputPerKey.require(first == stamp, || {
            format!("{name} has the stamp {stamp}, and had {first} with the same key")
        });
        self.first_breach = self.first_breach.take().or(kept.err());
    }

    /// Whether any call or question has come from the `step`, or from inside it.
    pub fn has_heard_of(&self, step: &str) -> bool {
        let mut names = self.keys_by_work.keys().chain(self.question_ids.keys());
        names.any(|name| name[1..].starts_with(step))
    }

    fn check_call(&mut self, name: &str, key: &str) -> Result<(), Breach> {
        let owner = self.work_by_key.entry(key.into()).or_insert(name.into());
        Rule::OneInputPerKey.require(owner == name, || format!("{name} has the key of {owner}"))?;
        let keys = self.keys_by_work.entry(name.into()).or_default();
        keys.insert(key.into());
        Rule::OneKeyPerWork.require(keys.len() <= copies(name), || format!("{name}: {keys:?}"))?;
        match self.settled.get(name) {
            Some(rule) => Err(rule.broken(format!("{name} ran again"))),
            None => Ok(()),
        }
    }

    pub fn note_saved(&mut self, names: impl IntoIterator<Item = String>) {
        self.settle(names, Rule::SavedWorkNeverRunsAgain);
    }

    /// Notes work that is to be saved, and whose reply came before its drive stopped in good order.
    pub fn note_arrived(&mut self, names: impl IntoIterator<Item = String>) {
        self.settle(names, Rule::ArrivedRepliesAreSaved);
    }

    /// A question that is lost is asked anew, with another id.
    pub fn forget_saved(&mut self) {
        self.settled.clear();
        self.question_ids.clear();
    }

    fn settle(&mut self, names: impl IntoIterator<Item = String>, rule: Rule) {
        // Of two equal items, one may be saved while the other still has to run.
        for name in names.into_iter().filter(|name| copies(name) == 1) {
            self.settled.entry(name).or_insert(rule);
        }
    }

    pub fn check_calls(&self) -> Result<(), Breach> {
        self.first_breach.clone().map_or(Ok(()), Err)
    }

    pub fn check_pause(
        &mut self,
        state: &State,
        questions: &[Question],
        expected: &Expected,
    ) -> Result<(), Breach> {
        let mut open: Vec<_> = questions.iter().map(name_of).collect();
        open.sort_unstable();
        let is_right = matches!(&expected.end, Err(Halt::Asks(names)) if names.iter().eq(&open));
        Rule::QuestionsAreAsUndisturbed
            .require(is_right, || format!("{open:?}, not {:?}", expected.end))?;
        for question in questions {
            let name = name_of(question);
            let id = self
                .question_ids
                .entry(name.into())
                .or_insert(question.id.clone());
            Rule::OpenQuestionsKeepTheirIds.require(*id == question.id, || name.to_owned())?;
        }
        check_state(state, &expected.state)
    }

    pub fn check_end(&self, state: &State, expected: &Expected) -> Result<(), Breach> {
        Rule::QuestionsAreAsUndisturbed.require(expected.end.is_ok(), || {
            format!("the run finished, not {:?}", expected.end)
        })?;
        for name in self.keys_by_work.keys() {
            Rule::NoOtherEffectHappens.require(expected.calls.contains(name), || name.clone())?;
        }
        check_state(state, &expected.state)?;
        for name in state.finished_work() {
            let keys = self.keys_by_work.get(&name).map_or(0, HashSet::len);
            let is_right = keys == copies(&name) || !expected.calls.contains(&name);
            Rule::EveryEffectHappens.require(is_right, || format!("{name} had {keys} keys"))?;
        }
        Ok(())
    }
}

fn check_state(state: &State, expected: &State) -> Result<(), Breach> {
    Rule::StateIsAsUndisturbed.require(state == expected, || {
        let names: BTreeSet<_> = state
            .results
            .keys()
            .chain(expected.results.keys())
            .collect();
        let differences: BTreeMap<_, _> = (names.into_iter())
            .map(|name| (name, (state.results.get(name), expected.results.get(name))))
            .filter(|(_, (found, wanted))| found != wanted)
            .take(1)
            .collect();
        let failures = state.failures.symmetric_difference(&expected.failures);
        format!("failures differ in {failures:?}, results in {differences:?}")
    })
}
