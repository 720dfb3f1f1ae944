//! Flows: run a node, let its action pick the next, repeat.

use std::future::Future;
use std::marker::PhantomData;

use crate::action::Action;
use crate::encoding::Saver;
use crate::error::Error;
use crate::node::Node;
use crate::outline::{Member, Outline, Outliner, Site, gone};
use crate::scope::Scope;
use crate::trace;
use crate::track::Track;

/// Where an edge leads.
pub enum Next<X> {
    Node(usize),
    End(X),
}

/// Some of the nodes of a flow over `S` that ends with an `X`.
pub trait Vertices<S, X>: Send + Sync {
    const LEN: usize;
    const HAS_SYNC: bool;

    /// The action of whichever node ran.
    type Picked;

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

pub(crate) struct Flow<V> {
    pub(crate) sites: &'static [Site],
    pub(crate) vertices: V,
}

impl<V> Flow<V> {
    /// Runs sync nodes from `index` on while the fuel lasts. Outside the future, the loop's
    /// variables stay in registers, and a scope that no node uses is never built.
    #[inline]
    fn sprint<S, X>(
        &self,
        mut index: usize,
        state: &mut S,
        scope: &mut Scope<'_>,
    ) -> Result<Next<X>, Error>
    where
        V: Vertices<S, X>,
    {
        let (sites, first) = (&self.sites[..V::LEN], scope.visit());
        let (mut visit, last) = (first, first + u64::from(scope.fuel()));
        let next = loop {
            if visit == last {
                break Next::Node(index);
            }
            let here = scope.unwatched_sibling(sites[index].name, visit);
            let Some(next) = self.vertices.visit_now(index, state, &here) else {
                break Next::Node(index);
            };
            visit += 1;
            match next? {
                Next::Node(next) => index = next,
                end => break end,
            }
        };
        scope.set_fuel((last - visit) as u32);
        scope.move_to(sites[index].name, visit);
        Ok(next)
    }
}

#[diagnostic::do_not_recommend]
impl<V: Vertices<S, X>, S: Send, X> Node<S, X> for Flow<V> {
    fn __name(&self) -> &'static str {
        ""
    }

    async fn __run(&self, state: &mut S, scope: &Scope<'_>, saver: Saver<S>) -> Result<X, Error> {
        let (mut index, visit) = match scope.track().and_then(Track::next_resumed) {
            None => (0, 0),
            Some((name, visit)) => (find(self.sites, &name, scope)?, visit),
        };
        let mut scope = scope.member(self.sites[index].name, visit);
        loop {
            if V::HAS_SYNC && !trace::is_on() {
                match self.sprint(index, state, &mut scope)? {
                    Next::Node(next) => index = next,
                    Next::End(action) => return Ok(action),
                }
            }
            let picked = self.vertices.visit(index, state, &scope, saver).await?;
            match self.vertices.route(picked) {
                Next::Node(next) => index = next,
                Next::End(action) => return Ok(action),
            }
            scope.move_to(self.sites[index].name, scope.visit() + 1);
        }
    }

    fn __outline(&self, outliner: &mut Outliner) -> Outline {
        let mut members = Vec::with_capacity(V::LEN);
        self.vertices.outline(self.sites, outliner, &mut members);
        Outline::Flow(members)
    }
}

#[cold]
fn find(sites: &[Site], name: &str, scope: &Scope<'_>) -> Result<usize, Error> {
    sites
        .iter()
        .position(|site| site.was_saved_as(name))
        .ok_or_else(|| gone(scope.path(), name))
}
