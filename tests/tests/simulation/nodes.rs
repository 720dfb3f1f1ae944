//! A node for each kind of task. Options are fixed at compile time, so each mix needs its own type.

use pocketflow::{BoxNode, Error, ErrorKind, Retry, prelude::*};
use tokio::sync::oneshot;

use crate::plan::{OnFailure, Quirks, Task, Work};
use crate::service::{Caller, Reply, Trouble, World};
use crate::state::{ERROR_MARK, Parcel, Receipt, Request, State};

/// What a node knows of the flow around it.
#[derive(Clone)]
pub struct Setting {
    pub world: World,
    pub quirks: Quirks,
    /// Whether no sub-flow around it is `repeatable`.
    pub is_saved: bool,
    pub is_branch: bool,
    /// Whether a sub-flow around it has a `fallback` or `keep_going`, or an `Err` edge would take its failure.
    pub recovers: bool,
}

/// What each type of node holds.
#[derive(Clone)]
pub struct Parts {
    pub task: Task,
    pub setting: Setting,
    pub sub_flow: Option<BoxNode<State>>,
}

impl Setting {
    pub fn inside(&self, task: &Task) -> Self {
        Self {
            is_saved: self.is_saved && task.is_saved,
            is_branch: false,
            recovers: self.recovers || task.on_failure != OnFailure::Stop,
            ..self.clone()
        }
    }

    pub fn of_branch(&self) -> Self {
        Self {
            is_branch: true,
            ..self.clone()
        }
    }
}

/// What `prep` gives: a request, or the state of a sub-flow.
trait Input: Sized {
    type Output;

    fn all(state: &State, parts: &Parts) -> Vec<Self>;
    fn post(self, state: &mut State, output: Option<Self::Output>);
}

impl Input for Request {
    type Output = Receipt;

    fn all(state: &State, parts: &Parts) -> Vec<Self> {
        state.requests(&parts.task, parts.setting.quirks)
    }

    fn post(self, state: &mut State, receipt: Option<Receipt>) {
        state.take_receipt(self, receipt);
    }
}

impl Input for State {
    type Output = ();

    fn all(state: &State, parts: &Parts) -> Vec<Self> {
        state.sub_states(&parts.task, parts.setting.quirks)
    }

    fn post(self, state: &mut State, action: Option<()>) {
        state.take_sub_state(self, action);
    }
}

impl Parts {
    fn prep<In: Input>(&self, state: &State) -> Vec<In> {
        let (quirks, mut service) = (self.setting.quirks, self.setting.world.service());
        let mut state = state.clone();
        if quirks.stamped_inputs && self.has_fixed_inputs() {
            state.stamp = service.new_stamp();
        }
        let mut items = In::all(&state, self);
        // Until something outside has heard of the step, a crash may lose its first inputs.
        if quirks.replaced_inputs
            && self.has_fixed_inputs()
            && service.audit.has_heard_of(&state.step(&self.task))
        {
            let others = In::all(&state.marked("+other"), self);
            if self.task.batch.is_some() {
                items.extend(others);
                items.retain(|_| service.random.one_in(2));
            } else {
                items = others;
            }
        }
        if quirks.shuffled_items {
            service.random.shuffle(&mut items);
        }
        items
    }

    /// Whether a resume goes on with the inputs that the step began with, whatever `prep` then gives.
    fn has_fixed_inputs(&self) -> bool {
        self.setting.is_saved
            && match self.task.work {
                Work::Gate => false,
                _ if self.task.batch.is_some() => true,
                Work::Call { .. } => self.task.is_saved && !self.setting.is_branch,
                Work::SubFlow(_) => self.task.is_saved,
            }
    }

    fn concurrency(&self) -> usize {
        self.task.batch.unwrap().concurrency
    }

    fn call(&self, request: &Request, cx: &NodeContext) -> oneshot::Receiver<Reply> {
        let inside = self.setting.inside(&self.task);
        // A reply to a thread has not reached the run until that thread has woken up.
        let is_blocking = matches!(self.task.work, Work::Call { blocking: true, .. });
        let caller = Caller {
            recovers: inside.recovers,
            saves_replies: inside.is_saved && !is_blocking,
        };
        self.setting.world.service().call(request, caller, cx)
    }

    /// It emits the work that is saved once observers hear that this step has finished.
    fn post<In: Input>(
        &self,
        state: &mut State,
        items: impl IntoIterator<Item = (In, Option<In::Output>)>,
        cx: &NodeContext,
    ) {
        for (input, output) in items {
            input.post(state, output);
        }
        state.end_turn();
        if self.setting.is_saved {
            cx.emit(state.finished_work());
        }
    }
}

