//! Gates: nodes that ask a person in place of running `exec`.

use std::future::Future;
use std::pin::pin;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Either, select};
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use crate::check::saved::{Answer, Shown};
use crate::encoding;
use crate::error::{Cause, Error, ErrorKind};
use crate::event::EventKind;
use crate::journal::Gate;
use crate::key::Key;
use crate::question::Question;
use crate::scope::Scope;
use crate::watch::{Answerer, lock};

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
            let answered = answer(question).map(|answer| encoding::to_value(&answer));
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

pub fn question<In: Shown>(input: &In, scope: &Scope<'_>) -> Result<Value, Error> {
    input.to_value().map_err(|cause| {
        scope
            .error(ErrorKind::Failed, "cannot ask its question")
            .because(cause)
    })
}

pub fn ask<'a, T: Answer>(value: Value, scope: &'a Scope<'a>) -> BoxFuture<'a, Result<T, Error>> {
    Box::pin(async move {
        let answer = answer(value, scope).await?;
        T::from_value(answer)
            .map_err(|cause| refusal("cannot read the answer", scope).because(cause))
    })
}

async fn answer(value: Value, scope: &Scope<'_>) -> Result<Value, Error> {
    let key = scope.key();
    let track = scope.track();
    // An answer is only good for the question that was shown.
    let asked = track.and_then(|track| lock(&track.journal.gates).get(&key).cloned());
    let mut gate = asked
        .filter(|gate| gate.question.value == value)
        .unwrap_or_else(|| Gate {
            key,
            owner: track.map_or(key, |track| track.key),
            question: Question {
                id: Key::random().to_string(),
                path: String::new(),
                value,
            },
            answer: None,
        });
    if let Some(answer) = gate.answer {
        return Ok(answer);
    }
    // Its item may have moved since it first asked.
    gate.question.path = scope.path().to_string();

    let Some(answerer) = scope.watch().and_then(|watch| watch.answerer.as_ref()) else {
        let Some(track) = track else {
            return Err(scope.error(
                ErrorKind::Unanswered,
                "asks a question, but the run has no `answer_with` and cannot pause",
            ));
        };
        lock(&track.journal.waiting).push(gate);
        return Err(Error::pause());
    };
    scope.tell(|| EventKind::Asked {
        question: gate.question.clone(),
    });
    let (reply, answer) = oneshot::channel();
    let _ = answerer.send((gate.question.clone(), reply));
    let answer = answer.await.map_err(|_| {
        scope.error(
            ErrorKind::Unanswered,
            "asks a question, but the run that would answer it is over",
        )
    })?;
    if let Some(track) = track {
        lock(&track.journal.gates).insert(key, gate.clone());
    }
    let answer = answer.map_err(|cause| refusal("cannot read the answer", scope).because(cause))?;
    if let Some(track) = track {
        gate.answer = Some(answer.clone());
        track.journal.store.save_gate(gate).await?;
    }
    Ok(answer)
}

/// The error for a gate whose `post` has failed.
pub fn refused(cause: Cause, scope: &Scope<'_>) -> Error {
    scope.halted().unwrap_or_else(|| {
        refusal("refused the answer in post", scope)
            .caused_by(cause)
            .after(1)
    })
}

fn refusal(what: &str, scope: &Scope<'_>) -> Error {
    if let Some(track) = scope.track() {
        track.journal.reopen(scope.key());
    }
    scope.error(ErrorKind::BadAnswer, what)
}
