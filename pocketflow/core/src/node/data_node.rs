//! Nodes that take data from the edge that leads to them.
//!
//! They are no `Node`s, since they cannot run alone. Only `flow!` can give them what they take.

use std::future::Future;
use std::marker::PhantomData;
use std::sync::Arc;

use futures_util::future::lazy;

use super::function::{Later, MaybeContext, Now, action, opaque, outline};
use super::outline::{Outline, Outliner};
use super::returns::{IntoCause, PostResult};
use crate::base::Halt;
use crate::runtime::boundary::end_step;
use crate::runtime::{NodeContext, Scope, trace};

/// A node over state `S` that takes a `T`, and ends with action `A`. It is always one step.
pub trait DataNode<S, A, T>: Send + Sync {
    fn run_with(
        &self,
        state: &mut S,
        data: T,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<A, Halt>> + Send;

    fn __outline(&self, outliner: &mut Outliner) -> Outline;
}

macro_rules! forward_data_node {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<N: DataNode<S, A, T>, S, A, T> DataNode<S, A, T> for $pointer {
            fn run_with(&self, state: &mut S, data: T, scope: &Scope<'_>)
            -> impl Future<Output = Result<A, Halt>> + Send {
                N::run_with(self, state, data, scope)
            }

            fn __outline(&self, outliner: &mut Outliner) -> Outline {
                N::__outline(self, outliner)
            }
        }
    )*};
}

forward_data_node!(&N, Box<N>, Arc<N>);

/// A function of the state, a `T` and perhaps a context. Its output may borrow from them.
pub trait CallWith<State, T, Context> {
    type Output;

    fn call(&self, state: State, data: T, context: Context) -> Self::Output;
}

impl<F: Fn(State, T) -> R, State, T, R> CallWith<State, T, &()> for F {
    type Output = R;

    fn call(&self, state: State, data: T, (): &()) -> R {
        self(state, data)
    }
}

impl<'c, F, State, T, R> CallWith<State, T, &'c NodeContext> for F
where
    F: Fn(State, T, &'c NodeContext) -> R,
{
    type Output = R;

    fn call(&self, state: State, data: T, context: &'c NodeContext) -> R {
        self(state, data, context)
    }
}

/// Its parameters are those of `Function`.
pub struct DataFunction<F, Context, When, How>(F, PhantomData<fn(Context, When, How)>);

impl<F, Context, When, How> DataFunction<F, Context, When, How> {
    pub(crate) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

impl<F, S, T, Context, R, How> DataNode<S, R::Action, T> for DataFunction<F, Context, Now<R>, How>
where
    F: for<'a> CallWith<&'a mut S, T, &'a Context, Output = R> + Send + Sync,
    S: Send,
    T: Send,
    Context: MaybeContext,
    R: PostResult,
    How: IntoCause<R::Error>,
{
    fn run_with(
        &self,
        state: &mut S,
        data: T,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<R::Action, Halt>> + Send {
        let step = lazy(move |_| {
            let context = Context::new(scope);
            let returned = self.0.call(state, data, &context);
            end_step(scope, context.end(action::<R, How>(returned, scope)))
        });
        trace::node(scope, step)
    }

    fn __outline(&self, _: &mut Outliner) -> Outline {
        outline::<Context>()
    }
}

impl<F, S, T, Context, R, How> DataNode<S, R::Action, T> for DataFunction<F, Context, Later<R>, How>
where
    F: for<'a> CallWith<&'a mut S, T, &'a Context, Output: Future<Output = R> + Send> + Send + Sync,
    S: Send,
    T: Send,
    Context: MaybeContext,
    R: PostResult,
    How: IntoCause<R::Error>,
{
    fn run_with(
        &self,
        state: &mut S,
        data: T,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<R::Action, Halt>> + Send {
        trace::node(scope, async move {
            let context = Context::new(scope);
            let returned = opaque(self.0.call(state, data, &context)).await;
            end_step(scope, context.end(action::<R, How>(returned, scope)))
        })
    }

    fn __outline(&self, _: &mut Outliner) -> Outline {
        outline::<Context>()
    }
}
