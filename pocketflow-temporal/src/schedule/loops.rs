//! Stopping a flow that loops without ever waiting.

use pocketflow::ErrorKind;

use crate::fault::Fault;
use crate::record::{Frame, PieceAddress};

/// How many steps one flow may take without a wait. A replay repeats this check, so it never changes.
const MAX_STEPS: u64 = 10_000;

impl Frame {
    /// For each flow that the frame is in, outermost first, how many steps it has taken.
    fn visits(&self) -> impl Iterator<Item = u64> {
        self.snapshot.position.iter().map(|(_, visit)| *visit)
    }

    pub(super) fn count_steps_anew(&mut self) {
        self.counted_from = self.visits().collect();
    }

    /// Refuses the next step if one of the frame's flows has taken too many.
    pub(super) fn check_steps(&self) -> Result<(), Fault> {
        let mut counted_from = &self.counted_from[..];
        let is_over = self.visits().any(|visit| {
            let from = counted_from.first().copied().unwrap_or(0);
            // Once a flow has moved on, those inside it are new ones, which count from their start.
            counted_from = match counted_from {
                [_, inner @ ..] if visit == from => inner,
                _ => &[],
            };
            visit.saturating_sub(from) >= MAX_STEPS
        });
        if !is_over {
            return Ok(());
        }
        let flow = self.address.as_ref().map(PieceAddress::path);
        let names = self.snapshot.position.iter().map(|(name, _)| name);
        let path = names.fold(flow.unwrap_or_default(), |path, name| path.with_name(name));
        let message = format!("a flow took {MAX_STEPS} steps without a wait before `{path}`");
        Err(Fault::new(ErrorKind::OutOfSteps, message).at(&path.to_string()))
    }
}
