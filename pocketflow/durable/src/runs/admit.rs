//! What comes before a durable run's first step: checking the request, and claiming the run.
//!
//! Every check is made before anything is written, so a request that is refused changes nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::BoxFuture;
use pocketflow_core::base::{Action, Error, ErrorKind};

use super::piece_changes::Bases;
use super::stored_flow::StoredFlow;
use super::submissions::Submitter;
use crate::backend::{Claim, Lease, Loaded, SavedRun, Versioned};
use crate::definition::{StepInFlight, unreadable_answer};
use crate::rules::time::to_nanos;
use crate::rules::{Answer, Command, GateId, Marks, RunName, Signal, Standing, gate_for_answer};
use crate::saved::{Gate, Outcome, Stage};

const LONGEST_PAUSE_BETWEEN_LOADS: Duration = Duration::from_millis(100);

pub(crate) enum Request<S> {
    Start(S),
    /// Goes on with the run if it exists.
    StartOrResume(S),
    Resume,
    Answer(GivenAnswer),
    /// As `Resume`, but it takes only a run that is `Ready`, and so undoes no cancel or failure.
    GoOn,
}

/// Which stopped runs a request takes up again.
#[derive(Clone, Copy, PartialEq)]
enum Revives {
    None,
    /// All but those that `cancel` has stopped.
    UnlessCancelled,
    All,
}

/// An answer as the user gave it.
pub(crate) struct GivenAnswer {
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
    /// The gate that has that answer.
    pub(crate) answered: Option<GateId>,
    pub(crate) moved: Vec<StepInFlight>,
}

impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    pub(crate) async fn admit(
        &self,
        run: &RunName,
        request: Request<S>,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        self.check_build(intent.has_answerer)?;
        match request {
            Request::Start(state) => self.create(run, &mut Some(state), intent).await,
            Request::StartOrResume(state) => self.take_or_create(run, state, intent).await,
            Request::Resume => self.take(run, None, Revives::All, intent).await,
            Request::Answer(answer) if !intent.drives => {
                self.enqueue_answer(run, &answer, intent).await
            }
            Request::Answer(answer) => self.take(run, Some(answer), Revives::All, intent).await,
            Request::GoOn => self.take(run, None, Revives::None, intent).await,
        }
    }

    /// Refuses a flow that cannot save its work, or whose renames or migrations do not fit it.
    pub(crate) fn check_build(&self, has_answerer: bool) -> Result<(), Error> {
        self.definition.check_storable(has_answerer)?;
        self.renaming.check()?;
        self.migrations.check()
    }

    async fn take_or_create(
        &self,
        run: &RunName,
        state: S,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        let mut state = Some(state);
        // Others may start or delete the run at any moment.
        loop {
            match self.take(run, None, Revives::UnlessCancelled, intent).await {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(busy) if busy.kind() == ErrorKind::Busy => {
                    let saved = self.store.read(run.clone()).await?;
                    check_not_cancelled(run, &saved.standing)?;
                    if intent.drives {
                        return Err(busy);
                    }
                    let marks = intent.marks.on_top_of(&saved.budget, saved.options);
                    if !marks.is_empty() {
                        self.store
                            .command(run.clone(), Command::Mark(marks))
                            .await?;
                    }
                    return Ok(Admitted::Enqueued);
                }
                taken => return taken,
            }
            match self.create(run, &mut state, intent).await {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
                created => return created,
            }
        }
    }

    /// Takes the `state` only if the run is made.
    async fn create(
        &self,
        run: &RunName,
        state: &mut Option<S>,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        const ONCE: &str = "a state starts only one run";
        let Versioned { bytes, version } = self.encode(state.as_ref().expect(ONCE), run)?;
        let first = self.definition.top().first_position();
        let lease = self.insert(run, bytes, self.claim_of(intent)).await?;
        let mut saved = SavedRun::new(Stage::Before(first, None), version);
        (saved.options, saved.group) = (intent.marks.options, intent.marks.group.clone());
        Ok(intent.admitted(Claimed {
            run: run.clone(),
            is_new: true,
            bases: Bases::new(),
            lease,
            state: state.take().expect(ONCE),
            saved,
            answered: None,
            moved: Vec::new(),
        }))
    }

    async fn insert(
        &self,
        run: &RunName,
        state: Vec<u8>,
        claim: Claim,
    ) -> Result<Box<dyn Lease>, Error> {
        let first = self.definition.top().first_position();
        let stage = Stage::Before(self.renaming.pinned(first), None);
        let lease = self.store.create(run.clone(), stage, state, claim).await?;
        self.has_saved_graph.store(true, Relaxed);
        Ok(lease)
    }

    /// Claims a stored run. It leaves a failed or cancelled one as it is, unless it `revives` that.
    async fn take(
        &self,
        run: &RunName,
        answer: Option<GivenAnswer>,
        revives: Revives,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        let (began, mut has_lost_a_claim) = (Instant::now(), false);
        // The claim fails if a driver or an answer has changed the run since it was loaded.
        loop {
            let Loaded { ticket, mut saved } = match (self.store.load(run.clone()).await, &answer) {
                // A cancelled run takes no answer, which says more than that its driver is still there.
                (Err(busy), Some(answer)) if busy.kind() == ErrorKind::Busy => {
                    let mut saved = self.store.read(run.clone()).await?;
                    if let Standing::Cancelled { .. } = saved.standing {
                        self.checked_answer(run, &mut saved, answer)?;
                    }
                    return Err(busy);
                }
                (loaded, _) => loaded?,
            };
            if revives == Revives::UnlessCancelled {
                check_not_cancelled(run, &saved.standing)?;
            }
            let (bases, moved) = self.bring_up_to_date(run, &mut saved)?;
            let answered = answer
                .as_ref()
                .map(|answer| self.checked_answer(run, &mut saved, answer));
            let answered = answered.transpose()?;
            let state = self.fitting_state(run, &saved).await?;
            let can_go_on = match saved.standing {
                Standing::Ready => true,
                Standing::Finished => false,
                Standing::Paused if revives == Revives::None => false,
                Standing::Paused => answer.is_some() || intent.answers_in_place(),
                Standing::Failed(_) | Standing::Cancelled { .. } => revives != Revives::None,
            };
            let marks = intent.marks.on_top_of(&saved.budget, saved.options);
            if !can_go_on {
                if !marks.is_empty() {
                    self.store
                        .command(run.clone(), Command::Mark(marks))
                        .await?;
                }
                return Ok(Admitted::Settled(Self::outcome(run, saved, state)));
            }
            saved.budget.extend(marks.budget.clone());
            saved.group = marks.group.clone().or(saved.group);
            let has_stopped = matches!(
                saved.standing,
                Standing::Failed(_) | Standing::Cancelled { .. }
            );
            let starts_afresh = has_stopped || (revives == Revives::All && answer.is_none());
            if starts_afresh {
                (saved.tries, saved.deaths) = (Vec::new(), 0);
            }
            let claim = Claim {
                starts_afresh,
                answer: answered,
                marks,
                ..self.claim_of(intent)
            };
            let answered = claim.answer.as_ref().map(|answer| answer.gate);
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
            // While answers pour in, a worker would spend a core on loads that are out of date.
            if std::mem::replace(&mut has_lost_a_claim, true) && revives == Revives::None {
                tokio::time::sleep(began.elapsed().min(LONGEST_PAUSE_BETWEEN_LOADS)).await;
            }
        }
    }

    fn claim_of(&self, intent: &Intent) -> Claim {
        Claim {
            drives: intent.drives,
            starts_afresh: true,
            answer: None,
            first_signal: None,
            marks: intent.marks.clone(),
            version: self.migrations.version(),
            graph: (!self.has_saved_graph.load(Relaxed)).then(|| self.definition.graph()),
        }
    }
}

/// A flow, without its types, as one who sends it a signal needs it in order to start a run.
pub(crate) trait Starter: Submitter {
    /// What to save of a state that was given as `json`, if the flow can be started with it.
    fn first_state(&self, run: &RunName, json: Result<String, String>) -> Result<Vec<u8>, Error>;

