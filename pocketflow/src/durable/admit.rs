//! What comes before a durable run's first step: checking the request, and claiming the run.
//!
//! Every check is made before anything is written, so a request that is refused changes nothing.

use super::backend::{GateChanges, Lease, Loaded, RunName};
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind, NodePath};
use crate::definition::{action, decode_state, encode_state, unreadable_answer};
use crate::record::{Gate, Outcome, Piece, Stage, Status};

pub(super) enum Request<S> {
    Start(S),
    Resume,
    Answer {
        question: String,
        value: Result<String, String>,
    },
}

#[derive(Clone, Copy)]
pub(super) struct Intent {
    /// False for `enqueue`.
    pub(super) drives: bool,
    pub(super) has_answerer: bool,
}

pub(super) enum Admitted<S, A> {
    /// There is nothing to run.
    Settled(Outcome<S, A>),
    Enqueued,
    Claimed(Box<Claimed<S>>),
}

pub(super) struct Claimed<S> {
    pub(super) lease: Box<dyn Lease>,
    pub(super) state: S,
    pub(super) stage: Stage,
    pub(super) pieces: Vec<Piece>,
    pub(super) gates: Vec<Gate>,
    /// What puts the run back as it was before the claim.
    pub(super) undo: (Status, GateChanges),
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(super) async fn admit(
        &self,
        run: &RunName,
        request: Request<S>,
        intent: Intent,
    ) -> Result<Admitted<S, A>, Error> {
        if !intent.has_answerer {
            self.definition.top().check_gates()?;
        }
        let answer = match request {
            Request::Start(state) => return self.create(run, state, intent).await,
            Request::Resume => None,
            Request::Answer { question, value } => Some((question, value)),
        };
        // The claim fails if another driver has come and gone since the run was loaded.
        loop {
            let Loaded {
                ticket,
                status,
                stage,
                state,
                pieces,
                mut gates,
            } = self.store.load(run.clone()).await?;
            let answered = answer
                .as_ref()
                .map(|(question, value)| self.answered(run, &mut gates, question, value))
                .transpose()?;
            let history = self.history_if_needed(run, &stage).await?;
            self.definition
                .check_compatible(&stage, &pieces, &gates, history.as_deref())?;
            let state = decode_state(&self.definition.codec, &state, run)?;
            let status = match (status, &stage) {
                (Status::Finished, Stage::Done(label)) => {
                    return Ok(Admitted::Settled(Outcome::Finished {
                        state,
                        action: action(label)?,
                    }));
                }
                (Status::Paused { .. }, _)
                    if answer.is_none() && !(intent.has_answerer && intent.drives) =>
                {
                    let questions = Gate::open_questions(gates);
                    return Ok(Admitted::Settled(Outcome::Paused { state, questions }));
                }
                (status, _) => status,
            };
            let unanswered = answered.clone().map(|gate| Gate {
                answer: None,
                ..gate
            });
            let reopen = GateChanges {
                put: Vec::from_iter(unanswered),
                ..GateChanges::default()
            };
            if let Some(lease) = ticket.claim(answered, intent.drives).await? {
                return Ok(admitted(
                    Claimed {
                        lease,
                        state,
                        stage,
                        pieces,
                        gates,
                        undo: (status, reopen),
                    },
                    intent,
                ));
            }
        }
    }

    async fn history_if_needed(
        &self,
        run: &RunName,
        stage: &Stage,
    ) -> Result<Option<Vec<NodePath>>, Error> {
        if !self.definition.needs_history(stage) {
            return Ok(None);
        }
        let steps = self.store.history(run.clone()).await?;
        Ok(Some(
            steps
                .iter()
                .map(|step| NodePath::from_stored(&step.path))
                .collect(),
        ))
    }

    async fn create(
        &self,
        run: &RunName,
        state: S,
        intent: Intent,
    ) -> Result<Admitted<S, A>, Error> {
        let bytes = encode_state(&self.definition.codec, &state, run)?;
        let stage = Stage::Before(self.definition.top().first_position());
        let lease = self
            .store
            .create(run.clone(), stage.clone(), bytes, intent.drives)
            .await?;
        Ok(admitted(
            Claimed {
                lease,
                state,
                stage,
                pieces: Vec::new(),
                gates: Vec::new(),
                undo: (Status::Ready, GateChanges::default()),
            },
            intent,
        ))
    }

    /// Puts `value` into the gate that asked `question`, and returns that gate.
    fn answered(
        &self,
        run: &RunName,
        gates: &mut [Gate],
        question: &str,
        value: &Result<String, String>,
    ) -> Result<Gate, Error> {
        let gate = gates
            .iter_mut()
            .find(|gate| gate.answer.is_none() && gate.question_id == question);
        let gate = gate.ok_or_else(|| {
            Error::of(
                ErrorKind::NotAsked,
                format!("{run} is not waiting for an answer to the question {question:?}"),
            )
        })?;
        let path = &gate.path;
        let value = value
            .clone()
            .map_err(|cause| unreadable_answer(path, cause))?;
        self.definition.check_answer(path, &value)?;
        gate.answer = Some(value);
        Ok(gate.clone())
    }
}

fn admitted<S, A>(claimed: Claimed<S>, intent: Intent) -> Admitted<S, A> {
    if intent.drives {
        Admitted::Claimed(Box::new(claimed))
    } else {
        Admitted::Enqueued
    }
}
