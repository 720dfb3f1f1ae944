//! The workflow's loop, which waits for reports, requests and the timer.

use std::future::{Future, poll_fn};
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use temporalio_sdk::{WaitConditionOptions, WorkflowCancellationToken, WorkflowContext};

use super::alarm::Alarm;
use super::running_activity::{RunningActivity, start_activity};
use super::state::{RunWorkflow, time};
use crate::fault::Fault;
use crate::message::Message;
use crate::record::End;
use crate::request::Request;
use crate::schedule::Handout;

/// Marks a history in which large tasks start over several workflow tasks. In one without the mark,
/// they all started at once, and a replay must do the same.
const HOLDS_TASKS_BACK: &str = "holds-tasks-back";

/// Marks a history in which a signal that no step has used returns to the queue. In one without the
/// mark it was dropped.
const PUTS_SIGNALS_BACK: &str = "puts-signals-back";

/// Starts activities and applies their reports until this execution should close. Gives the encoded
/// record, and whether the run has finished.
pub(super) async fn run_until_close(ctx: &WorkflowContext<RunWorkflow>) -> (Message, bool) {
    let flow = ctx.state(|state| Arc::clone(&state.flow));
    let mut activities: Vec<RunningActivity<'_>> = Vec::new();
    let mut alarm = Alarm::default();
    let mut cancelled = pin!(ctx.cancelled());
    let (mut has_had_event, mut has_started_any) = (false, false);
    loop {
        let is_history_full = has_started_any && ctx.continue_as_new_suggested();
        // An execution that begins at rest stays open until something happens. Otherwise a paused
        // run would continue as new without end.
        let closing = ctx.state_mut(|state| {
            let record = &state.schedule().record;
            let is_done = matches!(record.end, Some(End::Done(_)));
            let closes = is_done || is_history_full || (has_had_event && record.is_at_rest());
            (closes && activities.is_empty()).then(|| (Message::of(record), is_done))
        });
        if let Some(closing) = closing {
            return closing;
        }

        for RunningActivity {
            key, cancellation, ..
        } in &activities
        {
            if ctx.state_mut(|state| state.schedule().is_unwanted(*key)) {
                cancellation.cancel();
            }
        }
        // A request that arrived with the input may have come with a cancellation, so nothing
        // starts before the loop has looked for one.
        if !is_history_full && !ctx.state(|state| state.has_news) {
            let label = |path, position: &_| flow.label(path, position);
            let may_hold_back = || ctx.patched(HOLDS_TASKS_BACK);
            let Handout { tasks, has_more } =
                ctx.state_mut(|state| state.schedule().hand_out(label, may_hold_back));
            has_started_any |= !tasks.is_empty();
            activities.extend(
                tasks
                    .into_iter()
                    .map(|(key, task)| start_activity(ctx, key, task)),
            );
            // A timer that is due at once brings another workflow task, which starts the rest.
            let due = match has_more {
                true => Some(time(ctx.workflow_time())),
                false => ctx.state_mut(|state| state.schedule().record.wake_at()),
            };
            alarm.set(ctx, due);
        }

        let uncancellable =
            WaitConditionOptions::builder().cancellation_token(WorkflowCancellationToken::new());
        let mut requested =
            pin!(ctx.wait_condition_with_options(|state| state.has_news, uncancellable.build()));
        // The futures are polled by hand and in a fixed order. The combinators of `futures` use
        // wakers of their own, which break Temporal's replay.
        let (is_cancelled, results) = poll_fn(|task| {
            let mut results = Vec::new();
            activities.retain_mut(|activity| match activity.result.as_mut().poll(task) {
                Poll::Ready(result) => {
                    results.push((activity.key, activity.report(result)));
                    false
                }
                Poll::Pending => true,
            });
            let is_cancelled = cancelled.as_mut().poll(task).is_ready();
            let has_event = alarm.has_fired(task) || is_cancelled || !results.is_empty();
            if has_event || requested.as_mut().poll(task).is_ready() {
                Poll::Ready((is_cancelled, results))
            } else {
                Poll::Pending
            }
        })
        .await;

        has_had_event = true;
        let now = time(ctx.workflow_time());
        ctx.state_mut(|state| {
            state.has_news = false;
            let schedule = state.schedule_at(now);
            if is_cancelled {
                schedule.request(Request::Stop(Fault::cancelled()));
            }
            for (key, report) in results {
                schedule.take_back(key, report.as_ref(), || ctx.patched(PUTS_SIGNALS_BACK));
            }
            schedule.end_gates();
        });
    }
}
