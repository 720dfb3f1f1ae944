//! One write to a run, from its request to its reply.

use pocketflow_core::base::{Json, Key};
use serde_json::Value;
use tokio::time::Instant;

use crate::rules::{Command, Marks, Signal, Verdict, Write};
use crate::saved::{EventRow, Gate, Piece, RecordingRow, Tries};
use crate::store::checksum::checksum;
use crate::store::fault::Fault;
use crate::store::stage::stage_to_text;

pub(super) struct Job {
    pub(super) action: Action,
    pub(super) rows: Rows,
    /// The count of saves that the run must have. With any other, the database has lost writes that
    /// this one builds on, as in a failover, or one of them has failed.
    pub(super) after_saves: Option<i64>,
    /// The run's lease, if the rules give it a new one.
    pub(super) new_lease: i64,
}

pub(super) enum Action {
    Create {
        key: Key,
        driver: Option<i64>,
        marks: Marks,
        first_signal: Option<Signal>,
    },
    Command(Command),
    Delete,
    /// Deletes a page of this query. It belongs to no run.
    Purge(Value),
}

/// What is written with a command that holds, and that the rules do not see.
#[derive(Default)]
pub(super) struct Rows {
    /// Whether all the run's pieces, gates and tries go.
    pub(super) clears_work: bool,
    /// If not, those of these owners go.
    pub(super) cleared_owners: Vec<Key>,
    pub(super) steps: Vec<NewStep>,
    pub(super) pieces: Vec<NewPiece>,
    pub(super) tries: Option<Tries>,
    pub(super) recording: Vec<RecordingRow>,
    pub(super) events: Vec<EventRow>,
    pub(super) graph: Option<Json>,
    /// The numbers of the run and of the step that a new run is forked from.
    pub(super) origin: Option<(i64, i64)>,
    /// The number of the driver that claims the run, and the milliseconds of its lease.
    pub(super) driver: Option<(i64, i64)>,
}

pub(super) struct NewStep {
    pub(super) number: i64,
    pub(super) path: String,
    pub(super) action: String,
    pub(super) took: Option<i64>,
    pub(super) stage: String,
    pub(super) version: u32,
    pub(super) root: Vec<u8>,
    pub(super) depth: u32,
    /// Those that are new. They have the numbers just before `next_chunk`.
    pub(super) chunks: Vec<Vec<u8>>,
    pub(super) next_chunk: i64,
    /// If there is one, the steps before it go.
    pub(super) first_kept: Option<u64>,
    pub(super) checksum: i64,
}

pub(super) struct NewPiece {
    pub(super) piece: Piece,
    pub(super) stage: String,
    pub(super) checksum: i64,
    pub(super) version: u32,
}

impl NewPiece {
    pub(super) fn of(piece: Piece, version: u32) -> Self {
        let stage = stage_to_text(&piece.stage);
        Self {
            checksum: checksum(&[&piece.id.key.to_bytes(), stage.as_bytes(), &piece.data]),
            piece,
            stage,
            version,
        }
    }
}

pub(super) enum Done {
    Decided(Verdict),
    Purged {
        seen: usize,
        /// The number of the last run that was seen.
        last: Option<i64>,
        deleted: usize,
    },
}

pub(super) struct Queued {
    pub(super) job: Job,
    /// Jobs are numbered as they are queued.
    pub(super) number: u64,
    pub(super) bytes: usize,
    pub(super) give_up_at: Instant,
    pub(super) reply: Box<dyn FnOnce(Result<Done, Fault>) + Send + Sync>,
}

impl Job {
    pub(super) fn new(action: Action) -> Self {
        Self {
            action,
            rows: Rows::default(),
            after_saves: None,
            new_lease: Key::random().short(),
        }
    }

    /// Roughly how much it sends.
    pub(super) fn bytes(&self) -> usize {
        let of_gate = |gate: &Gate| {
            gate.asked.to_string().len() + gate.answer.as_ref().map_or(0, String::len)
        };
        let of_step =
            |step: &NewStep| step.stage.len() + step.chunks.iter().map(Vec::len).sum::<usize>();
        let of_piece =
            |new: &NewPiece| new.stage.len() + new.piece.data.len() + new.piece.input.len();
        let of_command = match &self.action {
            Action::Command(Command::Send(signal))
            | Action::Create {
                first_signal: Some(signal),
                ..
            } => signal.value.len(),
            Action::Command(
                Command::Answer(answer, _)
                | Command::Claim {
                    answer: Some(answer),
                    ..
                },
            ) => answer.value.len(),
            Action::Command(Command::Write(_, Write::Gate(gate, _))) => of_gate(gate),
            Action::Command(Command::Write(_, Write::Release(_, gates))) => {
                gates.put.iter().map(of_gate).sum()
            }
            _ => 0,
        };
        let rows = &self.rows;
        let sizes = (rows.steps.iter().map(of_step))
            .chain(rows.pieces.iter().map(of_piece))
            .chain(rows.recording.iter().map(|row| row.lines.len()))
            .chain(rows.events.iter().map(|row| row.0.len()));
        of_command + sizes.sum::<usize>()
    }
}
