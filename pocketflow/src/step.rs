//! One step: a node's run from `prep` to `post`.

use std::future::{Future, Ready, ready};

use futures_util::FutureExt;
use futures_util::future::Either;

use crate::action::Action;
use crate::encoding::Saver;
use crate::error::Error;
use crate::event::EventKind;
use crate::journal::Stage;
use crate::node::Node;
use crate::outline::gone;
use crate::scope::Scope;
use crate::trace;
use crate::track::Track;

/// The two halves of a step, as `#[node]` writes them. `C` is what `post` takes from the first.
///
/// The types are parameters, not associated types, so that a public node may keep them private.
pub trait Phases<S, A, C>: Sync {
    /// `prep`, then `exec` with its retries and `fallback`. With one lifetime, the input may borrow
    /// from both the node and the state.
    fn work<'a>(
        &'a self,
        state: &'a S,
        scope: &'a Scope<'a>,
    ) -> impl Future<Output = Result<C, Error>> + Send;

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

/// A step, once whatever runs it has called `enter`. A flow does that in one place for all its
/// nodes, which keeps each node's future small enough to be inlined.
#[inline]
pub fn step<N: Phases<S, A, C>, S: Send, A: Action, C: Send>(
    node: &N,
    state: &mut S,
    scope: &Scope<'_>,
) -> impl Future<Output = Result<A, Error>> + Send {
    trace::node(
        scope,
        #[inline(always)]
        async move {
            let carried = node
                .work(state, scope)
                .await
                .map_err(|error| scope.report(error))?;
            scope.check_halt()?;
            conclude(scope, node.post(state, carried, scope).await)
        },
    )
}

/// Runs a node that is not a member of a flow.
#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold its arguments twice"
)]
pub(crate) fn alone<N: Node<S, A> + ?Sized, S: Send, A>(
    node: &N,
    state: &mut S,
    scope: &Scope<'_>,
    saver: Saver<S>,
) -> impl Future<Output = Result<A, Error>> + Send {
    async move {
        if node.__is_step() && !scope.spend_fuel() {
            enter(state, scope, saver, None).await?;
        }
        node.__run(state, scope, saver).await
    }
}

/// The step of a node that never waits, in a run that nothing watches.
#[inline]
pub fn step_now<N: Phases<S, A, C>, S, A, C>(
    node: &N,
    state: &mut S,
    scope: &Scope<'_>,
) -> Result<A, Error> {
    const WAITED: &str = "`#[node]` calls a node sync only if both of its halves are";
    let carried = node.work(state, scope).now_or_never().expect(WAITED)?;
    node.post(state, carried, scope)
        .now_or_never()
        .expect(WAITED)
}

/// What comes before a step when the run is watched or out of fuel: saving the previous step,
/// giving other tasks a turn, and counting this one. A fan-out gives its `branches`.
#[cold]
#[inline(never)]
pub(crate) fn enter<'a, S>(
    state: &S,
    scope: &'a Scope<'a>,
    saver: Saver<S>,
    branches: Option<&'static [&'static str]>,
) -> impl Future<Output = Result<(), Error>> + Send + use<'a, S> {
    let yields = scope.should_yield();
    let queued = match scope.track() {
        None if !yields => return Either::Left(ready(begin(scope, branches))),
        None => Ok(()),
        Some(track) => save_previous(track, state, scope, saver),
    };
    Either::Right(wait_and_begin(queued, yields, scope, branches))
}

fn save_previous<S>(
    track: &Track,
    state: &S,
    scope: &Scope<'_>,
    saver: Saver<S>,
) -> Result<(), Error> {
    if let Some((inner, _)) = track.next_resumed() {
        return Err(gone(scope.path(), &inner));
    }
    match saver.0 {
        Some(encode) if track.has_unsaved_step() => {
            track.save(Stage::Before(scope.position()), encode(state))
        }
        _ => Ok(()),
    }
}

#[expect(
    clippy::manual_async_fn,
    reason = "an `async fn` would hold its arguments twice"
)]
fn wait_and_begin<'a>(
    queued: Result<(), Error>,
    yields: bool,
    scope: &'a Scope<'a>,
    branches: Option<&'static [&'static str]>,
) -> impl Future<Output = Result<(), Error>> + Send {
    async move {
        queued?;
        if let Some(track) = scope.track() {
            track.saved(scope.watch()).await?;
        }
        if yields {
            tokio::task::yield_now().await;
        }
        begin(scope, branches)
    }
}

/// Counts and announces a step, or one for each of a fan-out's branches: all start, or none.
#[inline]
fn begin(scope: &Scope<'_>, branches: Option<&[&'static str]>) -> Result<(), Error> {
    let Some(watch) = scope.watch() else {
        return Ok(());
    };
    each_step(scope, branches, |step| watch.count_step(|| step.path()))?;
    if let Some(track) = scope.track() {
        track.begin(scope.path());
    }
    each_step(scope, branches, |step| {
        step.tell(|| EventKind::Started);
        Ok(())
    })
}

#[inline]
fn each_step(
    scope: &Scope<'_>,
    branches: Option<&[&'static str]>,
    visit: impl Fn(&Scope<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    match branches {
        None => visit(scope),
        Some(names) => names
            .iter()
            .try_for_each(|name| visit(&scope.sibling(name))),
    }
}

/// Ends a step with what its `post` gave.
#[inline]
pub(crate) fn conclude<A: Action>(scope: &Scope<'_>, picked: Result<A, Error>) -> Result<A, Error> {
    let action = picked.map_err(|error| scope.report(error))?;
    finish(scope, &action)?;
    Ok(action)
}

#[inline]
pub(crate) fn finish(scope: &Scope<'_>, action: &impl Action) -> Result<(), Error> {
    if scope.is_watched() {
        announce(scope, action.label())
    } else {
        Ok(())
    }
}

#[cold]
fn announce(scope: &Scope<'_>, action: &'static str) -> Result<(), Error> {
    scope.check_halt()?;
    match scope.track() {
        Some(track) => track.finish(scope.path(), action),
        None => scope.tell(|| EventKind::Finished { action }),
    }
    Ok(())
}

macro_rules! forward_phases {
    ($($pointer:ty),*) => {$(
        impl<N: Phases<S, A, C> + Send, S, A, C> Phases<S, A, C> for $pointer {
            fn work<'a>(&'a self, state: &'a S, scope: &'a Scope<'a>) -> impl Future<Output = Result<C, Error>> + Send {
                N::work(self, state, scope)
            }

            fn post(
                &self,
                state: &mut S,
                carried: C,
                scope: &Scope<'_>,
            ) -> impl Future<Output = Result<A, Error>> + Send {
                N::post(self, state, carried, scope)
            }
        }
    )*};
}

forward_phases!(&N, Box<N>, std::sync::Arc<N>);
