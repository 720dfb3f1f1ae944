//! Flows: run a node, let its action pick the next, repeat.
//!
//! `flow!` numbers the nodes and lays them out as a balanced tree of [`Pair`]s. Finding a node by
//! its number compiles to a `match`, and types stay shallow however large the flow is.

use std::future::Future;
use std::marker::PhantomData;

use futures_util::FutureExt;
use futures_util::future::Either;

use crate::action::Action;
use crate::error::Error;
use crate::node::Node;
use crate::outline::{Member, Outline, Outliner, Site};
use crate::scope::Scope;

/// Where an edge leads.
pub enum Next<X> {
    Node(usize),
    End(X),
}

/// Some of the nodes of a flow over `S` that ends with an `X`.
pub trait Vertices<S, X>: Send + Sync {
    const LEN: usize;

    /// Runs the node numbered `index`, and follows its edge.
    fn visit(
        &self,
        index: usize,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<Next<X>, Error>> + Send;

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

    #[inline]
    fn visit(
        &self,
        _: usize,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<Next<X>, Error>> + Send {
        self.node
            .__run(state, scope)
            .map(|action| action.map(&self.route))
    }

    fn outline(&self, sites: &'static [Site], outliner: &mut Outliner, members: &mut Vec<Member>) {
        let site = &sites[members.len()];
        members.push(Member {
            site,
            labels: A::LABELS,
            outline: self.node.__outline(outliner),
        });
    }
}

pub struct Pair<L, R>(pub L, pub R);

impl<L: Vertices<S, X>, R: Vertices<S, X>, S, X> Vertices<S, X> for Pair<L, R> {
    const LEN: usize = L::LEN + R::LEN;

    #[inline]
    fn visit(
        &self,
        index: usize,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<Next<X>, Error>> + Send {
        if index < L::LEN {
            Either::Left(self.0.visit(index, state, scope))
        } else {
            Either::Right(self.1.visit(index - L::LEN, state, scope))
        }
    }

    fn outline(&self, sites: &'static [Site], outliner: &mut Outliner, members: &mut Vec<Member>) {
        self.0.outline(sites, outliner, members);
        self.1.outline(sites, outliner, members);
    }
}

pub(crate) struct Flow<V> {
    pub(crate) sites: &'static [Site],
    pub(crate) vertices: V,
}

#[diagnostic::do_not_recommend]
impl<V: Vertices<S, X>, S: Send, X> Node<S, X> for Flow<V> {
    fn __name(&self) -> &'static str {
        ""
    }

    async fn __run(&self, state: &mut S, scope: &Scope<'_>) -> Result<X, Error> {
        let mut index = 0;
        let mut scope = scope.child(self.sites[index].name);
        loop {
            match self.vertices.visit(index, state, &scope).await? {
                Next::Node(next) => index = next,
                Next::End(action) => return Ok(action),
            }
            scope.advance(self.sites[index].name);
        }
    }

    fn __outline(&self, outliner: &mut Outliner) -> Outline {
        let mut members = Vec::with_capacity(V::LEN);
        self.vertices.outline(self.sites, outliner, &mut members);
        Outline::Flow(members)
    }
}
