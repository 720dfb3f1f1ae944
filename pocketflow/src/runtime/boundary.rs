//! What happens between two steps: saving the last, letting other tasks run, and counting the next.
//!
//! A step is saved when the next one is about to begin, because only then is it known, through any
//! nesting of flows, which node comes next. `run/stored.rs` saves the last step of a run. A step
//! that fails or is cancelled is not saved, so a resume takes it again.

use std::future::{Future, ready};

use futures_util::future::Either;

use super::journal::Journal;
use super::monitor::Monitor;
use super::progress::Progress;
use super::scope::Scope;
use crate::base::edge_data::Carried;
use crate::base::encoding::Saver;
use crate::base::label::ON_ERROR;
use crate::base::{Action, Error, EventKind};
use crate::record::recording::Status;
use crate::record::{Stage, missing_node};

/// Whether the next step must wait for [`begin_step`]. If not, it is counted in the run's pace here.
///
/// A run with options has a monitor, and a stored run always has. Any other only yields at times.
#[inline]
pub(crate) fn must_begin(scope: &Scope<'_>) -> bool {
    scope.monitor.is_some() || !scope.pace.try_spend()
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
) -> impl Future<Output = Result<(), Error>> + Send + use<'a, S> {
    let yields = should_yield(scope);
    // The state is encoded outside the future, which would otherwise need it to be `Sync`.
    let queued = match scope.progress {
        None if !yields => return Either::Left(ready(announce_start(scope, branches))),
        None => Ok(()),
        Some(progress) => check_resumed_here(progress, scope)
            .and_then(|()| save_previous_step(progress, state, carried, scope, saver)),
    };
    Either::Right(async move {
        queued?;
        if let Some(progress) = scope.progress {
            progress.wait_until_saved(scope.monitor).await?;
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
    scope.pace.ends_turn() || scope.monitor.is_some_and(|monitor| monitor.is_stoppable())
}

/// Refuses a run that was saved inside a nested flow which has since become this plain node.
fn check_resumed_here(progress: &Progress, scope: &Scope<'_>) -> Result<(), Error> {
    match progress.take_resume_point() {
        Some((inner, _)) => Err(missing_node(&scope.place.node_path().with_name(&inner))),
        None => Ok(()),
    }
}

/// Queues the write of the state, with the step at `scope` as the one that comes next.
fn save_previous_step<S>(
    progress: &Progress,
    state: &S,
    carried: Option<&Carried>,
    scope: &Scope<'_>,
    saver: Saver<S>,
) -> Result<(), Error> {
    match saver.0 {
        Some(encode) if progress.has_unsaved_step() => {
            let data = carried.map(Carried::encode).transpose();
            let stage = data.map(|data| Stage::Before(scope.place.position(), data));
            progress.queue_save(stage, encode(state))
        }
        _ => Ok(()),
    }
}

/// Counts a step and tells of it.
#[inline]
fn announce_start(scope: &Scope<'_>, branches: &[&'static str]) -> Result<(), Error> {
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

/// The same with all that a store, a budget or a recording adds, which an observer alone should not
/// pay for. A fan-out's branches are a step each, and all start or none does.
#[inline(never)]
fn check_and_announce_start(
    scope: &Scope<'_>,
    monitor: &Monitor,
    branches: &[&'static str],
) -> Result<(), Error> {
    let journal = scope.progress.map(Progress::journal);
    if scope.is_closing() || journal.is_some_and(Journal::stops_here) {
        return Err(Error::waiting());
    }
    each_step(scope, branches, |step| {
        // A gate that is only passed by again is no new work.
        match journal.is_some_and(|journal| journal.gates.still_waits(|| step.key())) {
            true => Ok(()),
            false => step
                .check_may_try()
                .and_then(|()| monitor.count_step(|| step.place.path())),
        }
    })?;
    if let Some(progress) = scope.progress {
        progress.note_started(scope.place.path());
    }
    each_step(scope, branches, |step| {
        step.record_start(true);
        step.tell(|| EventKind::Started);
        Ok(())
    })
}

#[inline]
fn each_step(
    scope: &Scope<'_>,
    branches: &[&'static str],
    visit: impl Fn(&Scope<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    match branches {
        [] => visit(scope),
        names => names.iter().try_for_each(|name| visit(&scope.branch(name))),
    }
}

/// Ends the step at `scope` with what its `post` gave.
#[inline]
pub(crate) fn end_step<A: Action>(scope: &Scope<'_>, posted: Result<A, Error>) -> Result<A, Error> {
    let action = posted.map_err(|error| scope.report(error))?;
    if scope.monitor.is_some() {
        announce_finish(scope, action.label())?;
    }
    Ok(action)
}

/// Ends the failed node at `scope`, so that the flow can take its `Err` edge with the `error`.
#[cold]
pub(crate) fn end_failed_node(scope: &Scope<'_>, error: Error) -> Result<Error, Error> {
    // A nested flow or a fan-out has no entry of its own until now.
    scope.record(|recorder, path| {
        let (flow, is_new) = (
            path.rsplit_once('/').map_or("", |(flow, _)| flow),
            !recorder.is_open(path),
        );
        if is_new {
            recorder.close_inside(flow, Status::CutShort);
            scope.record_start(true);
        }
    });
    let error = scope.report(error);
    if let Some(progress) = scope.progress {
        // A fan-out's branches have paths beside its own, and nothing else in this flow is waiting.
        let flow = scope.place.node_path().parent();
        progress.journal().gates.withdraw_inside(&flow);
        progress.note_failed(scope.place.path());
    }
    announce_finish(scope, ON_ERROR).map(|()| error)
}

#[cold]
fn announce_finish(scope: &Scope<'_>, action: &'static str) -> Result<(), Error> {
    scope.check_step_limit()?;
    scope.record(|recorder, path| recorder.finish(path, Some(action)));
    match scope.progress {
        // The next `begin_step` saves it, and only then do observers hear of it.
        Some(progress) => progress.note_finished(scope.place.path(), action),
        None => scope.tell(|| EventKind::Finished { action }),
    }
    Ok(())
}
