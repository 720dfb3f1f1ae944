//! Answering gates in place, for `answer_with`.

use std::future::Future;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};
use serde::Serialize;
use tokio::sync::mpsc;

use crate::base::{Question, encoding};
use crate::runtime::Answerer;

/// Serves a run's questions with `answer`, one at a time, as a prompt in a terminal must.
///
/// The run polls this beside its work. Gates reach it by a channel, so that it may borrow.
pub(crate) fn answerer<'a, F>(
    mut answer: impl FnMut(Question) -> F + Send + 'a,
) -> (Answerer, BoxFuture<'a, ()>)
where
    F: Future<Output: Serialize> + Send + 'a,
{
    let (answerer, mut questions): (Answerer, _) = mpsc::unbounded_channel();
    let serve = async move {
        while let Some((question, mut reply)) = questions.recv().await {
            if reply.is_closed() {
                continue;
            }
            let answered = answer(question).map(|answer| encoding::to_json(&answer));
            let answer = match select(pin!(answered), pin!(reply.closed())).await {
                Either::Left((answer, _)) => answer,
                Either::Right(_) => continue,
            };
            let _ = reply.send(answer);
        }
        std::future::pending().await
    };
    (answerer, Box::pin(serve))
}
