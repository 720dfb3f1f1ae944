//! Turns a name in `[b, c]` into a branch: `branch(name).joins()`.

use std::marker::PhantomData;

use super::data::mistake;
use super::graph::{State, Wired};
use crate::flow::{Branch, FanOut};
use crate::node::step::Phases;

#[diagnostic::on_unimplemented(
    message = "this cannot be a branch: only a `#[node]` type can work without `&mut State`",
    label = "a flow, a function or a `BoxNode` needs `&mut State` throughout",
    note = "give it a state of its own: write a `#[node]` with `prep`, `fn flow() -> impl Node<Own>` and `post`"
)]
pub trait Splits<Known> {
    fn classify(self) -> Known;
}

/// A node with phases, whose `post` takes a `C`.
pub struct Split<N, S, A, C, Data = ()>(N, PhantomData<fn(S, A, C, Data)>);

#[diagnostic::do_not_recommend]
impl<N: Phases<S, A, C, Data>, S, A, C, Data> Splits<Split<N, S, A, C, Data>> for N {
    fn classify(self) -> Split<N, S, A, C, Data> {
        Split(self, PhantomData)
    }
}

/// Keeps the impl above from being the only one, which would infer `Known` even when it fails.
#[diagnostic::do_not_recommend]
impl<N: Nothing> Splits<()> for N {
    fn classify(self) {}
}

pub trait Nothing {}

pub fn branch<N: Splits<Known>, Known>(node: N) -> Known {
    node.classify()
}

#[diagnostic::on_unimplemented(
    message = "a branch cannot pick an edge, but this one returns `{A}`",
    label = "its `post` must return `()`",
    note = "let it write its verdict to the state, and route in a node after the fan-out"
)]
pub trait Joins<A, T, Known> {
    fn known(value: T) -> Known;
}

#[diagnostic::do_not_recommend]
impl<Any, T> Joins<(), T, (T,)> for Any {
    fn known(value: T) -> (T,) {
        (value,)
    }
}

impl<N, S, A, C> Split<N, S, A, C> {
    pub fn joins<Known>(self, name: &'static str) -> Known
    where
        (): Joins<A, Wired<Branch<N, C>, S, ()>, Known>,
    {
        <()>::known(Wired::new(Branch {
            name,
            node: self.0,
            output: PhantomData,
        }))
    }
}

mistake!(
    GivenToBranch,
    message = "this node takes `{T}`, but a branch is given no data",
    label = "only an edge can bring `{T}`",
    note = "let a node before the fan-out take `{T}` and write it to the state"
);

impl<N, S, A, C, T> Split<N, S, A, C, (T,)> {
    pub fn joins<Unknown>(self, _: &'static str) -> Unknown
    where
        (): GivenToBranch<T>,
    {
        unreachable!("no call of this compiles")
    }
}

impl<S: Sync> State<S> {
    pub fn fan_out<B>(&self, branches: B) -> Wired<FanOut<B>, S, ()> {
        Wired::new(FanOut(branches))
    }
}

#[diagnostic::on_unimplemented(
    message = "the branches share the state, so `{Self}` must be `Sync`",
    label = "these work over `&{Self}` at the same time"
)]
pub trait SharedByBranches {}

#[diagnostic::do_not_recommend]
impl<S: Sync> SharedByBranches for S {}

/// Takes the place of the `fan_out` above where that does not apply.
pub trait FaultyState<S> {
    fn fan_out<Unknown>(&self, _: impl Sized) -> Unknown
    where
        S: SharedByBranches,
    {
        unreachable!("no call of this compiles")
    }
}

impl<S> FaultyState<S> for State<S> {}
