//! Building the real flow of a shape.

use pocketflow::{BoxNode, prelude::*};

use crate::nodes::{self, Delivery, Fetch, Parts, Setting};
use crate::plan::{OnFailure, Shape, Source, Task, Work};
use crate::state::State;

#[derive(Action)]
enum Round {
    Again,
    Done,
}

/// A boxed node cannot be a branch or take data, and each pair of types is compiled, so there are only a few.
enum Branch {
    Gate,
    RepeatableCalls,
    SavedCall,
    SavedSubFlow,
    KeptSubFlows,
}

/// Turns the task `$name` into its node from `$module`, for the `$flow` that uses it.
macro_rules! with_node {
    ($name:ident in $module:ident, $setting:ident, $flow:expr) => {
        with_node!(@ $name, $module, $setting, $flow, Gate RepeatableCalls SavedCall SavedSubFlow KeptSubFlows)
    };
    (@ $name:ident, $module:ident, $setting:ident, $flow:expr, $($kind:ident)*) => {
        match branch($name) {
            $(Branch::$kind => {
                let $name = nodes::$module::$kind(parts($name, $setting));
                $flow
            })*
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
            let setting = &setting.of_branch();
            with_node!(left in plain, setting, with_node!(right in plain, setting, flow! { [left, right] }.boxed()))
        }
        Shape::Carry(source, taker) => {
            let source = match source {
                Source::Nested(body) => ending_with_data(body, setting),
                Source::SubFlow(task) => {
                    let sub_flow = ending_with_data(task.body(), &setting.inside(task));
                    Fetch(parts(task, setting), sub_flow).boxed()
                }
            };
            with_node!(taker in of_parcel, setting, flow! { source - "parcel" >> taker; source - _ >> return }.boxed())
        }
        Shape::Catch(body, taker) => catch(body, taker.as_ref(), setting),
    }
}

fn ending_with_data(body: &Shape, setting: &Setting) -> BoxNode<State, Delivery> {
    let (body, quirks) = (build(body, setting), setting.quirks);
    let pack = move |state: &mut State| {
        state
            .parcel(quirks)
            .map_or(Delivery::Nothing, Delivery::Parcel)
    };
    flow! { body >> pack }.boxed()
}

fn catch(body: &Shape, taker: Option<&Task>, setting: &Setting) -> BoxNode<State> {
    let inside = &Setting {
        recovers: true,
        ..setting.clone()
    };
    let give_up = State::end_turn;
    match (body, taker) {
        // Here the edge leaves the fan-out itself, rather than a flow around it.
        (Shape::FanOut(left, right), None) if matches!(left.work, Work::Gate) => {
            let inside = &inside.of_branch();
            let left = nodes::plain::Gate(parts(left, inside));
            with_node!(right in plain, inside, flow! { [left, right] - Err >> give_up }.boxed())
        }
        (_, None) => {
            let body = build(body, inside);
            flow! { body - Err >> give_up }.boxed()
        }
        (_, Some(taker)) => {
            let body = build(body, inside);
            with_node!(taker in of_error, setting, flow! { body - Err >> taker }.boxed())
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

fn branch(task: &Task) -> Branch {
    use OnFailure::{KeepGoing, Stop};
    match (&task.work, task.batch, task.is_saved, task.on_failure) {
        (Work::Gate, ..) => Branch::Gate,
        (Work::Call { .. }, Some(_), false, Stop) => Branch::RepeatableCalls,
        (Work::Call { .. }, None, true, Stop) => Branch::SavedCall,
        (Work::SubFlow(_), None, true, Stop) => Branch::SavedSubFlow,
        (Work::SubFlow(_), Some(_), true, KeepGoing) => Branch::KeptSubFlows,
        _ => panic!("{task} has no type as a branch"),
    }
}
