//! Nodes with their type erased.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use pocketflow_json::Saver;

use super::interface::Node;
use super::outline::{Moment, Outline, Outliner};
use crate::base::Halt;
use crate::runtime::Scope;

/// Any node over `S` with action `A`, from [`Node::boxed`]. Clones share the node.
///
/// Entering it costs one allocation and one dynamic call; the steps inside it cost neither.
pub struct BoxNode<S, A = ()>(Arc<dyn Erased<S, A>>, Moment);

trait Erased<S, A>: Send + Sync {
    fn is_step(&self) -> bool;

    fn name(&self) -> &'static str;

    fn start<'a>(
        &'a self,
        state: &'a mut S,
        scope: &'a Scope<'a>,
        saver: Saver<S>,
    ) -> BoxFuture<'a, Result<A, Halt>>
    where
        A: 'a;

    fn outline(&self, outliner: &mut Outliner) -> Outline;
}

impl<N: Node<S, A>, S, A> Erased<S, A> for N {
    fn is_step(&self) -> bool {
        self.__is_step()
    }

    fn name(&self) -> &'static str {
        self.__name()
    }

    fn start<'a>(
        &'a self,
        state: &'a mut S,
        scope: &'a Scope<'a>,
        saver: Saver<S>,
    ) -> BoxFuture<'a, Result<A, Halt>>
    where
        A: 'a,
    {
        Box::pin(self.__run(state, scope, saver))
    }

    fn outline(&self, outliner: &mut Outliner) -> Outline {
        self.__outline(outliner)
    }
}

impl<S, A> BoxNode<S, A> {
    pub(crate) fn new(node: impl Node<S, A> + 'static) -> Self {
        Self(Arc::new(node), Moment::now())
    }
}

#[diagnostic::do_not_recommend]
impl<S: Send, A: 'static> Node<S, A> for BoxNode<S, A> {
    fn __is_step(&self) -> bool {
        (*self.0).is_step()
    }

    fn __name(&self) -> &'static str {
        (*self.0).name()
    }

    async fn __run(&self, state: &mut S, scope: &Scope<'_>, saver: Saver<S>) -> Result<A, Halt> {
        (*self.0).start(state, scope, saver).await
    }

    fn __outline(&self, outliner: &mut Outliner) -> Outline {
        outliner.in_box(self.1, |outliner| (*self.0).outline(outliner))
    }
}

impl<S, A> Clone for BoxNode<S, A> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0), self.1)
    }
}

impl<S, A> fmt::Debug for BoxNode<S, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxNode").finish_non_exhaustive()
    }
}
