//! What comes before a durable run's first step: checking the request, and claiming the run.
//!
//! Every check is made before anything is written, so a request that is refused changes nothing.

use serde_json::Value;

use super::fit::Place;
use super::{Outcome, Shared, Status};
use crate::action::Action;

use crate::error::{Error, ErrorKind};
use crate::journal::{Gate, Piece, Stage};
use crate::node::Node;
use crate::outline::{Work, gone};
use crate::sqlite::{Lease, Loaded, RunName};

pub(super) enum Request<S> {
    Start(S),
    Resume,
    Answer {
        question: String,
        value: Result<Value, String>,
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
    pub(super) lease: Lease,
    pub(super) state: S,
    pub(super) stage: Stage,
    pub(super) pieces: Vec<Piece>,
    pub(super) gates: Vec<Gate>,
}

impl<S: Send + 'static, A: Action> Shared<S, A> {
    fn top(&self) -> Place<'_> {
        Place {
            name: self.flow.__name(),
            outline: &self.outline,
        }
    }

    pub(super) async fn admit(
        &self,
        run: &RunName,
        request: Request<S>,
        intent: Intent,
    ) -> Result<Admitted<S, A>, Error> {
        if !intent.has_answerer {
            self.top().check_gates(&mut Vec::new())?;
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
            self.check_fit(&stage, &pieces, &gates)?;
            let state = self.decode_state(&state, run)?;
            match (status, &stage) {
                (Status::Finished, Stage::Done(label)) => {
                    return Ok(Admitted::Settled(Outcome::Finished {
                        state,
                        action: action(label)?,
                    }));
                }
                (Status::Paused { questions }, _)
                    if answer.is_none() && !(intent.has_answerer && intent.drives) =>
                {
                    return Ok(Admitted::Settled(Outcome::Paused { state, questions }));
                }
                _ => {}
            }
            if let Some(lease) = self.store.claim(ticket, answered, intent.drives).await? {
                return Ok(admitted(
                    Claimed {
                        lease,
                        state,
                        stage,
                        pieces,
                        gates,
                    },
                    intent,
                ));
            }
        }
    }

    async fn create(
        &self,
        run: &RunName,
        state: S,
        intent: Intent,
    ) -> Result<Admitted<S, A>, Error> {
        let bytes = (self.codec.encode)(&state).map_err(|cause| {
            Error::of(
                ErrorKind::Store,
                format!("the state of {run} cannot be saved"),
            )
            .because(cause)
        })?;
        let stage = Stage::Before(self.top().first_position());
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
        value: &Result<Value, String>,
    ) -> Result<Gate, Error> {
        let gate = gates
            .iter_mut()
            .find(|gate| gate.answer.is_none() && gate.question.id == question);
        let gate = gate.ok_or_else(|| {
            Error::of(
                ErrorKind::NotAsked,
                format!("{run} is not waiting for an answer to the question {question:?}"),
            )
        })?;
        let path = &gate.question.path;
        let refuse = |cause| {
            Error::of(
                ErrorKind::BadAnswer,
                format!("`{path}` cannot read the answer"),
            )
            .at(path)
            .because(cause)
        };
        let value = value.clone().map_err(refuse)?;
        if let Some(decodes) = self.top().find(path)?.and_then(Place::gate) {
            decodes(value.to_string().as_bytes()).map_err(refuse)?;
        }
        gate.answer = Some(value);
        Ok(gate.clone())
    }

    pub(super) fn decode_state(&self, bytes: &[u8], run: &RunName) -> Result<S, Error> {
        (self.codec.decode)(bytes).map_err(|cause| {
            Error::of(
                ErrorKind::Incompatible,
                format!("the stored state of {run} does not fit its type"),
            )
            .because(cause)
        })
    }

    fn check_fit(&self, stage: &Stage, pieces: &[Piece], gates: &[Gate]) -> Result<(), Error> {
        let top = self.top();
        match stage {
            Stage::Before(position) => top.check_position(position, top.name)?,
            Stage::Done(label) => drop(action::<A>(label)?),
            Stage::Failed { .. } => {}
        }
        for Gate { question, .. } in gates {
            if top
                .find(&question.path)?
                .is_some_and(|node| node.gate().is_none())
            {
                return Err(gone(Default::default(), &question.path));
            }
        }
        for piece @ Piece {
            path,
            stage,
            data,
            input,
            ..
        } in pieces
        {
            let Some(node) = top.find(path)? else {
                continue;
            };
            let incompatible =
                |what| Error::of(ErrorKind::Incompatible, format!("`{path}` {what}")).at(path);
            let decodes = node
                .checkpoint()
                .ok_or_else(|| incompatible("has saved work, but no `checkpoint` to use it"))?;
            if let (Stage::Done(label), Some(Work::SubFlow { labels, .. })) = (stage, node.work())
                && !labels.contains(&label.as_str())
            {
                return Err(incompatible("has saved an action that its sub-flow lacks")
                    .because(format!("{label:?}")));
            }
            match (stage, node.sub_flow()) {
                (Stage::Failed { .. }, None) => continue,
                (Stage::Before(_), None) => {
                    return Err(incompatible("has a saved sub-flow, but no `flow`"));
                }
                (Stage::Before(position), Some(sub_flow)) => {
                    sub_flow.check_position(position, path)?
                }
                _ => {}
            }
            let saved = if piece.has_only_input() { input } else { data };
            decodes(saved)
                .map_err(|cause| incompatible("cannot read its saved work").because(cause))?;
        }
        Ok(())
    }
}

fn admitted<S, A>(claimed: Claimed<S>, intent: Intent) -> Admitted<S, A> {
    if intent.drives {
        Admitted::Claimed(Box::new(claimed))
    } else {
        Admitted::Enqueued
    }
}

pub(super) fn action<A: Action>(label: &str) -> Result<A, Error> {
    A::from_label(label).ok_or_else(|| {
        Error::of(
            ErrorKind::Incompatible,
            format!("the stored run ended with {label:?}, but this flow has no such action"),
        )
    })
}
