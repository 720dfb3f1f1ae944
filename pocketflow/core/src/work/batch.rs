//! Batches: the same work for many items, a bounded number at a time.

use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::base::{Error, ErrorKind, EventKind, Halt, Suspension};
use crate::runtime::hooks::Note;
use crate::runtime::{Scope, boundary, trace};

/// Runs `work` on each item, and gives the results in the items' order.
#[expect(
    clippy::manual_async_fn,
    reason = "a declared `Send` holds where an inferred one cannot be proved"
)]
pub fn batch<'a, In: Send, Out: Send, F: Future<Output = Result<Out, Halt>> + Send>(
    scope: &'a Scope<'a>,
    items: Vec<In>,
    concurrency: usize,
    mut work: impl FnMut(In, Scope<'a>) -> F + Send,
) -> impl Future<Output = Result<Vec<Out>, Halt>> + Send {
    async move {
        if concurrency == 0 {
            let what = "needs `concurrency` to be at least 1";
            return Err(scope
                .place
                .error(ErrorKind::Failed, what)
                .by_mistake()
                .into());
        }
        let sought = (scope.progress)
            .and_then(|progress| progress.sought_item(scope.place.name(), concurrency));
        let (first, concurrency) = sought.map_or((0, concurrency), |likely| (likely, 1));
        let total = items.len();
        let mut results: Vec<Option<Out>> = items.iter().map(|_| None).collect();
        let mut queued = numbered_from(first, items);
        let mut running = FuturesUnordered::new();
        let (mut done, mut over_budget, mut provisional, mut suspended) = (0, None, None, None);
        let (mut refusal, mut strands) = (None, scope.strands(0));
        scope.tell(|| EventKind::Progress { done, total });
        let failure = loop {
            // A new item queues behind those that are awake, so a failure is seen before it starts.
            for (index, item) in queued.by_ref().take(concurrency - running.len()) {
                let item_scope = scope.item(index);
                item_scope.note(Note::ItemBegan);
                let future = work(item, item_scope);
                running.push(Item {
                    index,
                    has_begun: false,
                    future: trace::item(scope, index, future),
                });
            }
            strands.set(running.len().saturating_sub(1).cast_signed());
            let next = poll_fn(|task| match scope.check_not_closing() {
                Ok(()) => running.poll_next_unpin(task),
                Err(_) => Poll::Ready(None),
            });
            let Some((index, result)) = next.await else {
                break None;
            };
            if !scope.hooks().is_empty() {
                note_end(&scope.item(index), &result);
            }
            match scope.check_step_limit().map_err(Halt::from).and(result) {
                Ok(output) => {
                    results[index] = Some(output);
                    done += 1;
                    scope.tell(|| EventKind::Progress { done, total });
                }
                // The tries in flight are paid for, so they finish, however they may end.
                Err(Halt::Failed(error)) if error.kind() == ErrorKind::OverBudget => {
                    queued.by_ref().for_each(drop);
                    over_budget = Some(error);
                }
                Err(Halt::Failed(mut error)) if error.is_recoverable() && over_budget.is_some() => {
                    scope.report_error(&mut error);
                }
                Err(Halt::Failed(error)) if scope.is_refusal(&error) => {
                    refusal = refusal.or(Some(error));
                }
                Err(Halt::Failed(error)) if error.is_provisional() => {
                    provisional = provisional.or(Some(error));
                }
                Err(Halt::Failed(error)) => break Some(error),
                // An item that is left for later does not hold up the others.
                Err(Halt::Suspended(reason)) => {
                    suspended = suspended.max(Some(reason));
                    if (scope.progress).is_some_and(|progress| progress.has_found_item()) {
                        break None;
                    }
                    if reason == Suspension::Released {
                        queued.by_ref().for_each(drop);
                    }
                }
            }
            if boundary::should_yield(scope) {
                tokio::task::yield_now().await;
            }
        };
        let in_flight = Pin::new(&mut running).iter_pin_mut();
        (in_flight.filter(|item| item.has_begun)).for_each(|item| scope.last_poll(item));
        // Whoever gave the refused value must hear of it, so no `Err` edge may take the step on.
        let failure = failure.filter(|error| refusal.is_none() || !error.is_recoverable());
        if let Some(error) = failure.or(refusal).or(over_budget).or(provisional) {
            return Err(error.into());
        }
        let outputs: Option<Vec<Out>> = results.into_iter().collect();
        outputs.ok_or(suspended.unwrap_or(Suspension::Closing).into())
    }
}

/// An item that is suspended has not ended.
fn note_end<Out>(item: &Scope<'_>, result: &Result<Out, Halt>) {
    item.note_result(result);
    if !matches!(result, Err(Halt::Suspended(_))) {
        item.note(Note::Ended(None));
    }
}

pin_project_lite::pin_project! {
    /// The work on one item, which gives the item's index with its result.
    struct Item<F> {
        index: usize,
        has_begun: bool,
        #[pin]
        future: F,
    }
}

impl<F: Future> Future for Item<F> {
    type Output = (usize, F::Output);

    fn poll(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        *this.has_begun = true;
        this.future.poll(task).map(|result| (*this.index, result))
    }
}

/// The items with their indices, beginning at `first` and wrapping around.
fn numbered_from<In>(first: usize, mut items: Vec<In>) -> impl Iterator<Item = (usize, In)> {
    let first = first.min(items.len());
    items.rotate_left(first);
    (first..items.len()).chain(0..first).zip(items)
}

/// For `keep_going`: makes a node's own failure a value. Any other error still stops the run.
pub fn keep<Out>(result: Result<Out, Halt>, scope: &Scope<'_>) -> Result<Result<Out, Error>, Halt> {
    match result {
        Ok(output) => Ok(Ok(output)),
        Err(Halt::Failed(error)) if error.kind() == ErrorKind::Interrupted => Ok(Err(error)),
        Err(halt) => {
            let mut error = halt.recover()?;
            scope.report_error(&mut error);
            Ok(Err(scope.error_to_route(error)))
        }
    }
}

pub fn unzip<In, Out>(pairs: Vec<(In, Out)>) -> (Vec<In>, Vec<Out>) {
    pairs.into_iter().unzip()
}
