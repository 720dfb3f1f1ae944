//! Taking one run from its start to its end, a drive at a time, as an application would.

use std::time::{Duration, Instant};

use pocketflow::{BoxNode, Drive, Durable, Error, ErrorKind, Outcome, Question, Status};
use tokio::runtime::Runtime;

use crate::answers::Answers;
use crate::audit::{Breach, Rule, name_of};
use crate::drive::{Driver, Ending, PATIENCE, new_runtime};
use crate::flows;
use crate::model::{self, Expected};
use crate::nodes::Setting;
use crate::plan::{Disturbance, Incident, Plan};
use crate::service::World;
use crate::state::{Receipt, State};
use crate::store::Store;
use crate::story::check_story;
use crate::values::random_for;

const RUN: &str = "run";

pub struct Trial {
    /// What the run is held to. Tests of the checks change it after the flow is built.
    pub plan: Plan,
    flow: BoxNode<State>,
    world: World,
    runtime: Runtime,
    runs: Option<Durable<State>>,
    pub store: Store,
    /// The status after the last drive, or `None` while the store has no such run.
    status: Option<Status>,
    answers: Answers,
    /// The store has refused a value that would not have come back whole, as it should.
    was_refused: bool,
}

impl Trial {
    pub fn new(plan: &Plan) -> Self {
        Self::on(Store::new(), plan)
    }

    pub fn on(store: Store, plan: &Plan) -> Self {
        let setting = Setting {
            world: World::new(plan.seed, plan.quirks),
            quirks: plan.quirks,
            is_saved: true,
            is_branch: false,
            recovers: false,
        };
        Self {
            plan: plan.clone(),
            flow: flows::build(&plan.flow, &setting),
            world: setting.world,
            runtime: new_runtime(),
            runs: None,
            store,
            status: None,
            answers: Answers::default(),
            was_refused: false,
        }
    }

    /// Drives the run through the plan's disturbances to its end, and checks what is left.
    pub fn finish(&mut self) -> Result<(), Breach> {
        let mut disturbances = self.plan.disturbances.clone().into_iter();
        for drive in 1..500 {
            if self.was_refused {
                return Ok(());
            }
            if self.status == Some(Status::Finished) {
                self.store.fail_over_if_lagging()?;
                if !self.allow_for_failover() {
                    return self.check_reopened();
                }
                self.look()?;
                continue;
            }
            let disturbance = disturbances.next();
            self.drive(disturbance).map_err(|Breach { rule, detail }| {
                rule.broken(format!("in drive {drive} ({disturbance:?}): {detail}"))
            })?;
        }
        Err(Rule::RunMakesProgress.broken("the run never finishes"))
    }

    /// Starts, answers or resumes the run, whichever it needs.
    pub fn drive(&mut self, disturbance: Option<Disturbance>) -> Result<(), Breach> {
        if disturbance == Some(Disturbance::Reopen) || self.runs.is_none() {
            self.reopen()?;
        }
        let question = self.next_question();
        let is_bad = disturbance == Some(Disturbance::BadAnswer);
        let drive = self.request(question.as_ref(), is_bad);
        let mut driver = Driver {
            runtime: &mut self.runtime,
            runs: self.runs.as_ref().unwrap(),
            store: &mut self.store,
            world: &self.world,
        };
        let ending = driver.run(drive, disturbance);
        let arrived = self.world.service().end_drive();
        let ending = ending?;
        self.world.service().audit.check_calls()?;

        let error = match &ending {
            Ending::Returned(result) => result.as_ref().as_ref().err(),
            Ending::Enqueued(result) => result.as_ref().err(),
            Ending::Dropped => None,
        };
        let kind = error.map(Error::kind);
        let is_crash = matches!(ending, Ending::Dropped) || kind == Some(ErrorKind::Store);
        if let Some(question) = question {
            let is_confirmed = !is_crash && kind != Some(ErrorKind::Cancelled);
            self.answers.note(name_of(&question), is_confirmed, is_bad);
        }
        for name in self.world.service().answered_in_place.drain(..) {
            self.answers.note(&name, false, false);
        }
        self.store.tick()?;
        if self.allow_for_failover() {
            // The run may be taken from its driver, or not yet be where the request supposes.
            let is_its_effect = |error: &Error| {
                matches!(error.kind(), ErrorKind::Busy | ErrorKind::NotAsked)
                    || error.to_string().contains("has lost its run")
            };
            if let Some(error) = error.filter(|error| !is_its_effect(error)) {
                self.check_cause(error, disturbance)?;
            }
            return self.look()?.map_or(Ok(()), |state| self.check_rest(&state));
        }
        error.map_or(Ok(()), |error| self.check_cause(error, disturbance))?;
        let saved = self.look()?;
        if !is_crash {
            self.world.service().audit.note_arrived(arrived);
        }
        if let Ending::Returned(result) = ending
            && let Ok(outcome) = *result
        {
            self.check_outcome(outcome)?;
        }
        saved.map_or(Ok(()), |state| self.check_rest(&state))
    }

    /// If the store has failed over, only what it now shows counts as saved.
    fn allow_for_failover(&mut self) -> bool {
        let has_failed_over = self.store.take_failover();
        if has_failed_over {
            self.world.service().audit.forget_saved();
            self.answers.doubt_all();
        }
        has_failed_over
    }

    fn reopen(&mut self) -> Result<(), Breach> {
        self.runs = None;
        let runs = self.store.open(&self.flow)?;
        self.runs = Some(match self.plan.quirks.trimmed {
            true => runs.keep_steps(1),
            false => runs,
        });
        Ok(())
    }

