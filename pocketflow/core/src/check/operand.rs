//! Turns a name in `flow!` into a node: `operand(name).returns().error().sent().node()`.
//!
//! Each call checks one thing about a function, and so has an error of its own. For a value that
//! is a node already, they do nothing.
//!
//! The compiler learns only at the end whether a closure is `Fn`, too late for a failure to silence
//! later checks. So functions are told apart as `FnOnce`, and only `node` asks for `Fn`.

use std::future::Future;
use std::marker::PhantomData;

use super::cause::{Boxed, Lent};
use super::data::mistake;
use super::function::Complete;
use super::graph::Wired;
use crate::base::DynError;
use crate::node::Node;
use crate::node::data_node::DataNode;
use crate::node::function::{Later, Now};
use crate::node::returns::PostResult;
use crate::runtime::NodeContext;

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a node",
    label = "not a node",
    note = "a node is a value whose `impl` has `#[node]`, a flow, or a function that takes `&mut State`"
)]
pub trait Operand<Kind> {
    fn classify(self) -> Kind;
}

pub fn operand<T: Operand<Kind>, Kind>(value: T) -> Kind {
    value.classify()
}

#[diagnostic::do_not_recommend]
impl<N: Node<S, A>, S, A> Operand<Wired<N, S, A>> for N {
    fn classify(self) -> Wired<N, S, A> {
        Wired::new(self)
    }
}

#[diagnostic::do_not_recommend]
impl<N: DataNode<S, A, T>, S, A, T> Operand<Wired<N, S, A, (T,)>> for N {
    fn classify(self) -> Wired<N, S, A, (T,)> {
        Wired::new(self)
    }
}

impl<N, S, A, Data> Wired<N, S, A, Data> {
    pub fn returns(self) -> Self {
        self
    }

    pub fn error(self) -> Self {
        self
    }

    pub fn sent(self) -> Self {
        self
    }

    pub fn node(self) -> Self {
        self
    }
}

/// A function over `S`, and what is `Known` so far about its result. `Takes` is the pair of its
/// data, `()` or `(T,)`, and its context, `()` or `NodeContext`.
pub struct Candidate<F, S, Takes, Known>(F, PhantomData<fn(S, Takes, Known)>);

#[diagnostic::do_not_recommend]
impl<'a, F: FnOnce(&'a mut S) -> R, S: 'a, R> Operand<Candidate<F, S, ((), ()), (&'a (), R)>>
    for F
{
    fn classify(self) -> Candidate<F, S, ((), ()), (&'a (), R)> {
        Candidate(self, PhantomData)
    }
}

#[diagnostic::do_not_recommend]
impl<'a, F, S: 'a, T, R> Operand<Candidate<F, S, ((T,), NodeContext), (&'a (), R)>> for F
where
    F: FnOnce(&'a mut S, T, &'a NodeContext) -> R,
{
    fn classify(self) -> Candidate<F, S, ((T,), NodeContext), (&'a (), R)> {
        Candidate(self, PhantomData)
    }
}

/// A function of the state and a `Second`, which is either the context or data.
pub struct Binary<F, S, Second, Known>(F, PhantomData<fn(S, Second, Known)>);

#[diagnostic::do_not_recommend]
impl<'a, F, S: 'a, Second, R> Operand<Binary<F, S, Second, (&'a (), R)>> for F
where
    F: FnOnce(&'a mut S, Second) -> R,
{
    fn classify(self) -> Binary<F, S, Second, (&'a (), R)> {
        Binary(self, PhantomData)
    }
}

impl<F, S, R> Binary<F, S, &NodeContext, (&(), R)> {
    pub fn returns<Next>(self) -> Next
    where
        R: Returns<F, S, ((), NodeContext), Next>,
    {
        R::classify(self.0)
    }
}

/// Takes the place of the `returns` above if the second parameter is not the context.
pub trait SecondIsData<F, S, T, R>: Sized {
    fn into_function(self) -> F;

    fn returns<Next>(self) -> Next
    where
        R: Returns<F, S, ((T,), ()), Next>,
    {
        R::classify(self.into_function())
    }
}

impl<F, S, T, R> SecondIsData<F, S, T, R> for Binary<F, S, T, (&(), R)> {
    fn into_function(self) -> F {
        self.0
    }
}

/// A function of `&S` and the `Rest` of its parameters, which gets an error of its own.
pub struct ReadsOnly<S, Rest>(PhantomData<fn(S, Rest)>);

macro_rules! reads_only {
    ($($rest:ident),*) => {
        #[diagnostic::do_not_recommend]
        impl<F: FnOnce(&S, $($rest),*) -> R, S, R, $($rest),*> Operand<ReadsOnly<S, ($($rest,)*)>> for F {
            fn classify(self) -> ReadsOnly<S, ($($rest,)*)> {
                ReadsOnly(PhantomData)
            }
        }
    };
}

reads_only!();
reads_only!(Second);
reads_only!(Second, Third);

mistake!(
    TakesMut,
    message = "this function takes `&{T}`, but a node takes `&mut {T}`",
    label = "add `mut` to its first parameter"
);

impl<S, Rest> ReadsOnly<S, Rest> {
    pub fn returns<Unknown>(self) -> Unknown
    where
        (): TakesMut<S>,
    {
        unreachable!("no call of this compiles")
    }
}

#[diagnostic::on_unimplemented(
    message = "this function returns `{Self}`, which is not an action",
    label = "a node returns `()`, an enum with `#[derive(Action)]`, or a `Result` of one"
)]
pub trait Returns<F, S, Takes, Next> {
    fn classify(function: F) -> Next;
}

/// A function whose result is an action, or an error `E`.
pub struct Fallible<F, S, Takes, When, E>(Candidate<F, S, Takes, (When, E)>);

#[diagnostic::do_not_recommend]
impl<R: PostResult, F, S, Takes> Returns<F, S, Takes, Fallible<F, S, Takes, Now<R>, R::Error>>
    for R
{
    fn classify(function: F) -> Fallible<F, S, Takes, Now<R>, R::Error> {
        Fallible(Candidate(function, PhantomData))
    }
}

#[diagnostic::do_not_recommend]
impl<T, R, F, S, Takes> Returns<F, S, Takes, Fallible<F, S, Takes, Later<R>, R::Error>> for T
where
    T: Future<Output = R>,
    R: PostResult,
{
    fn classify(function: F) -> Fallible<F, S, Takes, Later<R>, R::Error> {
        Fallible(Candidate(function, PhantomData))
    }
}

impl<F, S, Takes, R> Candidate<F, S, Takes, (&(), R)> {
    pub fn returns<Next>(self) -> Next
    where
        R: Returns<F, S, Takes, Next>,
    {
        R::classify(self.0)
    }
}

impl<F, S, Takes, When, E: AsRef<DynError> + Send + Sync + 'static> Fallible<F, S, Takes, When, E> {
    pub fn error(self) -> Complete<F, S, Takes, When, Lent> {
        Complete(self.0.0, PhantomData)
    }
}

pub trait AnyFallible {
    type Complete;

    fn error(self) -> Self::Complete;
}

impl<F, S, Takes, When, E> AnyFallible for Fallible<F, S, Takes, When, E> {
    type Complete = Complete<F, S, Takes, When, Boxed>;

    fn error(self) -> Self::Complete {
        Complete(self.0.0, PhantomData)
    }
}
