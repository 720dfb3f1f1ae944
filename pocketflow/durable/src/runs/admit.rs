//! What comes before a durable run's first step: checking the request, and claiming the run.
//!
//! Every check is made before anything is written, so a request that is refused changes nothing.

use std::sync::atomic::Ordering::Relaxed;

use pocketflow_core::base::{Action, Amounts, Error, ErrorKind, Key};

use super::piece_changes::{Bases, restore_pieces};
use super::stored_flow::StoredFlow;
use crate::backend::{
    Claim, Holder, Lease, Loaded, Marks, RunName, SavedRun, Standing, Versioned, limits,
};
use crate::definition::{MovedStep, unreadable_answer};
use crate::journal::Arrivals;
use crate::saved::{Gate, Outcome, Stage};

pub(crate) enum Request<S> {
    Start(S),
    Resume,
    Answer(Answer),
    /// As `Resume`, but it takes only a run that is `Ready`, and so undoes no cancel or failure.
    GoOn,
}

pub(crate) struct Answer {
    pub(crate) question: String,
    /// As JSON text, or why it has none.
    pub(crate) value: Result<String, String>,
}

pub(crate) struct Intent {
    /// If not, the request is only saved.
    pub(crate) drives: bool,
    pub(crate) has_answerer: bool,
    pub(crate) marks: Marks,
}

pub(crate) enum Admitted<S, A> {
    /// There is nothing to run.
    Settled(Result<Outcome<S, A>, Error>),
    Enqueued,
    Claimed(Box<Claimed<S>>),
}

pub(crate) struct Claimed<S> {
    pub(crate) run: RunName,
    pub(crate) is_new: bool,
    pub(crate) bases: Bases,
    pub(crate) lease: Box<dyn Lease>,
    pub(crate) state: S,
    /// As it was before the claim, but with the new answer.
    pub(crate) saved: SavedRun,
    /// The owner and key of the gate that has that answer.
    pub(crate) answered: Option<(Key, Key)>,
    pub(crate) moved: Vec<MovedStep>,
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(crate) async fn admit(
        &self,
        run: &RunName,
        request: Request<S>,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        self.definition.check_storable(intent.has_answerer)?;
        self.renaming.check()?;
        limits::check_tags(run, &intent.marks.tags)?;
        match request {
            Request::Start(state) => self.create(run, state, intent).await,
            Request::Resume => self.take(run, None, true, intent).await,
            Request::Answer(answer) => self.take(run, Some(answer), true, intent).await,
            Request::GoOn => self.take(run, None, false, intent).await,
        }
    }

    async fn create(
        &self,
        run: &RunName,
        state: S,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        let Versioned { bytes, version } = self.encode(&state, run)?;
        let stage = Stage::Before(self.definition.top().first_position(), None);
        let claim = self.claim_of(intent);
        let lease = self
            .store
            .create(run.clone(), stage.clone(), bytes, claim)
            .await?;
        let saved = SavedRun {
            standing: Standing::Ready,
            driver: Holder::Nobody,
            deaths: 0,
            stage,
            state: Versioned {
                bytes: Vec::new(),
                version,
            },
            pieces: Vec::new(),
            gates: Vec::new(),
            tries: Vec::new(),
            refusal: None,
            arrivals: Arrivals::default(),
            spent: Amounts::new(),
            budget: Amounts::new(),
        };
        self.has_saved_graph.store(true, Relaxed);
        Ok(intent.admitted(Claimed {
            run: run.clone(),
            is_new: true,
            bases: Bases::new(),
            lease,
            state,
            saved,
            answered: None,
            moved: Vec::new(),
        }))
    }

