//! The last checks of a function in `flow!`, `.sent().node()`, which make it a node.

use std::future::Future;
use std::marker::PhantomData;

use super::graph::Wired;
use super::threads::SharedNode;
use crate::base::Halt;
use crate::node::Node;
use crate::node::data_node::{CallWith, DataFunction, DataNode};
use crate::node::function::{Call, Function, Later, Now, Timing};
use crate::node::outline::{Outline, Outliner};
use crate::node::returns::{IntoCause, PostResult};
use crate::runtime::Scope;

/// A function whose error is kept in the way that `How` says. See `cause`.
pub struct Complete<F, S, Takes, When, How>(
    pub(super) F,
    pub(super) PhantomData<fn(S, Takes, When, How)>,
);

impl<F, S: Send, Data: Send, Context, When, How> Complete<F, S, (Data, Context), When, How> {
    pub fn sent(self) -> Self {
        self
    }
}

/// Takes the place of the `sent` above if the state or the data is not `Send`. It gives no error,
/// since the flow reports its state once for all its functions, and an action reports its data.
pub trait FaultySent<S, A, Data>: Sized {
    fn sent(self) -> Wired<Unsent, S, A, Data> {
        unreachable!("no flow with this node compiles")
    }
}

impl<F, S, Data, Context, When: Timing, How> FaultySent<S, When::Action, Data>
    for Complete<F, S, (Data, Context), When, How>
{
}

/// Stands in for a function whose state or data is not `Send`.
pub enum Unsent {}

impl<S, A, T> DataNode<S, A, T> for Unsent {
    fn run_with(
        &self,
        _: &mut S,
        _: T,
        _: &Scope<'_>,
    ) -> impl Future<Output = Result<A, Halt>> + Send {
        std::future::pending()
    }

    fn __outline(&self, _: &mut Outliner) -> Outline {
        match *self {}
    }
}

/// Stands for `Fn`, if the function is sync.
#[diagnostic::on_unimplemented(
    message = "this closure changes or gives away what it captures, so it cannot be a node",
    label = "one node serves many runs at once",
    note = "keep what changes in the state, and clone what the closure gives away"
)]
pub trait Repeats<S, Takes> {}

/// Stands for `Fn`, if the function gives a future.
#[diagnostic::on_unimplemented(
    message = "an async closure that owns or changes what it captures cannot be a node",
    label = "its future must not borrow from the closure",
    note = "capture only shared references, with no `move`, or make the values fields of a `#[node]` type with an `async fn post`"
)]
pub trait RepeatsLater<S, Takes> {}

macro_rules! callable {
    ($($bound:ident),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<F: for<'a> Call<&'a mut S, &'a Context>, S, Context> $bound<S, ((), Context)> for F {}

        #[diagnostic::do_not_recommend]
        impl<F, S, T, Context> $bound<S, ((T,), Context)> for F
        where
            F: for<'a> CallWith<&'a mut S, T, &'a Context>,
        {
        }
    )*};
}

callable!(Repeats, RepeatsLater);

type WiredFunction<F, S, Context, When, How> =
    Wired<Function<F, Context, When, How>, S, <When as Timing>::Action>;

type WiredDataFunction<F, S, T, Context, When, How> =
    Wired<DataFunction<F, Context, When, How>, S, <When as Timing>::Action, (T,)>;

// The first bound of each impl follows from the second. When both fail for one reason at one place,
// the compiler reports only the first, which has the better message.

impl<F, S, Context, R: PostResult, How> Complete<F, S, ((), Context), Now<R>, How>
where
    F: Repeats<S, ((), Context)> + SharedNode,
    Function<F, Context, Now<R>, How>: Node<S, R::Action>,
{
    pub fn node(self) -> WiredFunction<F, S, Context, Now<R>, How> {
        Wired::new(Function::new(self.0))
    }
}

impl<F, S, T, Context, R: PostResult, How> Complete<F, S, ((T,), Context), Now<R>, How>
where
    F: Repeats<S, ((T,), Context)> + SharedNode,
    DataFunction<F, Context, Now<R>, How>: DataNode<S, R::Action, T>,
{
    pub fn node(self) -> WiredDataFunction<F, S, T, Context, Now<R>, How> {
        Wired::new(DataFunction::new(self.0))
    }
}

impl<F, S, Context, R: PostResult, How> Complete<F, S, ((), Context), Later<R>, How>
where
    F: RepeatsLater<S, ((), Context)> + SharedNode,
    Function<F, Context, Later<R>, How>: Node<S, R::Action>,
{
    pub fn node(self) -> WiredFunction<F, S, Context, Later<R>, How> {
        Wired::new(Function::new(self.0))
    }
}

impl<F, S, T, Context, R: PostResult, How> Complete<F, S, ((T,), Context), Later<R>, How>
where
    F: RepeatsLater<S, ((T,), Context)> + SharedNode,
    DataFunction<F, Context, Later<R>, How>: DataNode<S, R::Action, T>,
{
    pub fn node(self) -> WiredDataFunction<F, S, T, Context, Later<R>, How> {
        Wired::new(DataFunction::new(self.0))
    }
}

// Where a `node` above does not apply, one of these takes its place and names the bound that fails.

pub trait FaultyNow<F, S, Takes, How, E>: Sized {
    fn node<Unknown>(self) -> Unknown
    where
        F: Repeats<S, Takes> + SharedNode,
        How: IntoCause<E>,
    {
        unreachable!("no call of this compiles")
    }
}

impl<F, S, Takes, R: PostResult, How> FaultyNow<F, S, Takes, How, R::Error>
    for Complete<F, S, Takes, Now<R>, How>
{
}

pub trait FaultyLater<F, S, Context, How, E>: Sized {
    #[rustfmt::skip] // The error quotes these lines, and is long already.
    fn node<Unknown>(self) -> Unknown where
        F: for<'a> Call<&'a mut S, &'a Context, Output: Send> + SharedNode,
        How: IntoCause<E>,
    {
        unreachable!("no call of this compiles")
    }
}

impl<F, S, Context, R: PostResult, How> FaultyLater<F, S, Context, How, R::Error>
    for Complete<F, S, ((), Context), Later<R>, How>
{
}

pub trait FaultyLaterWith<F, S, T, Context, How, E>: Sized {
    #[rustfmt::skip] // The error quotes these lines, and is long already.
    fn node<Unknown>(self) -> Unknown where
        F: for<'a> CallWith<&'a mut S, T, &'a Context, Output: Send> + SharedNode,
        How: IntoCause<E>,
    {
        unreachable!("no call of this compiles")
    }
}

impl<F, S, T, Context, R: PostResult, How> FaultyLaterWith<F, S, T, Context, How, R::Error>
    for Complete<F, S, ((T,), Context), Later<R>, How>
{
}
