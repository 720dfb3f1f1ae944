//! Which signal a member's `Signal` edges take, if any.
//!
//! It is the oldest that one of them can read, unless something inside the member goes first: a wait
//! or an edge for that same signal, or for an older message. That is asked again before each step.

use std::collections::{HashMap, HashSet};

use pocketflow_core::base::{Error, NodePath};
use pocketflow_json::Decoder;

use super::in_flight::Journal;
use super::listeners::Listening;
use crate::definition::SignalReaders;
use crate::saved::{Gate, Inbox, Peek};

/// The queue of signals, as far as one look has read it.
pub(super) struct Queue<'a> {
    inbox: &'a dyn Inbox,
    names: HashSet<String>,
    pub(super) last_message: i64,
    /// The oldest signals of each name, and whether those are all.
    read: HashMap<String, (Vec<(i64, String)>, bool)>,
}

impl<'a> Queue<'a> {
    pub(super) async fn of(inbox: &'a dyn Inbox) -> Result<Self, Error> {
        let peeked = inbox.peek(Peek::Names).await?;
        Ok(Self {
            inbox,
            names: peeked.names,
            last_message: peeked.last_message,
            read: HashMap::new(),
        })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// The number of the oldest signal with this name that `decoder` reads.
    async fn oldest(&mut self, name: &str, decoder: Decoder) -> Result<Option<i64>, Error> {
        if !self.has(name) {
            return Ok(None);
        }
        let (read, is_all) = self.read.entry(name.to_owned()).or_default();
        for place in 0.. {
            if place == read.len() && !*is_all {
                let next = Peek::Oldest(name.to_owned(), read.last().map(|last| last.0));
                read.extend(self.inbox.peek(next).await?.oldest);
                *is_all = place == read.len();
            }
            match read.get(place) {
                Some((number, json)) if decoder(json.as_bytes()).is_ok() => {
                    return Ok(Some(*number));
                }
                Some(_) => {}
                None => break,
            }
        }
        Ok(None)
    }

    fn newest_read(&self, name: &str) -> Option<i64> {
        Some(self.read.get(name)?.0.last()?.0)
    }
}

/// The step that is about to begin, if a look comes before one.
pub(super) struct NextStep {
    pub(super) flow: NodePath,
    pub(super) first_waits: Vec<(String, Decoder)>,
}

/// The edge and the number of a signal that an earlier driver took for `member`, and did not get to use.
pub(super) fn held_signal(member: &Listening, journal: &Journal) -> Option<(usize, i64)> {
    (0..member.edges.len()).find_map(|edge| {
        let held = journal.gates.stored(member.gate(edge).key)?;
        Some((edge, held.receipt.filter(|_| held.answer.is_some())?.number))
    })
}

/// The edge and the number of the queued signal that interrupts `member` now.
pub(super) async fn due_signal(
    member: &Listening,
    next: Option<&NextStep>,
    queue: &mut Queue<'_>,
    (journal, readers): (&Journal, &SignalReaders),
) -> Result<Option<(usize, i64)>, Error> {
    let (mut found, mut passed_over) = (Vec::new(), HashMap::new());
    for (edge, heard) in member.edges.iter().enumerate() {
        match queue.oldest(heard.name, heard.decoder).await? {
            Some(number) => found.push((edge, number)),
            None => passed_over.extend(queue.newest_read(heard.name).map(|newest| (edge, newest))),
        }
    }
    member
        .state
        .send_modify(|state| state.passed_over = passed_over);
    let Some(&(edge, number)) = found.iter().min_by_key(|(_, number)| *number) else {
        return Ok(None);
    };
    let is_claimed = is_claimed(member, number, next, queue, (journal, readers)).await?;
    Ok((!is_claimed).then_some((edge, number)))
}

/// Whether something inside `member` takes the signal with this `number`, or an older message, first.
async fn is_claimed(
    member: &Listening,
    number: i64,
    next: Option<&NextStep>,
    queue: &mut Queue<'_>,
    (journal, readers): (&Journal, &SignalReaders),
) -> Result<bool, Error> {
    let flow = member.flow();
    let mut gates = journal.gates.pending_inside(&flow);
    let is_inner = |edge: &Gate| {
        let its_flow = edge.path.parent().parent();
        its_flow != flow && its_flow.is_inside(&flow)
    };
    gates.retain(|(gate, _)| !gate.is_edge() || is_inner(gate));

    // These take their signal without being asked again. A step that has gates is past its first waits.
    let mut takers = Vec::new();
    for inner in journal.listeners.inside(member) {
        takers.extend(
            inner
                .edges
                .iter()
                .map(|edge| (edge.name.to_owned(), edge.decoder)),
        );
    }
    let is_new = |flow: &NodePath| !gates.iter().any(|(gate, _)| gate.path.is_inside(flow));
    let (step, seen_by_step) = {
        let state = member.state.borrow();
        (state.step.clone(), state.seen_by_step)
    };
    if let Some(next) = next.filter(|next| is_new(&next.flow)) {
        takers.extend(next.first_waits.iter().cloned());
    } else if step.is_gate && is_new(&flow) {
        takers.extend(step.first_waits);
    }
    for (name, decoder) in takers {
        if (queue.oldest(&name, decoder).await?).is_some_and(|its| its <= number) {
            return Ok(true);
        }
    }

    // A signal that comes while other work is in flight does not wait for that to end.
    let yields_to_older = step.is_gate || seen_by_step.is_none_or(|seen| number <= seen);
    let (mut with_older, mut still_waiting) = (Vec::new(), Vec::new());
    for (gate, is_left) in &gates {
        let its_message = match (&gate.receipt, gate.signal().zip(readers.decoder_of(gate))) {
            (Some(receipt), _) if gate.answer.is_some() => Some(receipt.number),
            (_, Some((name, decoder))) if gate.is_open() => queue.oldest(name, decoder).await?,
            _ => None,
        };
        match its_message.filter(|its| *its <= number) {
            Some(its) if its == number => return Ok(true),
            Some(_) if !is_left && gate.is_edge() => return Ok(true),
            Some(_) if !is_left => with_older.push(gate.path.parent()),
            _ if gate.is_edge() || gate.has_expired => {}
            _ => still_waiting.push(&gate.path),
        }
    }
    // An older message counts only if its step can end, which a gate beside it may prevent.
    still_waiting.sort_unstable();
    let can_end = |flow: &NodePath| {
        let first = still_waiting.partition_point(|path| *path < flow);
        !still_waiting
            .get(first)
            .is_some_and(|path| path.is_inside(flow))
    };
    Ok(yields_to_older && with_older.iter().any(can_end))
}
