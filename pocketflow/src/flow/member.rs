//! A node in its flow, with the edges that leave it.
//!
//! `flow!` numbers the nodes, and writes for each a function from its action to the next number.
//! For `review - "retry" >> write; review - "accept" >> return`, that is in effect:
//!
//! ```text
//! |action| match action { Verdict::Retry => Next::Node(0), Verdict::Accept => Next::End(()) }
//! ```

use std::future::Future;
use std::marker::PhantomData;

use crate::base::encoding::Saver;
use crate::base::{Action, Error};
use crate::node::outline::{MemberOutline, Outliner, Site};
use crate::node::{Node, outline_of};
use crate::runtime::Scope;

/// Where an edge leads, in a flow that ends with the action `X`.
pub enum Next<X> {
    Node(usize),
    End(X),
}

/// The edges of a node that has only one, which leads to the node numbered `TO`.
#[inline]
pub fn always<A, X, const TO: usize>(_: A) -> Next<X> {
    Next::Node(TO)
}

/// A node, and the function from its action to its edge.
pub struct Member<N, A, Edges> {
    pub(crate) site: &'static Site,
    /// A copy of the site's name, which each step reads.
    pub(crate) name: &'static str,
    pub(crate) node: N,
    pub(crate) edges: Edges,
    pub(crate) action: PhantomData<A>,
}

/// One [`Member`], or a tree of them, in a flow over `S` that ends with an `X`. An `index` is the
/// number of a member among these.
pub trait Members<S, X>: Send + Sync {
    const LEN: usize;

    /// Whether any of them is a node that never waits.
    const HAS_SYNC: bool;

    /// The action of whichever member ran.
    type Action;

    fn site(&self, index: usize) -> &'static Site;

    /// Whether the member is one step. A nested flow is not: it begins its own steps.
    fn is_step(&self, index: usize) -> bool;

    /// Moves `scope` to the member, and runs it.
    fn run(
        &self,
        index: usize,
        state: &mut S,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<Self::Action, Error>> + Send;

    /// The edge that `action` takes.
    fn edge(&self, action: Self::Action) -> Next<X>;

    /// Runs the member and gives its edge, if it is a node that never waits.
    fn run_sync(
        &self,
        index: usize,
        state: &mut S,
        scope: &mut Scope<'_>,
    ) -> Option<Result<Next<X>, Error>>;

    /// Adds their outlines to `members`.
    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>);
}

impl<N, A, Edges, S, X> Members<S, X> for Member<N, A, Edges>
where
    N: Node<S, A>,
    A: Action,
    Edges: Fn(A) -> Next<X> + Send + Sync,
{
    const LEN: usize = 1;
    const HAS_SYNC: bool = N::__SYNC;

    type Action = A;

    #[inline]
    fn site(&self, _: usize) -> &'static Site {
        self.site
    }

    #[inline]
    fn is_step(&self, _: usize) -> bool {
        self.node.__is_step()
    }

    /// For a `#[node]` type, `__run` is `step` in `node/step.rs`.
    #[inline]
    fn run(
        &self,
        _: usize,
        state: &mut S,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<A, Error>> + Send {
        scope.place.move_to(self.name);
        self.node.__run(state, scope, saver)
    }

    #[inline]
    fn edge(&self, action: A) -> Next<X> {
        (self.edges)(action)
    }

    #[inline]
    fn run_sync(
        &self,
        _: usize,
        state: &mut S,
        scope: &mut Scope<'_>,
    ) -> Option<Result<Next<X>, Error>> {
        scope.place.move_to(self.name);
        N::__SYNC.then(|| self.node.__run_sync(state, scope).map(&self.edges))
    }

    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>) {
        members.push(MemberOutline {
            site: self.site,
            labels: A::LABELS,
            outline: outline_of(self.name, &self.node, outliner),
        });
    }
}
