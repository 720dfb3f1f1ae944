//! The trait through which a run saves its progress.

use futures_util::future::BoxFuture;

use super::entries::{Gate, Piece, Step};
use crate::base::Error;

/// A write that is already queued, and takes place even if this future is dropped.
pub(crate) type Saving = BoxFuture<'static, Result<(), Error>>;

/// Writes to one stored run. Writes take effect in the order of the calls.
pub(crate) trait Writer: Send + Sync {
    /// Also removes all of the run's pieces and gates.
    fn save_step(&self, step: Step) -> Saving;

    /// Also removes the pieces and gates that this piece owns, at any depth.
    fn save_piece(&self, piece: Piece) -> Saving;

    fn save_gate(&self, gate: Gate) -> Saving;
}
