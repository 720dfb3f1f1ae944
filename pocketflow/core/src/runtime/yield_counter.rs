//! Letting other tasks have a turn.
//!
//! A flow whose nodes never wait would hold its thread until it ended. So a run counts its steps
//! and items, and yields to the runtime after each turn's worth.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const WORK_PER_TURN: u32 = 256;

/// How many steps are left until the run yields. It is atomic only to be `Sync`: one task polls the run.
pub(crate) struct YieldCounter(AtomicU32);

impl YieldCounter {
    pub(crate) fn new() -> Self {
        Self(AtomicU32::new(WORK_PER_TURN))
    }

    /// How many more steps fit in this turn.
    #[inline]
    pub(crate) fn left(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Counts steps that have been taken.
    #[inline]
    pub(crate) fn spend(&self, steps: u32) {
        self.0.store(self.left().saturating_sub(steps), Relaxed);
    }

    /// Counts one step, if this turn has room for it.
    #[inline]
    pub(super) fn try_spend(&self) -> bool {
        // Subtracting first lets the same instruction test the result.
        let rest = self.left().wrapping_sub(1);
        self.0.store(rest, Relaxed);
        let has_room = rest.cast_signed() >= 0;
        if !has_room {
            self.0.store(0, Relaxed);
        }
        has_room
    }

    /// Counts one step or item. If the turn is over, begins the next, and the caller must yield.
    #[inline]
    pub(super) fn ends_turn(&self) -> bool {
        let left = self.left();
        self.0
            .store(left.checked_sub(1).unwrap_or(WORK_PER_TURN), Relaxed);
        left == 0
    }
}
