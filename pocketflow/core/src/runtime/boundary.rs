//! What happens between two steps: saving the last, letting other tasks run, and counting the next.
//!
//! A step is saved when the next one is about to begin, because only then is it known, through any
//! nesting of flows, which node comes next. The driver of a stored run saves its last step. A step
//! that fails or is cancelled is not saved, so a resume takes it again.

use std::future::{Future, poll_fn, ready};

use futures_util::future::Either;
use pocketflow_json::Saver;

use super::hooks::Note;
use super::monitor::Monitor;
use super::place::Role;
use super::scope::Scope;
use crate::base::edge_data::Carried;
use crate::base::label::ON_ERROR;
use crate::base::{Action, Error, ErrorKind, EventKind, Halt, NodePath, Suspension};

/// Whether the next step must wait for [`begin_step`]. A run with no options does so only when it
/// is time to yield.
#[inline]
pub(crate) fn must_begin(scope: &Scope<'_>) -> bool {
    scope.monitor.is_some() || !scope.yields.try_spend()
}

/// Does all that comes before the step at `scope`. For a fan-out, `branches` names its steps.
/// `carried` is the data that the step takes.
#[cold]
#[inline(never)]
pub(crate) fn begin_step<'a, S>(
    state: &S,
    scope: &'a Scope<'a>,
    saver: Saver<S>,
    branches: &'static [&'static str],
    carried: Option<&Carried>,
) -> impl Future<Output = Result<(), Halt>> + Send + use<'a, S> {
    let yields = should_yield(scope);
    if scope.progress.is_none() && !yields {
        return Either::Left(ready(announce_start(scope, branches)));
    }
    // The state is encoded outside the future, which would otherwise need it to be `Sync`.
    let queued = save_previous_step(state, scope, saver, carried);
    let takes_signal = carried.is_some_and(Carried::is_signal);
    Either::Right(async move {
        queued?;
        if let Some(progress) = scope.progress {
            poll_fn(|task| progress.poll_saved(task)).await?;
            if let Some(look) = progress.look_for_signals(scope, takes_signal) {
                look.await?;
            }
        }
        if yields {
            tokio::task::yield_now().await;
        }
        announce_start(scope, branches)
    })
}

/// Counts a step or an item, and says whether to yield before it. A run that can be stopped always
/// yields, since that is when it looks at its clock and its cancellation.
#[inline]
pub(crate) fn should_yield(scope: &Scope<'_>) -> bool {
    scope.yields.ends_turn() || scope.monitor.is_some_and(|monitor| monitor.is_stoppable())
}

/// Queues the write of the state, with the step at `next` as the one that comes next.
fn save_previous_step<S>(
    state: &S,
    next: &Scope<'_>,
    saver: Saver<S>,
    carried: Option<&Carried>,
) -> Result<(), Error> {
    let Some(progress) = next.progress else {
        return Ok(());
    };
    // The run was saved inside a nested flow, which has since become this plain node.
    if let Some((inner, _)) = progress.take_resume_point() {
        return Err(missing_node(&next.place.node_path().with_name(&inner)));
    }
    let data = || carried.map(Carried::encode).transpose();
    saver.0.map_or(Ok(()), |encode| {
        progress.save_step(&|| encode(state), &data, next)
    })
}

/// Counts a step and tells of it.
#[inline]
fn announce_start(scope: &Scope<'_>, branches: &[&'static str]) -> Result<(), Halt> {
    let Some(monitor) = scope.monitor else {
        return Ok(());
    };
    if !monitor.only_watches() || !branches.is_empty() {
        return check_and_announce_start(scope, monitor, branches);
    }
    monitor.count_step(|| scope.place.path())?;
    scope.tell(|| EventKind::Started);
    Ok(())
}

