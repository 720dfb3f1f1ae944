//! Waiting at a gate of a stored run, which saves the gate and is suspended until it ends.

use pocketflow_core::base::{Error, ErrorKind, Halt, Key, Suspension, Wanted};
use pocketflow_core::runtime::{Answerer, Monitor, Scope};
use pocketflow_core::work::gate::ask;

use super::in_flight::Journal;
use crate::saved::{Gate, SavedGate, Writer};

/// Gives the answer or the signal as JSON text, or `None` if the due time came first.
pub(super) async fn wait_at_gate(
    wanted: Wanted,
    owner: Key,
    journal: &Journal,
    monitor: &Monitor,
    scope: &Scope<'_>,
) -> Result<Option<String>, Halt> {
    let gate = Gate {
        key: scope.key(),
        owner,
        path: scope.place.node_path(),
        question_id: Key::random().to_string(),
        asked: wanted.asked,
        awaits: wanted.awaits,
        due: wanted.due,
        answer: None,
        has_expired: false,
    };
    let (gate, is_new) = match journal.gates.stored(gate.key) {
        Some(stored) => visit_again(stored, gate),
        None => (gate, true),
    };
    let gate = match monitor.answerer().filter(|_| gate.is_question()) {
        _ if !gate.is_open() => gate,
        Some(answerer) => {
            let asking = ask_and_save(gate, answerer, journal, scope);
            scope.within_budget(asking).await??
        }
        // A new question is told at once, since it can be answered while other branches work.
        None if is_new || journal.gates.may_end(&gate) => {
            let gate = save(gate, journal).await?.gate;
            if is_new && gate.is_question() && !gate.has_expired {
                monitor.tell_asked(gate.question());
            }
            gate
        }
        None => gate,
    };
    if gate.is_open() {
        journal.gates.wait_at(gate);
        return Err(Suspension::Waiting.into());
    }
    Ok(gate.answer)
}

/// Opens the gate with this key again, if it has had an answer or a signal.
pub(super) fn reject_value(key: Key, journal: &Journal) {
    match journal
        .gates
        .stored(key)
        .filter(|gate| gate.answer.is_some())
    {
        Some(gate) if gate.is_question() => journal.gates.wait_at(gate),
        Some(gate) => journal.gates.drop_signal(gate),
        None => {}
    }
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
    let answer = ask(
        gate.question_id.clone(),
        gate.asked.clone(),
        time_left,
        answerer,
        scope,
    )
    .await;
    gate.answer = answer.inspect_err(|error| {
        if error.kind() == ErrorKind::BadAnswer {
            journal.gates.wait_at(gate.clone());
        }
    })?;
    gate.has_expired = gate.answer.is_none();
    Ok(save(gate, journal).await?.gate)
}
