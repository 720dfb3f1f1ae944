//! Waiting at a gate. A stored run saves the gate and pauses; any other waits in place.

use std::time::{Duration, SystemTime};

use serde_json::Value;
use tokio::sync::oneshot;

use super::recorded::{recall_wait, record_wait};
use crate::base::{Error, ErrorKind, EventKind, Key, Question};
use crate::record::{Awaits, Due, Gate, SavedGate, Writer};
use crate::runtime::{Answerer, Journal, Progress, Scope};

/// What a gate waits for.
pub struct Wanted {
    awaits: Awaits,
    asked: Value,
    due: Option<Due>,
}

impl Wanted {
    pub(super) fn new(awaits: Awaits, asked: Value) -> Self {
        let due = None;
        Self { awaits, asked, due }
    }

    pub(super) fn until(self, due: Due) -> Self {
        let due = Some(due);
        Self { due, ..self }
    }

    pub(super) fn is_question(&self) -> bool {
        self.awaits == Awaits::Answer
    }
}

/// Gives the answer or the signal as JSON text, or `None` if the due time came first.
pub(super) async fn wait(wanted: Wanted, scope: &Scope<'_>) -> Result<Option<String>, Error> {
    let asked = (wanted.awaits != Awaits::Time).then_some(&wanted.asked);
    let answer = match recall_wait(asked, scope) {
        Some(replayed) => replayed?,
        None => wait_at_gate(wanted, scope).await?,
    };
    record_wait(answer.as_deref(), scope);
    Ok(answer)
}

async fn wait_at_gate(wanted: Wanted, scope: &Scope<'_>) -> Result<Option<String>, Error> {
    let key = scope.key();
    let gate = Gate {
        key,
        owner: scope.progress.map_or(key, Progress::key),
        path: scope.place.node_path(),
        question_id: Key::random().to_string(),
        asked: wanted.asked,
        awaits: wanted.awaits,
        due: wanted.due,
        answer: None,
        has_expired: false,
    };
    let answerer = scope.monitor.and_then(|monitor| monitor.answerer());
    let Some(journal) = scope.progress.map(Progress::journal) else {
        return scope
            .within_budget(wait_in_place(gate, answerer, scope))
            .await?;
    };
    let (gate, is_new) = match journal.gates.stored(key) {
        Some(stored) => visit_again(stored, gate),
        None => (gate, true),
    };
    let gate = match answerer.filter(|_| gate.is_question()) {
        _ if !gate.is_open() => gate,
        Some(answerer) => {
            scope
                .within_budget(ask_and_save(gate, answerer, journal, scope))
                .await??
        }
        None => save_if_needed(gate, is_new, journal, scope).await?,
    };
    if gate.is_open() {
        journal.gates.wait_at(gate);
        return Err(Error::waiting());
    }
    Ok(gate.answer)
}

/// The gate that an earlier driver `stored`, brought in line with what the node `wants` now, and
/// whether that makes it a new one.
fn visit_again(stored: Gate, wants: Gate) -> (Gate, bool) {
    if stored.awaits != wants.awaits {
        return (wants, true);
    }
    // The due time never moves, but another build of the node may have gained or lost it.
    let due = wants.due.and(stored.due.or(wants.due));
    // An answer is only good for the question that was shown. Its item may have moved since.
    if stored.asked != wants.asked || (stored.has_expired && due.is_none()) {
        return (Gate { due, ..wants }, true);
    }
    let path = wants.path;
    (
        Gate {
            path,
            due,
            ..stored
        },
        false,
    )
}

/// Asks the store about a gate that may end now. Without a worker, a new question is saved only
/// as the run pauses, since it could not be answered before.
async fn save_if_needed(
    gate: Gate,
    is_new: bool,
    journal: &Journal,
    scope: &Scope<'_>,
) -> Result<Gate, Error> {
    let is_saved_at_once = !gate.is_question() || journal.supervision().is_some();
    if !(is_new && is_saved_at_once || journal.gates.may_end(&gate)) {
        return Ok(gate);
    }
    let gate = save(gate, journal).await?.gate;
    if is_new && gate.is_question() && !gate.has_expired {
        scope.tell(|| EventKind::Asked {
            question: gate.question(),
        });
    }
    Ok(gate)
}

async fn save(gate: Gate, journal: &Journal) -> Result<SavedGate, Error> {
    let saved = journal.save_gate(gate).await?;
    journal.gates.note_stored(saved.gate.clone());
    Ok(saved)
}

/// Puts the question of a stored run to its `answer_with`.
async fn ask_and_save(
    gate: Gate,
    answerer: &Answerer,
    journal: &Journal,
    scope: &Scope<'_>,
) -> Result<Gate, Error> {
    // A deadline is saved first, so that no restart moves it.
    let SavedGate {
        mut gate,
        time_left,
    } = match gate.due {
        Some(_) => save(gate, journal).await?,
        None => SavedGate {
            gate,
            time_left: None,
        },
    };
    if !gate.is_open() {
        return Ok(gate);
    }
    let answer = ask(&gate, time_left, answerer, scope).await;
    gate.answer = answer.inspect_err(|error| {
        if error.kind() == ErrorKind::BadAnswer {
            journal.gates.wait_at(gate.clone());
        }
    })?;
    gate.has_expired = gate.answer.is_none();
    Ok(save(gate, journal).await?.gate)
}

/// Waits on tokio's clock. A signal is put to `answer_with` as a question.
async fn wait_in_place(
    gate: Gate,
    answerer: Option<&Answerer>,
    scope: &Scope<'_>,
) -> Result<Option<String>, Error> {
    let time_left = gate.due.map(|due| match due {
        Due::After(duration) => duration,
        Due::At(time) => time.duration_since(SystemTime::now()).unwrap_or_default(),
    });
    let what = match (&gate.awaits, answerer) {
        (Awaits::Time, _) => {
            tokio::time::sleep(time_left.unwrap_or_default()).await;
            return Ok(None);
        }
        (_, Some(answerer)) => return ask(&gate, time_left, answerer, scope).await,
        (Awaits::Answer, None) => "asks a question",
        (Awaits::Signal(_), None) => "waits for a signal",
    };
    let what = format!("{what}, but the run has no `answer_with` and cannot pause");
    Err(scope.place.error(ErrorKind::Unanswered, what))
}

/// Gives `None` if `answer_with` has no answer within `time_left`.
async fn ask(
    gate: &Gate,
    time_left: Option<Duration>,
    answerer: &Answerer,
    scope: &Scope<'_>,
) -> Result<Option<String>, Error> {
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
    let answer = match time_left {
        Some(limit) => tokio::time::timeout(limit, answer).await.ok(),
        None => Some(answer.await),
    };
    let answer = answer.transpose().map_err(|_| {
        let what = "asks a question, but the run that would answer it is over";
        scope.place.error(ErrorKind::Unanswered, what)
    })?;
    answer.transpose().map_err(|cause| {
        let what = "cannot read the answer";
        scope.place.error(ErrorKind::BadAnswer, what).because(cause)
    })
}
