//! The model of how far each node of one run has come.

use std::collections::{HashMap, VecDeque};

use super::flows::{BAD_ANSWER, Diary, entry};
use super::script::{Act, DEADLINE, Signal, Step};

/// One visit of a node.
#[derive(Debug)]
pub struct Visit {
    pub name: String,
    pub act: Act,
    pub phase: Phase,
    pub due: Option<u64>,
    /// Its answer or its signal.
    pub value: Option<u32>,
    /// The edits that its question shows. In a sub-flow there are none to see.
    pub edits: u32,
    sees_edits: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Ahead,
    Calling,
    Waiting,
    /// It has its reply, its value or its time, but the other branch of its step has not.
    Ended,
    Posted,
}

#[derive(Debug)]
pub enum Part {
    Visit(Visit),
    /// One step, whose `post`s run when all of its branches have ended.
    Step(Vec<Part>),
    InTurn(Vec<Part>),
    AtOnce(Vec<Part>),
}

/// What a driver goes by.
pub struct Pass<'a> {
    pub now: u64,
    pub edits: u32,
    /// Each with the time when it was sent.
    pub signals: &'a mut HashMap<Signal, VecDeque<(u64, u32)>>,
    /// A driver looks at the gates that already wait only as it takes the run.
    pub is_first: bool,
    pub has_refused: bool,
    pub set_aside: &'a mut Vec<u32>,
}

impl Part {
    pub fn steps(steps: &[Step], diary: &Diary, sees_edits: bool) -> Vec<Self> {
        let branch = |step: &Step| match *step {
            Step::One(id, act) => Self::Visit(Visit {
                name: diary.name(id, act),
                act,
                phase: Phase::Ahead,
                due: None,
                value: None,
                edits: 0,
                sees_edits,
            }),
            Step::Each(id, items, ref body) => {
                let item = |item| Self::InTurn(Self::steps(body, &diary.of_item(id, item), false));
                Self::AtOnce((0..items).map(item).collect())
            }
            Step::Both(..) => panic!("a fan-out is no branch"),
        };
        let step = |step: &Step| match step {
            Step::Both(left, right) => Self::Step(vec![branch(left), branch(right)]),
            step => Self::Step(vec![branch(step)]),
        };
        steps.iter().map(step).collect()
    }

    pub fn visits(&self) -> Vec<&Visit> {
        match self {
            Self::Visit(visit) => vec![visit],
            Self::Step(parts) | Self::InTurn(parts) | Self::AtOnce(parts) => {
                parts.iter().flat_map(Self::visits).collect()
            }
        }
    }

    pub fn visits_mut(&mut self) -> Vec<&mut Visit> {
        match self {
            Self::Visit(visit) => vec![visit],
            Self::Step(parts) | Self::InTurn(parts) | Self::AtOnce(parts) => {
                parts.iter_mut().flat_map(Self::visits_mut).collect()
            }
        }
    }

    /// What its nodes have written to the state, if it is over.
    pub fn entries(&self) -> Option<Vec<String>> {
        let posted =
            |visit: &Visit| (visit.phase == Phase::Posted).then(|| entry(&visit.name, visit.value));
        self.visits().into_iter().map(posted).collect()
    }

    /// Goes as far as it can, and gives whether that is to its end.
    pub fn advance(&mut self, pass: &mut Pass) -> bool {
        match self {
            Self::Visit(visit) => visit.advance(pass),
            Self::InTurn(parts) => parts.iter_mut().all(|part| part.advance(pass)),
            Self::AtOnce(parts) => advance_all(parts, pass),
            Self::Step(parts) => advance_all(parts, pass) && post(parts, pass),
        }
    }
}

fn advance_all(parts: &mut [Part], pass: &mut Pass) -> bool {
    let ended = Vec::from_iter(parts.iter_mut().map(|part| part.advance(pass)));
    !ended.contains(&false)
}

/// Only the first branch asks, so a refusal comes before any other `post`.
fn post(branches: &mut [Part], pass: &mut Pass) -> bool {
    for visit in branches.iter_mut().flat_map(Part::visits_mut) {
        if visit.value == Some(BAD_ANSWER) {
            (visit.value, visit.phase) = (None, Phase::Waiting);
            pass.set_aside.push(BAD_ANSWER);
            pass.has_refused = true;
            return false;
        }
        visit.phase = Phase::Posted;
    }
    true
}

impl Visit {
    pub fn is_question(&self) -> bool {
        matches!(self.act, Act::Ask | Act::AskInTime)
    }

    /// Whether it is a gate that the store holds.
    pub fn is_stored(&self) -> bool {
        self.act != Act::Call && matches!(self.phase, Phase::Waiting | Phase::Ended)
    }

    /// Whether it shows a question that the run's `edits` have changed since.
    pub fn is_outdated(&self, edits: u32) -> bool {
        self.is_question() && self.is_stored() && self.sees_edits && self.edits != edits
    }

    pub fn is_open(&self) -> bool {
        self.phase == Phase::Waiting && self.value.is_none()
    }

    pub fn is_due(&self, now: u64) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    fn advance(&mut self, pass: &mut Pass) -> bool {
        let edits = if self.sees_edits { pass.edits } else { 0 };
        let is_new = self.phase == Phase::Ahead;
        if is_new {
            self.begin(pass.now);
            self.edits = edits;
        }
        // A changed question is asked again, under the deadline that it had.
        if self.is_outdated(pass.edits) {
            pass.set_aside.extend(self.value);
            (self.phase, self.value, self.edits) = (Phase::Waiting, None, edits);
        }
        if self.phase == Phase::Waiting && (is_new || pass.is_first) {
            self.take_signal(pass);
            if self.value.is_some() || self.is_due(pass.now) {
                self.phase = Phase::Ended;
            }
        }
        matches!(self.phase, Phase::Ended | Phase::Posted)
    }

    fn begin(&mut self, now: u64) {
        (self.phase, self.due) = match self.act {
            Act::Call => (Phase::Calling, None),
            Act::Sleep(seconds) => (Phase::Waiting, Some(now + seconds)),
            Act::SleepUntil(end) => (Phase::Waiting, Some(end)),
            Act::AskInTime | Act::Receive(Signal::Parcel) => (Phase::Waiting, Some(now + DEADLINE)),
            Act::Ask | Act::Receive(Signal::Payment) => (Phase::Waiting, None),
        };
    }

    fn take_signal(&mut self, pass: &mut Pass) {
        if let Act::Receive(signal) = self.act
            && let Some(queue) = pass.signals.get_mut(&signal)
            && let Some(&(sent, value)) = queue.front()
            && !(self.is_due(pass.now) && self.is_due(sent))
        {
            queue.pop_front();
            self.value = Some(value);
        }
    }
}
