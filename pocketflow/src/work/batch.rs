//! Batches: the same work for many items, a bounded number at a time.

use std::future::Future;

use futures_util::stream::FuturesUnordered;
use futures_util::{FutureExt, StreamExt};

use crate::base::{Error, ErrorKind, EventKind};
use crate::runtime::{Scope, boundary, trace};

/// Runs `work` on each item, and gives the results in the items' order.
#[expect(
    clippy::manual_async_fn,
    reason = "a declared `Send` holds where an inferred one cannot be proved"
)]
pub fn batch<'a, In: Send, Out: Send, F: Future<Output = Result<Out, Error>> + Send>(
    scope: &'a Scope<'a>,
    items: Vec<In>,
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
                .sought_item(owner, &scope.place, concurrency)
                .map_or((0, concurrency), |likely| (likely, 1)),
            None => (0, concurrency),
        };
        let total = items.len();
        let mut results: Vec<Option<Out>> = items.iter().map(|_| None).collect();
        let mut waiting = numbered_from(first, items);
        let mut running = FuturesUnordered::new();
        let mut done = 0;
        scope.tell(|| EventKind::Progress { done, total });
        loop {
            // A new item queues behind those that are awake, so a failure is seen before it starts.
            for (index, item) in waiting.by_ref().take(concurrency - running.len()) {
                let future = trace::item(scope, index, work(item, scope.item(index)));
                running.push(future.map(move |result| (index, result)));
            }
            let Some((index, result)) = running.next().await else {
                break;
            };
            scope.check_step_limit()?;
            // An item that waits does not hold up the others.
            if !result.as_ref().is_err_and(Error::is_waiting) {
                results[index] = Some(result?);
                done += 1;
                scope.tell(|| EventKind::Progress { done, total });
            } else if let Some((share, owner)) = scope.share()
                && share.has_found_item(owner)
            {
                break;
            }
            if boundary::should_yield(scope) {
                tokio::task::yield_now().await;
            }
        }
        results
            .into_iter()
            .collect::<Option<_>>()
            .ok_or_else(Error::waiting)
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