    /// Claims a stored run. Unless it `revives`, it leaves a failed or cancelled one as it is.
    async fn take(
        &self,
        run: &RunName,
        answer: Option<Answer>,
        revives: bool,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        // The claim fails if another driver has come and gone since the run was loaded.
        loop {
            let Loaded { ticket, mut saved } = match (self.store.load(run.clone()).await, &answer) {
                (Err(busy), Some(answer)) if busy.kind() == ErrorKind::Busy => {
                    match self.answer_driven_run(run, answer, intent, busy).await? {
                        true => return Ok(Admitted::Enqueued),
                        false => continue,
                    }
                }
                (loaded, _) => loaded?,
            };
            let bases = restore_pieces(run, &mut saved.pieces)?;
            let moved = self.renaming.update_run(run, &mut saved)?;
            let answered = answer
                .as_ref()
                .map(|answer| self.answered(run, &mut saved, answer));
            let answered = answered.transpose()?;
            let state = self.fitting_state(run, &saved).await?;
            let can_go_on = match saved.standing {
                Standing::Ready => true,
                Standing::Finished => false,
                Standing::Paused => answer.is_some() || (revives && intent.answers_in_place()),
                Standing::Failed(_) | Standing::Cancelled { .. } => revives,
            };
            let marks = intent.marks.on_top_of(&saved);
            if !can_go_on {
                if !marks.is_empty() {
                    self.store.mark(run.clone(), marks).await?;
                }
                return Ok(Admitted::Settled(Self::outcome(run, saved, state)));
            }
            saved.budget.extend(marks.budget.clone());
            let has_stopped = matches!(
                saved.standing,
                Standing::Failed(_) | Standing::Cancelled { .. }
            );
            let starts_afresh = revives && (answer.is_none() || has_stopped);
            if starts_afresh {
                (saved.tries, saved.deaths) = (Vec::new(), 0);
            }
            let claim = Claim {
                starts_afresh,
                answered,
                marks,
                ..self.claim_of(intent)
            };
            let answered = claim.answered.as_ref().map(|gate| (gate.owner, gate.key));
            if let Some(lease) = ticket.claim(claim).await? {
                // The state has been decoded, and may be large.
                saved.state.bytes = Vec::new();
                self.has_saved_graph.store(true, Relaxed);
                return Ok(intent.admitted(Claimed {
                    run: run.clone(),
                    is_new: false,
                    bases,
                    lease,
                    state,
                    saved,
                    answered,
                    moved,
                }));
            }
        }
    }

    fn claim_of(&self, intent: &Intent) -> Claim {
        Claim {
            drives: intent.drives,
            starts_afresh: true,
            answered: None,
            marks: intent.marks.clone(),
            version: self.migrations.version(),
            graph: (!self.has_saved_graph.load(Relaxed)).then(|| self.definition.graph()),
        }
    }
}

/// Answers.
impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    /// Puts `answer` into the gate that asked for it, and returns that gate.
    fn answered(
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

    /// Answers a run that gave `busy`. Its driver takes an answer that is enqueued, but the
    /// run cannot have a second driver. Gives false if the run has no driver any more.
    async fn answer_driven_run(
        &self,
        run: &RunName,
        answer: &Answer,
        intent: &Intent,
        busy: Error,
    ) -> Result<bool, Error> {
        let mut saved = self.store.read(run.clone()).await?;
        let is_cancelled = matches!(saved.standing, Standing::Cancelled { .. });
        match (saved.driver, intent.drives) {
            (Holder::Nobody, _) => return Ok(false),
            (Holder::Driver, false) => {}
            _ if is_cancelled => {}
            _ => return Err(busy),
        }
        self.renaming.update_run(run, &mut saved)?;
        let gate = self.answered(run, &mut saved, answer)?;
        let store = &self.store;
        store
            .answer_while_driven(run.clone(), gate, intent.marks.on_top_of(&saved))
            .await
    }
}

impl Intent {
    fn answers_in_place(&self) -> bool {
        self.has_answerer && self.drives
    }

    fn admitted<S, A>(&self, claimed: Claimed<S>) -> Admitted<S, A> {
        match self.drives {
            false => Admitted::Enqueued,
            true => Admitted::Claimed(Box::new(claimed)),
        }
    }
}
