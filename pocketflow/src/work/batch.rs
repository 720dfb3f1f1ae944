//! Batches: the same work for many items, a bounded number at a time.

use std::future::{Future, poll_fn};
use std::pin::Pin;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use crate::base::{Error, ErrorKind, EventKind};
use crate::runtime::{Scope, boundary, closing, trace};

/// Runs `work` on each item, and gives the results in the items' order. `key_numbers` is from
/// `item_keys`.
#[expect(
    clippy::manual_async_fn,
    reason = "a declared `Send` holds where an inferred one cannot be proved"
)]
pub fn batch<'a, In: Send, Out: Send, F: Future<Output = Result<Out, Error>> + Send>(
    scope: &'a Scope<'a>,
    items: Vec<In>,
    key_numbers: Vec<u32>,
    concurrency: usize,
    mut work: impl FnMut(In, Scope<'a>) -> F + Send,
) -> impl Future<Output = Result<Vec<Out>, Error>> + Send {
    async move {
        if concurrency == 0 {
            let what = "needs `concurrency` to be at least 1";
            return Err(scope.place.error(ErrorKind::Failed, what));
        }
        let (first, concurrency) = match scope.share() {
            Some((share, owner)) => share
                .sought_item(owner, scope.place.name(), concurrency)
                .map_or((0, concurrency), |likely| (likely, 1)),
            None => (0, concurrency),
        };
        let total = items.len();
        let mut results: Vec<Option<Out>> = items.iter().map(|_| None).collect();
        let mut waiting = numbered_from(first, items);
        let mut running = FuturesUnordered::new();
        let (mut done, mut over_budget, mut provisional) = (0, None, None);
        scope.tell(|| EventKind::Progress { done, total });
        let ended = loop {
            // A new item queues behind those that are awake, so a failure is seen before it starts.
            for (index, item) in waiting.by_ref().take(concurrency - running.len()) {
                let item_scope = scope.item(index, key_numbers.get(index).copied());
                item_scope.record_start(false);
                let future = work(item, item_scope);
                running.push(Item {
                    index,
                    has_begun: false,
                    future: trace::item(scope, index, future),
                });
            }
            let next = poll_fn(|task| match scope.is_closing() {
                true => Poll::Ready(None),
                false => running.poll_next_unpin(task),
            });
            let Some((index, result)) = next.await else {
                break Ok(());
            };
            scope.record(|_, _| record_end(&scope.item(index, None), &result));
            match scope.check_step_limit().and(result) {
                Ok(output) => {
                    results[index] = Some(output);
                    done += 1;
                    scope.tell(|| EventKind::Progress { done, total });
                }
                // The tries in flight are paid for, so they finish, however they may end.
                Err(error) if error.kind() == ErrorKind::OverBudget => {
                    waiting.by_ref().for_each(drop);
                    over_budget = Some(error);
                }
                Err(error) if error.is_recoverable() && over_budget.is_some() => {
                    scope.report(error);
                }
                Err(error) if error.is_provisional() => provisional = provisional.or(Some(error)),
                Err(error) if !error.is_waiting() => break Err(error),
                // An item that waits does not hold up the others, unless it was the one sought.
                Err(_)
                    if scope
                        .share()
                        .is_some_and(|(share, owner)| share.has_found_item(owner)) =>
                {
                    break Ok(());
                }
                // The worker is shutting down, so no further item begins.
                Err(_) if scope.has_stopped_early() => waiting.by_ref().for_each(drop),
                Err(_) => {}
            }
            if boundary::should_yield(scope) {
                tokio::task::yield_now().await;
            }
        };
        save_arrivals(&mut running, scope);
        ended.and(over_budget.or(provisional).map_or(Ok(()), Err))?;
        results
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(Error::waiting)
    }
}

/// The entry of an item that waits stays open, until the run pauses.
fn record_end<Out>(item: &Scope<'_>, result: &Result<Out, Error>) {
    item.record_result(result);
    if !result.as_ref().is_err_and(Error::is_waiting) {
        item.record(|recorder, path| recorder.finish(path, None));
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

/// Lets the items that are still in flight save what they have, before the batch drops them.
fn save_arrivals<F: Future>(running: &mut FuturesUnordered<Item<F>>, scope: &Scope<'_>) {
    if let Some(monitor) = scope.monitor_if_saving() {
        for item in Pin::new(running)
            .iter_pin_mut()
            .filter(|item| item.has_begun)
        {
            let _ = closing::last_poll(monitor, item);
        }
    }
}

/// The items with their indices, beginning at `first` and wrapping around.
fn numbered_from<In>(first: usize, mut items: Vec<In>) -> impl Iterator<Item = (usize, In)> {
    let first = first.min(items.len());
    items.rotate_left(first);
    (first..items.len()).chain(0..first).zip(items)
}

/// For `keep_going`: makes a node's own failure a value. Any other error still stops the run.
pub fn keep<Out>(
    result: Result<Out, Error>,
    scope: &Scope<'_>,
) -> Result<Result<Out, Error>, Error> {
    match result {
        Err(error) if !error.is_recoverable() => Err(error),
        result => Ok(result.map_err(|error| scope.report(error))),
    }
}

pub fn unzip<In, Out>(pairs: Vec<(In, Out)>) -> (Vec<In>, Vec<Out>) {
    pairs.into_iter().unzip()
}
