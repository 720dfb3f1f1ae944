//! A node in its flow, with the edges that leave it.

use std::future::Future;
use std::marker::PhantomData;

use crate::action::Action;
use crate::encoding::Saver;
use crate::error::Error;
use crate::node::Node;
use crate::outline::{Member, Outliner, Site};
use crate::scope::Scope;

/// Where an edge leads.
pub enum Next<X> {
    Node(usize),
    End(X),
}

/// The route of a node whose one edge leads to the node numbered `TO`.
#[inline]
pub fn always<A, X, const TO: usize>(_: A) -> Next<X> {
    Next::Node(TO)
}

/// Some of the nodes of a flow over `S` that ends with an `X`.
pub trait Vertices<S, X>: Send + Sync {
    const LEN: usize;
    const HAS_SYNC: bool;

    /// The action of whichever node ran.
    type Picked;

    fn is_step(&self, index: usize) -> bool;

    /// Runs the node numbered `index`.
    fn visit(
        &self,
        index: usize,
        state: &mut S,
        scope: &Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<Self::Picked, Error>> + Send;

    fn route(&self, picked: Self::Picked) -> Next<X>;

    /// Runs the node numbered `index` and follows its edge, if it is one that never waits.
    fn visit_now(
        &self,
        index: usize,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> Option<Result<Next<X>, Error>>;

    fn outline(&self, sites: &'static [Site], outliner: &mut Outliner, members: &mut Vec<Member>);
}

/// A node, and the function from its action to its edge.
pub struct Vertex<N, A, R> {
    pub(crate) node: N,
    pub(crate) route: R,
    pub(crate) action: PhantomData<A>,
}

impl<N, A, R, S, X> Vertices<S, X> for Vertex<N, A, R>
where
    N: Node<S, A>,
    A: Action,
    R: Fn(A) -> Next<X> + Send + Sync,
{
    const LEN: usize = 1;
    const HAS_SYNC: bool = N::__SYNC;

    type Picked = A;

    #[inline]
    fn is_step(&self, _: usize) -> bool {
        self.node.__is_step()
    }

    #[inline]
    fn visit(
        &self,
        _: usize,
        state: &mut S,
        scope: &Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<A, Error>> + Send {
        self.node.__run(state, scope, saver)
    }

    #[inline]
    fn route(&self, action: A) -> Next<X> {
        (self.route)(action)
    }

    #[inline]
    fn visit_now(
        &self,
        _: usize,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> Option<Result<Next<X>, Error>> {
        N::__SYNC.then(|| self.node.__run_now(state, scope).map(&self.route))
    }

    fn outline(&self, sites: &'static [Site], outliner: &mut Outliner, members: &mut Vec<Member>) {
        let site = &sites[members.len()];
        members.push(Member {
            site,
            labels: A::LABELS,
            outline: outliner.of(site.name, &self.node),
        });
    }
}
