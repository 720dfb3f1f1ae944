//! Sub-flows: a flow with a state of its own, in place of `exec`.

use std::marker::PhantomData;

use futures_util::future::BoxFuture;

use crate::action::Action;
use crate::encoding::Saver;
use crate::error::Error;
use crate::node::Node;
use crate::outline::{Outliner, Work};
use crate::scope::Scope;
use crate::step;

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
    ) -> BoxFuture<'a, Result<A, Error>>
    where
        A: 'a,
    {
        let node = &self.0;
        Box::pin(
            async move { step::alone(node, state, &scope.sub_flow(node.__name()), saver).await },
        )
    }

    pub fn outline(&self, outliner: &mut Outliner) -> Work
    where
        A: Action,
    {
        Work::SubFlow {
            name: self.0.__name(),
            labels: A::LABELS,
            outline: Box::new(outliner.of(self.0.__name(), &self.0)),
        }
    }
}
