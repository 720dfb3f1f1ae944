//! Checks what `batch`, `blocking` and `flow` need of a node's types.

use std::sync::Arc;

use super::branch::Nothing;
use super::graph::Both;
use crate::node::Node;
use crate::work::sub_flow::SubFlow;

#[diagnostic::on_unimplemented(
    message = "with `batch`, `prep` returns the items, but `{Self}` cannot be iterated",
    label = "expected a `Vec`, a slice or an iterator"
)]
pub trait Items<Known> {
    fn collected(self) -> Known;
}

#[diagnostic::do_not_recommend]
impl<I: IntoIterator> Items<Vec<I::Item>> for I {
    fn collected(self) -> Vec<I::Item> {
        self.into_iter().collect()
    }
}

#[diagnostic::do_not_recommend]
impl<I: Nothing> Items<()> for I {
    fn collected(self) {}
}

/// Collects the items at once, so that their iterator need not be `Send` and the total is known.
pub fn items<I: Items<Known>, Known>(items: I) -> Known {
    items.collected()
}

#[diagnostic::on_unimplemented(
    message = "`blocking` needs `{Self}` to be `Clone`",
    label = "another thread gets a copy",
    note = "a node is copied if `exec` takes `&self`; an input, if `post` takes it back and there is a `timeout`"
)]
pub trait Copied: Sized {
    fn copied(&self) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Clone> Copied for T {
    fn copied(&self) -> T {
        self.clone()
    }
}

pub fn copied<T: Copied>(value: &T) -> T {
    value.copied()
}

/// Takes an input back from the threads, or copies it if an abandoned try still holds it.
pub fn unshare_or_copy<In: Copied>(input: Arc<In>) -> In {
    Arc::try_unwrap(input).unwrap_or_else(|input| In::copied(&input))
}

#[diagnostic::on_unimplemented(
    message = "`flow` must return a flow, not `{Self}`",
    label = "expected `impl Node<State>`"
)]
pub trait IsFlow<Known> {
    fn classify(self) -> Known;
}

#[diagnostic::do_not_recommend]
impl<N: Node<S, A>, S: Send, A> IsFlow<SubFlow<N, S, A>> for N {
    fn classify(self) -> SubFlow<N, S, A> {
        SubFlow::new(self)
    }
}

#[diagnostic::do_not_recommend]
impl<N: Nothing> IsFlow<()> for N {
    fn classify(self) {}
}

pub fn sub_flow<N: IsFlow<Known>, Known>(node: N) -> Known {
    node.classify()
}

#[diagnostic::on_unimplemented(
    message = "this sub-flow is over `{S}`, but the input from `prep` is `{Self}`",
    label = "expected `impl Node<{Self}>`"
)]
pub trait IsState<S> {
    fn as_state(&mut self) -> &mut S;
}

#[diagnostic::do_not_recommend]
impl<S> IsState<S> for S {
    fn as_state(&mut self) -> &mut S {
        self
    }
}

impl<'a, N, S, A, In> Both<&SubFlow<N, S, A>, &'a mut In> {
    pub fn state(self) -> &'a mut S
    where
        In: IsState<S>,
    {
        self.1.as_state()
    }
}

#[diagnostic::on_unimplemented(
    message = "this sub-flow ends with `{Self}`, which `post` would drop",
    label = "take the action too: `fn post(state, input, action)`"
)]
pub trait NoAction {}

#[diagnostic::do_not_recommend]
impl NoAction for () {}

pub fn no_action<A: NoAction>(_: A) {}