    fn open_questions(&self) -> &[Question] {
        match &self.status {
            Some(Status::Paused { questions, .. }) => questions,
            _ => &[],
        }
    }

    /// The choice depends only on names, so that disturbances do not change the order of answers.
    fn next_question(&self) -> Option<Question> {
        let rank = |question: &&Question| random_for(name_of(question)).next_u64() ^ self.plan.seed;
        self.open_questions().iter().min_by_key(rank).cloned()
    }

    fn request(&self, question: Option<&Question>, is_bad: bool) -> Drive<'static, State> {
        let (runs, quirks) = (self.runs.as_ref().unwrap(), self.plan.quirks);
        match (question, &self.status) {
            (Some(question), _) if is_bad => runs.answer(RUN, &question.id, Receipt::bad_answer()),
            (Some(question), _) => runs.answer(
                RUN,
                &question.id,
                Receipt::of_gate(name_of(question), quirks),
            ),
            (None, Some(_)) => runs.resume(RUN),
            (None, None) => runs.start(RUN, State::new(String::new(), quirks)),
        }
    }

    fn check_cause(&mut self, error: &Error, cause: Option<Disturbance>) -> Result<(), Breach> {
        let message = error.to_string();
        let has_cause = match (error.kind(), cause) {
            (ErrorKind::OutOfSteps, Some(Disturbance::StepLimit(_)))
            | (ErrorKind::Cancelled, Some(Disturbance::AfterPolls(_, Incident::Cancel)))
            | (ErrorKind::Cancelled, Some(Disturbance::AnsweringInPlace(_, Incident::Cancel)))
            | (ErrorKind::Store, Some(Disturbance::FullDisk { .. })) => true,
            (ErrorKind::BadAnswer, _) if message.contains("Refused") => self.answers.has_bad_one(),
            (ErrorKind::Failed, Some(Disturbance::Outage(_))) => message.contains("Outage"),
            (ErrorKind::Store, _) if message.contains("cannot be saved") => {
                self.was_refused = true;
                self.plan.quirks.lossy_outputs
            }
            (ErrorKind::Store, _) if self.store.may_have_lost_its_locks() => {
                return self.reopen();
            }
            _ => false,
        };
        Rule::ErrorsHaveACause.require(has_cause, || format!("{error:?}"))
    }

    /// Reads the run's status and saved work, and gives its saved state.
    fn look(&mut self) -> Result<Option<State>, Breach> {
        let read = self
            .runtime
            .block_on(read_when_idle(&self.store, self.runs.as_ref().unwrap()));
        let (status, state) = match read {
            Ok(found) => found,
            Err(error) if error.kind() == ErrorKind::NotFound && self.status.is_none() => {
                return Ok(None);
            }
            Err(error)
                if error.kind() == ErrorKind::Store && self.store.may_have_lost_its_locks() =>
            {
                self.reopen()?;
                return self.look();
            }
            Err(error) => return Err(Rule::StoreStaysWhole.broken(format!("{error:?}"))),
        };
        Rule::StatusIsTrue.require(status != Status::Running, || "it stays Running".into())?;
        if let Status::Paused { questions, .. } = &status {
            questions
                .iter()
                .for_each(|question| self.answers.note_open(name_of(question)));
        }
        self.status = Some(status);
        let mut saved = self.store.saved_work()?;
        saved.extend(state.finished_work());
        self.world.service().audit.note_saved(saved);
        Ok(Some(state))
    }

    fn expected(&self) -> Expected {
        model::expected(&self.plan, &|name| self.answers.has(name))
    }

    /// Checks what a drive returned, and that the store says the same.
    fn check_outcome(&self, outcome: Outcome<State>) -> Result<(), Breach> {
        let (expected, audit) = (self.expected(), &mut self.world.service().audit);
        let is_stored = match outcome {
            Outcome::Finished { state, .. } => {
                audit.check_end(&state, &expected)?;
                self.status == Some(Status::Finished)
            }
            Outcome::Paused {
                state, questions, ..
            } => {
                audit.check_pause(&state, &questions, &expected)?;
                matches!(self.status, Some(Status::Paused { .. }))
            }
        };
        Rule::StatusIsTrue.require(is_stored, || format!("it is stored as {:?}", self.status))
    }

    /// Checks the stored run, if it has paused or finished.
    fn check_rest(&self, state: &State) -> Result<(), Breach> {
        let audit = &mut self.world.service().audit;
        match &self.status {
            Some(Status::Finished) => audit.check_end(state, &self.expected()),
            Some(Status::Paused { questions, .. }) => {
                audit.check_pause(state, questions, &self.expected())
            }
            _ => Ok(()),
        }
    }

    fn check_reopened(&mut self) -> Result<(), Breach> {
        self.reopen()?;
        let state = self.look()?.unwrap();
        let story = check_story(self.runs.as_ref().unwrap(), RUN, self.plan.seed);
        self.runtime.block_on(story)?;
        self.store.check_at_rest(1)?;
        self.check_rest(&state)
    }
}

/// A dropped drive lets go of its run in the background, so this waits for that.
async fn read_when_idle(store: &Store, runs: &Durable<State>) -> Result<(Status, State), Error> {
    let start = Instant::now();
    loop {
        store.catch_up(runs).await;
        let status = runs.status(RUN).await?;
        if status != Status::Running || start.elapsed() > PATIENCE {
            return Ok((status, runs.state(RUN).await?));
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
}

pub fn run(plan: &Plan) -> Result<(), Breach> {
    Trial::new(plan).finish()
}
