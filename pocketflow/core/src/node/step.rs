//! One step: `prep` reads the state, the node works on that input, and `post` writes the state.
//!
//! `#[node]` implements [`Phases`] with the user's functions, and makes the type a `Node` by
//! calling [`step`]. The work is most often `exec`, whose tries and `fallback` are in `tries.rs`.
//!
//! A `Scope` says where in its run the step is. A `Halt` is an error, or in a stored run, a pause.

use std::future::Future;

use super::branch::{MaybeBranch, OutputCodec};
use super::futures::at_once;
use crate::base::{Action, Halt};
use crate::runtime::{Scope, boundary, trace};

/// The phases of a node over the state `S`. `Out` is what `post` takes, and `A` is its action.
/// `Data` is `(T,)` if `prep` takes a `T` from its edge, and otherwise `()`.
///
/// The types are parameters, not associated types, so that a public node may keep them private.
pub trait Phases<S, A, Out, Data = ()>: Sync {
    /// The half of the step that only reads the state. It calls `prep` outside its future, which
    /// thus holds no `&State` and needs no `Sync` of it. If `prep` fails, there is no future.
    fn prep_and_work<'a, B: MaybeBranch>(
        &'a self,
        state: &'a S,
        data: Data,
        scope: &'a Scope<'a>,
        branch: B,
    ) -> Result<impl Future<Output = Result<Out, Halt>> + Send, Halt>;

    /// What saves the output of a lone `exec`, should this node be a branch in a stored run.
    fn output_codec() -> Option<OutputCodec<Out>> {
        None
    }

    /// Writes the output to the state, and picks the action.
    fn post(
        &self,
        state: &mut S,
        output: Out,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<A, Halt>> + Send;
}

/// Gives the input to `work`, unless `prep` has failed. That is a closure because the input may
/// borrow from the node and the state, and may have a type with no name.
#[inline]
pub fn prep_then<In, Out, Work: Future<Output = Result<Out, Halt>>>(
    prepared: Result<In, Halt>,
    work: impl FnOnce(In) -> Work,
) -> Result<Work, Halt> {
    prepared.map(work)
}

/// The step of a node, inside its tracing span.
#[inline]
pub fn step<N: Phases<S, A, Out, Data>, S: Send, A: Action, Out: Send, Data: Send>(
    node: &N,
    state: &mut S,
    data: Data,
    scope: &Scope<'_>,
) -> impl Future<Output = Result<A, Halt>> + Send {
    trace::node(
        scope,
        run_phases(node, state, data, scope, boundary::end_step),
    )
}

/// Runs the phases in order, and hands what `post` gave to `end`.
#[inline]
#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold its arguments twice"
)]
pub(crate) fn run_phases<N: Phases<S, A, Out, Data>, S: Send, A, Out: Send, Data: Send>(
    node: &N,
    state: &mut S,
    data: Data,
    scope: &Scope<'_>,
    end: impl FnOnce(&Scope<'_>, Result<A, Halt>) -> Result<A, Halt> + Copy + Send,
) -> impl Future<Output = Result<A, Halt>> + Send {
    #[inline(always)]
    async move {
        let work = match node.prep_and_work(state, data, scope, ()) {
            Ok(work) => work,
            Err(halt) => return Err(scope.report(halt)),
        };
        let output = work.await.map_err(|halt| scope.report(halt))?;
        // A run inside this node may have used up the steps, whatever the node made of that.
        scope.check_step_limit()?;
        let posted = node.post(state, output, scope).await;
        end(scope, posted)
    }
}

/// The step of a sync node as a plain call, for the loop in `flow/sync_loop.rs`.
#[inline]
pub fn sync_step<N: Phases<S, A, Out>, S, A, Out>(
    node: &N,
    state: &mut S,
    scope: &Scope<'_>,
) -> Result<A, Halt> {
    let output = at_once(node.prep_and_work(state, (), scope, ())?)?;
    at_once(node.post(state, output, scope))
}

macro_rules! forward_phases {
    ($($pointer:ty),*) => {$(
        impl<N: Phases<S, A, Out, Data> + Send, S, A, Out, Data> Phases<S, A, Out, Data> for $pointer {
            fn prep_and_work<'a, B: MaybeBranch>(&'a self, state: &'a S, data: Data, scope: &'a Scope<'a>, branch: B)
            -> Result<impl Future<Output = Result<Out, Halt>> + Send, Halt> {
                N::prep_and_work(self, state, data, scope, branch)
            }

            fn output_codec() -> Option<OutputCodec<Out>> {
                N::output_codec()
            }

            fn post(&self, state: &mut S, output: Out, scope: &Scope<'_>)
            -> impl Future<Output = Result<A, Halt>> + Send {
                N::post(self, state, output, scope)
            }
        }
    )*};
}

forward_phases!(&N, Box<N>, std::sync::Arc<N>);
