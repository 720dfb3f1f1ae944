//! Edges that carry data, and the members that take it.

use std::future::Future;
use std::marker::PhantomData;

use pocketflow_json::Saver;

use super::member::{Member, Members, Next, OneMember};
use crate::base::edge_data::{Carried, DataType};
use crate::base::{Action, Halt, Variants};
use crate::node::data_node::DataNode;
use crate::node::outline::{MemberOutline, Outliner, Site};
use crate::runtime::Scope;

/// A labelled edge to the node numbered `to`, which carries whatever `action` holds.
#[inline]
pub fn lead<A: Action, X>(action: A, to: usize) -> Next<X> {
    match A::__data_type(action.label()).zip(action.__into_data()) {
        Some((data_type, data)) => Next::Carrying(to, Carried::new(data, data_type)),
        None => Next::Node(to),
    }
}

/// The edges of a node that has only one, which has labels and leads to the node numbered `TO`.
#[inline]
pub fn carrying<A: Action, X, const TO: usize>(action: A) -> Next<X> {
    lead(action, TO)
}

/// A member whose node takes a `T`.
pub struct DataMember<N, A, Edges, T>(
    pub(crate) Member<N, A, Edges>,
    pub(crate) PhantomData<fn(T)>,
);

impl<N, A, Edges, T, S, X> OneMember<S, X> for DataMember<N, A, Edges, T>
where
    N: DataNode<S, A, T>,
    A: Action,
    Edges: Fn(A) -> Next<X> + Send + Sync,
    T: 'static,
{
    fn run_here(
        &self,
        state: &mut S,
        carried: &mut Option<Carried>,
        scope: &Scope<'_>,
        _: Saver<S>,
    ) -> impl Future<Output = Result<A, Halt>> + Send {
        let carried = carried.take().expect("every edge into this node has data");
        self.0.node.run_with(state, carried.into_inner(), scope)
    }
}

impl<N, A, Edges, T, S, X> Members<S, X> for DataMember<N, A, Edges, T>
where
    N: DataNode<S, A, T>,
    A: Action,
    Edges: Fn(A) -> Next<X> + Send + Sync,
    T: 'static,
{
    const LEN: usize = 1;
    const HAS_SYNC: bool = false;
    const TAKES_DATA: bool = true;

    type Action = A;

    fn site(&self, _: usize) -> &'static Site {
        self.0.site
    }

    fn is_step(&self, _: usize) -> bool {
        true
    }

    fn data_for(&self, to: usize) -> Option<DataType> {
        self.0.site.data_for(to, Variants::of::<A>())
    }

    fn run(
        &self,
        _: usize,
        state: &mut S,
        carried: &mut Option<Carried>,
        scope: &mut Scope<'_>,
        saver: Saver<S>,
    ) -> impl Future<Output = Result<A, Halt>> + Send {
        scope.place.move_to(self.0.name);
        self.run_here(state, carried, scope, saver)
    }

    fn edge(&self, action: A) -> Next<X> {
        (self.0.edges)(action)
    }

    fn outline(&self, outliner: &mut Outliner, members: &mut Vec<MemberOutline>) {
        members.push(MemberOutline {
            site: self.0.site,
            actions: Variants::of::<A>(),
            takes_data: true,
            signal_edges: Vec::new(),
            outline: self.0.node.__outline(outliner.at(self.0.name)),
        });
    }
}
