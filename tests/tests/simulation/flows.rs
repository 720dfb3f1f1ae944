//! Building the real flow of a shape.

use pocketflow::{BoxNode, prelude::*};

use crate::nodes::{self, Calls, Gate, KeptSubFlows, Parts, SavedCall, SavedSubFlow, Setting};
use crate::plan::{OnFailure, Shape, Task, Work};
use crate::state::State;

#[derive(Action)]
enum Round {
    Again,
    Done,
}

/// A boxed node cannot be a branch, and each pair of types is compiled, so there are only a few.
enum Branch {
    Gate(Gate),
    Calls(Calls),
    SavedCall(SavedCall),
    SavedSubFlow(SavedSubFlow),
    KeptSubFlows(KeptSubFlows),
}

macro_rules! with_branch {
    ($name:ident, $body:expr) => {
        match $name {
            Branch::Gate($name) => $body,
            Branch::Calls($name) => $body,
            Branch::SavedCall($name) => $body,
            Branch::SavedSubFlow($name) => $body,
            Branch::KeptSubFlows($name) => $body,
        }
    };
}

pub fn build(shape: &Shape, setting: &Setting) -> BoxNode<State> {
    match shape {
        Shape::Step(task) => nodes::boxed(parts(task, setting)),
        Shape::Then(first, second) => {
            let (first, second) = (build(first, setting), build(second, setting));
            flow! { first >> second }.boxed()
        }
        &Shape::Loop(id, ref body) => {
            let body = build(body, setting);
            let count = move |state: &mut State| match state.repeats(id) {
                true => Round::Again,
                false => Round::Done,
            };
            flow! { body >> count; count - "again" >> body }.boxed()
        }
        Shape::FanOut(left, right) => {
            let (left, right) = (branch(left, setting), branch(right, setting));
            with_branch!(left, with_branch!(right, flow! { [left, right] }.boxed()))
        }
    }
}

fn parts(task: &Task, setting: &Setting) -> Parts {
    Parts {
        task: task.clone(),
        setting: setting.clone(),
        sub_flow: match &task.work {
            Work::SubFlow(body) => Some(build(body, &setting.inside(task))),
            _ => None,
        },
    }
}

fn branch(task: &Task, setting: &Setting) -> Branch {
    use OnFailure::{KeepGoing, Stop};
    let parts = parts(task, setting);
    match (&task.work, task.batch, task.checkpoint, task.on_failure) {
        (Work::Gate, ..) => Branch::Gate(Gate(parts)),
        (Work::Call { .. }, Some(_), false, Stop) => Branch::Calls(Calls(parts)),
        (Work::Call { .. }, None, true, Stop) => Branch::SavedCall(SavedCall(parts)),
        (Work::SubFlow(_), None, true, Stop) => Branch::SavedSubFlow(SavedSubFlow(parts)),
        (Work::SubFlow(_), Some(_), true, KeepGoing) => Branch::KeptSubFlows(KeptSubFlows(parts)),
        _ => panic!("{task} has no type as a branch"),
    }
}
