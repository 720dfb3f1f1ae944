//! What comes before a durable run's first step: checking the request, and claiming the run.
//!
//! Every check is made before anything is written, so a request that is refused changes nothing.

use std::sync::atomic::Ordering::Relaxed;

use super::answer::Answer;
use super::backend::{
    Claim, Claimant, Lease, Loaded, Marks, RunName, SavedRun, Standing, Versioned,
};
use super::limits;
use super::piece_changes::{Bases, restore_pieces};
use super::stored_flow::StoredFlow;
use crate::base::{Action, Error, ErrorKind, Key};
use crate::record::{Amounts, Outcome, Stage};
use crate::runtime::{Arrivals, MovedStep};

pub(super) enum Request<S> {
    Start(S),
    Resume,
    Answer(Answer),
    /// As `Resume`, but it takes only a run that is `Ready`, and so undoes no cancel or failure.
    GoOn,
}

pub(super) struct Intent {
    pub(super) claimant: Claimant,
    pub(super) has_answerer: bool,
    pub(super) marks: Marks,
}

pub(super) enum Admitted<S, A> {
    /// There is nothing to run.
    Settled(Result<Outcome<S, A>, Error>),
    Enqueued,
    Claimed(Box<Claimed<S>>),
}

pub(super) struct Claimed<S> {
    pub(super) run: RunName,
    pub(super) is_new: bool,
    pub(super) bases: Bases,
    pub(super) lease: Box<dyn Lease>,
    pub(super) state: S,
    /// As it was before the claim, but with the new answer.
    pub(super) saved: SavedRun,
    /// The owner and key of the gate that has that answer.
    pub(super) answered: Option<(Key, Key)>,
    pub(super) moved: Vec<MovedStep>,
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(super) async fn admit(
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
            driver: Claimant::Nobody,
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
                    let Intent {
                        marks, claimant, ..
                    } = intent;
                    match self
                        .answer_driven_run(run, answer, marks, *claimant, busy)
                        .await?
                    {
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
            let claim = Claim {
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
            claimant: intent.claimant,
            answered: None,
            marks: intent.marks.clone(),
            version: self.migrations.version(),
            graph: (!self.has_saved_graph.load(Relaxed)).then(|| self.definition.graph()),
        }
    }
}

impl Intent {
    fn answers_in_place(&self) -> bool {
        self.has_answerer && self.claimant != Claimant::Nobody
    }

    fn admitted<S, A>(&self, claimed: Claimed<S>) -> Admitted<S, A> {
        match self.claimant {
            Claimant::Nobody => Admitted::Enqueued,
            Claimant::Caller | Claimant::Worker => Admitted::Claimed(Box::new(claimed)),
        }
    }
}