fn retry(trouble: &Trouble) -> Retry {
    match trouble {
        Trouble::LostReply => Retry::After(std::time::Duration::ZERO),
        Trouble::Outage | Trouble::Refused => Retry::Never,
    }
}

/// Defines the node `$name`. Each rule turns one word into the options and functions that it needs.
macro_rules! define {
    ($name:ident: call $($rest:ident)*) => {
        define!(@ $name, Request, Receipt, Some, [attempts = 2, retry = retry,] {
            async fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Receipt, Trouble> {
                self.0.call(request, cx).await.unwrap_or(Err(Trouble::Outage))
            }
        } $($rest)*);
    };
    ($name:ident: blocking_call $($rest:ident)*) => {
        define!(@ $name, Request, Receipt, Some, [blocking, attempts = 2, retry = retry,] {
            fn exec(&self, request: &Request, cx: &NodeContext) -> Result<Receipt, Trouble> {
                self.0.call(request, cx).blocking_recv().unwrap_or(Err(Trouble::Outage))
            }
        } $($rest)*);
    };
    ($name:ident: sub_flow $($rest:ident)*) => {
        define!(@ $name, State, (), Some, [] {
            fn flow(&self) -> BoxNode<State> {
                self.0.sub_flow.clone().unwrap()
            }
        } $($rest)*);
    };
    (@ $name:ident, $in:ident, $out:ty, $kept:expr, [$($option:tt)*] $work:tt checkpoint $($rest:ident)*) => {
        define!(@ $name, $in, $out, $kept, [$($option)* checkpoint,] $work $($rest)*);
    };
    (@ $name:ident, $in:ident, $out:ty, $kept:expr, [$($option:tt)*] $work:tt repeatable $($rest:ident)*) => {
        define!(@ $name, $in, $out, $kept, [$($option)* repeatable,] $work $($rest)*);
    };
    (@ $name:ident, $in:ident, $out:ty, $kept:expr, [$($option:tt)*] $work:tt keep_going $($rest:ident)*) => {
        define!(@ $name, $in, Result<$out, Error>, Result::ok, [$($option)* keep_going,] $work $($rest)*);
    };
    (@ $name:ident, Request, $out:ty, $kept:expr, $options:tt { $($work:tt)* } fallback $($rest:ident)*) => {
        define!(@ $name, Request, $out, $kept, $options {
            $($work)*
            fn fallback(_: &Request, _: Error) -> Receipt {
                Receipt::of_fallback()
            }
        } $($rest)*);
    };
    (@ $name:ident, State, $out:ty, $kept:expr, $options:tt { $($work:tt)* } fallback $($rest:ident)*) => {
        define!(@ $name, State, $out, $kept, $options {
            $($work)*
            fn fallback(_: &State, _: Error) {}
        } $($rest)*);
    };
    (@ $name:ident, $in:ident, $out:ty, $kept:expr, [$($option:tt)*] { $($work:tt)* } single $(taking $data:ident)?) => {
        #[derive(Clone)]
        pub struct $name(pub Parts);

        #[node($($option)*)]
        impl $name {
            fn prep(&self, state: &State $(, data: $data)?) -> $in {
                $(let state = &state.marked(&$data::mark(&data));)?
                self.0.prep(state).remove(0)
            }

            $($work)*

            fn post(&self, state: &mut State, input: $in, output: $out, cx: &NodeContext) {
                self.0.post(state, [(input, $kept(output))], cx);
            }
        }
    };
    (@ $name:ident, $in:ident, $out:ty, $kept:expr, [$($option:tt)*] { $($work:tt)* } batch $(taking $data:ident)?) => {
        #[derive(Clone)]
        pub struct $name(pub Parts);

        #[node($($option)* batch, concurrency = self.0.concurrency())]
        impl $name {
            fn prep(&self, state: &State $(, data: $data)?) -> Vec<$in> {
                $(let state = &state.marked(&$data::mark(&data));)?
                self.0.prep(state)
            }

            $($work)*

            fn post(&self, state: &mut State, inputs: Vec<$in>, outputs: Vec<$out>, cx: &NodeContext) {
                self.0.post(state, inputs.into_iter().zip(outputs.into_iter().map($kept)), cx);
            }
        }
    };
}

