//! The one trait: everything that can run is a node.
//!
//! Its public methods are shortcuts to later layers, so this is the one file that imports from them.

use std::future::Future;
use std::sync::Arc;

use pocketflow_json::Saver;

use super::boxed::BoxNode;
use super::outline::{Outline, Outliner};
use crate::base::Halt;
use crate::run::Run;
use crate::runtime::{Scope, boundary};

/// A node over state `S` that ends with action `A`.
///
/// `#[node]` and `flow!` make nodes, and `&N`, `Box<N>` and
/// `Arc<N>` are nodes when `N` is. Name this trait as a bound, as in `-> impl Node<Essay>`; do not
/// implement it by hand, since its hidden items may change.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a node over `{S}` with action `{A}`",
    label = "expected a `#[node]` type or a flow, with this state and action",
    note = "`impl Node<State>` has the action `()`; write `impl Node<State, Action>` for another",
    note = "a plain function is a node inside `flow!`: write `flow! {{ function }}`"
)]
pub trait Node<S, A = ()>: Send + Sync {
    /// Prepares a run over `state`. Await it, or call [`blocking`](Run::blocking).
    ///
    /// However the run ends, `state` holds the work of every step that finished.
    fn run<'a>(&'a self, state: &'a mut S) -> Run<'a, Self, S, A>
    where
        Self: Sized,
        S: Send,
    {
        Run::new(self, state)
    }

    /// Erases this node's type, to keep it in a field or a map, or to recurse.
    fn boxed(self) -> BoxNode<S, A>
    where
        Self: Sized + 'static,
    {
        BoxNode::new(self)
    }

    /// The graph as a [Mermaid](https://mermaid.js.org) flowchart. No step is run.
    fn mermaid(&self) -> String {
        let outline = outline_of(self.__name(), self, &mut Outliner::default());
        crate::flow::mermaid::draw(self.__name(), &outline)
    }

    /// Whether this is one step that never waits, which `__run_sync` can then run.
    #[doc(hidden)]
    const __SYNC: bool = false;

    #[doc(hidden)]
    fn __run_sync(&self, _: &mut S, _: &Scope<'_>) -> Result<A, Halt> {
        unreachable!("only a sync node is run at once")
    }

    /// Whether this is one step, which its caller must begin at the `boundary`. A flow is not.
    #[doc(hidden)]
    #[inline]
    fn __is_step(&self) -> bool {
        true
    }

    /// The name in paths when this node is run outside a flow. A flow has none.
    #[doc(hidden)]
    fn __name(&self) -> &'static str;

    /// Runs the node to its action. `saver` encodes the state, if this run saves its steps.
    #[doc(hidden)]
    fn __run(
        &self,
        state: &mut S,
        scope: &Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<A, Halt>> + Send;

    #[doc(hidden)]
    fn __outline(&self, outliner: &mut Outliner) -> Outline;
}

/// Runs a node that is not a member of a flow, and so has no flow to begin its step.
#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold its arguments twice"
)]
pub(crate) fn run_outside_flow<N: Node<S, A> + ?Sized, S: Send, A>(
    node: &N,
    state: &mut S,
    scope: Scope<'_>,
    saver: Saver<S>,
) -> impl Future<Output = Result<A, Halt>> + Send {
    async move {
        if node.__is_step() && boundary::must_begin(&scope) {
            boundary::begin_step(state, &scope, saver, &[], None).await?;
        }
        node.__run(state, &scope, saver).await
    }
}

/// The outline of `node`, where it goes by `name`.
pub fn outline_of<S, A>(
    name: &'static str,
    node: &(impl Node<S, A> + ?Sized),
    outliner: &mut Outliner,
) -> Outline {
    node.__outline(outliner.at(name))
}

macro_rules! forward_node {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<N: Node<S, A>, S, A> Node<S, A> for $pointer {
            const __SYNC: bool = N::__SYNC;

            #[inline]
            fn __run_sync(&self, state: &mut S, scope: &Scope<'_>) -> Result<A, Halt> {
                N::__run_sync(self, state, scope)
            }

            #[inline]
            fn __is_step(&self) -> bool {
                N::__is_step(self)
            }

            fn __name(&self) -> &'static str {
                N::__name(self)
            }

            #[inline]
            fn __run(
                &self,
                state: &mut S,
                scope: &Scope<'_>, saver: Saver<S>
            ) -> impl Future<Output = Result<A, Halt>> + Send {
                N::__run(self, state, scope, saver)
            }

            fn __outline(&self, outliner: &mut Outliner) -> Outline {
                N::__outline(self, outliner)
            }
        }
    )*};
}

forward_node!(&N, Box<N>, Arc<N>);