    /// Makes a `Ready` run that has this signal queued.
    fn start_with<'a>(
        &'a self,
        run: &'a RunName,
        state: Vec<u8>,
        signal: Signal,
        group: Option<String>,
    ) -> BoxFuture<'a, Result<(), Error>>;
}

impl<S: Send + 'static, A: Action> Starter for StoredFlow<S, A> {
    fn first_state(&self, run: &RunName, json: Result<String, String>) -> Result<Vec<u8>, Error> {
        self.check_build(false)?;
        let json = json.map_err(|cause| {
            let what = "cannot save the state that `or_start` was given";
            run.error(ErrorKind::Store, what).because(cause)
        })?;
        let state = (self.definition.codec.read_whole)(json.as_bytes()).map_err(|cause| {
            let what = "has another type of state than `or_start` was given";
            run.error(ErrorKind::Incompatible, what).because(cause)
        })?;
        Ok(self.encode(&state, run)?.bytes)
    }

    fn start_with<'a>(
        &'a self,
        run: &'a RunName,
        state: Vec<u8>,
        signal: Signal,
        group: Option<String>,
    ) -> BoxFuture<'a, Result<(), Error>> {
        let intent = Intent {
            drives: false,
            has_answerer: false,
            marks: Marks {
                group,
                ..Marks::default()
            },
        };
        let claim = Claim {
            first_signal: Some(signal),
            ..self.claim_of(&intent)
        };
        Box::pin(async move { self.insert(run, state, claim).await.map(drop) })
    }
}

/// Answers.
impl<S: Send + 'static, A: Action> StoredFlow<S, A> {
    /// Checks `answer` against the gate that asked for it, and puts it into that gate of `saved`.
    fn checked_answer(
        &self,
        run: &RunName,
        saved: &mut SavedRun,
        given: &GivenAnswer,
    ) -> Result<Answer, Error> {
        let now = saved.arrivals.now.map_or(0, to_nanos);
        let asking = gate_for_answer(run, &saved.standing, &saved.gates, &given.question, now)?;
        let answer = self.answer_to(asking, given)?;
        if let Some(asking) = saved.gates.iter_mut().find(|gate| gate.id() == answer.gate) {
            asking.answer = Some(answer.value.clone());
        }
        Ok(answer)
    }

    /// Refuses an answer that the node at this gate cannot read.
    fn answer_to(&self, gate: &Gate, given: &GivenAnswer) -> Result<Answer, Error> {
        let value = (given.value.clone()).map_err(|cause| unreadable_answer(&gate.path, cause))?;
        self.definition.check_answer(&gate.path, &value)?;
        Ok(Answer {
            gate: gate.id(),
            question_id: given.question.clone(),
            value,
        })
    }

    /// This needs no claim, so it works while the run has a driver too.
    async fn enqueue_answer(
        &self,
        run: &RunName,
        given: &GivenAnswer,
        intent: &Intent,
    ) -> Result<Admitted<S, A>, Error> {
        let asking = self.store.read_asking(run.clone(), given.question.clone());
        let mut asking = asking.await?;
        if let Some(gate) = &mut asking.gate {
            gate.path = self.renaming.current_path(&gate.path);
        }
        let gate = gate_for_answer(
            run,
            &asking.standing,
            &asking.gate,
            &given.question,
            asking.now,
        )?;
        // A run that is queued or driven already has to fit only the build that takes it. So of many
        // answers in a row, only the first reads all of its work.
        if asking.standing != Standing::Ready {
            let mut saved = self.store.read(run.clone()).await?;
            self.bring_up_to_date(run, &mut saved)?;
            if !saved.is_driven {
                self.fitting_state(run, &saved).await?;
            }
        }
        let marks = intent.marks.on_top_of(&asking.budget, asking.options);
        let command = Command::Answer(self.answer_to(gate, given)?, marks);
        self.store.command(run.clone(), command).await?;
        Ok(Admitted::Enqueued)
    }
}

fn check_not_cancelled(run: &RunName, standing: &Standing) -> Result<(), Error> {
    match standing {
        Standing::Cancelled { by_request: true } => Err(run.error(
            ErrorKind::Cancelled,
            "was cancelled, which only `resume` undoes",
        )),
        _ => Ok(()),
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