macro_rules! define_gate {
    ($name:ident $(taking $data:ident)?) => {
        pub struct $name(pub Parts);

        #[node(ask)]
        impl $name {
            fn prep(&self, state: &State $(, data: $data)?) -> Request {
                $(let state = &state.marked(&$data::mark(&data));)?
                self.0.prep(state).remove(0)
            }

            fn post(&self, state: &mut State, question: Request, answer: Receipt, cx: &NodeContext) -> Result<(), Trouble> {
                let is_good = answer.is_for(&question);
                // This comes first even for a bad answer, since the run must drop what `post` wrote.
                self.0.post(state, [(question, Some(answer))], cx);
                is_good.then_some(()).ok_or(Trouble::Refused)
            }
        }
    };
}

/// Defines a module with the few kinds of node that are used without a box. A call needs
/// `$saving` to be saved, unless it is a branch.
macro_rules! define_unboxed {
    ($module:ident [$($saving:ident)?] $($taking:ident)*) => {
        pub mod $module {
            use super::*;

            define_gate!(Gate $($taking)*);
            define!(RepeatableCalls: call repeatable batch $($taking)*);
            define!(SavedCall: call $($saving)? single $($taking)*);
            define!(SavedSubFlow: sub_flow single $($taking)*);
            define!(KeptSubFlows: sub_flow keep_going batch $($taking)*);
        }
    };
}

define_unboxed!(plain []);
define_unboxed!(of_parcel [checkpoint] taking Parcel);
define_unboxed!(of_error [checkpoint] taking Error);

/// Gives an error the `mark` that a parcel has.
trait Mark {
    fn mark(&self) -> String;
}

impl Mark for Error {
    /// Which of several calls is refused first differs from run to run, so the path is not compared.
    fn mark(&self) -> String {
        let is_whole = self.kind() == ErrorKind::Failed
            && self.attempts() == 1
            && self.path().contains("body")
            && self.to_string().ends_with("Refused");
        if is_whole {
            ERROR_MARK.into()
        } else {
            format!("+{self:?}")
        }
    }
}

#[derive(Action)]
pub enum Delivery {
    Parcel(Parcel),
    Nothing,
}

/// A sub-flow that ends with data, which its `post` sends on.
pub struct Fetch(pub Parts, pub BoxNode<State, Delivery>);

#[node]
impl Fetch {
    fn prep(&self, state: &State) -> State {
        self.0.prep(state).remove(0)
    }

    fn flow(&self) -> BoxNode<State, Delivery> {
        self.1.clone()
    }

    fn post(
        &self,
        state: &mut State,
        sub_state: State,
        delivery: Delivery,
        cx: &NodeContext,
    ) -> Delivery {
        self.0.post(state, [(sub_state, Some(()))], cx);
        delivery
    }
}

/// Gathers the words for `define!` from the task, one question at a time.
macro_rules! choose {
    ($parts:ident, $work:ident) => {
        match $parts.task.on_failure {
            OnFailure::Stop => choose!(@batch $parts, $work),
            OnFailure::Fallback => choose!(@batch $parts, $work fallback),
            OnFailure::KeepGoing => choose!(@batch $parts, $work keep_going),
        }
    };
    (@batch $parts:ident, $($word:ident)*) => {
        match ($parts.task.batch.is_some(), $parts.task.is_saved) {
            (true, true) => choose!(@define $parts, $($word)* batch),
            (true, false) => choose!(@define $parts, $($word)* repeatable batch),
            (false, _) => choose!(@single $parts, $($word)*),
        }
    };
    (@single $parts:ident, sub_flow $($word:ident)*) => {
        match $parts.task.is_saved {
            true => choose!(@define $parts, sub_flow $($word)* single),
            false => choose!(@define $parts, sub_flow $($word)* repeatable single),
        }
    };
    (@single $parts:ident, $($word:ident)*) => {
        match $parts.task.is_saved {
            true => choose!(@define $parts, $($word)* checkpoint single),
            false => choose!(@define $parts, $($word)* single),
        }
    };
    (@define $parts:ident, $($word:ident)*) => {{
        define!(Chosen: $($word)*);
        Chosen($parts).boxed()
    }};
}

pub fn boxed(parts: Parts) -> BoxNode<State> {
    match parts.task.work {
        Work::Gate => plain::Gate(parts).boxed(),
        Work::Call { blocking: true, .. } => choose!(parts, blocking_call),
        Work::Call { .. } => choose!(parts, call),
        Work::SubFlow(_) => choose!(parts, sub_flow),
    }
}
