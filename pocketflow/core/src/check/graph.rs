//! Checks that a flow's nodes share a state, and that its ways out share an action.

use std::marker::PhantomData;

use super::threads::SentState;
use crate::base::edge_data::DataType;
use crate::base::{Action, Error};
use crate::flow::{DataMember, Flow, Member, Next, WithErrEdge, WithSignalEdges};
use crate::node::Node;
use crate::node::outline::Site;

/// A node whose state and action have been inferred on their own. `Data` is `(T,)` if it takes a `T`
/// from its edge.
pub struct Wired<N, S, A, Data = ()>(N, PhantomData<fn(S, A, Data)>);

impl<N, S, A, Data> Wired<N, S, A, Data> {
    pub(crate) fn new(node: N) -> Self {
        Self(node, PhantomData)
    }

    /// See [`State::known`].
    pub fn known(self) -> Self {
        self
    }

    pub fn into_inner(self) -> N {
        self.0
    }

    pub fn checker(&self) -> A::__Checker
    where
        A: Action,
    {
        Default::default()
    }
}

impl<N, S, A> Wired<N, S, A> {
    pub fn member<X, R: Fn(A) -> Next<X>>(
        self,
        _: Exit<X>,
        site: &'static Site,
        edges: R,
    ) -> Member<N, A, R> {
        Member {
            site,
            name: site.name,
            node: self.0,
            edges,
            action: PhantomData,
        }
    }
}

impl<N, S, A, T> Wired<N, S, A, (T,)> {
    pub fn member<X, R: Fn(A) -> Next<X>>(
        self,
        exit: Exit<X>,
        site: &'static Site,
        edges: R,
    ) -> DataMember<N, A, R, T> {
        let member = Wired::<N, S, A>::new(self.0).member(exit, site, edges);
        DataMember(member, PhantomData)
    }
}

/// The state of the nodes seen so far.
pub struct State<S>(PhantomData<fn(S)>);

pub fn any_state<S>() -> State<S> {
    State(PhantomData)
}

#[diagnostic::on_unimplemented(
    message = "this node is over `{Found}`, but the nodes before it are over `{S}`",
    label = "a node over `{Found}`",
    note = "the nodes of a flow share one state"
)]
pub trait SharesState<S, Found, Agreed> {
    fn agreed() -> Agreed;
}

#[diagnostic::do_not_recommend]
impl<Any, S> SharesState<S, S, State<S>> for Any {
    fn agreed() -> State<S> {
        any_state()
    }
}

/// Fixes two types before they are compared. As an argument, the second would be inferred from the
/// first, and the error would be a bare "mismatched types".
pub struct Both<A, B>(pub A, pub B);

impl<S, N, Found, A, Data> Both<State<S>, &Wired<N, Found, A, Data>> {
    pub fn share_state<Agreed>(self) -> Agreed
    where
        (): SharesState<S, Found, Agreed>,
    {
        <() as SharesState<S, Found, Agreed>>::agreed()
    }
}

impl<S> State<S> {
    /// A method call needs its receiver's type, so after a failed check this makes it unknown for good.
    pub fn known(self) -> Self {
        self
    }

    pub fn flow<X, T>(self, _: Exit<X>, members: T) -> impl Node<S, X>
    where
        Flow<T>: Node<S, X>,
    {
        Flow { members }
    }
}

impl<S: Send> State<S> {
    pub fn sent(self) -> Self {
        self
    }
}

/// Takes the place of the `sent` above where that does not apply.
pub trait UnsentState<S>: Sized {
    fn sent<Unknown>(self) -> Unknown
    where
        S: SentState,
    {
        unreachable!("no call of this compiles")
    }
}

impl<S> UnsentState<S> for State<S> {}

/// The action that a flow ends with.
pub struct Exit<X>(PhantomData<fn(X)>);

pub fn exit<X>() -> Exit<X> {
    Exit(PhantomData)
}

impl<X> Exit<X> {
    pub fn with_err_edge<M, E: Fn(Error) -> Next<X>>(
        self,
        member: M,
        err_edge: E,
    ) -> WithErrEdge<M, E> {
        WithErrEdge { member, err_edge }
    }

    pub fn with_signal_edges<M, E: Fn(usize) -> Next<X>, const N: usize>(
        self,
        member: M,
        data: [Option<DataType>; N],
        edges: E,
    ) -> WithSignalEdges<M, E, N> {
        WithSignalEdges {
            member,
            data,
            edges,
        }
    }
}

impl<X> Clone for Exit<X> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<X> Copy for Exit<X> {}

#[diagnostic::on_unimplemented(
    message = "the flow ends here with `{Found}`, but elsewhere with `{X}`",
    label = "ends the flow with `{Found}`",
    note = "every `return` and every node without edges must give the same action",
    note = "`node - _ >> return` drops a node's action, and `return Action::Variant` gives one"
)]
pub trait SharesExit<X, Found> {
    fn same(action: Found) -> X;
}

#[diagnostic::do_not_recommend]
impl<Any, X> SharesExit<X, X> for Any {
    #[inline]
    fn same(action: X) -> X {
        action
    }
}

impl<X, Found> Both<Exit<X>, Found> {
    #[inline]
    pub fn share_exit(self) -> Next<X>
    where
        (): SharesExit<X, Found>,
    {
        Next::End(<()>::same(self.1))
    }
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an action",
    label = "a flow returns `()`, or a variant of an enum with `#[derive(Action)]`"
)]
pub trait Returnable<Known> {
    fn known(self) -> Known;
}

#[diagnostic::do_not_recommend]
impl<A: Action> Returnable<(A,)> for A {
    #[inline]
    fn known(self) -> (A,) {
        (self,)
    }
}

/// Checks the value of a `return`, and gives it back in a tuple.
#[inline]
pub fn returned<T: Returnable<Known>, Known>(value: T) -> Known {
    value.known()
}
