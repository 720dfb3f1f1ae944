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

use pocketflow_json::Saver;

use crate::base::edge_data::{Carried, DataType};
use crate::base::{Action, Halt, Variants};
use crate::node::outline::{MemberOutline, Outliner, Site};
use crate::node::{Node, outline_of};
use crate::runtime::Scope;
use crate::runtime::hooks::Note;

/// Where an edge leads, in a flow that ends with the action `X`.
pub enum Next<X> {
    Node(usize),
    /// To a node, with data that it may take.
    Carrying(usize, Carried),
    End(X),
}

/// The edges of a node that has only one, which carries nothing and leads to the node numbered `TO`.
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

    /// Whether any of them takes data from its edge.
    const TAKES_DATA: bool = false;

    /// The action of whichever member ran.
    type Action: Send;

    fn site(&self, index: usize) -> &'static Site;

    /// Whether the member is one step. A nested flow is not: it begins its own steps.
    fn is_step(&self, index: usize) -> bool;

    #[inline]
    fn takes_data(&self, _index: usize) -> bool {
        Self::TAKES_DATA
    }

    /// The type that an edge from any of them carries to the flow's node numbered `to`.
    fn data_for(&self, to: usize) -> Option<DataType>;

    /// Moves `scope` to the member, and runs it. If it takes data, that is in `carried`.
    fn run(
        &self,
        index: usize,
        state: &mut S,
        carried: &mut Option<Carried>,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<Self::Action, Halt>> + Send;

    /// Tells the hooks how a nested flow has ended, since that is no step, which would.
    #[inline]
    fn note_end(&self, _: &Self::Action, _: &Scope<'_>) {}

    /// The edge that `action` takes.
    fn edge(&self, action: Self::Action) -> Next<X>;

    /// Runs the member and gives its edge, if it is a node that never waits.
    #[inline]
    fn run_sync(
        &self,
        _index: usize,
        _: &mut S,
        _: &mut Scope<'_>,
    ) -> Option<Result<Next<X>, Halt>> {
        None
    }

    /// Adds their outlines to `members`.
    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>);
}

/// A single member, whose caller can keep the use of `scope` while it runs.
pub trait OneMember<S, X>: Members<S, X> {
    /// Like `run`, for a `scope` that is at the member already.
    fn run_here(
        &self,
        state: &mut S,
        carried: &mut Option<Carried>,
        scope: &Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<Self::Action, Halt>> + Send;
}

impl<N, A, Edges, S, X> OneMember<S, X> for Member<N, A, Edges>
where
    N: Node<S, A>,
    A: Action,
    Edges: Fn(A) -> Next<X> + Send + Sync,
{
    fn run_here(
        &self,
        state: &mut S,
        _: &mut Option<Carried>,
        scope: &Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<A, Halt>> + Send {
        self.node.__run(state, scope, saver)
    }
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

    fn data_for(&self, to: usize) -> Option<DataType> {
        self.site.data_for(to, Variants::of::<A>())
    }

    /// For a `#[node]` type, `__run` is `step` in `node/step.rs`.
    #[inline]
    fn run(
        &self,
        _: usize,
        state: &mut S,
        _: &mut Option<Carried>,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<A, Halt>> + Send {
        scope.place.move_to(self.name);
        self.node.__run(state, scope, saver)
    }

    #[inline]
    fn note_end(&self, action: &A, scope: &Scope<'_>) {
        if !self.node.__is_step() {
            scope.note(Note::FlowEnded(action.label()));
        }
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
    ) -> Option<Result<Next<X>, Halt>> {
        scope.place.move_to(self.name);
        N::__SYNC.then(|| self.node.__run_sync(state, scope).map(&self.edges))
    }

    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>) {
        members.push(MemberOutline {
            site: self.site,
            actions: Variants::of::<A>(),
            takes_data: false,
            signal_edges: Vec::new(),
            outline: outline_of(self.name, &self.node, outliner),
        });
    }
}
