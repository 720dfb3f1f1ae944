//! Phases that never wait, and the step of a node that has no others.

use std::future::{Future, Ready, ready};

use futures_util::FutureExt;

use super::step::Phases;
use crate::base::Error;
use crate::runtime::Scope;

/// Runs a sync phase now, and gives its result as a future. Nothing that it uses need be `Send`.
#[inline]
pub fn now<T>(phase: impl FnOnce() -> Result<T, Error>) -> Ready<Result<T, Error>> {
    ready(phase())
}

/// The output of a future that is known not to wait.
#[inline]
pub fn at_once<F: Future>(future: F) -> F::Output {
    future
        .now_or_never()
        .expect("`#[node]` calls a node sync only if all of its phases are")
}

/// The step of a sync node as a plain call, for the loop in `flow/sync_loop.rs`.
#[inline]
pub fn sync_step<N: Phases<S, A, Out>, S, A, Out>(
    node: &N,
    state: &mut S,
    scope: &Scope<'_>,
) -> Result<A, Error> {
    let output = at_once(node.prep_and_work(state, (), scope))?;
    at_once(node.post(state, output, scope))
}
