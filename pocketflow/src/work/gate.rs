//! Gates: nodes that ask a person in place of running `exec`.

use futures_util::future::BoxFuture;
use serde_json::Value;
use tokio::sync::oneshot;

use crate::base::encoding::{Answer, Shown};
use crate::base::{Cause, Error, ErrorKind, EventKind, Key, Question};
use crate::node::returns::overriding_error;
use crate::record::{Gate, Writer};
use crate::runtime::{Answerer, Progress, Scope};

/// The gate's input as the value of its question.
pub fn question<In: Shown>(input: &In, scope: &Scope<'_>) -> Result<Value, Error> {
    input.to_value().map_err(|cause| {
        let what = "cannot ask its question";
        scope.place.error(ErrorKind::Failed, what).because(cause)
    })
}

/// The work of a gate: gets the answer to `asked`, or leaves the run to wait for it.
pub fn ask<'a, T: Answer>(asked: Value, scope: &'a Scope<'a>) -> BoxFuture<'a, Result<T, Error>> {
    Box::pin(async move {
        let answer = answer(visit(asked, scope), scope).await?;
        T::from_json(&answer).map_err(|cause| unreadable(cause, scope))
    })
}

/// This visit of the gate, as an earlier driver left it or else new.
fn visit(asked: Value, scope: &Scope<'_>) -> Gate {
    let (key, path) = (scope.place.key(), scope.place.node_path());
    match scope
        .progress
        .and_then(|progress| progress.journal().gates.stored(key))
    {
        // An answer is only good for the question that was shown. Its item may have moved since.
        Some(gate) if gate.asked == asked => Gate { path, ..gate },
        _ => Gate {
            key,
            owner: scope.progress.map_or(key, Progress::key),
            path,
            question_id: Key::random().to_string(),
            asked,
            answer: None,
        },
    }
}

async fn answer(gate: Gate, scope: &Scope<'_>) -> Result<String, Error> {
    if let Some(answer) = gate.answer {
        return Ok(answer);
    }
    match (
        scope.monitor.and_then(|monitor| monitor.answerer()),
        scope.progress,
    ) {
        (Some(answerer), _) => answer_in_place(gate, answerer, scope).await,
        (None, Some(progress)) => {
            progress.journal().gates.wait_at(gate);
            Err(Error::waiting())
        }
        (None, None) => Err(scope.place.error(
            ErrorKind::Unanswered,
            "asks a question, but the run has no `answer_with` and cannot pause",
        )),
    }
}

/// Puts the question to the run's `answer_with`, and saves the answer if the run is stored.
async fn answer_in_place(
    mut gate: Gate,
    answerer: &Answerer,
    scope: &Scope<'_>,
) -> Result<String, Error> {
    // In a run `within` a node, the path that is shown starts with that node's.
    let question = Question {
        path: scope.place.path().to_string(),
        ..gate.question()
    };
    scope.tell(|| EventKind::Asked {
        question: question.clone(),
    });
    let (reply, answer) = oneshot::channel();
    let _ = answerer.send((question, reply));
    let answer = answer.await.map_err(|_| {
        scope.place.error(
            ErrorKind::Unanswered,
            "asks a question, but the run that would answer it is over",
        )
    })?;
    let journal = scope.progress.map(Progress::journal);
    let answer = answer.map_err(|cause| {
        let error = unreadable(cause, scope);
        journal.inspect(|journal| journal.gates.wait_at(gate.clone()));
        error
    })?;
    if let Some(journal) = journal {
        gate.answer = Some(answer.clone());
        journal.save_gate(gate).await?;
    }
    Ok(answer)
}

/// The error for a gate whose `post` has failed.
pub fn refused(cause: Cause, scope: &Scope<'_>) -> Error {
    overriding_error(scope).unwrap_or_else(|| {
        refusal("refused the answer in post", scope)
            .caused_by(cause)
            .after(1)
    })
}

fn unreadable(cause: String, scope: &Scope<'_>) -> Error {
    refusal("cannot read the answer", scope).because(cause)
}

/// Opens the question again, and gives the error that says why.
fn refusal(what: &str, scope: &Scope<'_>) -> Error {
    if let Some(gates) = scope.progress.map(|progress| &progress.journal().gates)
        && let Some(gate) = gates.stored(scope.place.key())
    {
        gates.wait_at(gate);
    }
    scope.place.error(ErrorKind::BadAnswer, what)
}
