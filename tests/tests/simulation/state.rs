//! The state of every flow and sub-flow, and what `prep` and `post` do with it.
//!
//! The nodes and the model share this. Each piece of work has a name that is unique in its run,
//! such as `</2.0#1/5.3#0>`, which gives the node, turn and item at each level.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::plan::{Quirks, Task, Work};
use crate::values::{Payload, random_for};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct State {
    place: String,
    /// How many `post`s have run, which tells the rounds of a loop apart.
    turn: u32,
    /// It stands for the time at which a `prep` made this state. The inputs made from it inherit that.
    pub stamp: u64,
    loops_in_second_round: HashSet<u32>,
    payload: Payload,
    /// What each call and gate gave, by its name.
    pub results: HashMap<String, Payload>,
    pub failures: HashSet<String>,
}

/// The input of a call, or the question of a gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub name: String,
    pub stamp: u64,
    pub is_refused: bool,
    payload: Payload,
    /// It is empty where a key or a question may follow the input's serialised form, which a `HashSet` would change.
    tags: HashSet<u32>,
}

/// The output of a call, or the answer to a gate.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Receipt {
    /// It is here so that a saved output shows whose it is.
    name: String,
    payload: Payload,
    tags: HashSet<u32>,
}

/// The data on an edge.
#[derive(Debug, Serialize, Deserialize)]
pub struct Parcel {
    number: u64,
    is_wide: bool,
    payload: Box<Payload>,
}

impl Parcel {
    /// What it adds to the names of the work of the node that takes it.
    pub fn mark(&self) -> String {
        let is_whole = *self.payload == Payload::of(&self.number.to_string(), self.is_wide);
        format!(
            "+{}{}",
            if is_whole { "parcel" } else { "damaged" },
            self.number
        )
    }
}

/// The same for the error of a refused call.
pub const ERROR_MARK: &str = "+error";

/// How many items of its batch have this name.
pub fn copies(name: &str) -> usize {
    if name.ends_with("=>") { 2 } else { 1 }
}

impl Receipt {
    pub fn of_call(name: &str, quirks: Quirks) -> Self {
        let mut receipt = Self::new(name, quirks.wide_numbers);
        if quirks.lossy_outputs {
            receipt.payload = receipt.payload.made_lossy();
        }
        receipt
    }

    pub fn of_gate(name: &str, quirks: Quirks) -> Self {
        Self::new(name, quirks.wide_answers)
    }

    pub fn of_fallback() -> Self {
        Self::new("fallback", false)
    }

    pub fn bad_answer() -> Self {
        Self::new("bad", false)
    }

    pub fn is_for(&self, request: &Request) -> bool {
        self.name == request.name
    }

    fn new(name: &str, is_wide: bool) -> Self {
        Self {
            name: name.to_owned(),
            payload: Payload::of(&format!("receipt {name}"), is_wide),
            tags: (0..4).collect(),
        }
    }
}

impl State {
    pub fn new(place: String, quirks: Quirks) -> Self {
        Self {
            payload: Payload::of(&place, quirks.wide_numbers),
            place,
            turn: 0,
            stamp: 0,
            loops_in_second_round: HashSet::new(),
            results: HashMap::new(),
            failures: HashSet::new(),
        }
    }

    /// What the places of all items of this visit to `task` begin with.
    pub fn step(&self, task: &Task) -> String {
        format!("{}/{}.{}#", self.place, task.id, self.turn)
    }

    fn places(&self, task: &Task) -> impl Iterator<Item = String> {
        let items = task.batch.map_or(1, |batch| batch.items);
        (0..items).map(|item| format!("{}{item}", self.step(task)))
    }

    pub fn requests(&self, task: &Task, quirks: Quirks) -> Vec<Request> {
        let mut names: Vec<_> = self.places(task).map(|at| format!("<{at}>")).collect();
        if quirks.equal_items && task.batch.is_some() {
            let twin = names.pop().map(|name| name.replace('>', "=>"));
            names.extend(twin.iter().chain(&twin).cloned());
        }
        let (refused_one_in, is_wide, is_recognised) = match task.work {
            Work::Call { refused_one_in, .. } => {
                let is_recognised = task.is_saved || task.batch.is_some();
                (refused_one_in, quirks.wide_numbers, is_recognised)
            }
            _ => (None, quirks.wide_answers, true),
        };
        let request = |name: String| Request {
            is_refused: refused_one_in.is_some_and(|times| random_for(&name).one_in(times)),
            stamp: self.stamp,
            payload: Payload::of(&name, is_wide),
            tags: (0..if is_recognised { 0 } else { 4 }).collect(),
            name,
        };
        names.into_iter().map(request).collect()
    }

    pub fn sub_states(&self, task: &Task, quirks: Quirks) -> Vec<Self> {
        let sub_state = |at| Self {
            stamp: self.stamp,
            ..Self::new(at, quirks)
        };
        self.places(task).map(sub_state).collect()
    }

    /// There is no `receipt` if `keep_going` kept a failure.
    pub fn take_receipt(&mut self, request: Request, receipt: Option<Receipt>) {
        match receipt {
            Some(receipt) => self.results.extend([(request.name, receipt.payload)]),
            None => self.failures.extend([request.name]),
        }
    }

    /// There is no `action` if `keep_going` kept a failure.
    pub fn take_sub_state(&mut self, sub_state: Self, action: Option<()>) {
        self.results.extend(sub_state.results);
        self.failures.extend(sub_state.failures);
        self.failures
            .extend(action.is_none().then_some(sub_state.place));
    }

    /// The data that a flow with this state ends with, if any.
    pub fn parcel(&self, quirks: Quirks) -> Option<Parcel> {
        let number = random_for(&format!("{}.{}", self.place, self.turn)).next_u64() % 1000;
        (!number.is_multiple_of(5)).then(|| Parcel {
            number,
            is_wide: quirks.wide_numbers,
            payload: Box::new(Payload::of(&number.to_string(), quirks.wide_numbers)),
        })
    }

    /// What a `prep` that takes data works from. Data that is lost or changed thus shows as other work.
    pub fn marked(&self, mark: &str) -> Self {
        Self {
            place: format!("{}{mark}", self.place),
            ..self.clone()
        }
    }

    pub fn end_turn(&mut self) {
        self.turn += 1;
    }

    /// Ends a round of a loop, and says whether another follows.
    pub fn repeats(&mut self, id: u32) -> bool {
        !self.loops_in_second_round.remove(&id) && self.loops_in_second_round.insert(id)
    }

    /// The work whose outcome this state holds.
    pub fn finished_work(&self) -> Vec<String> {
        self.results.keys().chain(&self.failures).cloned().collect()
    }
}
