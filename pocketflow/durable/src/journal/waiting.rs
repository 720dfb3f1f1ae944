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
        receipt: None,
        has_expired: false,
    };
    let stored = journal.gates.stored(gate.key);
    let is_answered = (stored.as_ref()).is_some_and(|it| it.is_question() && it.answer.is_some());
    let (gate, is_new) = match stored {
        Some(stored) => visit_again(stored, gate),
        None => (gate, true),
    };
    if is_new && is_answered && journal.share.is_none() {
        let what = "cannot use the answer, since its question has changed; `prep` must give the same question each time";
        let error = scope.place.error(ErrorKind::BadAnswer, what);
        journal.gates.refuse(gate, &error);
        return Err(error.into());
    }
    let gate = match monitor.answerer().filter(|_| gate.is_question()) {
        _ if gate.signal().is_some() => take_signal(gate, is_new, wanted.can_read, journal).await?,
        _ if !gate.is_open() => gate,
        Some(answerer) => {
            let asking = ask_and_save(gate, answerer, journal, scope);
            scope.within_budget(asking).await??
        }
        // A new question is told at once, since it can be answered while other branches work.
        None if is_new || journal.gates.may_end(&gate) => {
            if is_new && gate.is_question() {
                (journal.events.iter()).for_each(|events| events.note_asked(&gate.question()));
            }
            let gate = save(gate, None, journal).await?.gate;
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

/// Lets a gate take the oldest signal that it `can_read`. The others stay for nodes that can.
async fn take_signal(
    mut gate: Gate,
    is_new: bool,
    can_read: fn(&str) -> bool,
    journal: &Journal,
) -> Result<Gate, Error> {
    let name = gate.signal().unwrap_or_default().to_owned();
    let _turn = match (journal.signals.as_ref()).is_some_and(|readers| readers.is_shared(&name)) {
        true => Some(journal.gates.turn_at_queue.lock().await),
        false => None,
    };
    if gate.is_open() && (is_new || journal.gates.may_end(&gate)) {
        gate = save(gate, None, journal).await?.gate;
    }
    while let (Some(value), Some(receipt)) = (&gate.answer, &gate.receipt)
        && let Some(readers) = &journal.signals
        && !can_read(value)
    {
        match readers.check_accepted(&name, Some(value)) {
            Ok(()) => {}
            // It is a mistake, which the node will refuse.
            Err(_) if receipt.is_unchecked => break,
            Err(misfit) => return Err(misfit.at(&gate.path)),
        }
        let passed_over = Some(receipt.number);
        (gate.answer, gate.receipt) = (None, None);
        gate = save(gate, passed_over, journal).await?.gate;
    }
    Ok(gate)
}

/// The gate with this key, if it has had an answer or a signal.
pub(super) fn holding_gate(key: Key, journal: &Journal) -> Option<Gate> {
    (journal.gates.stored(key)).filter(|gate| gate.answer.is_some())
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

async fn save(gate: Gate, passed_over: Option<i64>, journal: &Journal) -> Result<SavedGate, Error> {
    let saved = journal.save_gate(gate, passed_over).await?;
    journal.gates.note_stored(saved.gate.clone(), passed_over);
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
        Some(_) => save(gate, None, journal).await?,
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
    Ok(save(gate, None, journal).await?.gate)
}
