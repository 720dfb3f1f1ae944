//! Plain functions and closures as nodes: a `post` alone.

use std::future::Future;
use std::marker::PhantomData;

use futures_util::future::lazy;
use pocketflow_json::Saver;

use super::futures::Then;
use super::interface::Node;
use super::outline::{Outline, Outliner, Saves, Work};
use super::returns::{IntoCause, PostResult, failed};
use crate::base::{Action, Halt, Phase};
use crate::runtime::boundary::end_step;
use crate::runtime::hooks::SavingOption;
use crate::runtime::{NodeContext, Scope, context, end_call, trace};

/// Whether a function takes a context: `()` if not, [`NodeContext`] if so.
pub trait MaybeContext: Send + Sync + 'static {
    const IS_GIVEN: bool;

    fn new(scope: &Scope<'_>) -> Self;

    /// Gives the call's `result`, unless a run `within` the call has stopped this run too.
    fn end<A>(self, result: Result<A, Halt>) -> Result<A, Halt>;
}

impl MaybeContext for () {
    const IS_GIVEN: bool = false;

    #[inline]
    fn new(_: &Scope<'_>) {}

    #[inline]
    fn end<A>(self, result: Result<A, Halt>) -> Result<A, Halt> {
        result
    }
}

impl MaybeContext for NodeContext {
    const IS_GIVEN: bool = true;

    fn new(scope: &Scope<'_>) -> Self {
        context(scope, Phase::Post, 1)
    }

    fn end<A>(self, result: Result<A, Halt>) -> Result<A, Halt> {
        end_call(self, result)
    }
}

/// A function of the state and perhaps a context. Unlike `Fn`, its output may borrow from them.
pub trait Call<State, Context> {
    type Output;

    fn call(&self, state: State, context: Context) -> Self::Output;
}

impl<F: Fn(State) -> R, State, R> Call<State, &()> for F {
    type Output = R;

    #[inline]
    fn call(&self, state: State, (): &()) -> R {
        self(state)
    }
}

impl<'c, F: Fn(State, &'c NodeContext) -> R, State, R> Call<State, &'c NodeContext> for F {
    type Output = R;

    #[inline]
    fn call(&self, state: State, context: &'c NodeContext) -> R {
        self(state, context)
    }
}

/// Marks a function that returns an `R`.
pub struct Now<R>(PhantomData<R>);

/// Marks a function that returns a future of an `R`.
pub struct Later<R>(PhantomData<R>);

/// Whether a function is sync, and the action that it gives in the end.
pub trait Timing {
    const SYNC: bool;

    type Action;
}

impl<R: PostResult> Timing for Now<R> {
    const SYNC: bool = true;

    type Action = R::Action;
}

impl<R: PostResult> Timing for Later<R> {
    const SYNC: bool = false;

    type Action = R::Action;
}

/// `When` is [`Now`] or [`Later`], and `How` says how its error is kept.
pub struct Function<F, Context, When, How>(F, PhantomData<fn(Context, When, How)>);

impl<F, Context, When, How> Function<F, Context, When, How> {
    pub(crate) fn new(function: F) -> Self {
        Self(function, PhantomData)
    }
}

#[inline]
pub(super) fn action<R: PostResult, How: IntoCause<R::Error>>(
    returned: R,
    scope: &Scope<'_>,
) -> Result<R::Action, Halt> {
    returned
        .into_result()
        .map_err(|error| failed(scope, Phase::Post, How::into_cause(error)))
}

/// The step of a function, which has no `prep` and no work.
pub trait FunctionStep<S, A> {
    fn run(&self, state: &mut S, scope: &Scope<'_>)
    -> impl Future<Output = Result<A, Halt>> + Send;

    fn run_sync(&self, _: &mut S, _: &Scope<'_>) -> Result<A, Halt> {
        unreachable!("only a sync function is run at once")
    }
}

impl<F, S, Context, R, How> FunctionStep<S, R::Action> for Function<F, Context, Now<R>, How>
where
    F: for<'a> Call<&'a mut S, &'a Context, Output = R> + Sync,
    S: Send,
    Context: MaybeContext,
    R: PostResult,
    How: IntoCause<R::Error>,
{
    #[inline]
    fn run(
        &self,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<R::Action, Halt>> + Send {
        lazy(move |_| end_step(scope, self.run_sync(state, scope)))
    }

    #[inline]
    fn run_sync(&self, state: &mut S, scope: &Scope<'_>) -> Result<R::Action, Halt> {
        let context = Context::new(scope);
        let returned = self.0.call(state, &context);
        context.end(action::<R, How>(returned, scope))
    }
}

impl<F, S, R, How> FunctionStep<S, R::Action> for Function<F, (), Later<R>, How>
where
    F: for<'a> Call<&'a mut S, &'a (), Output: Future<Output = R> + Send> + Sync,
    R: PostResult,
    How: IntoCause<R::Error>,
{
    #[inline]
    fn run(
        &self,
        state: &mut S,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<R::Action, Halt>> + Send {
        Then {
            future: opaque(self.0.call(state, &())),
            then: move |returned| end_step(scope, action::<R, How>(returned, scope)),
        }
    }
}

impl<F, S, R, How> FunctionStep<S, R::Action> for Function<F, NodeContext, Later<R>, How>
where
    F: for<'a> Call<&'a mut S, &'a NodeContext, Output: Future<Output = R> + Send> + Sync,
    S: Send,
    R: PostResult,
    How: IntoCause<R::Error>,
{
    async fn run(&self, state: &mut S, scope: &Scope<'_>) -> Result<R::Action, Halt> {
        let context = <NodeContext as MaybeContext>::new(scope);
        let returned = opaque(self.0.call(state, &context)).await;
        end_step(scope, end_call(context, action::<R, How>(returned, scope)))
    }
}

/// Hides a future's type, which the compiler cannot follow across an await when it borrows.
#[inline]
pub(super) fn opaque<R>(future: impl Future<Output = R> + Send) -> impl Future<Output = R> + Send {
    future
}

impl<F: Send + Sync, S: Send, A: Action, Context: MaybeContext, When: Timing, How> Node<S, A>
    for Function<F, Context, When, How>
where
    Self: FunctionStep<S, A>,
{
    const __SYNC: bool = When::SYNC;

    #[inline]
    fn __run_sync(&self, state: &mut S, scope: &Scope<'_>) -> Result<A, Halt> {
        self.run_sync(state, scope)
    }

    fn __name(&self) -> &'static str {
        unreachable!("a function is a node only inside a flow, which names it")
    }

    #[inline]
    fn __run(
        &self,
        state: &mut S,
        scope: &Scope<'_>,
        _: Saver<S>,
    ) -> impl Future<Output = Result<A, Halt>> + Send {
        trace::node(scope, FunctionStep::run(self, state, scope))
    }

    fn __outline(&self, _: &mut Outliner) -> Outline {
        outline::<Context>()
    }
}

pub(super) fn outline<Context: MaybeContext>() -> Outline {
    Outline::Step {
        batch: false,
        saves: Saves::new(SavingOption::Default, false, Context::IS_GIVEN),
        work: Work::None,
    }
}
