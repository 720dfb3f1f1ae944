//! One step: a node's run from `prep` to `post`.

use std::future::{Future, Ready, ready};

use crate::action::Action;
use crate::error::Error;
use crate::event::EventKind;
use crate::scope::Scope;
use crate::trace;

/// The two halves of a step, as `#[node]` writes them. `C` is what `post` takes from the first.
///
/// The types are parameters, not associated types, so that a public node may keep them private.
pub trait Phases<S, A, C>: Sync {
    /// `prep`, then `exec` with its retries and `fallback`.
    fn work(&self, state: &S, scope: &Scope<'_>) -> impl Future<Output = Result<C, Error>> + Send;

    fn post(
        &self,
        state: &mut S,
        carried: C,
        scope: &Scope<'_>,
    ) -> impl Future<Output = Result<A, Error>> + Send;
}

/// Runs a half that has nothing to wait for.
#[inline]
pub fn now<T>(half: impl FnOnce() -> Result<T, Error>) -> Ready<Result<T, Error>> {
    ready(half())
}

#[inline]
pub fn step<N: Phases<S, A, C>, S: Send, A: Action, C: Send>(
    node: &N,
    state: &mut S,
    scope: &Scope<'_>,
) -> impl Future<Output = Result<A, Error>> + Send {
    trace::node(scope, async move {
        if scope.should_yield() {
            tokio::task::yield_now().await;
        }
        begin(scope)?;
        let carried = node
            .work(state, scope)
            .await
            .map_err(|error| scope.report(error))?;
        let action = node
            .post(state, carried, scope)
            .await
            .map_err(|error| scope.report(error))?;
        scope.tell(|| EventKind::Finished {
            action: action.label(),
        });
        Ok(action)
    })
}

#[inline]
fn begin(scope: &Scope<'_>) -> Result<(), Error> {
    if let Some(watch) = scope.watch() {
        watch.count_step(|| scope.path())?;
        scope.tell(|| EventKind::Started);
    }
    Ok(())
}
