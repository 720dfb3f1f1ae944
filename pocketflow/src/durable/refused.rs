//! Keeping the refusal of an answer for as long as its question stays open.
//!
//! Each claim clears a stored refusal, and a worker claims a run again right after it has refused
//! an answer. So each driver writes the refusal anew as it pauses the run.

use crate::record::{Failure, Gate};

pub(super) struct Refused {
    question_id: String,
    refusal: Failure,
}

impl Refused {
    /// Finds the open question that a run's stored `refusal` is about.
    pub(super) fn among(gates: &[Gate], refusal: Option<Failure>) -> Option<Self> {
        let refusal = refusal?;
        let mut open = gates.iter().filter(|gate| gate.is_open());
        let gate = open.find(|gate| gate.path.to_string() == refusal.path)?;
        Some(Self {
            question_id: gate.question_id.clone(),
            refusal,
        })
    }

    pub(super) fn if_still_among(self, open: &[Gate]) -> Option<Failure> {
        let is_asked = open.iter().any(|gate| gate.question_id == self.question_id);
        is_asked.then_some(self.refusal)
    }
}
