//! The trait through which a run saves its progress.

use std::time::Duration;

use pocketflow_core::runtime::hooks::Saving;

use super::event_rows::EventRow;
use super::gate::{Gate, GateId};
use super::recording_rows::RecordingRow;
use super::work::{Piece, Step, Tries};

/// A gate as the store has it.
#[derive(Debug, PartialEq)]
pub(crate) struct SavedGate {
    pub(crate) gate: Gate,
    /// Until it is due, by the store's clock.
    pub(crate) time_left: Option<Duration>,
}

/// Writes to one stored run. Writes take effect in the order of the calls.
pub(crate) trait Writer: Send + Sync {
    /// Also removes all of the run's pieces, gates and tries.
    fn save_step(&self, step: Step) -> Saving;

    /// Also removes the pieces, gates and tries that this piece owns, at any depth.
    fn save_piece(&self, piece: Piece) -> Saving;

    /// The store alone decides how a gate ends, so that only one ending can count. In order, it
    /// takes an ending that it has already, the one in `gate` unless that is a late answer, a
    /// signal that was sent in time, and the due time.
    ///
    /// If it has `passed_over` the signal with some number, that goes back into the queue, and only
    /// later ones count.
    fn save_gate(&self, gate: Gate, passed_over: Option<i64>) -> Saving<SavedGate>;

    /// Names the gates that the next step or piece removes without having used them. That same
    /// write gives back any signal or answer that they hold.
    fn note_unused(&self, gates: Vec<GateId>);

    fn save_tries(&self, tries: Tries) -> Saving;

    /// Makes `row` part of the next write, which may be the one that frees the run.
    fn attach(&self, row: RecordingRow);
}

/// Writes the events of one stored run, in order with the writes of its [`Writer`].
pub(crate) trait EventWriter: Send + Sync {
    /// Makes `row` part of the next write. If that fails, no later work of this driver is saved.
    fn attach_events(&self, row: EventRow);

    /// Writes what is attached, and nothing else.
    fn flush(&self) -> Saving;
}
