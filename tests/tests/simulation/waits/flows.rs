//! The real flow of a script.

use std::time::{Duration, SystemTime};

use pocketflow::{BoxNode, prelude::*};
use serde::{Deserialize, Serialize};

use super::script::{Act, ROUNDS, Signal, Step};
use super::world::{Line, time};

/// The `post` of a question refuses this answer.
pub const BAD_ANSWER: u32 = 0;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Diary {
    /// The run's id, and the items that lead to this sub-flow.
    lane: String,
    round: u32,
    /// How often `update` has edited it. Questions show this, except in sub-flows.
    pub edits: u32,
    pub entries: Vec<String>,
}

impl Diary {
    pub fn new(run: &str) -> Self {
        let lane = run.to_owned();
        Self {
            lane,
            ..Self::default()
        }
    }

    pub fn in_round(self, round: u32) -> Self {
        Self { round, ..self }
    }

    pub fn of_item(&self, id: u32, item: usize) -> Self {
        Self::new(&format!("{}/{id}[{item}]", self.lane)).in_round(self.round)
    }

    /// The name of this visit of a node. That of a signal has no lane, since any item may take it.
    pub fn name(&self, id: u32, act: Act) -> String {
        match act {
            Act::Receive(_) => format!("<{id}@{}>", self.round),
            _ => format!("</{}/{id}@{}>", self.lane, self.round),
        }
    }

    fn note(&mut self, leaf: &Leaf, value: Option<u32>) {
        self.entries.push(entry(&leaf.name(self), value));
    }

    fn note_answer(&mut self, leaf: &Leaf, answer: Option<u32>) -> Result<(), &'static str> {
        if answer == Some(BAD_ANSWER) {
            return Err("a bad answer");
        }
        self.note(leaf, answer);
        Ok(())
    }
}

pub fn entry(name: &str, value: Option<u32>) -> String {
    format!("{name} {value:?}")
}

struct Leaf(u32, Act);

impl Leaf {
    fn name(&self, diary: &Diary) -> String {
        diary.name(self.0, self.1)
    }
}

struct Call(Leaf, Line);

#[node(checkpoint, attempts = 2)]
impl Call {
    fn prep(&self, diary: &Diary) -> String {
        self.0.name(diary)
    }
    async fn exec(&self, name: &str, cx: &NodeContext) -> Result<String, &'static str> {
        self.1.call(name, cx).await.map(|()| name.to_owned())
    }
    fn post(diary: &mut Diary, name: String) {
        diary.entries.push(entry(&name, None));
    }
}

struct Sleep(Leaf, u64);

#[node(sleep)]
impl Sleep {
    fn prep(&self, _: &Diary) -> Duration {
        Duration::from_secs(self.1)
    }
    fn post(&self, diary: &mut Diary) {
        diary.note(&self.0, None);
    }
}

struct SleepUntil(Leaf, u64);

#[node(sleep)]
impl SleepUntil {
    fn prep(&self, _: &Diary) -> SystemTime {
        time(self.1)
    }
    fn post(&self, diary: &mut Diary) {
        diary.note(&self.0, None);
    }
}

struct Ask(Leaf);

#[node(ask)]
impl Ask {
    fn prep(&self, diary: &Diary) -> (String, u32) {
        (self.0.name(diary), diary.edits)
    }
    fn post(&self, diary: &mut Diary, answer: u32) -> Result<(), &'static str> {
        diary.note_answer(&self.0, Some(answer))
    }
}

struct AskInTime(Leaf);

#[node(ask, deadline = "30s")]
impl AskInTime {
    fn prep(&self, diary: &Diary) -> (String, u32) {
        (self.0.name(diary), diary.edits)
    }
    fn post(&self, diary: &mut Diary, answer: Option<u32>) -> Result<(), &'static str> {
        diary.note_answer(&self.0, answer)
    }
}

struct Parcel(Leaf);

#[node(signal = "parcel", deadline = "30s")]
impl Parcel {
    fn post(&self, diary: &mut Diary, value: Option<u32>) {
        diary.note(&self.0, value);
    }
}

struct Payment(Leaf);

#[node(signal = "payment")]
impl Payment {
    fn post(&self, diary: &mut Diary, value: u32) {
        diary.note(&self.0, Some(value));
    }
}

struct Each(u32, usize, BoxNode<Diary>);

#[node(batch, concurrency = 3)]
impl Each {
    fn prep(&self, diary: &Diary) -> Vec<Diary> {
        Vec::from_iter((0..self.1).map(|item| diary.of_item(self.0, item)))
    }
    fn flow(&self) -> impl Node<Diary> {
        self.2.clone()
    }
    fn post(diary: &mut Diary, items: Vec<Diary>) {
        (diary.entries).extend(items.into_iter().flat_map(|item| item.entries));
    }
}

#[derive(Action)]
enum Round {
    Again,
    Done,
}

fn next_round(diary: &mut Diary) -> Round {
    diary.round += 1;
    match diary.round < ROUNDS {
        true => Round::Again,
        false => Round::Done,
    }
}

/// A boxed node cannot be a branch, so a node keeps its type until its place is known.
enum Typed {
    Call(Call),
    Sleep(Sleep),
    SleepUntil(SleepUntil),
    Ask(Ask),
    AskInTime(AskInTime),
    Parcel(Parcel),
    Payment(Payment),
    Each(Each),
    Both(BoxNode<Diary>),
}

macro_rules! as_any_of {
    ($node:ident: $($kind:ident)|+ => $body:expr) => {
        match $node {
            $(Typed::$kind($node) => $body,)+
            _ => panic!("no such node is compiled for this place"),
        }
    };
}

pub fn build(script: &[Step], line: &Line) -> BoxNode<Diary> {
    let body = in_turn(script, line);
    flow! { body >> next_round; next_round - "again" >> body }.boxed()
}

fn in_turn(steps: &[Step], line: &Line) -> BoxNode<Diary> {
    let boxed = steps.iter().map(|step| match typed(step, line) {
        Typed::Both(both) => both,
        node => as_any_of!(
            node: Call | Sleep | SleepUntil | Ask | AskInTime | Parcel | Payment | Each => node.boxed()
        ),
    });
    let joined = boxed.reduce(|first, second| flow! { first >> second }.boxed());
    joined.unwrap()
}

fn typed(step: &Step, line: &Line) -> Typed {
    match *step {
        Step::One(id, act) => {
            let leaf = Leaf(id, act);
            match act {
                Act::Call => Typed::Call(Call(leaf, line.clone())),
                Act::Sleep(seconds) => Typed::Sleep(Sleep(leaf, seconds)),
                Act::SleepUntil(end) => Typed::SleepUntil(SleepUntil(leaf, end)),
                Act::Ask => Typed::Ask(Ask(leaf)),
                Act::AskInTime => Typed::AskInTime(AskInTime(leaf)),
                Act::Receive(Signal::Parcel) => Typed::Parcel(Parcel(leaf)),
                Act::Receive(Signal::Payment) => Typed::Payment(Payment(leaf)),
            }
        }
        Step::Each(id, items, ref body) => Typed::Each(Each(id, items, in_turn(body, line))),
        Step::Both(ref left, ref right) => {
            let (left, right) = (typed(left, line), typed(right, line));
            Typed::Both(as_any_of!(left: Ask | AskInTime | Parcel | Each => {
                as_any_of!(right: Call | Sleep | Payment | Each => flow! { [left, right] }.boxed())
            }))
        }
    }
}
