//! Sub-flows: a flow with a state of its own, in place of `exec`.

use std::marker::PhantomData;

use pocketflow_json::Saver;

use super::nesting::Nested;
use crate::base::{Action, Variants};
use crate::node::outline::{Outliner, Work};
use crate::node::{Node, outline_of, run_outside_flow};
use crate::runtime::Scope;

/// What a node's `flow` function returned.
pub struct SubFlow<N, S, A>(N, PhantomData<fn(S, A)>);

impl<N: Node<S, A>, S: Send, A> SubFlow<N, S, A> {
    pub(crate) fn new(node: N) -> Self {
        Self(node, PhantomData)
    }

    /// Boxed, so that sub-flows can nest to any depth and recurse.
    pub fn run<'a>(
        &'a self,
        state: &'a mut S,
        scope: &'a Scope<'a>,
        saver: Saver<S>,
    ) -> Nested<'a, A>
    where
        A: 'a,
    {
        let inner = scope.sub_flow(self.0.__name());
        Nested::new(
            Box::pin(run_outside_flow(&self.0, state, inner, saver)),
            scope,
        )
    }

    pub fn sees_key(&self) -> bool {
        outline_of(self.0.__name(), &self.0, &mut Outliner::default()).sees_key()
    }

    pub fn outline(&self, outliner: &mut Outliner) -> Work
    where
        A: Action,
    {
        Work::SubFlow {
            name: self.0.__name(),
            actions: Variants::of::<A>(),
            outline: Box::new(outline_of(self.0.__name(), &self.0, outliner)),
        }
    }
}
