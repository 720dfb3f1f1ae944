//! Checking an answer against the question that it is for.

use super::backend::{Claimant, Marks, RunName, SavedRun, Standing};
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind};
use crate::definition::unreadable_answer;
use crate::record::Gate;

pub(super) struct Answer {
    pub(super) question: String,
    /// As JSON text, or why it has none.
    pub(super) value: Result<String, String>,
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    /// Puts `answer` into the gate that asked for it, and returns that gate.
    pub(super) fn answered(
        &self,
        run: &RunName,
        saved: &mut SavedRun,
        answer: &Answer,
    ) -> Result<Gate, Error> {
        if let Standing::Cancelled { by_request: true } = saved.standing {
            return Err(run.error(ErrorKind::NotAsked, "was cancelled, and takes no answer"));
        }
        let now = saved.arrivals.now;
        let asks = |gate: &&mut Gate| {
            gate.question_id == answer.question
                && gate.is_question()
                && gate.is_open()
                && !now.is_some_and(|now| gate.is_due(now))
        };
        let gate = saved.gates.iter_mut().find(asks);
        let gate = gate.ok_or_else(|| run.not_asked(&answer.question))?;
        let value = answer.value.clone();
        let value = value.map_err(|cause| unreadable_answer(&gate.path, cause))?;
        self.definition.check_answer(&gate.path, &value)?;
        gate.answer = Some(value);
        Ok(gate.clone())
    }

    /// Answers a run that gave `busy`. Only a worker takes an answer while it drives, and only one
    /// that is enqueued. Gives false if the run has no driver any more.
    pub(super) async fn answer_driven_run(
        &self,
        run: &RunName,
        answer: &Answer,
        marks: &Marks,
        claimant: Claimant,
        busy: Error,
    ) -> Result<bool, Error> {
        let mut saved = self.store.read(run.clone()).await?;
        let is_cancelled = matches!(saved.standing, Standing::Cancelled { .. });
        match (saved.driver, claimant) {
            (Claimant::Nobody, _) => return Ok(false),
            (Claimant::Worker, Claimant::Nobody) => {}
            _ if is_cancelled => {}
            _ => return Err(busy),
        }
        self.renaming.update_run(run, &mut saved)?;
        let gate = self.answered(run, &mut saved, answer)?;
        let store = &self.store;
        store
            .answer_under_worker(run.clone(), gate, marks.on_top_of(&saved))
            .await
    }
}