/// The same with all that a budget or hooks add, which an observer alone should not pay for. A
/// fan-out's branches are a step each, and all start or none does.
#[inline(never)]
fn check_and_announce_start(
    scope: &Scope<'_>,
    monitor: &Monitor,
    branches: &[&'static str],
) -> Result<(), Halt> {
    let progress = scope.progress;
    scope.check_not_closing()?;
    if let Some(error) = scope.ask_hooks(|hooks| hooks.setup_error()) {
        return Err(error.into());
    }
    progress.map_or(Ok(()), |progress| progress.check_may_begin())?;
    let is_cut_off = |step: &Scope<'_>| scope.hooks().iter().any(|hooks| hooks.cuts_off(step));
    if is_cut_off(&scope.branch(branches.first().unwrap_or(&scope.place.name()))) {
        return Err(Suspension::Closing.into());
    }
    check_loops(scope, monitor)?;
    each_step(scope, branches, |step| {
        if progress.is_some_and(|progress| progress.still_waits(step)) {
            return Ok(());
        }
        step.check_may_begin_work()?;
        monitor.count_step(|| step.place.path())
    })?;
    progress.inspect(|progress| progress.step_began(scope));
    each_step(scope, branches, |step| {
        step.note(Note::StepBegan);
        step.tell(|| EventKind::Started);
        Ok(())
    })
}

/// Fails if a flow around the step at `scope` has gone on for too long without a wait.
fn check_loops(scope: &Scope<'_>, monitor: &Monitor) -> Result<(), Error> {
    let mut member = &scope.place;
    while let Role::Member(flow) = member.role() {
        monitor.check_loop(|| flow.path(), member.number(), || scope.place.path())?;
        // A nested flow is no step, so its first step stands for it in the flow around it.
        if member.number() > 0 {
            break;
        }
        member = flow;
    }
    Ok(())
}

#[inline]
fn each_step(
    scope: &Scope<'_>,
    branches: &[&'static str],
    visit: impl Fn(&Scope<'_>) -> Result<(), Error>,
) -> Result<(), Halt> {
    Ok(match branches {
        [] => visit(scope),
        names => names.iter().try_for_each(|name| visit(&scope.branch(name))),
    }?)
}

/// Ends the step at `scope` with what its `post` gave.
#[inline]
pub(crate) fn end_step<A: Action>(scope: &Scope<'_>, posted: Result<A, Halt>) -> Result<A, Halt> {
    let action = posted.map_err(|halt| scope.report(halt))?;
    if scope.monitor.is_some() {
        announce_finish(scope, Some(action.label()))?;
    }
    Ok(action)
}

/// Ends the failed node at `scope`, so that the flow can take its `Err` edge with the `error`.
#[cold]
pub(crate) fn end_failed_node(scope: &Scope<'_>, mut error: Error) -> Result<Error, Halt> {
    scope.note(Note::LeavesByErrEdge);
    scope.discard_output_in_flow();
    scope.report_error(&mut error);
    announce_finish(scope, None)?;
    Ok(scope.error_to_route(error))
}

/// Ends the node at `scope`, so that the flow can take the `Signal` edge with this `label`.
pub(crate) fn end_interrupted_node(scope: &Scope<'_>, label: &'static str, json: &str) {
    scope.note(Note::LeavesBySignal { label, json });
    (scope.monitor).inspect(|monitor| monitor.note_wait(|| scope.place.path()));
    match scope.progress {
        Some(progress) => progress.step_interrupted(scope, label),
        None => scope.tell(|| EventKind::Finished { action: label }),
    }
}

/// A node that has failed has no `action`.
#[cold]
fn announce_finish(scope: &Scope<'_>, action: Option<&'static str>) -> Result<(), Error> {
    scope.check_step_limit()?;
    let label = action.unwrap_or(ON_ERROR);
    scope.note(Note::Ended(Some(label)));
    match scope.progress {
        // The next `begin_step` saves it, and only then do observers hear of it.
        Some(progress) => progress.step_ended(scope, action),
        None => scope.tell(|| EventKind::Finished { action: label }),
    }
    Ok(())
}

/// The error for a stored run whose saved data does not fit the node that it stands at.
pub fn unreadable_data(path: &NodePath, cause: String) -> Error {
    let summary =
        format!("the stored run stands at `{path}`, which cannot read the data of its edge");
    Error::of(ErrorKind::Incompatible, summary)
        .at(path)
        .because(cause)
}

/// The error for a stored run that stands at a node which its flow no longer has.
pub fn missing_node(path: &NodePath) -> Error {
    let summary = format!("the stored run stands at `{path}`, but this flow has no such node");
    Error::of(ErrorKind::Incompatible, summary).at(path)
}
