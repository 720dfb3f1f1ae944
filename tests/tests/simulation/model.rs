//! What an undisturbed run does, worked out without the library.
//!
//! A real undisturbed run would not do as the standard, since it can be wrong in the same way.

use std::collections::BTreeSet;

use crate::plan::{OnFailure, Plan, Quirks, Shape, Source, Task, Work};
use crate::state::{ERROR_MARK, Parcel, Receipt, Request, State};

pub struct Expected {
    pub state: State,
    /// It is `Ok` if the flow has ended.
    pub end: Result<(), Halt>,
    /// Every call that may have been made, also in work that a failure beside it cut short.
    pub calls: BTreeSet<String>,
}

#[derive(Debug)]
pub enum Halt {
    Failed,
    Asks(BTreeSet<String>),
}

/// Where the run rests once the gates for which `is_answered` have their answers.
pub fn expected(plan: &Plan, is_answered: &dyn Fn(&str) -> bool) -> Expected {
    let mut model = Model {
        quirks: plan.quirks,
        is_answered,
        calls: BTreeSet::new(),
    };
    let mut state = State::new(String::new(), plan.quirks);
    let end = model.run(&plan.flow, &mut state);
    let calls = model.calls;
    Expected { state, end, calls }
}

struct Model<'a> {
    quirks: Quirks,
    is_answered: &'a dyn Fn(&str) -> bool,
    calls: BTreeSet<String>,
}

/// What one item hands to `post`.
enum Item {
    Receipt(Request, Option<Receipt>),
    SubState(State, Option<()>),
}

impl Model<'_> {
    fn run(&mut self, shape: &Shape, state: &mut State) -> Result<(), Halt> {
        match shape {
            Shape::Step(task) => self.step(&[task], "", state),
            Shape::FanOut(left, right) => self.step(&[left, right], "", state),
            Shape::Then(first, second) => {
                self.run(first, state)?;
                self.run(second, state)
            }
            Shape::Loop(id, body) => loop {
                self.run(body, state)?;
                if !state.repeats(*id) {
                    return Ok(());
                }
            },
            Shape::Carry(source, taker) => match self.source(source, state)? {
                Some(parcel) => self.step(&[taker], &parcel.mark(), state),
                None => Ok(()),
            },
            Shape::Catch(body, taker) => match (self.run(body, state), taker) {
                (Err(Halt::Failed), Some(taker)) => self.step(&[taker], ERROR_MARK, state),
                (Err(Halt::Failed), None) => {
                    state.end_turn();
                    Ok(())
                }
                (end, _) => end,
            },
        }
    }

    fn source(&mut self, source: &Source, state: &mut State) -> Result<Option<Parcel>, Halt> {
        match source {
            Source::Nested(body) => self.run(body, state).map(|()| state.parcel(self.quirks)),
            Source::SubFlow(task) => {
                let mut sub_state = state.sub_states(task, self.quirks).remove(0);
                self.run(task.body(), &mut sub_state)?;
                let parcel = sub_state.parcel(self.quirks);
                state.take_sub_state(sub_state, Some(()));
                state.end_turn();
                Ok(parcel)
            }
        }
    }

    /// All items of all branches go as far as they can. One failure outweighs any question.
    fn step(&mut self, tasks: &[&Task], mark: &str, state: &mut State) -> Result<(), Halt> {
        let marked = state.marked(mark);
        let results: Vec<_> = tasks
            .iter()
            .flat_map(|task| self.work(task, &marked))
            .collect();
        let (mut items, mut questions) = (Vec::new(), BTreeSet::new());
        for result in results {
            match result {
                Ok(item) => items.push(item),
                Err(Halt::Asks(more)) => questions.extend(more),
                Err(Halt::Failed) => return Err(Halt::Failed),
            }
        }
        if !questions.is_empty() {
            return Err(Halt::Asks(questions));
        }
        for item in items {
            match item {
                Item::Receipt(request, receipt) => state.take_receipt(request, receipt),
                Item::SubState(sub_state, action) => state.take_sub_state(sub_state, action),
            }
        }
        tasks.iter().for_each(|_| state.end_turn());
        Ok(())
    }

    fn work(&mut self, task: &Task, state: &State) -> Vec<Result<Item, Halt>> {
        let requests = state.requests(task, self.quirks).into_iter();
        match &task.work {
            Work::Gate => requests.map(|request| self.ask(request)).collect(),
            Work::Call { .. } => requests.map(|request| self.call(task, request)).collect(),
            Work::SubFlow(body) => (state.sub_states(task, self.quirks).into_iter())
                .map(|mut sub_state| {
                    let action = recover(task, self.run(body, &mut sub_state), ())?;
                    Ok(Item::SubState(sub_state, action))
                })
                .collect(),
        }
    }

    fn ask(&self, request: Request) -> Result<Item, Halt> {
        if !(self.is_answered)(&request.name) {
            return Err(Halt::Asks([request.name].into()));
        }
        let answer = Receipt::of_gate(&request.name, self.quirks);
        Ok(Item::Receipt(request, Some(answer)))
    }

    fn call(&mut self, task: &Task, request: Request) -> Result<Item, Halt> {
        self.calls.insert(request.name.clone());
        let reply = match request.is_refused {
            true => Err(Halt::Failed),
            false => Ok(Receipt::of_call(&request.name, self.quirks)),
        };
        let receipt = recover(task, reply, Receipt::of_fallback())?;
        Ok(Item::Receipt(request, receipt))
    }
}

fn recover<T>(task: &Task, result: Result<T, Halt>, fallback: T) -> Result<Option<T>, Halt> {
    match (result, task.on_failure) {
        (Err(Halt::Failed), OnFailure::Fallback) => Ok(Some(fallback)),
        (Err(Halt::Failed), OnFailure::KeepGoing) => Ok(None),
        (result, _) => result.map(Some),
    }
}
